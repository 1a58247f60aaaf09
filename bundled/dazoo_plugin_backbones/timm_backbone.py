"""Any timm model as a backbone."""

import copy
from collections.abc import Callable
from typing import Any

import huggingface_hub
import timm
import torch
from torch import Tensor, nn

from dazoo_core import Backbone, BackboneRequest
from dazoo_core.config import height_width, parse_size, size_text
from dazoo_core.errors import DazooError, unknown_name
from dazoo_plugin_backbones import timm_sources
from dazoo_plugin_backbones.cutting import layers_before
from dazoo_plugin_backbones.patches import check_patches
from dazoo_plugin_backbones.weights import load_weights

_STAGE_CONTAINERS = ("stages", "blocks", "layers")
_LARGEST_NATIVE_SIZE = 384
_USUAL_SIZE = 224


def build(request: BackboneRequest) -> Backbone:
    """A timm model without its classifier, with the normalisation of its weights."""
    architecture = None
    if timm_sources.has_source(request.model):
        architecture = request.architecture or timm_sources.read_architecture(request.model)
        config, name = timm.models.PretrainedCfg(**architecture["settings"]), timm_sources.shown_name(request.model)
    else:
        config = _pretrained_config(request.model)
        name = f"{config.architecture}.{config.tag}" if config.tag else config.architecture
    native = parse_size(config.input_size[1:])
    size = request.size or (native if max(height_width(native)) <= _LARGEST_NATIVE_SIZE else _USUAL_SIZE)
    options: dict[str, Any] = {"num_classes": 0}
    options |= {"img_size": size} if config.fixed_input_size and size != native else {}
    try:
        if request.weights:
            network = (
                timm_sources.random_model(architecture, options) if architecture else timm.create_model(name, **options)
            )
        elif architecture:
            network = _pretrained(timm_sources.timm_name(request.model), options)
        else:
            network = _published(name, config, options)
    except (AssertionError, TypeError, ValueError) as error:
        sizes = size_text(size), size_text(native)
        raise DazooError(f"{name} cannot take images of {sizes[0]} px ({error}). Use --size {sizes[1]}.") from error
    patches = getattr(getattr(network, "patch_embed", None), "proj", None)
    # Patches that neither overlap nor are padded leave a strip of the image unseen, unless they divide it.
    if size != native and isinstance(patches, nn.Conv2d) and patches.stride == patches.kernel_size:
        check_patches(name, size, patches.stride[0])
    if request.weights and request.weights != "random":
        load_weights(network, request.weights, name)
    return TimmBackbone(name, network, size, config.mean, config.std, request.weights != "random", architecture)


def _pretrained_config(name: str) -> Any:
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        error = unknown_name("backbone", architecture, timm.list_models(), limit=0)
        raise DazooError(f"{str(error).partition(' Choose')[0]} See `dazoo list backbones`.")
    try:
        config = copy.copy(timm.models.get_pretrained_cfg(name)) or timm.models.PretrainedCfg()
    except RuntimeError:
        raise unknown_name("weight tag", name, timm.list_pretrained(f"{architecture}.*")) from None
    config.architecture = architecture
    return config


def _published(name: str, config: Any, options: dict[str, Any]) -> nn.Module:
    if not config.has_weights:
        raise DazooError(f"timm has no weights for {name}. Give --weights FILE, or --weights random.")
    # Weights that are already on disk load without asking the network.
    local = config.hf_hub_id and huggingface_hub.try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    overlay = {"file": local, "custom_load": False} if isinstance(local, str) else None
    return _pretrained(name, options | {"pretrained_cfg_overlay": overlay})


def _pretrained(name: str, options: dict[str, Any]) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=True, **options)
    except (AssertionError, TypeError):
        raise
    except Exception as error:
        raise DazooError(
            f"Cannot get the weights of {name} ({type(error).__name__}). "
            "Check the network, or give a local file with --weights FILE."
        ) from error


class _PoolingHead(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, activations: Tensor) -> Tensor:
        return self.model.forward_head(activations)


class TimmBackbone(Backbone):
    """Finds stages by timm's naming conventions. `split` checks that the cut changes no output."""

    def stages(self) -> list[nn.Module]:
        children = dict(self.network.named_children())
        for name in _STAGE_CONTAINERS:
            if isinstance(children.get(name), nn.Sequential | nn.ModuleList):
                return list(children[name].children())
        return [child for name, child in children.items() if name[:-1] in ("layer", "s") and name[-1].isdigit()]

    def cut(self, stage: nn.Module) -> tuple[nn.Module, nn.Module]:
        model: Any = self.network
        stages = self.stages()
        images = torch.zeros(1, 3, *height_width(self.size))
        called, activations = _calls([*stages, *model.children()], lambda: model.forward_features(images))
        start = called.index(stage)
        rest = [module for module in called[start:] if module in stages or stage not in module.children()]

        pool = copy.deepcopy(model)
        in_head, _ = _calls(list(pool.children()), lambda: pool.forward_head(activations))
        for name, child in list(pool.named_children()):
            if child not in in_head:
                setattr(pool, name, nn.Identity())
        for name, _ in list(pool.named_parameters(recurse=False)):
            setattr(pool, name, None)

        return layers_before(model, rest), nn.Sequential(*rest, _PoolingHead(pool))


@torch.no_grad()
def _calls(watched: list[nn.Module], run: Callable[[], Tensor]) -> tuple[list[nn.Module], Tensor]:
    """The watched modules in the order in which `run` finishes them, and its result."""
    called: list[nn.Module] = []
    hooks = [module.register_forward_hook(lambda module, *_: called.append(module)) for module in set(watched)]
    try:
        return called, run()
    finally:
        for hook in hooks:
            hook.remove()
