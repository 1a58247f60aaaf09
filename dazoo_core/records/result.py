"""The records in a run's folder."""

from typing import Any, Literal, Self

from pydantic import model_validator

from dazoo_core.config import RunConfig
from dazoo_core.records.identity import Identity, Record

FORMAT = 2

Status = Literal["done", "failed", "not-applicable", "started"]
Scores = dict[str, dict[str, float]]
"""Percent, by target domain and metric."""


class CellKey(Record):
    """What names a run in tables."""

    dataset: str
    setting: str
    sources: str
    target: str
    backbone: str
    tune: str
    method: str
    variant: str
    seed: int

    @property
    def task(self) -> str:
        """Such as `photo → sketch`."""
        return f"{self.sources} → {self.target}".strip()

    @property
    def method_label(self) -> str:
        """The method's name, with its variant if it has one."""
        return f"{self.method}:{self.variant}".removesuffix(":default")

    def replace(self, **columns: Any) -> Self:
        """The same key with other values in some columns."""
        return self.model_copy(update=columns)


class Finding(Record):
    """One of the lines that say, before training, what was read of a domain and what was not."""

    domain: str
    kind: str
    count: int
    text: str
    names: list[str] = []


class RunRecord(Record):
    """`run.json`: which run a folder belongs to, and why it has no result yet."""

    format: int = FORMAT
    status: Status = "started"
    reason: str = ""
    cell: CellKey
    config: dict[str, Any] = {}
    """`RunConfig(**config)` repeats the run."""
    inputs: list[Finding] = []
    identity: Identity = Identity()
    fingerprint: str = ""
    """Ties a checkpoint, or a job that waits in a queue, to this run."""

    @property
    def run_config(self) -> RunConfig:
        """`config` with an attribute for each option."""
        return RunConfig.model_construct(**self.config)

    @property
    def options(self) -> dict[str, Any]:
        """`config` in one table, with the method's options as `method.NAME`."""
        return flat_options(self.config)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """Format 1 hashed code with its comments, so only its data, weights and options can be compared."""
        if not (isinstance(stored, dict) and stored.get("format") == 1 and "hashes" in stored):
            return stored
        hashes = {"class embeddings": ""} | stored["hashes"]
        return {"identity": {"options": flat_options(stored["config"]), "hashes": hashes}} | stored


class Selection(Record):
    """Which checkpoint was kept, by which rule, and whether that read target labels."""

    rule: str
    step: int
    oracle: bool


class Judged(Record):
    """One checkpoint: the label-free rules' values, a comparative rule's traces, and its scores."""

    step: int
    rules: dict[str, float]
    scores: Scores
    traces: dict[str, str] = {}


class TargetCounts(Record):
    """The images of one target domain."""

    images: int
    scored: int
    scored_split: str
    scored_images_seen_unlabelled: bool
    also_in_source: int = 0
    """How many of the scored images are, byte for byte, source images too."""


class Counts(Record):
    """The images that a run read, and the parameters of its whole backbone."""

    source: int = 0
    validation: int = 0
    target: dict[str, TargetCounts] = {}
    parameters: int = 0


class Times(Record):
    """Wall time in seconds."""

    training: float = 0


class Result(RunRecord):
    """`result.json`. It is written last, so a folder that has one is finished.

    Example:
        >>> result = read_result("runs/first")
        >>> result.scores["cartoon"]["accuracy"], result.selection.step
    """

    status: Status = "done"
    scores: Scores
    """Percent, by target domain and metric. Empty for a target without labels."""
    headline: str
    """The metric that tables show."""
    selection: Selection
    resumed_from: int = 0
    counts: Counts = Counts()
    history: list[Judged] = []
    environment: dict[str, Any] = {}
    versions: dict[str, str] = {}
    times: Times = Times()
    checksums: dict[str, str] = {}
    """Of the files written with it, by file name."""


class Confusion(Record):
    """`confusion.json`: for each target domain, how many images of a class got an answer, for the pairs that occur."""

    class Pairs(Record):
        label: list[int]
        prediction: list[int]
        images: list[int]

    classes: list[str]
    answers: list[str] = []
    counts: dict[str, Pairs]


def mean_score(scores: Scores, metric: str) -> float | None:
    """A metric's mean over the domains that have it."""
    values = [by_metric[metric] for by_metric in scores.values() if metric in by_metric]
    return sum(values) / len(values) if values else None


def flat_options(config: dict[str, Any]) -> dict[str, Any]:
    """A stored config's options in one table, the method's as `method.NAME`."""
    method = {f"method.{name}": value for name, value in config["options"].items()}
    return {name: value for name, value in config.items() if name != "options"} | method
