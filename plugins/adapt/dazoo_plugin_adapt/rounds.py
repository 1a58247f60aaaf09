"""The output folder: the newest round lies at its top, and each earlier one in `rounds/N`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from dazoo_core import DazooError
from dazoo_core.errors import listing
from dazoo_core.files import read_json, write_json
from dazoo_core.records import RunFolder
from dazoo_plugin_adapt.outcome import LABELS_USED_FILE, OUTCOME_FILE, PAGE_FILE, TO_LABEL_FILE, Adaptation

ROUNDS = "rounds"
_UNFINISHED = ".dazoo-next-round"


def check_folder(out: Path) -> None:
    """Refuse a folder in which something would be lost. Nothing is written."""
    if (out / _UNFINISHED / OUTCOME_FILE).exists() or newest_round(out):
        return
    wanted = [*RunFolder(out).contents, *(out / name for name in (PAGE_FILE, TO_LABEL_FILE, LABELS_USED_FILE, ROUNDS))]
    if taken := [path.name for path in wanted if path.exists()]:
        raise DazooError(f"{out} has files that adapt would overwrite ({listing(taken)}). Choose another --out.")


def newest_round(out: Path) -> Adaptation | None:
    """The adaptation at the top of a folder, if there is one."""
    if not (out / OUTCOME_FILE).exists():
        return None
    try:
        return Adaptation.model_validate(read_json(out / OUTCOME_FILE))
    except ValidationError:
        raise DazooError(
            f"This release of dazoo did not write {out / OUTCOME_FILE}, so it cannot add to that folder. Choose "
            f"another --out. A model there still predicts, and --start {out} adapts it further."
        ) from None


def check_same_request(out: Path, earlier: Adaptation, request: dict[str, str]) -> None:
    """Refuse to add a round to an adaptation that was made for something else."""
    if changed := [name for name, value in request.items() if earlier.request.get(name) != value]:
        raise DazooError(
            f"{out} holds an adaptation with other {listing(changed)}. Choose another --out, or delete that folder. "
            "Cached features are kept either way."
        )


@contextmanager
def next_round(out: Path) -> Iterator[Path]:
    """Yield an empty folder for the next round. Its files take their place once `adapt.json` is among them."""
    folder = out / _UNFINISHED
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder)
        raise
    finish_round(out)


def write_outcome(folder: Path, outcome: Adaptation) -> None:
    """Write `adapt.json`, which marks the round as complete."""
    write_json(folder / OUTCOME_FILE, outcome.model_dump())


def finish_round(out: Path) -> None:
    """Put a complete round in place and keep the one before it. A killed command's work is taken up here too."""
    folder = out / _UNFINISHED
    if not (outcome := newest_round(folder)):
        return
    archive = out / ROUNDS / str(outcome.round - 1)
    for new in sorted(folder.glob("[!.]*"), key=lambda path: path.name == OUTCOME_FILE):  # not its lock
        if (old := out / new.name).exists():
            if (archive / new.name).exists():
                raise DazooError(f"{archive / new.name} is in the way of the round before. Move it, and run again.")
            archive.mkdir(parents=True, exist_ok=True)
            old.rename(archive / new.name)
        new.rename(old)
    shutil.rmtree(folder)
