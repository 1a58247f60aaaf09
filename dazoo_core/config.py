"""What a run and a grid can be asked to do. Unknown keys are errors."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
)

from dazoo_core.settings import Setting
from dazoo_core.sizes import Size, height_width, parse_size, size_text

__all__ = [
    "EXECUTION_OPTIONS",
    "Commas",
    "Domains",
    "GridConfig",
    "InputSize",
    "Names",
    "Options",
    "RunConfig",
    "Size",
    "Tune",
    "UserPath",
    "Values",
    "height_width",
    "parse_size",
    "paths_or_names",
    "rejoined",
    "size_text",
    "split_commas",
    "split_pairs",
]

DEFAULT_BACKBONE = "resnet50.tv_in1k"
TUNES_ON_PIXELS = ("all", "lora")
"""The tune modes with no frozen trunk, in which every step passes images through the whole backbone."""


def split_commas(value: Any) -> Any:
    """The parts of `A,B`. A list stays as it is, and any other value becomes a list of one."""
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return value if isinstance(value, list | tuple | range) else (value,)


def rejoined(parts: Sequence[str], exists: Callable[[str], bool]) -> list[str]:
    """Undo a split at commas where neighbouring parts, up to ten of them, form a name that exists."""
    names, start = [], 0
    while start < len(parts):
        ends = range(min(len(parts), start + 10), start + 1, -1)
        end = next((end for end in ends if exists(",".join(parts[start:end]))), start + 1)
        names.append(",".join(parts[start:end]))
        start = end
    return names


def paths_or_names(value: Any) -> Any:
    """Like `split_commas`, but a path that exists keeps its commas."""
    if isinstance(value, str):
        parts = rejoined(value.split(","), lambda path: os.path.exists(os.path.expanduser(path.strip())))  # noqa: PTH110, PTH111
        return tuple(filter(None, map(str.strip, parts)))
    return tuple(os.fspath(part) if isinstance(part, os.PathLike) else part for part in split_commas(value))


def _tune(value: Any) -> str | int:
    text = str(value).strip().lower()
    if text in ("all", "head", "lora"):
        return text
    if not text.isdecimal():
        raise ValueError("give 'all', 'head', 'lora' or the number of last stages to train")
    return int(text) or "head"


def _folded(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


def split_pairs(value: Any) -> Any:
    """From `KEY=VALUE,KEY=VALUE`. A comma that no `KEY=` follows belongs to the value."""
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in re.split(r",(?=\s*[\w.-]+\s*=)", value.strip(" ,")) if part]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise ValueError("write KEY=VALUE, separated by commas")
    return {key.strip(): text.strip() for key, _, text in pairs}


Commas = BeforeValidator(split_commas)
Names = Annotated[tuple[str, ...], Commas]
Domains = Annotated[tuple[str, ...], BeforeValidator(paths_or_names)]
Tune = Annotated[Literal["all", "head", "lora"] | int, PlainValidator(_tune)]
InputSize = Annotated[Size, BeforeValidator(parse_size)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Label = Annotated[str, BeforeValidator(_folded), Field(pattern=r"^[^\s/:,]+$")]
Values = Annotated[tuple[Any, ...], Commas, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Options(BaseModel):
    """A frozen set of options that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        """The options that were set, and not left to their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class SharedConfig(Options):
    """The options that `train` and `bench` share."""

    data: Any = Field(default=None, description="A folder of domains, a manifest, NAME:FOLDER or a Dataset.")
    out: UserPath = Field(description="The output folder. The same command with the same folder resumes.")
    setting: Annotated[Setting, BeforeValidator(_folded)] = Field(default="closed-set", description="The kind of task.")
    known: Names = Field(
        default=(),
        description="Open-set and universal: the source's classes. Partial: the target's. Or a data set's named split.",
    )
    shots: PositiveInt | None = Field(
        default=None, description="Semi-supervised: target images of each class to train on, not score. By default 3."
    )
    stream: Annotated[Literal["shuffled", "sorted", "mixed"] | None, BeforeValidator(_folded)] = Field(
        default=None,
        description="Online: the targets in turn, each shuffled (the default) or sorted by class, or all mixed.",
    )
    clusters: Annotated[int, Field(ge=2)] | None = Field(
        default=None, description="Clustering: how many clusters. By default, the number of class folders."
    )
    threshold: float = Field(
        default=0.8, gt=0, lt=1, description="Open-set: answer 'unknown' when no class reaches this probability."
    )
    start: UserPath | None = Field(
        default=None, description="A saved run to adapt, with no source data. It brings its backbone and classes."
    )
    skip_unreadable: bool = Field(default=False, description="Leave out images that cannot be read, and record them.")
    tune: Tune = Field(default="all", description="What of the backbone trains: all, the last N stages, head or lora.")
    size: InputSize | None = Field(
        default=None, description="The side of input images, or HEIGHTxWIDTH. By default, the backbone's."
    )
    fit: Annotated[Literal["squash", "pad", "crop"], BeforeValidator(_folded)] = Field(
        default="squash", description="How images get that shape: squash, pad with black, or crop."
    )
    bands: Annotated[tuple[PositiveInt, ...], Commas] = Field(
        default=(), description="The bands or pages of scientific images to use, such as 4,3,2. By default, all."
    )
    augment: str | None = Field(
        default=None,
        description="none, flip, centre, crop, standard, study, shift or strong. "
        "By default none with a frozen trunk, otherwise the data set's.",
    )
    cached_views: int = Field(
        default=4, ge=2, le=64, description="Augmented views of each image that a frozen trunk caches, when asked to."
    )
    steps: PositiveInt | None = Field(
        default=None,
        description="Training steps. By default the paper's for all, 2000 for N stages, and for head 500 or more "
        "as the classes and images grow.",
    )
    batch: Annotated[int, Field(ge=2)] | None = Field(
        default=None,
        description="Source images a step, over all processes; the target gives as many. "
        "By default the method's, mostly 32.",
    )
    select: str = Field(
        default="auto", description="The rule that chooses the checkpoint: auto, last, a label-free metric or oracle."
    )
    evaluations: PositiveInt = Field(default=5, description="How many checkpoints the rule chooses among.")
    holdout: float = Field(
        default=0.1, ge=0, lt=1, description="The share of each source class kept for validation, if it has no split."
    )
    head_init: str | None = Field(
        default=None,
        description="Start the head from class embeddings: an image-text backbone's with 'text' or 'text:A {label}', "
        "or a file of them.",
    )
    freeze_bn: bool = Field(default=False, description="Keep the backbone's batch-norm statistics as pre-trained.")
    precision: Literal["auto", "fp32", "bf16", "fp16", "fp64"] = Field(
        default="auto", description="auto runs the backbone in bf16 where that is faster; fp32 never does."
    )
    clip: PositiveFloat | None = Field(default=None, description="Clip each update's gradient to this norm.")
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    procs: PositiveInt = Field(default=1, description="Processes that share each run, one for each GPU.")
    threads: PositiveInt | None = Field(
        default=None, description="CPU threads for training. By default 1 with --tune head, otherwise all."
    )
    compile: bool = Field(default=False, description="Compile the backbone with torch.compile.")
    grad_checkpointing: bool = Field(default=False, description="Recompute activations to save memory.")
    checkpoint_seconds: float = Field(default=30, ge=0, description="The least time between two saved states.")
    loggers: Names = Field(default=(), description="Trackers to send runs to: tensorboard, mlflow or a plugin's.")
    tensorboard: bool = Field(default=False, description="The same as --loggers tensorboard.")

    @property
    def logger_names(self) -> list[str]:
        """Each logger that is asked for, once."""
        return list(dict.fromkeys(map(_folded, (*self.loggers, *["tensorboard"] * self.tensorboard))))


# These change how a run executes, not what it is, so a run may resume with other values.
EXECUTION_OPTIONS = frozenset(
    {"out", "device", "procs", "threads", "compile", "grad_checkpointing", "checkpoint_seconds"}
    | {"loggers", "tensorboard"}
)


class RunConfig(SharedConfig):
    """One training run."""

    source: Domains = Field(default=(), description="The labelled domains, separated by commas.")
    target: Domains = Field(min_length=1, description="The domains to do well on. Their labels only score.")
    method: Any = Field(default="source-only", description="A method as NAME or NAME:VARIANT, or a Method class.")
    variant: str | None = Field(default=None, description="A label for these options in tables.")
    options: dict[str, Any] = Field(default={}, description="The method's options.")
    backbone: Any = Field(
        default=DEFAULT_BACKBONE, description="A timm name, a plugin's backbone, NAME@WEIGHTS or an nn.Module."
    )
    weights: str | None = Field(default=None, description="A file of backbone weights, or 'random' for none.")
    seed: Seed = Field(default=0, description="The seed of initial weights, sampling and augmentation.")


class GridConfig(SharedConfig):
    """Every method crossed with every backbone, task and seed."""

    methods: Annotated[tuple[Any, ...], Commas] = Field(
        default=("all",), min_length=1, description="Methods as NAME or NAME:VARIANT, separated by commas, or all."
    )
    backbones: Annotated[tuple[Any, ...], Commas] = Field(
        default=(DEFAULT_BACKBONE,), min_length=1, description="Backbones, separated by commas."
    )
    tasks: Names = Field(
        default=(),
        description="pairs, leave-one-out, or a list such as photo:cartoon,photo+sketch:cartoon. "
        "By default the data set's own, or leave-one-out for generalization and clustering, or pairs.",
    )
    seeds: Annotated[tuple[Seed, ...], Commas] = Field(
        default=(0,), min_length=1, description="Seeds, separated by commas."
    )
    options: dict[str, dict[str, Any]] = Field(
        default={}, description="Options by method name. Those under 'method' go to every method that has them."
    )
    variants: dict[str, dict[Label, dict[str, Any]]] = Field(
        default={}, description="Named sets of options by method, which `methods` asks for as NAME:VARIANT."
    )
    sweep: dict[str, dict[str, Values]] = Field(
        default={}, description="Lists of values by method and option. Each combination runs as a variant."
    )
    search: Any = Field(
        default=(),
        description="Candidates, of which --select keeps one: values or ranges as in lr=log:1e-4..0.1,neck=0,256, "
        "or study, which is SGD and Adam at three rates each, judged on a held-out 20% of the source.",
    )
    trials: PositiveInt | None = Field(
        default=None, description="Draw this many of the search's candidates at random. By default all are tried."
    )
    jobs: NonNegativeInt = Field(
        default=0, description="Cells to run at once. 0 is one for each GPU, or for each core with --tune head."
    )
    launcher: Annotated[str, BeforeValidator(_folded)] = Field(
        default="local", description="Where cells run: local, or a plugin's launcher, such as ray or slurm."
    )
    launcher_options: Annotated[dict[str, Any] | None, BeforeValidator(split_pairs)] = Field(
        default=None, description="The launcher's options as KEY=VALUE, separated by commas."
    )
