"""What an exported file says about its inputs and outputs."""

from typing import Any

from dazoo_plugin_predict.model import Model

from dazoo_core.config import height_width
from dazoo_core.data import Preprocessing

_RANGE_FIELDS = ("domain", "type", "stored_bands", "bands", "low", "high", "steps")


def describe(model: Model, outputs: int) -> dict[str, Any]:
    """All that a program needs to know to use the file.

    Args:
        model: The model that is exported.
        outputs: How many probabilities it gives for an image.

    Returns:
        The JSON values `classes`, `unknown_below` and `preprocessing`.

    Example:
        >>> describe(load("runs/mine"), 2)["classes"]
        ['cat', 'dog']
    """
    steps, has_unknown = model.preprocessing, outputs > len(model.classes)
    return {
        "classes": [*model.classes, *["unknown"] * has_unknown],
        "unknown_below": None if has_unknown else model.threshold,
        "preprocessing": {
            "resize": steps.resize,
            "crop": steps.crop,
            "fit": steps.fit,
            "filter": steps.filter,
            "draft": steps.draft,
            "centre": "down" if steps.fit == "squash" or steps.library == "transformers" else "even",
            "ranges": [{field: found[field] for field in _RANGE_FIELDS} for found in steps.ranges],
            "steps": _in_words(steps),
        },
    }


def _in_words(steps: Preprocessing) -> list[str]:
    resized, cropped = ("{} high and {} wide".format(*height_width(size)) for size in (steps.resize, steps.crop))
    draft = f" For a JPEG, ask Pillow for draft size {steps.draft}." if steps.draft else ""
    resizing = {
        "squash": f"Resize the whole image to {resized}",
        "pad": f"Keep the proportions, and resize the image so that it just fits into {resized},",
        "crop": f"Keep the proportions, and resize the image so that it just covers {resized},",
    }
    return [
        f"Decode to upright RGB, with transparency on white.{draft}",
        *(f"For images like those of {found['domain']}: {found['steps']}" for found in steps.ranges),
        f"{resizing[steps.fit]} with Pillow's {steps.filter} filter.",
        f"Crop the centre, {cropped}." + " What lies outside the image is black." * (steps.fit == "pad"),
        "Divide by 255 and order as (n, 3, height, width), in float32. The model itself normalises.",
    ]
