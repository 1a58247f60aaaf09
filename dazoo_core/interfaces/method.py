"""The Method interface: networks, options and losses. Devices, precision and files are the trainer's."""

import functools
import math
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core.config import Options
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.interfaces.backbone import Encoder
from dazoo_core.interfaces.step import Answer, Batch, Context, Stage, Update
from dazoo_core.nn.layers import dense
from dazoo_core.plugins.extensions import extension
from dazoo_core.settings import Setting
from dazoo_core.sizes import Size

Updates = Iterator[Mapping[str, Tensor] | Update | Answer]
View = Literal["train", "plain", "weak", "strong"] | Augmentation


class MethodConfig(Options):
    """The standard recipe. Subclass it to add options or change defaults."""

    head_defaults: ClassVar[Mapping[str, Any]] = {}
    """Defaults that differ with `--tune head`."""

    neck: int = Field(default=256, ge=0, description="The width of the dense block before the head; 0 for none.")
    optimizer: Literal["sgd", "adam", "adamw"] = Field(default="sgd", description="What moves the weights.")
    lr: float = Field(default=0.01, gt=0, description="The first learning rate of new layers.")
    backbone_lr: float = Field(default=0.1, ge=0, description="A pre-trained backbone's rate, as a share of lr.")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="SGD's momentum.")
    nesterov: bool = Field(default=True, description="Whether that momentum is Nesterov's.")
    weight_decay: float = Field(default=1e-3, ge=0, description="The L2 penalty on all weights, or AdamW's decay.")
    schedule: Literal["inverse", "cosine", "constant"] = Field(
        default="inverse", description="How the rate falls; inverse is (1 + decay * progress) ^ -0.75."
    )
    decay: float = Field(default=10, ge=0, description="The steepness of the inverse schedule.")
    decay_steps: int = Field(
        default=0, ge=0, description="A run with fewer steps than this takes only the start of the inverse schedule."
    )
    warmup: float = Field(default=0, ge=0, le=1, description="The share of a stage in which the rate rises from 0.")
    drop_at: float = Field(
        default=1, gt=0, le=1, description="Each time this share of a stage ends, rates fall tenfold."
    )


@dataclass(frozen=True)
class Needs:
    """What a method needs. It gets only this, and a run that cannot give it is not applicable."""

    target: bool = True
    """Unlabelled target images. Without them, one training serves every target."""
    sources: int = 1
    """The least number of source domains."""
    balanced: bool = False
    """Batches made of equal blocks, one for each source, so that `features.chunk(sources)` parts them."""
    source_views: tuple[View, ...] = ("train",)
    """`train` has the run's augmentation, `plain` none, `weak` a flip and a shift, `strong` much more."""
    target_views: tuple[View, ...] = ("train",)
    pixels: bool = False
    """Inputs that are images, so no frozen trunk."""
    inner_layers: bool = False
    """Trainable stages in the backbone."""
    batch_norm: bool = False
    """Batch norm in the backbone's trainable part."""
    validation: bool = False
    """Held-out source images, for `ctx.validation()`."""
    trainable_features: bool = False
    """Something to train below the head: a neck, or some of the backbone."""
    class_embeddings: bool = False
    """A head that starts from them: `--head-init` is `text` unless it is given."""


@dataclass(frozen=True)
class Task:
    """What a method may know about its task."""

    setting: Setting
    classes: Sequence[str]
    """The known classes' names, or the clusters'."""
    sources: int
    """The number of source domains."""
    source_images: int
    target_images: int
    """0 unless the method needs the target."""
    size: Size
    """The side of input images."""
    tune: str | int


class Forward(NamedTuple):
    """The features and logits of some rows."""

    features: Tensor
    logits: Tensor


