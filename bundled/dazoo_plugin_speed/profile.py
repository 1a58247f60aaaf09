"""A backbone's size, and its speed on this machine."""

import timeit
from typing import Any, NamedTuple

from dazoo_plugin_predict.features import FrozenBackbone

from dazoo_core.config import Size
from dazoo_core.nn import probe_images
from dazoo_core.run import Workspace
from dazoo_core.training import tuned_for


class Profile(NamedTuple):
    """A backbone's pinned name, size and speed."""

    name: str
    parameters: int
    width: int
    size: Size
    images_per_second: float
    """Without gradient or decoding, on this machine."""


def backbone_profile(
    backbone: Any, size: Size | None = None, device: str = "auto", workspace: Workspace | None = None, images: int = 0
) -> Profile:
    """Count a backbone's weights, and time it on a few made-up images.

    Args:
        backbone: A name, an `nn.Module` or a `Backbone`.
        size: Of its input. By default, the backbone's.
        device: Where to time it.
        workspace: Pass the one that will compute its features, and it is built and converted only once.
        images: The size of the job in view, since only a large one repays a conversion.

    Returns:
        The figures.

    Example:
        >>> seconds = 4000 / backbone_profile("resnet50.tv_in1k", images=4000).images_per_second
    """
    frozen = FrozenBackbone(backbone, workspace, size=size, device=device)
    built, engine = frozen.built, frozen.pipeline.engine
    block, forward = probe_images(engine.block_size, built.size).to(engine.device), engine.for_job(images)
    with tuned_for(engine.device):
        forward(block[:1])
        seconds = min(timeit.repeat(lambda: forward(block).sum().item(), number=1, repeat=2))
    count = sum(weight.numel() for weight in engine.network.parameters())
    return Profile(frozen.name, count, built.encoder.width, built.size, len(block) / seconds)
