"""A transformers classifier with its head, class names and preprocessing."""

from fractions import Fraction
from typing import Any

from PIL import Image
from transformers import AutoConfig

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_plugin_transformers.architecture import Architecture, image_processor
from dazoo_plugin_transformers.network import find_heads
from dazoo_plugin_transformers.source import Source

_CONVNEXT_SQUASHES_FROM = 384  # below this side, ConvNeXt's and ResNet's processor crops by its `crop_pct`


def read(request: BackboneRequest, backbone: Backbone) -> dict[str, Any]:
    """The fields of the `Classifier` that `dazoo import` takes.

    Args:
        request: The model's name or folder, and its file of weights if it has one.
        backbone: The same model without its head.

    Returns:
        The whole model, the names in its configuration, and what its image processor does.

    Example:
        >>> read(BackboneRequest("microsoft/resnet-50"), build_backbone("hf:microsoft/resnet-50"))["fit"]
        'crop'
    """
    source = Source.find(request.model)
    architecture, config = Architecture.model_validate(backbone.architecture), source.read(AutoConfig)
    if not architecture.is_classifier:
        raise DazooError(f"{source.name} has no classifier. Give a model that was saved as ...ForImageClassification.")
    if config.problem_type in ("multi_label_classification", "regression"):
        raise DazooError(f"{source.name} is for {config.problem_type}. dazoo takes models that choose one class.")
    network = architecture.random_model() if request.weights else architecture.published_model(source)[0]
    if options := backbone.network.options:
        network.register_forward_pre_hook(lambda _, inputs, named: (inputs, named | options), with_kwargs=True)
    names = [config.id2label[number] for number in sorted(config.id2label)]
    is_named = not request.weights and names != [f"LABEL_{number}" for number in range(len(names))]
    heads = list(find_heads(network).values())
    fields = {"network": network, "head": heads[0] if len(heads) == 1 else None, "classes": names if is_named else ()}
    processor = image_processor(source, config.model_type)
    return fields | {"library": "transformers"} | (_preprocessing(processor) if processor else {})


def _preprocessing(processor: Any) -> dict[str, Any]:
    """A reading of the usual processors. `dazoo import` checks it against what the processor really does."""
    size = dict(processor.size or {})
    side = size.get("shortest_edge") or size.get("height") or 1
    fit, share = "crop" if size.get("shortest_edge") else "squash", getattr(processor, "crop_pct", None)
    if share and side >= _CONVNEXT_SQUASHES_FROM:
        fit, share = "squash", 1
    elif not share:
        share = Fraction(processor.crop_size["height"], side) if getattr(processor, "do_center_crop", None) else 1
    return {
        "fit": fit,
        "crop_share": share,
        "filter": Image.Resampling(processor.resample).name.lower(),
        "transform": lambda image: processor(image, return_tensors="pt")["pixel_values"][0],
    }
