"""`dazoo distill`: a small network that is trained on a run's answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_predict.model import Model
from dazoo_plugin_readers.given import as_domain
from pydantic import BaseModel

import dazoo_core
from dazoo_core import Dataset, DazooError, Domain
from dazoo_core.config import Size
from dazoo_core.data import content_keys
from dazoo_core.errors import listing
from dazoo_core.files import check_outputs, claimed_outputs, write_json
from dazoo_core.progress import note
from dazoo_core.records import RunFolder
from dazoo_core.run import Workspace
from dazoo_plugin_models.config import STUDENT, STUDENT_SIZE, DistillConfig

REPORT_FILE = "distill.json"
LEAST_IMAGES = 20  # with fewer, a single image would be held out
PASSES, LEAST_STEPS, MOST_STEPS, BATCH = 10, 250, 20_000, 32
# The usual fine-tuning of a small network. The new head learns ten times as fast as the pre-trained layers.
RECIPE = {"neck": 0, "optimizer": "adamw", "lr": 3e-3, "weight_decay": 0.01, "schedule": "cosine", "warmup": 0.1}
# The teacher answered for the plain image, and a flip or another colour may change the class. A small crop does not.
AUGMENTATION = "shift"


class Distillation(BaseModel, frozen=True):
    """`distill.json`: how well the small network repeats its teacher."""

    agreement: float
    """The percentage of held-out images for which the two give the same answer. It is not an accuracy."""
    held_out: int
    trained_on: int
    megabytes: float
    """The size of the saved model."""


def distill(run: str | Path | Model, images: Any, out: str | Path, **options: Any) -> Distillation:
    """Train a small network on a run's answers, and leave it as a run. No label of the images is read.

    Args:
        run: The teacher: a run's folder, or a loaded model.
        images: Images like those that the small network will meet, in any form that `predict` takes.
        out: The folder of the new run.
        **options: The fields of `DistillConfig`, such as `backbone`.

    Returns:
        How often the two agree on held-out images, which is also in `distill.json`.

    Example:
        >>> distill("runs/site", "new-site", "runs/small").agreement
        97.5
    """
    config = DistillConfig(out=Path(out), **options)
    teacher = run if isinstance(run, Model) else dazoo_core.load(run)
    domain = as_domain(images, labelled=False)
    steps = teacher.preprocessing
    inputs = {"size": config.size or _usual_size(config.backbone, steps.crop), "fit": steps.fit, "bands": steps.bands}
    student = Student(domain, config, inputs)
    answers = [
        row.prediction for row in dazoo_core.predict(teacher, Dataset(domain.name, [domain]), None, config.device)
    ]
    return student.learn(answers, teacher.classes)


class Student:
    """One distillation. Making it checks all that can be checked before the teacher's pass, which may be long.

    Args:
        domain: The images.
        config: The options.
        inputs: Options of `train` that say how an image becomes an input.

    Example:
        >>> Student(domain, DistillConfig(out="runs/small"), {"size": 160}).learn(answers, ["cat", "dog"])
    """

    def __init__(self, domain: Domain, config: DistillConfig, inputs: dict[str, Any]) -> None:
        self.domain, self.config, self.folder, self.workspace = domain, config, RunFolder(config.out), Workspace()
        self.folder.check_owned()
        check_outputs([config.out / REPORT_FILE])
        if (cell := self.folder.read()) and cell.key.sources != "answers":
            raise DazooError(f"{config.out} holds another run. Choose another --out.")
        self.held_out = _held_out(domain, config)
        passes = math.ceil(PASSES * int((~self.held_out).sum()) / BATCH)
        self.run = dazoo_core.RunConfig(
            **inputs | {name: getattr(config, name) for name in ("out", "backbone", "seed", "device")},
            source=("answers",),
            target=("held-out",),
            steps=config.steps or min(max(passes, LEAST_STEPS), MOST_STEPS),
            batch=BATCH,
            options=RECIPE,
            augment=AUGMENTATION,
            holdout=0,
            select="last",
        )
        self.workspace.backbone(self.run)

    def learn(self, answers: Sequence[str], classes: Sequence[str]) -> Distillation:
        """Train on the teacher's answer for each image. Those may include `unknown`, which becomes a class."""
        held, taught = (np.flatnonzero(rows).tolist() for rows in (self.held_out, ~self.held_out))
        source = replace(self.domain, name="answers", labels=answers, splits=None).subset(taught)
        target = replace(self.domain, name="held-out", labels=None, splits=None).subset(held)
        if len(learned := {answers[row] for row in taught}) < 2:
            raise DazooError(f"The run answers {listing(learned)} for every image. Give images of several classes.")
        if absent := [name for name in classes if name not in learned]:
            note(f"The run never answers {listing(absent)} for these images, so the small network will not either.")
        table = list(dict.fromkeys([*classes, *sorted(set(answers))]))
        data = Dataset(self.domain.name, [source, target], table)
        dazoo_core.train(self.run, data=data, workspace=self.workspace)
        repeated = dazoo_core.predict(self.config.out, Dataset("held-out", [target]), None, self.config.device)
        same = sum(row.prediction == answers[at] for row, at in zip(repeated, held, strict=True))
        report = Distillation(
            agreement=round(100 * same / len(held), 1),
            held_out=len(held),
            trained_on=len(taught),
            megabytes=round(self.folder.model.stat().st_size / 1e6, 1),
        )
        with claimed_outputs():
            write_json(self.config.out / REPORT_FILE, report.model_dump())
        return report


def _usual_size(backbone: str, teachers: Size) -> Size | None:
    """A teacher that reads another shape than a square was given it for a reason, so the student keeps it."""
    if not isinstance(teachers, int):
        return teachers
    return STUDENT_SIZE if backbone == STUDENT else None


def _held_out(domain: Domain, config: DistillConfig) -> np.ndarray:
    """A mask of images that is drawn by content, so that copies of one image never fall on both sides."""
    contents, content_of = np.unique(content_keys(domain), return_inverse=True)
    if len(contents) < LEAST_IMAGES:
        raise DazooError(
            f"{domain.name} has {len(contents)} different images, and distilling needs at least {LEAST_IMAGES}. "
            "Give more: they need no labels."
        )
    ranks = np.random.default_rng(config.seed).permutation(len(contents))
    return ranks[content_of] < math.ceil(config.holdout * len(contents))