class Method(nn.Module):
    """A way to train. Subclass it, annotate `config` with your options, and write `step`.

    Keep all state in parameters and buffers and draw random numbers from torch, so that runs resume exactly.

    Example:
        >>> class Confident(Method):
        ...     def step(self, batch, ctx):
        ...         source, target = self.joint(batch.source.inputs, batch.target.inputs)
        ...         yield {
        ...             "source": torch.nn.functional.cross_entropy(source.logits, batch.source.labels),
        ...             "entropy": 0.1 * entropy(target.logits.softmax(dim=1)).mean(),
        ...         }
    """

    config: MethodConfig
    settings: ClassVar[tuple[Setting, ...]] = ("closed-set",)
    """What it is made for. It also runs in settings that offer more."""
    needs: ClassVar[Needs] = Needs()
    variants: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named sets of options, chosen with `NAME:VARIANT`."""
    default_steps: ClassVar[int] = 20_000
    """The length of a run with `--tune all`."""
    default_batch: ClassVar[int] = 32

    neck: nn.Module
    head: nn.Module

    def __init__(self, backbone: Encoder, task: Task, config: MethodConfig) -> None:
        super().__init__()
        self.backbone, self.task, self.config = backbone, task, config
        self.width = config.neck or backbone.width
        """The width of the features that the head reads."""
        self.stream_answers = extension("Answers")(task) if task.setting == "online" and task.target_images else None
        self.build()

    @classmethod
    @functools.cache
    def config_class(cls) -> type[MethodConfig]:
        """The class that `config` is annotated with."""
        return typing.get_type_hints(cls)["config"]

    @classmethod
    def needs_for(cls, config: Any, setting: Setting) -> Needs:
        """Override this if the needs depend on options or the setting. May raise `NotApplicableError`."""
        return cls.needs

    def build(self) -> None:
        """Create the new layers. By default, the standard neck and a linear head."""
        self.neck = dense(self.backbone.width, self.width) if self.config.neck else nn.Identity()
        self.head = nn.Linear(self.width, len(self.task.classes))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        """Yield named losses once for each update. The weights have moved when the generator goes on.

        In the online setting, first yield an `Answer` for the target rows.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step(batch, ctx).")

    def stages(self) -> Sequence[Stage]:
        """The phases of training, in order."""
        return [Stage()]

    def before_epoch(self, ctx: Context) -> None:
        """Runs at the start of each of a stage's epochs. `ctx.sweep` passes over a whole domain."""

    def pictures(self, batch: Batch, ctx: Context) -> Mapping[str, Image.Image]:
        """Pictures to save as `pictures/NAME.png`, given the chosen weights and a batch, without gradient."""
        return {}

    def embed(self, inputs: Tensor) -> Tensor:
        """From inputs to the features that `classify` reads."""
        return self.neck(self.backbone(inputs))

    def classify(self, features: Tensor) -> Tensor:
        """From features to logits: one for each class, and optionally a last one for unknown."""
        return self.head(features)

    def forward(self, inputs: Tensor) -> Tensor:
        """From inputs to logits. Override `embed` and `classify`, not this."""
        return self.classify(self.embed(inputs))

    def joint(self, *inputs: Tensor) -> list[Forward]:
        """Features and logits for each of several equally long inputs, from one shared forward pass."""
        features = self.embed(torch.cat(inputs))
        parts = zip(features.chunk(len(inputs)), self.classify(features).chunk(len(inputs)), strict=True)
        return [Forward(*part) for part in parts]

    def optimizers(self) -> Mapping[str, Optimizer]:
        """The optimizers by name, made once for the whole run. By default, one for everything."""
        return {"all": self.optimizer(self)}

    def optimizer(self, *parts: nn.Module | nn.Parameter, **changes: Any) -> Optimizer:
        """The configured optimizer over some modules or parameters. `changes` override options."""
        config = self.config.model_copy(update=changes)
        encoders = [m for m in self.modules() if isinstance(m, Encoder) and m.pretrained]
        pretrained = {weight for encoder in encoders for weight in encoder.parameters()}
        weights = list(dict.fromkeys(_trainable(parts)))
        groups = [
            {"params": [w for w in weights if w not in pretrained], "lr": config.lr},
            {"params": [w for w in weights if w in pretrained], "lr": config.lr * config.backbone_lr},
        ]
        shared: dict[str, Any] = {"weight_decay": config.weight_decay, "fused": True}
        if config.optimizer != "sgd":
            return (torch.optim.Adam if config.optimizer == "adam" else torch.optim.AdamW)(groups, **shared)
        nesterov = config.nesterov and config.momentum > 0
        return torch.optim.SGD(groups, momentum=config.momentum, nesterov=nesterov, **shared)

    def lr_factor(self, ctx: Context) -> float:
        """What every first learning rate is multiplied by at this step."""
        config = self.config
        share = min((ctx.step + 1) / max(config.warmup * ctx.steps, 1), 1) if config.warmup else 1.0
        share *= 0.1 ** int(ctx.progress / config.drop_at)
        if config.schedule == "cosine":
            return share * (1 + math.cos(math.pi * ctx.progress)) / 2
        reach = min(ctx.steps / config.decay_steps, 1) if config.decay_steps else 1
        return share * (1 + config.decay * reach * ctx.progress) ** -0.75 if config.schedule == "inverse" else share


def _trainable(parts: Iterable[nn.Module | nn.Parameter]) -> Iterator[Tensor]:
    for part in parts:
        weights = part.parameters() if isinstance(part, nn.Module) else [part]
        yield from (weight for weight in weights if weight.requires_grad)
