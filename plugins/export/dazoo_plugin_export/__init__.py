"""`dazoo export`: a trained model as a file that needs nothing of dazoo."""

from dazoo_core import CommandSpec, hookimpl


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("export", f"{__name__}.command:export_command", "Export a model to ONNX or torch.export.")]
