"""What an adaptation found: `adapt.json`, from which the page and the terminal's lines are made."""

from pydantic import BaseModel, ConfigDict

OUTCOME_FILE = "adapt.json"
PAGE_FILE = "report.html"
TO_LABEL_FILE = "to-label.csv"
LABELS_USED_FILE = "labels-used.csv"


class Estimate(BaseModel):
    """A range for the accuracy on the target, in percent."""

    model_config = ConfigDict(frozen=True)

    low: float
    high: float
    labels: int
    """The check labels that it rests on. With any, it is a 90% confidence interval. With none, it is a judgement."""


class Adaptation(BaseModel):
    """`adapt.json`. It holds no path of the user's machine."""

    model_config = ConfigDict(frozen=True)

    verdict: str
    """How far to trust the model, in plain words."""
    next_step: str
    estimate: Estimate
    warnings: list[str]
    """The signs of failure that were found, a sentence each."""
    remarks: list[str]
    """What is odd, but is no warning while the other signs are good."""
    choice: str
    """What the model was made from, in a sentence."""
    round: int
    """1 for the first model, and one more for each time that labels were added."""
    backbone: str
    held_out_accuracy: float | None
    """Percent right among the labelled images, each left out in turn. `None` without source images."""
    agreement: float | None
    """Percent of the target on which the backbones, each alone, give the same answer. `None` with one backbone."""
    second_opinions: dict[str, float]
    """For each of `--methods`, the percent of the target on which it gives the model's answer."""
    names_accuracy: float | None
    """Percent of the labelled images that the class names alone get right. `None` without a text encoder."""
    learn_labels: int
    """The target labels that the model was fitted to."""
    tuning: str
    """Why the backbone was tuned, or was not."""
    source_counts: dict[str, int]
    counts: dict[str, int]
    """How many target images got each answer."""
    inputs: list[str]
    """What was read and what was ignored, a sentence each."""
    seconds: float
    request: dict[str, str]
    """Hashes of what was asked for, by which the same command recognises its folder."""
    round_hash: str
    """A hash of the labels and the budget. A command that changes them makes a further round."""
