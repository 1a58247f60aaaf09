"""What `dazoo adapt` can be asked."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from dazoo_core.config import Commas, InputSize, Options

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


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _sources(value: Any) -> Any:
    """A list of folders, of data sets or of `(X, y)` is several sources. `(X, y)` and a list of pairs are one."""
    parts = _several(value)
    are_sources = all(isinstance(part, tuple) and len(part) == 2 and _is_sequence(part[1]) for part in parts)
    return parts if are_sources or not any(map(_is_sequence, parts)) else (value,)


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


_UsersPath = Annotated[Path, AfterValidator(Path.expanduser)]


class AdaptConfig(Options):
    """One adaptation."""

    labelled: Annotated[tuple[Any, ...], BeforeValidator(_sources)] = Field(
        default=(),
        description="Labelled images in any form, such as a folder for each class. A list is several sources.",
    )
    unlabelled: Any = Field(description="Images in any form, such as a folder. Their labels are never read.")
    out: _UsersPath = Field(description="The output folder. With --labels, the same folder gets a further round.")
    labels: _UsersPath | None = Field(
        default=None, description="Your labels of some unlabelled images: to-label.csv filled in, or the page's file."
    )
    start: _UsersPath | None = Field(
        default=None,
        description="A saved run to adapt. It brings its backbone and classes, so LABELLED may be left out.",
    )
    setting: Annotated[Literal["closed-set", "open-set"], BeforeValidator(_folded)] = Field(
        default="closed-set", description="open-set answers 'unknown' for images of none of the classes."
    )
    budget: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(seconds)] = Field(
        default=None, description="Time, such as 30m, for tuning a backbone if frozen features prove weak."
    )
    backbones: Annotated[tuple[Any, ...], BeforeValidator(_names), AfterValidator(_joinable)] = Field(
        default=(), description="Backbones to join, separated by commas. By default SigLIP-B and DINOv2-S."
    )
    methods: Annotated[tuple[str, ...], BeforeValidator(_names)] = Field(
        default=(), description="Methods to train on the same features for a second opinion, or all."
    )
    size: InputSize | None = Field(
        default=None, description="The side of input images, or HEIGHTxWIDTH. By default, the backbone's."
    )
    fit: Annotated[Literal["squash", "pad", "crop"], BeforeValidator(_folded)] = Field(
        default="squash", description="How an image gets that shape: squash, pad or crop."
    )
    bands: Annotated[tuple[PositiveInt, ...], Commas] = Field(
        default=(), description="The bands or pages of scientific images to use, such as 4,3,2. By default, all."
    )
    skip_unreadable: bool = Field(default=False, description="Leave out images that cannot be read, and name them.")
    precision: Annotated[Literal["auto", "fp32"], BeforeValidator(_folded)] = Field(
        default="auto", description="auto computes features in bf16 where that is faster, and fp32 never does."
    )
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    seed: Annotated[int, Field(ge=0, lt=2**31)] = Field(
        default=0, description="The seed of the images to label, and of tuning."
    )
