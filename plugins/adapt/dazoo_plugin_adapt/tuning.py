"""Whether to train the backbone's last block, when a budget leaves time for it."""

import math
from typing import Any

from dazoo_core import Cell, DazooError
from dazoo_core.grid import run_cells
from dazoo_plugin_adapt.backbones import seconds_an_image
from dazoo_plugin_adapt.job import Job
from dazoo_plugin_adapt.trials import BASELINE, TRIALS

_LEAST_GAIN, _ERRORS = 3.0, 2
_LEAST_STEPS, _MOST_STEPS = 100, 2000
_SHARE = 0.8
# In forward passes of one image, if the last block is a fifth of the network. A step trains on 32 source images in
# the test, and on 64 images in the final run. Each image passes the trunk once, and the block about five times.
_STEP_COST, _IMAGE_COST = (32 + 64) * 3 / 5, 2


def tuning_steps(job: Job, backbone: Any, frozen: Cell) -> tuple[int | None, str]:
    """The length of a run with `--tune 1` if that pays, and why or why not.

    Tuning can unlearn what makes features carry over to the target. So it must clearly beat the frozen features on
    held-out labelled images, as it does where they are unlike all that the backbone was trained on.
    """
    if not job.config.budget:
        return None, "The backbone is frozen. With --budget, its last block is tuned if that pays."
    if (before := _held_out_accuracy(frozen)) is None:
        return None, "The backbone is frozen: there are too few labelled images to tell whether tuning pays."
    error = math.sqrt(before * (100 - before) / frozen.record["counts"]["validation"])
    needed = before + max(_LEAST_GAIN, _ERRORS * error)
    start = f"Frozen features get {before:.1f}% of the held-out labelled images right"
    if needed >= 100:
        return None, f"{start}, so tuning could show no clear gain."
    passes = _SHARE * job.left / seconds_an_image(backbone, job) - _IMAGE_COST * sum(map(len, job.data.domains))
    if (steps := min(int(passes / _STEP_COST), _MOST_STEPS)) < _LEAST_STEPS:
        return None, f"{start}. Tuning the last block did not fit the budget."
    try:
        test = job.run(backbone=backbone, method=BASELINE, tune=1, steps=steps)
        (tuned,) = run_cells([test], job.config.out / TRIALS, 1, job.workspace)
    except DazooError as refusal:
        return None, f"{start}. {refusal}"
    if (after := _held_out_accuracy(tuned)) is None:
        return None, f"{start}. Tuning the last block failed. {tuned.reason}"
    if after < needed:
        return None, f"{start}, and a tuned last block {after:.1f}%: no clear gain, so the backbone is frozen."
    return steps, f"{start}, and a tuned last block {after:.1f}%, so it is tuned."


def _held_out_accuracy(cell: Cell) -> float | None:
    return cell.record["history"][-1]["rules"].get("source-validation") if cell.status == "done" else None
