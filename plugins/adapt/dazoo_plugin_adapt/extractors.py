"""Where an adaptation's features come from: frozen backbones, or the backbone of a saved run."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch
from dazoo_plugin_frozen.method import FrozenConfig, GraphSelfTraining
from dazoo_plugin_predict.features import FrozenBackbone
from dazoo_plugin_predict.outputs import run_features
from torch import Tensor, nn

from dazoo_core import Domain, Method, Model, Task
from dazoo_core.data import Preprocessing
from dazoo_core.progress import note
from dazoo_core.run import SplitBackbone
from dazoo_plugin_adapt.inputs import IMAGE_OPTIONS, Inputs
from dazoo_plugin_adapt.joined import joined_name

# Each wins in fields where the other fails. Both have the Apache-2.0 licence.
IMAGE_TEXT, SELF_SUPERVISED = "hf:google/siglip-base-patch16-224", "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Extractor:
    """A backbone, and the way in which images reach it."""

    backbone: SplitBackbone
    tune: str | int
    features: Callable[[Domain], Tensor]
    """A domain's `(images, width)` features, from the cache if it has them."""
    preprocessing: Callable[[], Preprocessing]

    def method(self, inputs: Inputs) -> GraphSelfTraining:
        """An unfitted classifier on this backbone."""
        return _classifier(self.backbone, self.tune, inputs)


def backbones_to_join(inputs: Inputs) -> list[Any]:
    """The backbones that the user named, or the default ones."""
    if inputs.config.backbones:
        return list(inputs.config.backbones)
    if find_spec("dazoo_plugin_transformers"):
        return [IMAGE_TEXT, SELF_SUPERVISED]
    note("Using DINOv2 alone, which fails in some fields. To add SigLIP, run: pip install ./plugins/transformers")
    return [SELF_SUPERVISED]


def one_backbone(parts: list[Any]) -> Any:
    """Some backbones as the one that a run takes."""
    return parts[0] if len(parts) == 1 else joined_name(parts)


def frozen_extractor(backbone: Any, inputs: Inputs) -> Extractor:
    """A backbone with the weights that it comes with."""
    options = {name: getattr(inputs.config, name) for name in ("device", *IMAGE_OPTIONS)}
    frozen = FrozenBackbone(backbone, inputs.workspace, **options)
    return Extractor(
        frozen.built,
        "head",
        lambda domain: torch.from_numpy(frozen.features(domain)).float(),
        lambda: frozen.preprocessing(inputs.target, inputs.sources),
    )


def saved_extractor(model: Model, inputs: Inputs) -> Extractor:
    """The backbone of a saved run, without its neck and head."""
    tune = model.method.task.tune
    bare = (
        model
        if has_no_neck(model.method)
        else Model(model.backbone, _classifier(model.backbone, tune, inputs), model.facts)
    )
    return Extractor(model.backbone, tune, lambda domain: _embedded(bare, domain, inputs), lambda: model.preprocessing)


@torch.no_grad()
def saved_logits(model: Model, domain: Domain, features: Tensor, inputs: Inputs) -> Tensor:
    """A saved run's logits of its classes. `features` are its backbone's, for the same domain."""
    embedded = features if has_no_neck(model.method) else _embedded(model, domain, inputs)
    return torch.cat([model.method.classify(block)[:, : len(model.classes)] for block in embedded.split(4096)])


def _embedded(model: Model, domain: Domain, inputs: Inputs) -> Tensor:
    return torch.from_numpy(run_features(model, domain, inputs.config.device, inputs.workspace)).float()


def has_no_neck(method: Method) -> bool:
    """Whether a method's `classify` reads the backbone's features as they are."""
    is_plain = type(method).embed is Method.embed and isinstance(method.neck, nn.Identity)
    return is_plain or isinstance(method, GraphSelfTraining)


def _classifier(backbone: SplitBackbone, tune: str | int, inputs: Inputs) -> GraphSelfTraining:
    counts = len(inputs.sources), len(inputs.labelled or ()), len(inputs.target)
    task = Task(inputs.config.setting, inputs.classes, *counts, backbone.size, tune)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # the layers that only tuning uses are saved too
        return GraphSelfTraining(backbone.encoder, task, FrozenConfig(neck=0)).eval()
