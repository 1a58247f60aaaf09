"""The page that tells what was done, and which images to label first."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2

from dazoo_core import Domain, Prediction
from dazoo_core.files import write_text
from dazoo_core.progress import duration
from dazoo_plugin_adapt.job import read_image
from dazoo_plugin_adapt.outcome import Adaptation

_SHOWN, _SIDE = 48, 112


def least_certain(predictions: Sequence[Prediction], count: int = _SHOWN) -> list[Prediction]:
    """The least confident images. So that they teach more, one answer takes at most a third while others are left."""
    seen: Counter[str] = Counter()
    first: list[Prediction] = []
    rest: list[Prediction] = []
    for row in sorted(predictions, key=lambda row: (row.confidence, row.path))[: 4 * count]:
        seen[row.prediction] += 1
        (first if seen[row.prediction] <= max(count // 3, 1) else rest).append(row)
    return sorted([*first, *rest][:count], key=lambda row: row.confidence)


def write_page(path: Path, outcome: Adaptation, target: Domain, predictions: Sequence[Prediction]) -> None:
    """One file with its thumbnails inside, which needs no network and runs no script."""
    places = {image: at for at, image in enumerate(target.paths)}
    doubtful = [(row, _thumbnail(target, places[row.path])) for row in least_certain(predictions)]
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    text = template.render(**dict(outcome), target=target.name, doubtful=doubtful, duration=duration, Path=Path)
    write_text(path, text.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def _thumbnail(target: Domain, at: int) -> str:
    image = read_image(target, at, _SIDE).convert("RGB")
    image.thumbnail((_SIDE, _SIDE))
    image.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(encoded.getvalue()).decode()
