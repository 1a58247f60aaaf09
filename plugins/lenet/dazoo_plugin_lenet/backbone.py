"""The network."""

from dazoo_plugin_backbones.weights import load_weights
from torch import Tensor, nn

from dazoo_core import Backbone, BackboneRequest, DazooError

_SIZE = 28  # that of MNIST; the dense layer's 800 inputs follow from it


class Brightness(nn.Module):
    """From `(n, 3, height, width)` images to the mean of their channels."""

    def forward(self, images: Tensor) -> Tensor:
        return images.mean(dim=1, keepdim=True)


def build(request: BackboneRequest) -> Backbone:
    """Caffe's LeNet with the dropout of the adaptation papers: two convolutions and 500 features, at 28 px.

    Pixels are scaled to [-1, 1]. `lenet` sees their brightness, and `lenet:colour` all three channels.
    """
    if request.model not in ("", "colour"):
        raise DazooError(f"There is no lenet:{request.model}. Use lenet or lenet:colour.")
    if request.size not in (None, _SIZE):
        raise DazooError(f"lenet takes images of {_SIZE} px only. Drop --size, or use digit-net.")
    colour = request.model == "colour"
    name = "lenet:colour" if colour else "lenet"
    network = nn.Sequential(
        nn.Identity() if colour else Brightness(),
        nn.Sequential(nn.Conv2d(3 if colour else 1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Sequential(nn.Conv2d(20, 50, 5), nn.Dropout2d(0.5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Sequential(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Dropout(0.5)),
    )
    pretrained = request.weights not in (None, "random")
    if request.weights and pretrained:
        load_weights(network, request.weights, name)
    return Backbone(name, network, _SIZE, (0.5,) * 3, (0.5,) * 3, pretrained)
