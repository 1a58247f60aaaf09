"""What `dazoo adapt` can be asked."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from dazoo_core.config import Options

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:[.]\d*)?|[.]\d+)\s*(hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)\s*"


def seconds(value: Any) -> Any:
    """From `30m`, `1h30m` or `90 s` to seconds. A number given from Python is seconds already."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("give a time with its unit, such as 90s, 30m or 1h30m")
    return sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text))


def _several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _names(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else _several(value)


def _joinable(backbones: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(backbones) < 2:
        return backbones
    if not all(isinstance(name, str) and "@" not in name for name in backbones):
        raise ValueError("only names with published weights can be joined, so give a network or NAME@WEIGHTS alone")
    return tuple(dict.fromkeys(backbones))


def _folded(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


class AdaptConfig(Options):
    """One adaptation."""

    labelled: Annotated[tuple[Any, ...], BeforeValidator(_several)] = Field(
        min_length=1, description="Folders with a folder for each class, or Domain objects. Each is one source."
    )
    unlabelled: Any = Field(description="A folder of images at any depth, or a Domain. Its labels are never read.")
    out: Annotated[Path, AfterValidator(Path.expanduser)] = Field(
        description="The output folder. The same command with the same folder resumes."
    )
    setting: Annotated[Literal["closed-set", "open-set"], BeforeValidator(_folded)] = Field(
        default="closed-set", description="open-set answers 'unknown' for images of none of the classes."
    )
    budget: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(seconds)] = Field(
        default=None, description="Time to spend, such as 30m, on more backbones, more methods and fine-tuning."
    )
    backbones: Annotated[tuple[Any, ...], BeforeValidator(_names), AfterValidator(_joinable)] = Field(
        default=(),
        description="Backbones, separated by commas: all are joined, or with --budget those that rank best and fit. "
        "By default DINOv2, small on a CPU and base on a GPU.",
    )
    methods: Annotated[tuple[str, ...], BeforeValidator(_names)] = Field(
        default=(), description="More methods to try beside the usual ones, separated by commas, or all."
    )
    size: Annotated[int, Field(ge=8, le=4096)] | None = Field(
        default=None, description="The side of input images. By default, the backbone's."
    )
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    seed: Annotated[int, Field(ge=0, lt=2**31)] = Field(default=0, description="The seed of the methods that train.")
