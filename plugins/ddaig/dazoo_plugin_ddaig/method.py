"""DDAIG."""

import copy
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Update, Updates

from .networks import DoTNet, Localiser, warp

_PICTURED_IMAGES = 8


class DDAIGConfig(MethodConfig):
    strength: float = Field(
        default=0.3, ge=0, le=1, description="Lambda: the largest change of a pixel, whose values run from 0 to 1."
    )
    mix: float = Field(default=0.5, ge=0, le=1, description="Alpha: the perturbed images' share of the label loss.")
    warm_up: float = Field(
        default=0.12, ge=0, lt=1, description="The share of the run in which the label network sees only originals."
    )
    smoothing: float = Field(
        default=0.1, ge=0, lt=1, description="Label smoothing for the domain network, so that it is never quite sure."
    )
    channels: int = Field(default=32, gt=0, description="The width of the network that perturbs images.")
    stn: bool = Field(default=False, description="Warp each image with a spatial transformer before perturbing it.")


class DDAIG(Method):
    """Zhou et al., "Deep Domain-Adversarial Image Generation for Domain Generalisation", AAAI 2020.

    A label network `F` and a domain network `D` each have their own copy of the backbone. DoTNet `G` perturbs an
    image, `x' = x + strength * G(x)`, in pixels of [0, 1] and before the backbone's normalisation. A step has three
    updates:

    1. `G` minimises `CE(F(x'), y) - CE(D(x'), domain)`.
    2. `F` minimises `(1 - mix) CE(F(x), y) + mix CE(F(x'), y)` with the new `G`; in the warm-up, `CE(F(x), y)`.
    3. `D` minimises `CE(D(x), domain)`.

    Departures: a batch's own statistics would cancel much of a perturbation, so batch norm uses its running ones in
    update 1, and sees `x` and `x'` as one batch in update 2. `D`'s labels are smoothed, since a sure `D` gives `G`
    no gradient. The neck and recipe are source-only's, and `G` has the 32 channels that the authors use for digits;
    the variant `paper` has their recipe for PACS, without smoothing. `G` does not append its maps' spatial mean,
    which the instance norm that follows cancels exactly. The spatial transformer has group norm for batch norm.
    """

    config: DDAIGConfig
    settings = ("generalization",)
    needs = Needs(target=False, sources=2, pixels=True)
    variants = {
        "stn": {"stn": True},
        "paper": {
            "channels": 64,
            "smoothing": 0,
            "neck": 0,
            "lr": 5e-4,
            "backbone_lr": 1,
            "weight_decay": 5e-4,
            "schedule": "constant",
            "drop_at": 0.8,
            "nesterov": False,
        },
    }
    default_steps = 12_000

    def build(self) -> None:
        super().build()
        config, backbone = self.config, self.backbone
        self.domain_network = nn.Sequential(copy.deepcopy(backbone), nn.Linear(backbone.width, self.task.sources))
        self.dotnet = DoTNet(config.channels)
        self.localiser: nn.Module = Localiser(config.channels, self.task.size) if config.stn else nn.Identity()

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {
            "generator": self.optimizer(self.dotnet, self.localiser),
            "label": self.optimizer(self.backbone, self.neck, self.head),
            "domain": self.optimizer(self.domain_network),
        }

    def perturb(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The changed images, which are not clamped, and their perturbations in [-1, 1]."""
        if self.config.stn:
            images = warp(images, self._in_mixed_precision(self.localiser, images))
        perturbations = self._in_mixed_precision(self.dotnet, images)
        return images + self.config.strength * perturbations, perturbations

    def step(self, batch: Batch, ctx: Context) -> Updates:
        images, labels, domains = batch.source.inputs, batch.source.labels, batch.source.domains
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()
        changed, _ = self.perturb(images)
        losses = {
            "keep class": F.cross_entropy(self(changed), labels),
            "lose domain": -F.cross_entropy(self.domain_network(changed), domains),
        }
        yield Update(losses, ["generator"])
        self.train()

        if (mix := self.config.mix) and ctx.progress >= self.config.warm_up:
            with torch.no_grad():
                changed, _ = self.perturb(images)
            original, perturbed = (F.cross_entropy(view.logits, labels) for view in self.joint(images, changed))
            yield Update({"source": (1 - mix) * original, "perturbed": mix * perturbed}, ["label"])
        else:
            yield Update({"source": F.cross_entropy(self(images), labels)}, ["label"])

        loss = F.cross_entropy(self.domain_network(images), domains, label_smoothing=self.config.smoothing)
        yield Update({"domain": loss}, ["domain"])

    def pictures(self, batch: Batch, ctx: Context) -> Mapping[str, Image.Image]:
        """A row each of originals, perturbations (grey is no change) and results."""
        images = ctx.gather(batch.source.inputs)[:_PICTURED_IMAGES]
        changed, perturbations = self.perturb(images)
        tiles = F.pad(torch.stack([images, (perturbations + 1) / 2, changed]), (1, 1, 1, 1), value=1)
        sheet = tiles.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1)
        return {"perturbations": Image.fromarray((255 * sheet.clamp(0, 1)).round().byte().cpu().numpy())}

    def _in_mixed_precision(self, network: nn.Module, images: Tensor) -> Tensor:
        with self.backbone.autocast(images):
            return network(images).to(images.dtype)
