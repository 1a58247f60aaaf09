"""TensorBoard."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from dazoo_core import DazooError, Result
from dazoo_core.records import RunFolder, RunRecord
from dazoo_plugin_loggers.logger import Logger, final_scores

_FLUSH_SECONDS = 5  # TensorBoard looks for new events this often


class TensorBoardLogger(Logger):
    """Writes event files into the run's folder."""

    @classmethod
    def check(cls) -> None:
        if find_spec("tensorboard") is None:
            raise DazooError("The logger needs TensorBoard, which is not installed. Run: pip install tensorboard")

    def __init__(self, folder: Path, run: RunRecord) -> None:
        from torch.utils.tensorboard import SummaryWriter

        super().__init__(folder, run)
        # Every step up to the checkpoint comes again, and the earlier files may have steps past it.
        for earlier in RunFolder(folder).events.glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer = SummaryWriter(RunFolder(folder).events, flush_secs=_FLUSH_SECONDS)

    def log(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)

    def finish(self, result: Result | None) -> None:
        if result:
            options = {
                name: value if isinstance(value, int | float) else str(value)
                for name, value in self.run.options.items()
            }
            self._writer.add_hparams(options, final_scores(result), run_name=".", global_step=result.selection.step)
        self._writer.close()
