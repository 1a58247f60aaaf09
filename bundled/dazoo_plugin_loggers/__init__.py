"""`--loggers`: sending a run's curves, options and result to TensorBoard, MLflow or a plugin's tracker."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec, LoggerSpec
from dazoo_plugin_loggers.logger import Logger

__all__ = ["Logger"]


@hookimpl
def dazoo_loggers() -> list[LoggerSpec]:
    return [
        LoggerSpec("mlflow", f"{__name__}.mlflow_logger:MLflowLogger", "MLflow, at MLFLOW_TRACKING_URI"),
        LoggerSpec("tensorboard", f"{__name__}.tensorboard_logger:TensorBoardLogger", "Event files in a run's folder"),
    ]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("check_loggers", f"{__name__}.sending:check_loggers", "Refuse a logger that cannot work"),
        ExtensionSpec("logged", f"{__name__}.sending:logged", "Send a training to its loggers"),
    ]
