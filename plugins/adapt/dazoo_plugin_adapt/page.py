"""The page that gives the verdict, and on which images are labelled."""

import base64
import io
import itertools
import string
from collections.abc import Sequence
from pathlib import Path

import jinja2

from dazoo_core.files import digest, write_text
from dazoo_core.progress import duration
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.outcome import Adaptation

_SIDE = 448  # twice what the backbones see, at about 30 kB a picture
_KEYS = "1234567890" + string.ascii_lowercase


def class_keys(classes: Sequence[str]) -> list[str]:
    """What to type for each class. No code starts another, so none needs Enter.

    A class that is named by one digit or letter gets that key. Beyond 36 classes, every code has several keys.
    """
    length = next(length for length in itertools.count(1) if len(_KEYS) ** length >= len(classes))
    free = ["".join(keys) for keys in itertools.product(_KEYS, repeat=length)]
    by_name = {name: free.pop(free.index(name.lower())) for name in classes if name.lower() in free}
    return [by_name.get(name) or free.pop(0) for name in classes]


def write_page(path: Path, outcome: Adaptation, inputs: Inputs, purposes: dict[int, str]) -> None:
    """One file with its pictures, style and script inside, which needs no server and no network.

    Args:
        path: Where to write it.
        outcome: What it reports.
        inputs: The images.
        purposes: `learn` or `check` for each target image to label, by its position.
    """
    images = [
        {"path": inputs.short_paths[at], "purpose": purpose, "picture": _picture(inputs, at)}
        for at, purpose in purposes.items()
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    classes = list(outcome.counts)
    text = environment.get_template("page.html").render(
        **dict(outcome),
        target=inputs.target.name,
        keys=dict(zip(classes, class_keys(classes), strict=True)),
        images=images,
        storage=f"dazoo-{digest(outcome.request, outcome.round_hash, list(purposes))}",
        duration=duration,
    )
    write_text(path, text.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def _picture(inputs: Inputs, at: int) -> str:
    image = inputs.read(at, _SIDE)
    image.thumbnail((_SIDE, _SIDE))
    image.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
