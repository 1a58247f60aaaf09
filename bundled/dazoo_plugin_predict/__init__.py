"""`dazoo predict` and `dazoo eval`: a saved model on new images."""

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [
        CommandSpec("predict", f"{__name__}.commands:predict_command", "Predict for images with a saved model."),
        CommandSpec("eval", f"{__name__}.commands:eval_command", "Score a saved model on labelled images."),
    ]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("predict", f"{__name__}.prediction:predict", "A saved model's answers"),
        ExtensionSpec("evaluate", f"{__name__}.prediction:evaluate", "A saved model's scores"),
    ]
