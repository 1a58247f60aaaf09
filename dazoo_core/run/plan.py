"""Checking a run before it starts, and filling in its defaults."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dazoo_core.config import TUNES_ON_PIXELS, RunConfig
from dazoo_core.data.samples import NO_LABEL
from dazoo_core.data.store import Array
from dazoo_core.data.tasks import TaskData, task_domains
from dazoo_core.errors import DazooError, NotApplicableError, unknown_name
from dazoo_core.files import digest
from dazoo_core.interfaces.augmentation import AUGMENTATIONS, Augmentation
from dazoo_core.interfaces.dataset import Dataset
from dazoo_core.interfaces.method import Needs, View
from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.records import CellKey, Identity, RunRecord
from dazoo_core.records.identity import TARGET_DATA
from dazoo_core.run.backbones import backbone_column, backbone_label
from dazoo_core.run.identity import run_identity
from dazoo_core.run.methods import MethodChoice, choose_method, method_class, method_name, method_needs, variant_name
from dazoo_core.run.workspace import Workspace
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_core.sizes import Size, height_width
from dazoo_core.training.selection import LAST, resolve_rule

STAGE_STEPS = 2000
# A class gets 1 / classes of each gradient, so a head with 1,000 classes is far from fitted after 500 steps. A large
# source is seen about twice in batches of 32. The most is the usual length of a whole fine-tuning.
LEAST_HEAD_STEPS, MOST_HEAD_STEPS, HEAD_STEPS_PER_CLASS, IMAGES_PER_HEAD_STEP = 500, 20_000, 5, 16
_WEAK = Augmentation(area=(0.75, 1), aspect=1, flip=True)


@dataclass(frozen=True)
class Plan:
    """A run that has passed every check, with nothing left to a default."""

    config: RunConfig
    method: MethodChoice
    needs: Needs
    task: TaskData
    training: Array
    """The positions of the source images to train on."""
    validation: Array
    size: Size
    steps: int
    batch: int
    augment: str
    rule: str
    record: RunRecord

    @property
    def key(self) -> CellKey:
        """What names the run in tables."""
        return self.record.cell

    @property
    def identity(self) -> Identity:
        """Everything that shapes its result."""
        return self.record.identity

    @property
    def side(self) -> Size:
        """The size that images are decoded to."""
        scale = 256 / 224 if AUGMENTATIONS[self.augment].margin else 1
        height, width = (round(side * scale) for side in height_width(self.size))
        return height if height == width else (height, width)

    @property
    def threshold(self) -> float | None:
        """The open-set rejection threshold."""
        return self.config.threshold if self.config.setting in OPEN_SETTINGS else None

    @property
    def evaluations(self) -> int:
        """How many checkpoints are judged."""
        return 1 if self.rule == LAST else self.config.evaluations

    def recipe(self, view: View) -> Augmentation:
        """The augmentation of a view. With a frozen trunk, the weak view is the plain one."""
        weak = _WEAK if self.config.tune in TUNES_ON_PIXELS else AUGMENTATIONS["none"]
        named = {"train": AUGMENTATIONS[self.augment], "plain": AUGMENTATIONS["none"], "weak": weak}
        recipe = view if isinstance(view, Augmentation) else named.get(view, AUGMENTATIONS["strong"])
        return dataclasses.replace(recipe, flip=recipe.flip and self.task.dataset.flips, margin=False)


def cell_key(config: RunConfig, workspace: Workspace) -> CellKey:
    """What names a run in tables."""
    dataset = workspace.dataset(config)
    sources, targets = task_domains(dataset, config)
    return CellKey(
        dataset=dataset.name,
        setting=config.setting,
        sources="+".join(domain.name for domain in sources),
        target="+".join(domain.name for domain in targets),
        backbone=backbone_column(config, workspace.backbone(config).name),
        tune=str(config.tune),
        method=method_name(config.method),
        variant=variant_name(config),
        seed=config.seed,
    )


def with_former_length(config: RunConfig) -> RunConfig:
    """In a folder that release 0.1 began, a head run keeps that release's default length, and so stays current."""
    return config.model_copy(update={"steps": config.steps or LEAST_HEAD_STEPS}) if config.tune == "head" else config


