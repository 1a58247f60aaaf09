"""What a run stores about its images, and what `predict` then says about new ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from dazoo_core import Outputs
from dazoo_core.interfaces import strided
from dazoo_core.progress import note
from dazoo_plugin_drift.statistics import LARGEST_USUAL_SHIFT, LEAST_IMAGES, Summary

_MOST_IMAGES = 20_000  # of one domain; more would take memory and hardly move its means


def summarise_images(features: Tensor, probabilities: Tensor, domains: ArrayLike = 0) -> dict[str, Tensor]:
    """The tensors that a saved model keeps in order to notice drift. They are means over several images.

    Args:
        features: `(n, width)`, what the model's head reads for the images that it was fitted to.
        probabilities: `(n, classes)`, the model's answers, or its logits.
        domains: Each image's domain as a number. By default all are of one.

    Returns:
        A summary of each domain that has enough images, under the keys `NUMBER.FIELD`.

    Example:
        >>> summarise_images(torch.randn(40, 8), torch.rand(40, 1))["0.means"].shape
        torch.Size([1, 8])
    """
    tensors: dict[str, Tensor] = {}
    numbers = np.broadcast_to(domains, len(features))
    for number in np.unique(numbers):
        rows = torch.from_numpy(np.flatnonzero(numbers == number))
        rows = rows[strided(len(rows), _MOST_IMAGES)]
        if summary := Summary.of(features[rows], probabilities[rows]):
            tensors |= {f"{number}.{field}": tensor for field, tensor in vars(summary).items()}
    return tensors


def note_drift(summary: Mapping[str, Tensor], names: Sequence[str], domains: ArrayLike, outputs: Outputs) -> None:
    """Print a note for each of `predict`'s inputs that has drifted. Small ones, such as single files, count as one.

    Args:
        summary: A loaded model's `summary`.
        names: The name of each input.
        domains: Each image's input, as a position in `names`.
        outputs: The model's features and probabilities for the images.

    Example:
        >>> note_drift(model.summary, ["week-2"], [0] * len(outputs.features), outputs)
    """
    numbers = torch.as_tensor(np.asarray(domains), dtype=torch.long)
    numbers = torch.where(numbers.bincount()[numbers] < LEAST_IMAGES, -1, numbers)
    for number in numbers.unique().tolist():
        name, rows = names[number] if number >= 0 else "this batch", numbers == number
        if text := drift_note(summary, name, outputs.features[rows], outputs.probabilities[rows]):
            note(text)


def drift_note(summary: Mapping[str, Tensor], name: str, features: Tensor, probabilities: Tensor) -> str | None:
    """Say that a batch has drifted, if it lies far from every domain that the model was fitted to.

    Args:
        summary: What `summarise_images` gave, which is `model.summary` for a loaded model.
        name: What to call the batch, such as its folder's name.
        features: `(n, width)` features of the batch.
        probabilities: `(n, classes)`, the model's answers.

    Returns:
        The note. `None` if there is no drift, no summary, or too few images to tell.

    Example:
        >>> summary = summarise_images(torch.randn(400, 8), torch.rand(400, 1))
        >>> "drifted" in drift_note(summary, "week-2", torch.randn(50, 8) + 3, torch.rand(50, 1))
        True
    """
    if not summary or len(features) < LEAST_IMAGES:
        return None
    domains: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in summary.items():
        number, _, field = key.partition(".")
        domains[number][field] = tensor
    shift = min(Summary(**fields).shift(features, probabilities) for fields in domains.values())
    if shift <= LARGEST_USUAL_SHIFT:
        return None
    return (
        f"The images in {name} have drifted from those that the model was fitted to (a shift of {shift:.2f}, where "
        f"up to {LARGEST_USUAL_SHIFT} is usual), so its answers may be less accurate. "
        "`dazoo adapt IMAGES --start RUN --out NEW` updates it."
    )
