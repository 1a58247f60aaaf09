"""`dazoo sheets`: a contact sheet for each cluster of a finished run."""

import csv
import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from dazoo_plugin_imaging.files import open_image
from PIL import Image, ImageDraw, ImageOps

import dazoo_core
import dazoo_core.data
from dazoo_core import DazooError
from dazoo_core.commands import output
from dazoo_core.files import claimed_outputs, whole_file
from dazoo_core.progress import progress_bar
from dazoo_core.records import RunFolder

IMAGES, MAX_IMAGES = 64, 1024
_TILE, _GAP, _TITLE, _LEAST_COLUMNS = 96, 2, 24, 4


def contact_sheets(
    run: str | Path, out: str | Path | None = None, images: int = IMAGES, data: Any = None
) -> list[Path]:
    """Save `cluster-N.png` for each cluster that has images, by default in `RUN/pictures`.

    A sheet shows up to `images` of them, evenly spaced from the surest to the least sure. `data` is needed only
    if the run was given a `Dataset` whose images are not files.
    """
    if not 1 <= images <= MAX_IMAGES:
        raise DazooError(f"A sheet holds 1 to {MAX_IMAGES} images, not {images}. Change --images.")
    run = Path(run).expanduser()
    config = dazoo_core.read_result(run).run_config
    if config.setting != "clustering":
        raise DazooError(f"{run} is a {config.setting} run. Give one made with --setting clustering.")
    clusters, read = _members(RunFolder(run).predictions), _reader(data or config.data, config.target)
    folder, written = Path(out).expanduser() if out else RunFolder(run).pictures, []
    with claimed_outputs(), progress_bar("Contact sheets", len(clusters)) as advance:
        for number, members in sorted(clusters.items()):
            shown = evenly_spaced(members, images)
            title = f"cluster-{number}: {len(shown)} of {len(members)} images, surest first"
            written.append(folder / f"cluster-{number}.png")
            sheet = _sheet(title, shown, read)
            with whole_file(written[-1]) as scratch:
                sheet.save(scratch, "PNG")
            advance(1)
    return written


def evenly_spaced(paths: Sequence[str], most: int) -> list[str]:
    """At most that many, in order, from the first to the last."""
    count = min(most, len(paths))
    return [paths[at * (len(paths) - 1) // max(count - 1, 1)] for at in range(count)]


def _members(file: Path) -> dict[int, list[str]]:
    """Each cluster's paths, the surest first."""
    clusters = defaultdict(list)
    with file.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as text:
        try:
            for row in sorted(csv.DictReader(text), key=lambda row: -float(row["confidence"])):
                clusters[int(re.sub("^cluster-", "", row["prediction"]))].append(row["path"])
        except (KeyError, TypeError, ValueError, csv.Error):
            clusters.clear()
    if not clusters:
        raise DazooError(f"{file} is not as the run wrote it. Restore it, or train again with a new --out.")
    return clusters


def _reader(data: Any, targets: Sequence[str]) -> Callable[[str], Image.Image]:
    @functools.cache
    def drawn() -> dict[str, Callable[[], Any]]:
        dataset = data if isinstance(data, dazoo_core.Dataset) else dazoo_core.load_dataset(data, targets)
        readers = [(domain.paths, domain.reader) for domain in map(dataset.domain, targets) if domain.reader]
        return {path: functools.partial(draw, at) for paths, draw in readers for at, path in enumerate(paths)}

    def read(path: str) -> Image.Image:
        try:
            if not Path(path).is_file() and path in drawn():
                return dazoo_core.data.to_rgb(drawn()[path]())
            return open_image(path, _TILE)
        except (OSError, ValueError, DazooError) as error:
            raise DazooError(f"Cannot read {path} ({error}). Put the images back where the run found them.") from error

    return read


def _sheet(title: str, paths: Sequence[str], read: Callable[[str], Image.Image]) -> Image.Image:
    columns, pitch = max(math.ceil(math.sqrt(len(paths))), _LEAST_COLUMNS), _TILE + _GAP
    sheet = Image.new("RGB", (columns * pitch + _GAP, _TITLE + math.ceil(len(paths) / columns) * pitch), "lightgrey")
    ImageDraw.Draw(sheet).text((2 * _GAP, 2 * _GAP), title, "black", font_size=14)
    for at, path in enumerate(paths):
        tile = ImageOps.pad(read(path), (_TILE, _TILE), color="lightgrey")
        sheet.paste(tile, (_GAP + at % columns * pitch, _TITLE + at // columns * pitch))
    return sheet


@click.command("sheets")
@click.argument("run")
@click.option("--out", metavar="FOLDER", help="Where to save them.  [default: RUN/pictures]")
@click.option("--images", type=int, default=IMAGES, show_default=True, help="The most images on a sheet.")
def sheets_command(run: str, out: str | None, images: int) -> None:
    """Save a contact sheet for each cluster of a run made with --setting clustering."""
    for path in contact_sheets(run, out, images):
        output.print(str(path), soft_wrap=True)
