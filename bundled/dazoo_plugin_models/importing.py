"""`dazoo import`: a classifier from another library as an ordinary run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dazoo_plugin_predict.model import Model, load
from PIL import Image
from torch import Tensor

from dazoo_core import Backbone, DazooError, Method
from dazoo_core.config import Size, height_width
from dazoo_core.data import Preprocessing
from dazoo_core.nn import load_tensors
from dazoo_core.records import RunFolder
from dazoo_core.run import SplitBackbone, build_backbone, split_backbone
from dazoo_plugin_models.class_names import class_names, given_names
from dazoo_plugin_models.classifier import Classifier, read_classifier
from dazoo_plugin_models.config import ImportConfig
from dazoo_plugin_models.storing import PLAIN_METHOD, plain_method, store_run

TOLERANCE = 1e-4
_PROBE_SHAPES = ((301, 414), (397, 290))  # wide and tall, with odd margins, where libraries round differently


def import_model(model: str, out: str | Path, classes: str | Path | Sequence[str] = (), **options: Any) -> Model:
    """Make a run from a classifier, with its head, class names and preprocessing. It needs no images.

    The run is written only if it repeats the library's pixels, and its probabilities to `TOLERANCE`.

    Args:
        model: A backbone's name whose weights include a classifier, such as `resnet18.tv_in1k@mine.pth`,
            `torchvision:resnet50@mine.pth` or `hf:FOLDER`.
        out: The folder of the new run. An earlier import of the same model is replaced, and no other run.
        classes: The names in the order of the model's outputs: a list, `a,b,c` or a file. By default, the model's.
        **options: The fields of `ImportConfig`, for a model that was trained with other preprocessing than usual.

    Returns:
        The model, as `dazoo_core.load(out)` gives it.

    Example:
        >>> import_model("resnet18.tv_in1k@mine.pth", "runs/mine", ["cat", "dog"], fit="squash").classes
        ['cat', 'dog']
    """
    config, given = ImportConfig(out=Path(out), **options), given_names(classes)
    RunFolder(config.out).check_owned()
    built = build_backbone(model, config.size)
    original = read_classifier(model, built)
    head = original.linear_head()
    names = class_names(given, original.classes, head.out_features, model)
    preprocessing = _preprocessing(original, built, config)
    built = replace(built, mean=config.mean or built.mean, std=config.std or built.std)
    backbone = replace(split_backbone(built, config.tune), rebuildable=True)
    method = plain_method(backbone, names, head, config.tune)
    _check_answers(original, backbone, method)
    store_run(config.out, backbone, method, PLAIN_METHOD, preprocessing, replace=_holds_head(config.out, head.weight))
    return load(config.out)


def _holds_head(out: Path, weight: Tensor) -> bool:
    """Whether the same model was imported there before, perhaps with other names or preprocessing."""
    file = RunFolder(out).model
    saved = load_tensors(file)[0].get("method.head.weight") if file.is_file() else None
    return saved is not None and torch.equal(saved, weight)


def _preprocessing(original: Classifier, backbone: Backbone, config: ImportConfig) -> Preprocessing:
    usual = _usual_preprocessing(original, backbone.size)
    if not config.fit:
        _check_pixels(original, backbone)
    resize = config.resize or (backbone.size if config.fit else usual.resize)
    if any(np.less(height_width(resize), height_width(backbone.size))):
        raise DazooError("--resize is smaller than the network's input. Raise it, or give a smaller --size.")
    return replace(usual, resize=resize, fit=config.fit or usual.fit, filter=config.filter or usual.filter)


def _usual_preprocessing(original: Classifier, size: Size) -> Preprocessing:
    height, width = (math.floor(side / original.crop_share) for side in height_width(size))
    resize = height if height == width else (height, width)
    return Preprocessing(resize, size, original.fit, original.filter, original.library)


def _check_pixels(original: Classifier, backbone: Backbone) -> None:
    if original.transform is None:
        return
    random, size = np.random.default_rng(0), None
    for shape in _PROBE_SHAPES:
        image = Image.fromarray(random.integers(256, size=(*shape, 3), dtype=np.uint8))
        expected = original.transform(image)
        size = size or (expected.shape[1], expected.shape[2])
        pixels = torch.tensor(_usual_preprocessing(original, size).fitted(image)).permute(2, 0, 1)
        top, left = ((whole - part) // 2 for whole, part in zip(pixels.shape[1:], size, strict=True))
        found = _normalised(pixels[:, top : top + size[0], left : left + size[1]] / 255, backbone)
        if found.shape != expected.shape or not torch.allclose(found, expected.float(), TOLERANCE, TOLERANCE):
            raise DazooError(
                f"{backbone.name} prepares its images in a way that dazoo cannot repeat exactly. "
                "If it only resizes, crops and normalises them, say how with --fit, --resize, --mean and --std."
            )


@torch.no_grad()
def _check_answers(original: Classifier, backbone: SplitBackbone, method: Method) -> None:
    images = torch.rand(2, 3, *height_width(backbone.size), generator=torch.Generator().manual_seed(0))
    try:
        expected = original.probabilities(_normalised(images, backbone))
        found = method(backbone.trunk(images) if backbone.trunk else images).softmax(dim=1)
    except RuntimeError as error:
        raise DazooError(
            f"The classifier does not fit {backbone.name} ({error}). Name the architecture that it was saved from."
        ) from error
    if not (difference := float((found - expected).abs().max())) <= TOLERANCE:
        raise DazooError(
            f"As a backbone and one linear layer, {backbone.name} differs from the original by {difference:.1e}. "
            "Import a model that ends in one linear layer, and whose weights hold no NaN."
        )


def _normalised(images: Tensor, backbone: Backbone | SplitBackbone) -> Tensor:
    mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (backbone.mean, backbone.std))
    return (images - mean) / std
