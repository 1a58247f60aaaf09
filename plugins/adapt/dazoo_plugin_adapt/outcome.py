"""What an adaptation found: `adapt.json`, from which the page is made."""

from pydantic import BaseModel, ConfigDict

OUTCOME_FILE, PAGE_FILE = "adapt.json", "report.html"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Ranked(_Record):
    """A backbone that was considered."""

    name: str
    logme: float | None = None
    used: bool = False
    remark: str = ""


class Trial(_Record):
    """A method that was tried, or left out for the reason in `remark`."""

    method: str
    weight: float = 0
    """Its share of the vote."""
    merit: float | None = None
    """How well its answers follow the target's own structure, from 0 to 1."""
    agreement: float | None = None
    """The share of images on which it gives the final answer."""
    seconds: float | None = None
    remark: str = ""


class Adaptation(_Record):
    """`adapt.json`. It is written last, so a folder that has one is finished."""

    choice: str
    """What was chosen, in a sentence."""
    backbone: str
    backbones: list[Ranked]
    trials: list[Trial]
    tuning: str
    """Why the backbone's last block was tuned, or was not."""
    distances: dict[str, float | None]
    """The proxy A-distance from each source to the target: 0 if alike, 2 if wholly apart."""
    caution: float
    """The share of the say that source-only kept after the vote, because adapting might do harm."""
    source_counts: dict[str, int]
    counts: dict[str, int]
    """How many target images got each answer."""
    confidence: float
    """The mean confidence, which estimates the accuracy."""
    seconds: float
