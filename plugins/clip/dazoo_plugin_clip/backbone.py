"""An open_clip model's image encoder as a backbone, and its text encoder as the source of a head."""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import open_clip
import torch
import torch.nn.functional as F
from dazoo_plugin_backbones.cutting import layers_before
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from dazoo_plugin_backbones.patches import check_patches
from open_clip.modified_resnet import ModifiedResNet
from open_clip.transformer import VisionTransformer
from torch import Tensor, nn

from dazoo_core import BackboneRequest, DazooError
from dazoo_core.config import Size
from dazoo_core.errors import unknown_name

_DEFAULT_MODEL = "ViT-B-32.openai"
_FEATURE_LENGTH = 10.0
_PROMPTS_AT_ONCE = 64


def build(request: BackboneRequest) -> "ClipBackbone":
    """An open_clip model as `clip:ARCHITECTURE.TAG`. `--head-init text` starts from its zero-shot classifier.

    Features are the image embeddings, scaled to the length 10. Text embeddings carry the rest of the model's
    temperature, so the product of the two is the zero-shot logit.
    """
    architecture, tag = _resolve(request.model or _DEFAULT_MODEL, request.weights)
    name = f"clip:{architecture}{f'.{tag}' if tag else ''}"
    published = open_clip.get_pretrained_cfg(architecture, tag) if tag else {}
    vision = (open_clip.get_model_config(architecture) or {})["vision_cfg"]
    size, patch = request.size or vision["image_size"], vision.get("patch_size") or 1
    if size != vision["image_size"]:
        check_patches(name, size, patch)
    model = _create(name, architecture, tag, request, size, bool(published.get("quick_gelu")))
    if not isinstance(getattr(model, "logit_scale", None), Tensor):
        raise DazooError(f"{name} does not compare images with text. Choose a CLIP or SigLIP model.")
    visual = model.visual
    if getattr(visual, "output_tokens", False):
        visual.output_tokens = False

    @torch.no_grad()
    def embed_text(prompts: Sequence[str]) -> Tensor:
        try:
            tokens = open_clip.get_tokenizer(architecture)(list(prompts))
        except (ImportError, OSError) as error:
            raise DazooError(
                f"Cannot get the tokenizer of {name} ({error}). Install transformers, and check the network."
            ) from error
        embeddings = torch.cat([model.encode_text(part) for part in tokens.split(_PROMPTS_AT_ONCE)])
        return F.normalize(embeddings) * model.logit_scale.exp() / _FEATURE_LENGTH

    return ClipBackbone(
        name,
        nn.Sequential(visual, _FixedLength()),
        size,
        published.get("mean") or open_clip.OPENAI_DATASET_MEAN,
        published.get("std") or open_clip.OPENAI_DATASET_STD,
        pretrained=request.weights != "random",
        embed_text=embed_text,
    )


class ClipBackbone(ImageTextBackbone):
    """open_clip's own vision transformers and ResNets can be cut between their blocks."""

    def stages(self) -> list[nn.Module]:
        visual = next(self.network.children())
        if isinstance(visual, VisionTransformer):
            return list(visual.transformer.resblocks)
        return (
            [visual.layer1, visual.layer2, visual.layer3, visual.layer4] if isinstance(visual, ModifiedResNet) else []
        )

    def cut(self, stage: nn.Module) -> tuple[nn.Module, nn.Module]:
        visual: Any = next(self.network.children())
        stages = self.stages()
        rest = stages[stages.index(stage) :]
        pool = visual.attnpool if isinstance(visual, ModifiedResNet) else _TokenPool(visual)
        return layers_before(visual, [*rest, pool]), nn.Sequential(*rest, pool, _FixedLength())


class _FixedLength(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features) * _FEATURE_LENGTH


class _TokenPool(nn.Module):
    """What follows a vision transformer's last block. `split` checks that it changes no output."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.norm, self.projection = copy.deepcopy((visual.ln_post, visual.proj))
        self.averages, self.norm_is_last = visual.pool_type == "avg", visual.final_ln_after_pool

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens if self.norm_is_last else self.norm(tokens)
        pooled = tokens[:, 1:].mean(dim=1) if self.averages else tokens[:, 0]
        return (self.norm(pooled) if self.norm_is_last else pooled) @ self.projection


def _resolve(model: str, weights: str | None) -> tuple[str, str]:
    """The architecture as open_clip spells it, and the tag; without one, the first that open_clip lists."""
    given, _, tag = model.partition(".")
    known = {name.lower(): name for name in open_clip.list_models()}
    architecture = known.get(given.lower().replace("/", "-"))
    if not architecture or "vision_cfg" not in (open_clip.get_model_config(architecture) or {}):
        raise unknown_name("open_clip architecture", given, {name for name, _ in open_clip.list_pretrained()}, limit=12)
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    if tag and tag.lower() not in tags:
        raise unknown_name(f"weight tag of {architecture}", tag, tags)
    if not (tag or tags or weights):
        raise DazooError(f"open_clip has no weights for {architecture}. Give --weights FILE, or --weights random.")
    # With a file, no tag is assumed: a tag also decides the normalisation and the activation.
    return architecture, tag.lower() or ("" if weights else tags[0])


def _create(name: str, architecture: str, tag: str, request: BackboneRequest, size: Size, quick_gelu: bool) -> Any:
    file = Path(request.weights).expanduser() if request.weights and request.weights != "random" else None
    if file and not file.is_file():
        raise DazooError(f"There is no file {file}. Check the path.")
    try:
        with _without_warnings():
            return open_clip.create_model(
                architecture,
                str(file.absolute()) if file else None if request.weights else tag,
                device=torch.get_default_device(),
                force_quick_gelu=quick_gelu,
                force_image_size=size,
                pretrained_text=False,
                weights_only=True,
            ).eval()
    except Exception as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        if file:
            raise DazooError(f"{file} does not fit {name} ({cause}). Name the architecture that it is from.") from error
        raise DazooError(f"Cannot get {name} ({cause}). Check the network, or give --weights FILE.") from error


@contextmanager
def _without_warnings() -> Iterator[None]:
    """open_clip warns of random weights, which every saved model is built with before it is filled."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)
