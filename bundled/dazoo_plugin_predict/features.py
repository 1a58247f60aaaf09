"""A backbone's features, by the path and the cache that runs use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.given import as_domain
from numpy.typing import NDArray

from dazoo_core import Domain
from dazoo_core.config import RunConfig, Size
from dazoo_core.data import Preprocessing, Samples
from dazoo_core.run import Workspace, backbone_column
from dazoo_core.training import tuned_for


class FrozenBackbone:
    """A backbone that only computes features.

    Args:
        backbone: A name, an `nn.Module` or a `Backbone`.
        workspace: Pass one to several calls, and the backbone is built only once.
        options: `size`, `fit`, `bands`, `device` and `precision`, as for `train`.

    Example:
        >>> features = FrozenBackbone("resnet50.tv_in1k", size=112).features(read_domain("photos"))
    """

    def __init__(self, backbone: Any, workspace: Workspace | None = None, **options: Any) -> None:
        self.workspace = workspace or Workspace()
        self.config = RunConfig(out=Path(), target=("any",), backbone=backbone, tune="head", **options)
        self.built = self.workspace.backbone(self.config)
        self.name = backbone_column(self.config, self.built.name)
        self.pipeline = self.workspace.pipeline(self.config, self.built.size)

    def features(self, domain: Any) -> NDArray[Any]:
        """`(images, width)` features of a `Domain`, or of whatever else `as_domain` takes, in the images' order."""
        samples = self._samples([domain if isinstance(domain, Domain) else as_domain(domain, labelled=False)])
        with tuned_for(self.pipeline.device):
            return self.workspace.table(self.pipeline, samples).take(np.argsort(samples.rows))

    def preprocessing(self, target: Domain, sources: Sequence[Domain]) -> Preprocessing:
        """What a model that was fitted to these domains' features is saved with."""
        return self.pipeline.recorded(self._samples([target]), self._samples(sources))

    def _samples(self, domains: Sequence[Domain]) -> Samples:
        return Samples.unlabelled(domains, list(map(self.workspace.keys, domains)))


def backbone_features(
    backbone: Any, domain: Any, size: Size | None = None, device: str = "auto", workspace: Workspace | None = None
) -> NDArray[Any]:
    """Short for `FrozenBackbone(backbone, workspace, size=size, device=device).features(domain)`."""
    return FrozenBackbone(backbone, workspace, size=size, device=device).features(domain)
