"""A torchvision classifier, less its last layer, as a backbone."""

from typing import Any

import torchvision
from dazoo_plugin_backbones.weights import load_weights
from torch import fx, nn
from torchvision.models import get_model, get_model_weights, list_models

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_core.config import Size
from dazoo_core.errors import unknown_name

# Where each family keeps its stages or blocks. The others, such as ResNet, have theirs at the top level.
_STAGE_CONTAINERS = ("features", "encoder.layers", "trunk_output", "blocks", "layers")
_WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")


class TorchvisionBackbone(Backbone):
    """It is cut as a graph, since torchvision's models can all be traced. `split` checks that no output changes."""

    def stages(self) -> list[nn.Module]:
        modules = dict(self.network.named_modules())
        container = next((modules[name] for name in _STAGE_CONTAINERS if name in modules), self.network)
        # A stage has layers inside it. That leaves out a stem's or a last norm's single layer, where there are others.
        trainable = [child for child in container.children() if any(True for _ in child.parameters())]
        return [child for child in trainable if any(True for _ in child.children())] or trainable

    def cut(self, stage: nn.Module) -> tuple[nn.Module, nn.Module]:
        nodes = list(_StageTracer(self.stages()).trace(self.network).nodes)
        name = next(name for name, module in self.network.named_modules() if module is stage)
        at = next(at for at, node in enumerate(nodes) if node.target == name)
        (activations,) = nodes[at].all_input_nodes
        front, rest = fx.Graph(), fx.Graph()
        front.output(_copy(nodes[:at], front, {})[activations])
        _copy(nodes[at:], rest, {activations: rest.placeholder("activations")})
        return fx.GraphModule(self.network, front), fx.GraphModule(self.network, rest)


def _copy(nodes: list[fx.Node], graph: fx.Graph, copies: dict[fx.Node, fx.Node]) -> dict[fx.Node, fx.Node]:
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return copies


class _StageTracer(fx.Tracer):
    """Traces only down to the stages, so that all other layers keep their own code and their training mode."""

    def __init__(self, stages: list[nn.Module]) -> None:
        super().__init__()
        self.stages = set(stages)

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return module in self.stages or self.stages.isdisjoint(module.modules())


def build(request: BackboneRequest) -> Backbone:
    """A classifier of torchvision as `torchvision:NAME`, `torchvision:NAME.TAG` or `torchvision:NAME@FILE`.

    Args:
        request: The model's name, and the size and weights if they are not the published ones.

    Returns:
        The backbone, whose features are what the classifier's last layer reads.

    Example:
        >>> build(BackboneRequest("resnet18", weights="random")).name
        'torchvision:resnet18'
    """
    architecture, published, tagged = resolve(request.model)
    name = f"torchvision:{architecture}" + (f".{published.name}" if tagged or not request.weights else "")
    recipe = published.transforms()
    size = request.size or recipe.crop_size[0]
    network = whole_model(request, name, size)
    network.set_submodule(head_name(network), nn.Identity())
    if request.weights and request.weights != "random":
        load_weights(network, request.weights, name)
    return TorchvisionBackbone(name, network, size, recipe.mean, recipe.std, pretrained=request.weights != "random")


def whole_model(request: BackboneRequest, name: str, size: Size) -> Any:
    """The model with its head. It has its published weights, unless the request names others."""
    architecture, published, tagged = resolve(request.model)
    options: dict[str, Any] = {}
    if architecture in _WITH_AUXILIARY_HEADS:
        # Their published weights, and models tuned from those, expect the input to be scaled again.
        options = {"aux_logits": False, "init_weights": False, "transform_input": tagged or not request.weights}
    elif architecture.startswith("vit_"):
        options = {"image_size": size}
    try:
        network = get_model(architecture, **options) if request.weights else _published(name, published, architecture)
    except AssertionError as error:
        raise DazooError(f"{name} cannot take images of {size} px ({error}). Choose another --size.") from error
    return network


def resolve(model: str) -> tuple[str, Any, bool]:
    """The architecture in `NAME` or `NAME.TAG`, its published weights, and whether a tag chose them."""
    architecture, _, tag = model.lower().partition(".")
    known = list_models(torchvision.models)
    if architecture not in known:
        raise unknown_name("torchvision classifier", architecture, known, limit=12)
    weights = get_model_weights(architecture).__members__
    if tag and tag.upper() not in weights:
        raise unknown_name(f"weight tag of {architecture}", tag, weights)
    return architecture, weights[tag.upper() or "DEFAULT"], bool(tag)


def head_name(network: nn.Module) -> str:
    """The name of the layer that gives the logits. In SqueezeNet it is a convolution."""
    return [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1]


def _published(name: str, weights: Any, architecture: str) -> Any:
    try:
        network = get_model(architecture, weights=weights, progress=False)
    except (OSError, RuntimeError) as error:
        raise DazooError(
            f"Cannot get the weights of {name} ({type(error).__name__}). "
            f"Check the network, or give a local file as torchvision:{architecture}@FILE."
        ) from error
    if architecture == "inception_v3":
        network.aux_logits, network.AuxLogits = False, None  # in training they would be returned too
    return network