def default_steps(config: RunConfig, method: MethodChoice, task: TaskData) -> int:
    """The run's length, unless it is given. A head run's follows the task's size, and is the same for every method."""
    if config.tune != "head":
        return method.cls.default_steps if config.tune == "all" else STAGE_STEPS
    images = len(task.source) or len(task.target)  # not both, since targets may share one training
    wanted = max(HEAD_STEPS_PER_CLASS * len(task.classes), round(images // IMAGES_PER_HEAD_STEP, -2))
    return min(max(wanted, LEAST_HEAD_STEPS), MOST_HEAD_STEPS)


def make_plan(config: RunConfig, workspace: Workspace) -> Plan:
    """Check everything, the cheapest first. Raises `NotApplicableError` if the method cannot act here."""
    config, inherited = extension("saved_options")(config, workspace) if config.start else (config, {})
    if method_class(config.method)[0].needs.class_embeddings and not config.head_init:
        config = config.model_copy(update={"head_init": "text"})
    method = extension("without_neck")(config) if config.head_init else choose_method(config, inherited)
    dataset = workspace.dataset(config)
    task_domains(dataset, config)
    needs = method_needs(method, config)
    augment = (config.augment or (dataset.augment if config.tune in TUNES_ON_PIXELS else "none")).lower()
    if augment not in AUGMENTATIONS:
        raise unknown_name("augmentation", augment, AUGMENTATIONS)
    backbone = workspace.backbone(config)
    if needs.batch_norm and not backbone.encoder.batch_norms():
        raise NotApplicableError(f"{method.name} acts on batch norm, which {backbone.name} lacks. Use a ResNet.")
    if needs.inner_layers and not backbone.encoder.stages:
        raise NotApplicableError(f"{method.name} acts on inner stages, and none were found in {backbone.name}.")
    task = workspace.task(config)
    sources = len(task.source.origins)
    if needs.sources > sources > 0:
        raise NotApplicableError(f"{method.name} needs {needs.sources} different sources. Name more in --source.")
    parts = id(task), config.holdout, config.seed
    training, validation = workspace.remembered("parts", parts, lambda: task.source_parts(*parts[1:]))
    if needs.validation and not len(validation):
        raise NotApplicableError(f"{method.name} needs held-out source images, and there are none. Raise --holdout.")
    rule = resolve_rule(config.select, config.setting, len(validation) > 0, (task.target.labels != NO_LABEL).any())
    batch = config.batch or method.cls.default_batch
    if needs.balanced and sources:
        if batch < 2 * sources:
            raise DazooError(f"{method.name} needs two images from each source in a batch. Use --batch {2 * sources}.")
        batch -= batch % sources
    steps = config.steps or default_steps(config, method, task)

    described = _describe(config, method, backbone.name, dataset)
    described |= {"size": backbone.size, "steps": steps, "batch": batch, "augment": augment, "select": rule}
    inputs = survey(task, workspace) if (survey := optional_extension("survey_task")) else []
    record = RunRecord(cell=cell_key(config, workspace), config=described, inputs=inputs)
    plan = Plan(config, method, needs, task, training, validation, backbone.size, steps, batch, augment, rule, record)
    identity = run_identity(plan, workspace)
    found = {"identity": identity, "fingerprint": digest(identity.options, identity.hashes)}
    return dataclasses.replace(plan, record=record.model_copy(update=found))


def training_key(plan: Plan) -> str:
    """Equal for runs that train the same weights, as source-only does for every target."""
    shared = plan.identity if plan.needs.target else plan.identity.without(TARGET_DATA)
    return digest(shared.options, shared.hashes, plan.key.variant)


def _describe(config: RunConfig, method: MethodChoice, backbone: str, dataset: Dataset) -> dict[str, Any]:
    """The config as JSON that `RunConfig` reads back to the same run."""
    data = config.data
    if isinstance(data, str | Path) and (path := Path(data).expanduser()).exists():
        data = path.absolute()
    weights = backbone_label(config.backbone).partition("@")[2] or config.weights
    described = config.model_dump(mode="json", exclude={"data", "method", "backbone", "options", "tune"})
    if data is not None:
        for role, domains in zip(("source", "target"), task_domains(dataset, config), strict=True):
            described[role] = [domain.name for domain in domains]
    return described | {
        "data": dataset.name if isinstance(data, Dataset) else data and str(data),
        "method": method.name,
        "variant": method.variant,
        "options": method.config.model_dump(mode="json"),
        "backbone": backbone,
        "weights": weights,
        "tune": config.tune,
    }
