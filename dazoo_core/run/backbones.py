"""From a backbone's name, or a user's network, to its frozen and trainable parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor, nn

from dazoo_core.config import RunConfig
from dazoo_core.errors import DazooError
from dazoo_core.files import digest
from dazoo_core.host import without_import_effects
from dazoo_core.interfaces.backbone import Backbone, BackboneRequest, Encoder
from dazoo_core.nn.probe import behaviour
from dazoo_core.nn.state import state_digest
from dazoo_core.plugins.extensions import extension
from dazoo_core.plugins.registry import registry
from dazoo_core.sizes import Size, size_text
from dazoo_core.training.devices import seeded

_DEFAULT_FAMILY = "timm"
_TIMM_SOURCES = ("hf-hub", "hf_hub", "local-dir")


@dataclass(frozen=True)
class SplitBackbone:
    """A backbone cut for a tune mode. Runs train a copy of `encoder`."""

    name: str
    size: Size
    mean: tuple[float, ...]
    std: tuple[float, ...]
    trunk: nn.Module | None
    encoder: Encoder
    rebuildable: bool
    """Whether the name alone builds the architecture again."""
    embed_text: Callable[[Sequence[str]], Tensor] | None = None
    architecture: Mapping[str, Any] | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of its weights."""
        return digest(self.trunk and state_digest(self.trunk), state_digest(self.encoder))

    @cached_property
    def behaviour(self) -> tuple[float, ...]:
        """A summary of its features for a fixed image, which shows a change of its code."""
        return behaviour(nn.Sequential(self.trunk or nn.Identity(), self.encoder.layers).eval(), self.size).values


def backbone_label(backbone: Any) -> str:
    """The name in tables of a backbone as given."""
    if isinstance(backbone, str):
        return backbone
    return backbone.name if isinstance(backbone, Backbone) else type(backbone).__name__


def backbone_column(config: RunConfig, resolved: str | None = None) -> str:
    """The name in tables of a run's backbone, with its tag if that is `resolved`, and its weights file."""
    given, _, weights = backbone_label(config.backbone).partition("@")
    weights = weights or config.weights or ""
    return (resolved or given) + (f"@{weights}" if weights else "")


@without_import_effects()
def build_backbone(
    backbone: Any,
    size: Size | None = None,
    weights: str | None = None,
    seed: int = 0,
    architecture: Mapping[str, Any] | None = None,
) -> Backbone:
    """Build `NAME`, `FAMILY:MODEL` or either with `@WEIGHTS`, or wrap an `nn.Module`."""
    if isinstance(backbone, Backbone):
        if size not in (None, backbone.size):
            raise DazooError(f"{backbone.name} was made for {backbone.size} px, not {size}. Drop the size option.")
        return backbone
    if isinstance(backbone, nn.Module):
        return Backbone(backbone_label(backbone), backbone, size or 224)
    if not isinstance(backbone, str):
        raise DazooError(f"{backbone!r} is not a backbone. Give a name, an nn.Module or a dazoo_core.Backbone.")
    name, _, named_weights = backbone.partition("@")
    family, colon, model = name.partition(":")
    if family in _TIMM_SOURCES or not (colon or name in registry().names("backbones")):
        family, model = _DEFAULT_FAMILY, name
    spec, _ = registry().find("backbones", family)
    build = spec.load()
    try:
        with seeded(seed):
            return build(BackboneRequest(model, size, named_weights or weights, architecture))
    except TypeError as error:
        if not isinstance(size, tuple):
            raise
        raise DazooError(f"{name} takes only squares, not {size_text(size)}. Give one side, and --fit pad.") from error


def split_backbone(
    backbone: Any,
    tune: str | int,
    size: Size | None = None,
    weights: str | None = None,
    seed: int = 0,
    architecture: Mapping[str, Any] | None = None,
) -> SplitBackbone:
    """Build a backbone and cut it. `seed` matters only for random weights."""
    built = build_backbone(backbone, size, weights, seed, architecture)
    with seeded(seed):
        trunk, encoder = (None, extension("lora")(built)) if tune == "lora" else built.split(tune)
    return SplitBackbone(
        built.name,
        built.size,
        tuple(built.mean),
        tuple(built.std),
        trunk,
        encoder,
        isinstance(backbone, str),
        getattr(built, "embed_text", None),
        built.architecture,
    )
