"""`dazoo distill`: a small network that is trained on a run's answers."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dazoo_plugin_predict.model import Model
from dazoo_plugin_predict.outputs import run_features
from dazoo_plugin_readers.given import as_domain
from pydantic import BaseModel

import dazoo_core
from dazoo_core import Dataset, DazooError, Domain
from dazoo_core.config import Size
from dazoo_core.data import content_keys
from dazoo_core.errors import listing
from dazoo_core.files import check_outputs, claimed_outputs, digest, read_json, write_json
from dazoo_core.progress import note
from dazoo_core.records import RunFolder
from dazoo_core.run import Workspace
from dazoo_plugin_models.config import STUDENT, STUDENT_SIZE, DistillConfig
from dazoo_plugin_models.storing import PLAIN_METHOD, plain_method, store_run
from dazoo_plugin_models.student import RECIPE, Student

REPORT_FILE = "distill.json"
LEAST_IMAGES = 20  # with fewer, a single image would be held out
# A few hundred images are fitted well before the least number of steps. The most is a whole fine-tuning's usual length.
PASSES, LEAST_STEPS, MOST_STEPS, BATCH = 10, 150, 20_000, 32
_TRAINING = ".training"  # the folder of the unfinished training, from which the same command resumes


class Distillation(BaseModel, frozen=True):
    """`distill.json`: how well the small network repeats its teacher."""

    agreement: float
    """The percentage of held-out images for which the two give the same answer. It is not an accuracy."""
    held_out: int
    trained_on: int
    megabytes: float
    """The size of the saved model."""
    fingerprint: str
    """A hash of the images, the teacher's answers and the options."""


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
    lesson = Lesson(domain, config, inputs)
    answers = [
        row.prediction for row in dazoo_core.predict(teacher, Dataset(domain.name, [domain]), None, config.device)
    ]
    return lesson.learn(answers, teacher.classes)


class Lesson:
    """One distillation. Making it checks all that can be checked before the teacher's pass, which may be long.

    Args:
        domain: The images.
        config: The options.
        inputs: Options of `train` that say how an image becomes an input.

    Example:
        >>> Lesson(domain, DistillConfig(out="runs/small"), {"size": 160}).learn(answers, ["cat", "dog"])
    """

    def __init__(self, domain: Domain, config: DistillConfig, inputs: dict[str, Any]) -> None:
        self.domain, self.config, self.folder, self.workspace = domain, config, RunFolder(config.out), Workspace()
        self.report = config.out / REPORT_FILE
        self.folder.check_owned()
        check_outputs([self.report])
        if self.folder.read() and not self.report.is_file():
            raise DazooError(f"{config.out} holds another run. Choose another --out.")
        self.held_out = _held_out(domain, config)
        passes = math.ceil(PASSES * int((~self.held_out).sum()) / BATCH)
        run = dazoo_core.RunConfig(
            **inputs | {name: getattr(config, name) for name in ("backbone", "seed", "device")},
            out=config.out / _TRAINING,
            source=("answers",),
            target=("held-out",),
            method=Student,
            steps=config.steps or min(max(passes, LEAST_STEPS), MOST_STEPS),
            batch=BATCH,
            options=RECIPE,
            augment="none",  # the student names its own view; this only says that images get no margin
            holdout=0,
            select="last",
        )
        # The head is fitted to the pre-trained batch-norm statistics, so they stay.
        self.run = run.model_copy(update={"freeze_bn": self.workspace.backbone(run).encoder.pretrained})

    def learn(self, answers: Sequence[str], classes: Sequence[str]) -> Distillation:
        """Train on the teacher's answer for each image. Those may include `unknown`, which becomes a class."""
        options = self.run.model_dump(include={"size", "fit", "bands", "steps", "seed"}), self.config.holdout
        answered = sorted(zip(content_keys(self.domain).tolist(), answers, strict=True))
        fingerprint = digest(answered, classes, options, self.workspace.backbone(self.run).digest)
        if earlier := self._finished(fingerprint):
            return earlier
        model = self._train(answers, classes)
        features = torch.from_numpy(run_features(model, self.domain, self.config.device, self.workspace))
        with torch.no_grad():
            probabilities = model.method.classify(features).softmax(dim=1)
        same = np.array([name for name, _ in model.answers(probabilities)]) == np.array(answers)
        report = Distillation(
            agreement=round(100 * same[self.held_out].mean(), 1),
            held_out=int(self.held_out.sum()),
            trained_on=int((~self.held_out).sum()),
            megabytes=round(RunFolder(self.run.out).model.stat().st_size / 1e6, 1),
            fingerprint=fingerprint,
        )
        with claimed_outputs():  # first, since it marks the folder as a student's
            write_json(self.report, report.model_dump())
        method = plain_method(model.backbone, model.classes, model.method.head)
        known = {"target": self.domain, "probabilities": probabilities, "features": features, "replace": True}
        store_run(self.config.out, model.backbone, method, PLAIN_METHOD, model.preprocessing, **known)  # type: ignore[arg-type]
        shutil.rmtree(self.run.out)
        return report

    def _finished(self, fingerprint: str) -> Distillation | None:
        if not ((cell := self.folder.read()) and cell.status == "done"):
            return None
        report = Distillation.model_validate(read_json(self.report))
        if report.fingerprint != fingerprint:
            raise DazooError(
                f"{self.config.out} holds a network that was distilled from other images, answers or options. "
                "Choose another --out, or delete that folder."
            )
        return None if self.folder.damage(cell.stored) else report

    def _train(self, answers: Sequence[str], classes: Sequence[str]) -> Model:
        held, taught = (np.flatnonzero(rows).tolist() for rows in (self.held_out, ~self.held_out))
        source = replace(self.domain, name="answers", labels=answers, splits=None).subset(taught)
        target = replace(self.domain, name="held-out", labels=None, splits=None).subset(held)
        if len(learned := {answers[row] for row in taught}) < 2:
            raise DazooError(f"The run answers {listing(learned)} for every image. Give images of several classes.")
        if absent := [name for name in classes if name not in learned]:
            note(f"The run never answers {listing(absent)} for these images, so the small network will not either.")
        table = list(dict.fromkeys([*classes, *sorted(set(answers))]))
        dazoo_core.train(self.run, data=Dataset(self.domain.name, [source, target], table), workspace=self.workspace)
        return dazoo_core.load(self.run.out, method=Student)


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
