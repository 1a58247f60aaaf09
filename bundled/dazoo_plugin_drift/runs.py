"""Which images a run summarises."""

from dataclasses import replace

from torch import Tensor

from dazoo_core import Outputs
from dazoo_core.interfaces import strided
from dazoo_core.run import Plan
from dazoo_core.training import Trainer, sweep
from dazoo_plugin_drift.note import summarise_images

_SUMMARISED_SOURCE_IMAGES = 512  # they take a pass of their own, and this many fix a domain's mean well enough


def summarise_run(plan: Plan, trainer: Trainer, target: Outputs) -> dict[str, Tensor]:
    """Statistics of the target if the method adapted to it, and otherwise of the source."""
    if plan.needs.target:
        return summarise_images(target.features, target.probabilities, plan.task.target.domains)
    if not (feed := trainer.feeds.validation or trainer.feeds.source):
        return {}
    rows = strided(len(feed.plain), _SUMMARISED_SOURCE_IMAGES).numpy()
    features, logits = sweep(trainer.method, replace(feed.plain, positions=feed.plain.positions[rows]))
    return summarise_images(features, logits, feed.domains[rows])
