"""Whether to train a backbone's last block, when frozen features are weak and a budget leaves time for it."""

import math
from typing import Any, NamedTuple

from dazoo_plugin_speed.profile import backbone_profile

from dazoo_core import DazooError, Model, load, train
from dazoo_core.records import RunFolder
from dazoo_plugin_adapt.inputs import Inputs

TUNED = "tuned"
_HOLDOUT = 0.2  # twice the usual share, since a small gain must be told from chance
_LEAST_GAIN, _STANDARD_ERRORS = 3.0, 2  # a smaller gain on the source is not worth what tuning unlearns
_LEAST_STEPS, _MOST_STEPS = 100, 2000  # fewer change nothing, and the most is the usual length for one block
_SHARE = 0.8  # of the time that is left; the rest is for fitting and saving
# In forward passes of one image, if the last block is a fifth of the network and training triples its cost.
# A step has 32 images. Each image passes the trunk once, and the block about five times.
_STEP_COST, _IMAGE_COST = 32 * 3 / 5, 2


class Tuning(NamedTuple):
    """What came of the budget."""

    sentence: str
    model: Model | None = None
    """The tuned model, if it is to be used."""
    accuracy: float | None = None
    """Its accuracy on held-out labelled images."""


def tune(inputs: Inputs, backbone: Any, frozen: float) -> Tuning:
    """Train the last block on the labelled images in `OUT/tuned`, and keep it if that clearly pays.

    Tuning can unlearn what makes features carry over to the target. So it must clearly beat `frozen`, the frozen
    features' accuracy on held-out labelled images, as it does where those are unlike all that the backbone has seen.
    """
    held_out = max(_HOLDOUT * len(inputs.labelled or ()), 1)
    needed = frozen + max(_LEAST_GAIN, _STANDARD_ERRORS * math.sqrt(frozen * (100 - frozen) / held_out))
    start = f"Frozen features get {frozen:.0f}% of the held-out labelled images right"
    if needed >= 100:
        return Tuning(f"{start}, so tuning could show no clear gain.")
    folder = RunFolder(inputs.config.out / TUNED)
    folder.check_owned()
    # The length follows the clock, so a later round or a resumed command keeps the one that was chosen.
    steps = (cell.stored.run_config.steps or 0) if (cell := folder.read()) else _steps_that_fit(inputs, backbone)
    if steps < _LEAST_STEPS:
        return Tuning(f"{start}. Tuning the last block did not fit the budget.")
    run = inputs.run(backbone=backbone, tune=1, steps=steps, holdout=_HOLDOUT, out=folder.path, setting="closed-set")
    try:
        inputs.workspace.backbone(run)
    except DazooError as refusal:
        return Tuning(f"{start}. {refusal}")
    tuned = train(run, workspace=inputs.workspace).history[-1].rules.get("source-validation")
    if tuned is None:
        return Tuning(f"{start}. There are too few of them to tell whether tuning pays.")
    if tuned < needed:
        return Tuning(f"{start}, and a tuned last block {tuned:.0f}%: no clear gain, so the backbone is frozen.")
    model = load(folder.path, backbone=None if isinstance(backbone, str) else backbone)
    return Tuning(f"{start}, and a tuned last block {tuned:.0f}%, so it is tuned.", model, tuned)


def _steps_that_fit(inputs: Inputs, backbone: Any) -> int:
    config = inputs.config
    rate = backbone_profile(backbone, config.size, config.device, inputs.workspace).images_per_second
    passes = _SHARE * ((config.budget or 0) - inputs.spent) * rate - _IMAGE_COST * sum(map(len, inputs.data.domains))
    return min(int(passes / _STEP_COST), _MOST_STEPS)
