"""A classifier as its library builds it: the original that an imported run must repeat."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from dazoo_plugin_backbones.weights import load_weights
from PIL import Image
from torch import Tensor, nn

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_core.errors import listing
from dazoo_core.plugins import extension, has_extension


@dataclass(frozen=True)
class Classifier:
    """The plugin of a backbone family supplies these fields as a dictionary, from the extension `FAMILY_classifier`.

    That function takes the `BackboneRequest` and the `Backbone` that was built from it.
    """

    network: nn.Module
    """From normalised images to logits. It has its published weights, unless the request names a file."""
    head: Any
    """The last layer of `network`."""
    fit: str = "squash"
    filter: str = "bilinear"
    crop_share: float | Fraction = 1
    """The side of the central crop, as a share of the resized image's."""
    library: str = "torchvision"
    """Whose way of finding the centre to follow: `torchvision` or `transformers`."""
    transform: Callable[[Image.Image], Tensor] | None = None
    """The library's preprocessing at the model's usual size, against which the fields above are checked."""
    classes: Sequence[str] = ()
    """The names that come with the published weights."""

    def linear_head(self) -> nn.Linear:
        """The head as a linear layer with a bias. One logit for a sigmoid becomes two for a softmax."""
        weight = self.head.weight.detach().flatten(1)
        bias = weight.new_zeros(len(weight)) if self.head.bias is None else self.head.bias.detach()
        if len(weight) == 1:
            weight, bias = (torch.cat([torch.zeros_like(part), part]) for part in (weight, bias))
        layer = nn.Linear(weight.shape[1], len(weight), device="meta")
        layer.weight, layer.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
        return layer

    @torch.no_grad()
    def probabilities(self, normalised: Tensor) -> Tensor:
        """The original's answers."""
        outputs = self.network.eval()(normalised)
        logits = getattr(outputs, "logits", outputs)
        return torch.cat([-logits, logits], dim=1).sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)


def read_classifier(model: str, backbone: Backbone) -> Classifier:
    """The whole classifier that a backbone's name stands for, with the weights of its file if it names one."""
    name, _, weights = model.partition("@")
    family = "timm" if hasattr(backbone.network, "pretrained_cfg") else name.partition(":")[0]
    request = BackboneRequest(name.removeprefix(f"{family}:"), backbone.size, weights or None)
    if request.weights == "random":
        raise DazooError(f"{model} has no trained classifier. Give its weights, as in {backbone.name}@FILE.")
    if has_extension(f"{family}_classifier"):
        classifier = Classifier(**extension(f"{family}_classifier")(request, backbone))
        if not isinstance(classifier.head, nn.Linear | nn.Conv2d):
            raise DazooError(
                f"{backbone.name} does not end in one linear classifier. "
                "Give a model that has one, or train a head on this one with `dazoo train --tune head`."
            )
        if request.weights:
            _load_file(classifier, request, backbone.name)
        return classifier
    if not request.weights:
        raise DazooError(f"{model} comes without a classifier. Give a file that has one, as in {model}@FILE.")
    network, head = copy.deepcopy(backbone.network), nn.Linear(1, 1)
    _fill_head(head, network, load_weights(network, request.weights, backbone.name), request.weights)
    return Classifier(nn.Sequential(network, head), head)


def _load_file(classifier: Classifier, request: BackboneRequest, name: str) -> None:
    """The head is taken out meanwhile, since the file's has another number of outputs and perhaps another name."""
    network, file = classifier.network, str(request.weights)
    place = next(place for place, layer in network.named_modules() if layer is classifier.head)
    network.set_submodule(place, nn.Identity())
    _fill_head(classifier.head, network, load_weights(network, file, name), file)
    network.set_submodule(place, classifier.head)


def _fill_head(head: Any, network: nn.Module, rest: Mapping[str, Tensor], file: str) -> None:
    """`rest` is what the file holds beside the backbone. Anything but one layer would change the answers unseen."""
    buffers = {key.rpartition(".")[2] for key, _ in network.named_buffers()} - {"running_mean", "running_var"}
    learned = {
        key: tensor.float()
        for key, tensor in rest.items()
        # GoogLeNet's and Inception's auxiliary heads serve only in training.
        if tensor.is_floating_point() and key.rpartition(".")[2] not in buffers and not key.lower().startswith("aux")
    }
    layers = [key.removesuffix("weight") for key in learned if key.endswith("weight") and learned[key].ndim > 1]
    if not layers:
        raise DazooError(
            f"{file} holds a backbone, but no classifier that belongs to it. Save the state dict of the whole model, "
            "with its head in the library's usual place."
        )
    weight, bias = learned.pop(f"{layers[-1]}weight"), learned.pop(f"{layers[-1]}bias", None)
    if learned:
        raise DazooError(
            f"{file} has more than one linear layer on top of its backbone ({listing(learned, 4)}), and a file does "
            "not say how they are joined. Make all but the last layer a backbone: `dazoo plugin new --kind backbone`."
        )
    head.weight, head.bias = nn.Parameter(weight), None if bias is None else nn.Parameter(bias)
