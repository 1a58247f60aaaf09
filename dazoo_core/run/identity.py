"""Finding a run's identity: its options that have an effect, and hashes of its data, weights and code."""

import os
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, cast

from dazoo_core.config import EXECUTION_OPTIONS, RunConfig
from dazoo_core.data import augment
from dazoo_core.data.samples import Samples
from dazoo_core.data.tasks import TaskData
from dazoo_core.files import digest
from dazoo_core.nn import functions, layers
from dazoo_core.nn.state import state_digest
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.records.identity import SOURCE_DATA, TARGET_DATA, WEIGHTS, Identity
from dazoo_core.records.result import flat_options
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.selection import LAST

if TYPE_CHECKING:
    from dazoo_core.run.plan import Plan

# Raise it with any change to the core that moves a run's numbers. tests/released finds such changes.
TRAINER_VERSION = 1
# What these options name or pick is hashed, so how they are spelled does not count.
_HASHED = {"data", "source", "target", "known", "clusters", "shots", "backbone", "weights", "start", "head_init"}
_IGNORED = EXECUTION_OPTIONS | _HASHED | {"variant", "skip_unreadable"}


def run_identity(plan: "Plan", workspace: Workspace) -> Identity:
    """The identity of a planned run."""
    config, backbone = plan.config, workspace.backbone(plan.config)
    views = (*plan.needs.source_views, *(plan.needs.target_views if plan.needs.target else ()))
    augments = any(plan.recipe(view) != plan.recipe("plain") for view in views)
    has_effect = {
        "threshold": plan.threshold is not None,
        "evaluations": plan.rule != LAST,
        "cached_views": augments and backbone.trunk is not None,
        "freeze_bn": config.tune != "head",
    }
    options = {key: value for key, value in plan.record.options.items() if has_effect.get(key, key not in _IGNORED)}
    defaults = workspace.remembered("defaults", cast(Hashable, plan.method.cls), lambda: _defaults(plan))
    defaulted = tuple(name for name, value in options.items() if (name, value) in defaults.items())
    start = config.start and workspace.remembered("saved", config.start, lambda: state_digest(workspace.start(config)))
    embeddings = config.head_init and extension("class_embeddings")(config, workspace).numpy().tobytes()
    hashes = data_hashes(config, workspace) | {
        WEIGHTS: digest(backbone.name, backbone.digest, start),
        "class embeddings": digest(embeddings) if embeddings else "",
        "augmentation": digest([vars(plan.recipe(view)) for view in views]) if augments else "",
        "trainer": str(TRAINER_VERSION),
    }
    # The core alone has only its own code, for which the trainer's version stands.
    if has_extension("code_hashes") or not plan.method.cls.__module__.startswith("dazoo_core."):
        core = {"trainer's code": [functions, layers], "augmentation's code": [augment] if augments else []}
        hashes |= extension("code_hashes")(plan, workspace, core)
    return Identity(options=options, defaulted=defaulted, hashes=hashes, behaviour=backbone.behaviour)


def data_hashes(config: RunConfig, workspace: Workspace) -> dict[str, str]:
    """Hashes of the images, labels and splits that a run reads."""
    task = workspace.task(config)
    return {
        SOURCE_DATA: workspace.remembered("source", id(task), lambda: _data_digest(task.source, task)),
        TARGET_DATA: workspace.remembered("target", id(task), lambda: _data_digest(task.target, task, paths=True)),
    }


def _defaults(plan: "Plan") -> dict[str, Any]:
    run, method = (type(part).model_construct().model_dump(mode="json") for part in (plan.config, plan.method.config))
    return flat_options(run | {"options": method})


def _data_digest(samples: Samples, task: TaskData, paths: bool = False) -> str:
    """The predictions list the target's paths. They count from where they part, so the data's folder may move."""
    names = samples.paths() if paths else []
    shared = len(os.path.commonprefix(names))  # noqa: RUF071
    arrays = (array.tobytes() for array in (samples.keys, samples.domains, samples.labels, samples.splits))
    conventions = task.classes, task.dataset.flips, task.dataset.metrics
    return digest(*arrays, conventions, os.fsencode("\0".join(name[shared:] for name in names)))
