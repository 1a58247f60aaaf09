"""A small network for digits, trained from scratch."""

from torch import nn

from dazoo_core.errors import DazooError
from dazoo_core.interfaces.backbone import Backbone, BackboneRequest
from dazoo_core.plugins.extensions import extension
from dazoo_core.sizes import height_width, size_text

_WIDTHS = (3, 32, 64, 64, 64)


def build(request: BackboneRequest) -> Backbone:
    """Four blocks of 3 x 3 convolution, batch norm, ReLU and max-pooling: 256 features at 32 px."""
    size = request.size or 32
    if not all(16 <= side <= 128 for side in height_width(size)):
        raise DazooError(f"digit-net takes images of 16 to 128 px, not {size_text(size)}. Choose another --size.")
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.MaxPool2d(2), nn.ReLU())
        for a, b in zip(_WIDTHS, _WIDTHS[1:], strict=False)  # noqa: RUF007
    ]
    network = nn.Sequential(*blocks, nn.Flatten())
    pretrained = request.weights not in (None, "random")
    if request.weights and pretrained:
        extension("load_weights")(network, request.weights, "digit-net")
    return Backbone("digit-net", network, size, (0.5,) * 3, (0.5,) * 3, pretrained)
