"""Building a plan's feeds, method and selector."""

import copy
from collections.abc import Sequence

import numpy as np
import torch

from dazoo_core.data.feed import Feed, Images, ViewTables
from dazoo_core.data.inputs import PLAIN
from dazoo_core.data.samples import Samples
from dazoo_core.data.store import Array
from dazoo_core.errors import DazooError, NotApplicableError
from dazoo_core.interfaces.backbone import Encoder
from dazoo_core.interfaces.method import Method, Task, View
from dazoo_core.interfaces.step import Stage
from dazoo_core.nn.parallel import world_size
from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.run.backbones import split_backbone
from dazoo_core.run.plan import Plan
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.context import Feeds
from dazoo_core.training.devices import choose_precision, place
from dazoo_core.training.scoring import labelled_metrics
from dazoo_core.training.selection import ORACLE, Selector, label_free_rules


def build_feeds(plan: Plan, workspace: Workspace) -> Feeds:
    """The data that the method asked for. Fills the cache if need be."""
    task, needs, config = plan.task, plan.needs, plan.config
    pipeline = workspace.pipeline(config, plan.side)
    # Shots are few, so they fill half of each batch, unless the method wants a block for each domain.
    groups = (task.source.domains if needs.balanced else task.shots)[plan.training]
    blocks = max(len(np.unique(groups)), 1)
    if plan.batch % (unit := blocks * world_size()):
        raise DazooError(
            f"A batch of {plan.batch} cannot be shared evenly by {world_size()} processes"
            f"{f' and {blocks} sources' * (blocks > 1)}. Use --batch {-(-plan.batch // unit) * unit}."
        )

    def feed(samples: Samples, positions: Array, views: Sequence[View], labelled: bool, side: int) -> Feed | None:
        if not len(positions):
            return None
        tables = []
        for recipe in map(plan.recipe, views):
            count = config.cached_views if pipeline.trunk and recipe != PLAIN else 1
            tables.append(ViewTables(recipe, [workspace.table(pipeline, samples, recipe, at) for at in range(count)]))
        plain = Images(pipeline, workspace.table(pipeline, samples), positions)
        labels = samples.labels[positions] if labelled else None
        domains, seed = samples.domains[positions], (config.seed, side)
        if samples is task.target and config.setting == "online":  # a new domain comes unannounced
            order = extension("stream_order")(samples, config.stream, config.seed)
            return Feed(plain, tables, np.zeros_like(domains), None, plan.batch, seed, order=order)
        return Feed(plain, tables, domains, labels, plan.batch, seed, groups if positions is plan.training else None)

    adapted = np.flatnonzero(task.target_parts()[0] & needs.target)
    return Feeds(
        source=feed(task.source, plan.training, needs.source_views, config.setting != "clustering", 0),
        target=feed(task.target, adapted, needs.target_views, False, 1),
        validation=feed(task.source, plan.validation, (), True, 2),
    )


def target_images(plan: Plan, workspace: Workspace) -> Images:
    """The inputs of every target image. Fills the cache if need be."""
    pipeline, target = workspace.pipeline(plan.config, plan.side), plan.task.target
    return Images(pipeline, workspace.table(pipeline, target), np.arange(len(target)))


def build_selector(plan: Plan, workspace: Workspace) -> Selector:
    """What judges the plan's checkpoints."""
    setting = plan.config.setting
    return Selector(
        plan.task,
        lambda: target_images(plan, workspace),
        plan.rule,
        label_free_rules(setting, len(plan.validation) > 0),
        labelled_metrics(plan.task.dataset, setting),
        plan.threshold,
        reads_target=setting != "generalization" or plan.rule == ORACLE,
    )


def build_method(plan: Plan, workspace: Workspace, device: torch.device) -> Method:
    """A new method on its device. Its first weights come from torch's random state."""
    config, data = plan.config, plan.task
    precision = choose_precision(config.precision, device)
    encoder = _fresh_encoder(plan, workspace)
    encoder.frozen_batch_norm = config.freeze_bn
    if config.tune != "head":
        encoder.training_dtype, encoder.evaluation_dtype = precision.training, precision.evaluation
    if config.grad_checkpointing:
        extension("recompute_activations")(encoder)
    adapted = int(data.target_parts()[0].sum()) if plan.needs.target else 0
    counts = len(data.source.origins), len(plan.training), adapted
    task = Task(config.setting, data.classes, *counts, plan.size, config.tune)
    method = plan.method.cls(encoder, task, plan.method.config)
    if config.start:
        usable_stages(plan, method)  # a method that needs the source is not applicable, whatever its layers
        extension("take_saved_weights")(method, plan, workspace)
    elif config.head_init:
        extension("start_head")(method, plan.method.name, extension("class_embeddings")(config, workspace))
    place(method, device, precision.dtype)
    if device.type == "cpu" and not config.compile and (faster_layers := optional_extension("faster_layers")):
        faster_layers(method)
    if config.compile and config.tune != "head":
        for module in list(method.modules()):
            if isinstance(module, Encoder):
                module.layers.compile()  # in place: torch.compile(module) would rename the saved keys
    return method


def usable_stages(plan: Plan, method: Method) -> list[Stage]:
    """The method's stages, without those that a saved run has already done."""
    stages = [stage for stage in method.stages() if not (plan.config.start and stage.source)]
    if not stages:
        raise NotApplicableError(f"{plan.method.name} needs source data, so it cannot start from a saved run.")
    if plan.config.setting == "source-free" and plan.needs.target and any(s.source and s.target for s in stages):
        raise NotApplicableError(f"{plan.method.name} reads source and target in one stage, so it is not source-free.")
    streams = [(stage.source, stage.passes) for stage in stages if stage.target and plan.needs.target]
    if plan.config.setting == "online" and streams not in ([], [(False, 1)]):
        raise NotApplicableError(f"{plan.method.name} is not online: one stage must read the target, alone and once.")
    return stages


def _fresh_encoder(plan: Plan, workspace: Workspace) -> Encoder:
    config, backbone = plan.config, workspace.backbone(plan.config)
    if config.tune == "all" and backbone.rebuildable and not (backbone.encoder.pretrained or config.start):
        # Not the run's own seed, or new layers would repeat the backbone's first random numbers.
        return split_backbone(config.backbone, "all", config.size, config.weights, config.seed + 2**31).encoder
    return copy.deepcopy(backbone.encoder)
