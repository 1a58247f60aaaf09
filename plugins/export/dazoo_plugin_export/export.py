"""Tracing a saved model, writing it, and checking the file against the model."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from dazoo_core import DazooError, Model, load
from dazoo_core.errors import unknown_name
from dazoo_core.files import whole_file
from dazoo_plugin_export.formats import FORMATS

TOLERANCE = 1e-4
_RUN_FILES = (".safetensors", ".json", ".csv")


def export(run: str | Path | Model, out: str | Path, format: str | None = None) -> float:
    """Write a model as `onnx` or `torch`. Returns the largest difference in probability that the file showed.

    The file maps `(n, 3, size, size)` RGB values in [0, 1] to probabilities, for any `n`. It is kept only if it
    agrees with the model to `TOLERANCE`.
    """
    path = Path(out).expanduser()
    format = format or ("torch" if path.suffix in (".pt2", ".pt") else "onnx")
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if path.is_dir() or path.suffix in _RUN_FILES:
        raise DazooError(f"Cannot export to {path}. Give a file name, such as model{FORMATS[format].suffix}.")
    model = copy.deepcopy(run).cpu().eval() if isinstance(run, Model) else load(run)
    images = torch.rand(3, 3, model.size, model.size, generator=torch.Generator().manual_seed(0))
    batches = images, images[:1]
    with torch.no_grad(), _quietly(), whole_file(path) as scratch:
        expected = torch.cat([model(batch) for batch in batches])
        try:
            FORMATS[format].write(_trace(model, images[:2]), describe(model, expected.shape[1]), scratch)
            found = torch.cat(list(map(FORMATS[format].read(scratch), batches)))
        except (OSError, DazooError):
            raise
        except Exception as error:
            cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
            raise DazooError(
                f"{_label(model)} cannot be exported as {format} ({cause}). Use dazoo_core.load, or another format."
            ) from error
        if not (difference := float((found - expected).abs().max())) <= TOLERANCE:
            raise DazooError(
                f"{_label(model)} as {format} differs from the run by {difference:.1e}, so it was not kept. "
                "Use dazoo_core.load, or another format."
            )
    return difference


def describe(model: Model, outputs: int) -> dict[str, Any]:
    """All that a program needs to know to use the file."""
    side, size = model.side, model.size
    has_unknown = outputs > len(model.classes)
    return {
        "classes": [*model.classes, *["unknown"] * has_unknown],
        "unknown_below": None if has_unknown else model.threshold,
        "preprocessing": {
            "resize": side,
            "crop": size,
            "steps": [
                f"Decode to upright RGB, with transparency on white. For a JPEG, ask Pillow for draft size {side}.",
                f"Resize the whole image to {side} x {side} with Pillow's bilinear filter.",
                f"Crop the central {size} x {size}.",
                "Divide by 255 and order as (n, 3, height, width), in float32. The model itself normalises.",
            ],
        },
    }


def _trace(model: Model, images: torch.Tensor) -> ExportedProgram:
    any_batch = ({0: torch.export.Dim.DYNAMIC},)
    try:
        return torch.export.export(model, (images,), dynamic_shapes=any_batch, strict=False)
    except Exception:
        # The slower tracer follows exceptions, by which a frozen trunk leaves its network part of the way.
        return torch.export.export(model, (images,), dynamic_shapes=any_batch, strict=True)


def _label(model: Model) -> str:
    return f"{model.facts['method']['name']} on {model.facts['backbone']['name']}"


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn at length about their own insides. The check of the file is what counts."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
