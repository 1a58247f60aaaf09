"""A run's folder: the names of its files, and whether they are dazoo's and whole."""

import json
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from dazoo_core.errors import DazooError
from dazoo_core.files import LOCK_FILE, check_outputs, checksum, read_json, write_json
from dazoo_core.records.cell import Cell
from dazoo_core.records.identity import Identity
from dazoo_core.records.result import FORMAT, Result, RunRecord


class RunFolder:
    """The files of one run, each an attribute.

    Args:
        path: The run's folder, which need not exist.

    Example:
        >>> RunFolder("runs/first").predictions.read_text()
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.started, self.result = self.path / "run.json", self.path / "result.json"
        self.model, self.checkpoint = self.path / "model.safetensors", self.path / "checkpoint.safetensors"
        self.predictions, self.confusion = self.path / "predictions.csv", self.path / "confusion.json"
        self.curves, self.pictures = self.path / "curves.jsonl", self.path / "pictures"
        self.events = self.path / "tensorboard"
        self.identity = self.path / "identity.json"
        """Beside a result of format 1: the whole identity that it had when this release first found it current."""

    @property
    def contents(self) -> list[Path]:
        """All that a run writes, with its records last."""
        others = self.identity, self.curves, self.pictures, self.events
        return [self.checkpoint, self.model, self.predictions, self.confusion, *others, self.result, self.started]

    def read(self) -> Cell | None:
        """The run that is here, finished or not. `None` if there is no record that dazoo wrote."""
        for path, kind in ((self.result, Result), (self.started, RunRecord)):
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError):
                stored = json.loads(path.read_bytes())
                version = stored.get("format") if isinstance(stored, dict) and "cell" in stored else None
                if isinstance(version, int) and version > FORMAT:
                    raise DazooError(f"{path} has format {version}, which is newer than this dazoo. Upgrade dazoo.")
                if version == 1 and self.identity.exists():
                    stored["identity"] = read_json(self.identity)
                return Cell(self.path, kind.model_validate(stored))
        return None

    def write(self, record: RunRecord) -> None:
        """Store a result, or the record of a run that has none yet."""
        write_json(self.result if isinstance(record, Result) else self.started, record.model_dump())

    def adopt(self, record: RunRecord, identity: Identity) -> None:
        """Take up a finished run that is current. From now on, an edit to the code of one of format 1 shows too."""
        self.checkpoint.unlink(missing_ok=True)  # a kill just after the result leaves it
        if record.format == 1 and not self.identity.exists():
            write_json(self.identity, identity.model_dump())

    def began_in_format_1(self) -> bool:
        """Whether release 0.1 started this run, whichever release finished it."""
        with suppress(OSError, ValueError):
            return RunRecord.model_validate_json(self.started.read_bytes()).format == 1
        return False

    def check_owned(self) -> None:
        """Refuse a folder that holds no run, but has files that a run would replace."""
        if self.path.exists() and not self.read():
            check_outputs(self.contents)

    def damage(self, record: RunRecord) -> list[str]:
        """A phrase for each of the run's files that is missing, cut off or changed since the run finished."""
        if not isinstance(record, Result):
            return [f"{self.result.name} is damaged"] if self.result.exists() else []

        def is_whole(path: Path) -> bool:
            if not path.is_file() or (path.suffix == self.model.suffix and tensor_facts(path) is None):
                return False
            # Only a file that was written after the result is read to its end, since models are large.
            is_later = path.stat().st_mtime >= self.result.stat().st_mtime
            return not (is_later and path.name in record.checksums) or checksum(path) == record.checksums[path.name]

        trunk = json.loads((tensor_facts(self.model) or {}).get("trunk_file", "null"))
        files = {self.model, self.predictions, *(self.path / name for name in (trunk, *record.checksums) if name)}
        return [f"{path.name} is missing or damaged" for path in sorted(files) if not is_whole(path)]

    def move_to(self, other: "RunFolder", record: RunRecord) -> None:
        """Move the run's files, and leave any others. A kill half way leaves both folders with a record."""
        other.write(RunRecord(cell=record.cell))
        for here, there in zip(self.contents, other.contents, strict=True):
            with suppress(FileNotFoundError):
                here.replace(there)
        (self.path / LOCK_FILE).unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()


def tensor_facts(path: Path) -> dict[str, str] | None:
    """A safetensors file's metadata, or `None` if the file is missing or cut off."""
    with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
        return file.metadata() or {}
    return None


def read_result(folder: str | Path) -> Result:
    """Read a finished run's result.

    Args:
        folder: The run's `out`, or a cell's folder.

    Returns:
        Its scores, config, counts and history.

    Example:
        >>> read_result("runs/first").scores["cartoon"]["accuracy"]
    """
    run = RunFolder(folder)
    if (cell := run.read()) and cell.status == "done":
        return cell.result
    cause = "is damaged, or is not dazoo's" if run.result.exists() else "does not exist"
    raise DazooError(f"{run.result} {cause}. Give the folder of a finished run.")
