"""Tracing a saved model, writing it, and checking the file against the model."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from dazoo_plugin_predict.model import Model, load
from torch.export import ExportedProgram
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

from dazoo_core import DazooError
from dazoo_core.config import height_width
from dazoo_core.errors import unknown_name
from dazoo_core.files import check_outputs, claimed_outputs, whole_file
from dazoo_core.progress import note
from dazoo_plugin_export.description import describe
from dazoo_plugin_export.formats import FORMATS

TOLERANCE = 1e-4
_RUN_FILES = (".safetensors", ".json", ".csv")


def export(run: str | Path | Model, out: str | Path, format: str | None = None) -> float:
    """Write a model as one file that needs nothing of dazoo, if that file agrees with the model to `TOLERANCE`.

    Args:
        run: A run's folder, or a loaded model.
        out: The file. An earlier export is replaced, and no other file.
        format: `onnx` or `torch`. By default `torch` for a file that ends in `.pt2` or `.pt`.

    Returns:
        The largest difference in probability that the file showed. It maps `(n, 3, height, width)` RGB values in
        [0, 1] to probabilities, for any `n`.

    Example:
        >>> export("runs/mine", "model.onnx") <= TOLERANCE
        True
    """
    path = Path(out).expanduser()
    format = format or ("torch" if path.suffix.lower() in (".pt2", ".pt") else "onnx")
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if path.is_dir() or path.suffix in _RUN_FILES:
        raise DazooError(f"Cannot export to {path}. Give a file name, such as model{FORMATS[format].suffix}.")
    check_outputs([path])
    model = copy.deepcopy(run).cpu().eval() if isinstance(run, Model) else load(run)
    # A module that predicts from a memory of single images offers this method, and answers without them afterwards.
    if sum(module.forget_images() for module in list[Any](model.modules()) if hasattr(module, "forget_images")):
        note("The file leaves out this model's memory of its target images, so it may answer those differently.")
    images = torch.rand(3, 3, *height_width(model.size), generator=torch.Generator().manual_seed(0))
    batches = images, images[:1]
    with torch.no_grad(), _quietly(), claimed_outputs(), whole_file(path) as scratch:
        expected = torch.cat([model(batch) for batch in batches])
        _drop_unread_tensors(model, images[:2])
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


class _Reads(TorchFunctionMode):
    """Notes every tensor that the code in its block reads."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        map_aggregate((args, kwargs), lambda value: self.ids.add(id(value)))
        return function(*args, **kwargs or {})


def _drop_unread_tensors(model: Model, images: torch.Tensor) -> None:
    """What only training reads stays out of the file: a discriminator, or a pseudo-label for each target image."""
    with _Reads() as reads:
        model(images)
    for module in model.modules():
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
            if id(tensor) not in reads.ids:
                setattr(module, name, None)


def _trace(model: Model, images: torch.Tensor) -> ExportedProgram:
    any_batch = ({0: torch.export.Dim.DYNAMIC},)
    try:
        return torch.export.export(model, (images,), dynamic_shapes=any_batch, strict=False)
    except Exception:
        # The slower tracer follows exceptions, by which a frozen trunk leaves its network part of the way.
        return torch.export.export(model, (images,), dynamic_shapes=any_batch, strict=True)


def _label(model: Model) -> str:
    return f"{model.method_name} on {model.backbone.name}"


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
