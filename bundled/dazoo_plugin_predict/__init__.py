"""Using a saved model: `load`, `dazoo predict`, `dazoo eval` and `--start`. Also a frozen backbone's features."""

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
        ExtensionSpec("load", f"{__name__}.model:load", "Load a saved model"),
        ExtensionSpec("Model", f"{__name__}.model:Model", "What load returns"),
        ExtensionSpec("Prediction", f"{__name__}.model:Prediction", "What predict returns"),
        ExtensionSpec("saved_options", f"{__name__}.starting:saved_options", "What --start fixes"),
        ExtensionSpec("take_saved_weights", f"{__name__}.starting:take_saved_weights", "Go on from a saved model"),
    ]
