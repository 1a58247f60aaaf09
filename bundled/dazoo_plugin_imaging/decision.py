"""One decision for each domain about which bands are shown, and which values are black and white."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dazoo_core import DazooError, Domain
from dazoo_core.data import Preprocessing, read_image
from dazoo_core.files import digest
from dazoo_core.progress import note
from dazoo_plugin_imaging.mapping import MAX_BANDS, find_range, layout, some_pixels

ValueRange = dict[str, Any]

_IMAGES = 200
"""How many images a range is found from. They are the first by content hash, so neither names nor labels count."""
_ENOUGH_IMAGES = 16
"""Fewer new images do not overrule a model's range: they may just be unusually bright or dark."""
_LEAST_INSIDE, _LEAST_SPAN = 0.5, 1 / 50
"""A model's range suits new images if it holds this share of their values, and they span this share of it."""
_ROUNDING, _DARKEST_WHITE = 1e-3, 0.25
"""Resizing overshoots white by less than the first share. No domain of photographs stays below the second."""


def choose_value_range(
    domain: Domain,
    keys: NDArray[Any],
    deep: NDArray[np.bool_],
    preprocessing: Preprocessing,
    others: Sequence[ValueRange | None],
) -> ValueRange | None:
    """Decide, and say, how a domain's deep or many-band images become RGB.

    Args:
        domain: The images.
        keys: The hash of each.
        deep: Which of them are not 8-bit colours already.
        preprocessing: Its `bands` are the user's choice. Its `ranges`, a saved model's, are used where they suit.
        others: The decisions for the run's other domains, which must show as many bands.

    Returns:
        JSON with `bands`, `low` and `high`, which `steps` puts into words. `None` for a domain of ordinary images.
    """
    found = None
    if deep.any():
        images = _sample(domain, np.flatnonzero(deep)[np.argsort(keys[deep], kind="stable")[:_IMAGES]])
        content = digest(np.sort(keys).tobytes())
        found = _saved_range(domain, content, images, preprocessing.ranges)
        found = found or _new_range(domain, images, preprocessing) | {"content": content}
        note(f"{domain.name}: {found['steps']}")
    elif preprocessing.bands:
        note(f"{domain.name}: its images are 8-bit colours, to which --bands does not apply.")
    shown = {_shown(other) for other in (found, *others, *preprocessing.ranges)} | ({3} if not deep.all() else set())
    if preprocessing.saved and not preprocessing.ranges:  # a model of ordinary images
        shown.add(3)
    if len(shown) > 1:
        raise DazooError(
            f"The images of {domain.name!r} and those they are used with differ in their bands: some have "
            f"{max(shown)}, and some {'at most 3' if min(shown) == 3 else min(shown)}. "
            "Train with those that all of them have, as in --bands 1,2,3."
        )
    return found


def _shown(value_range: ValueRange | None) -> int:
    """Up to three bands make one picture, like an ordinary image's."""
    return max(len(value_range["bands"]), 3) if value_range else 3


def _sample(domain: Domain, rows: NDArray[Any]) -> list[NDArray[Any]]:
    images = {domain.paths[at]: some_pixels(np.asarray(read_image(domain, at, None)[0])) for at in rows.tolist()}
    kinds = {(image.shape[1], image.dtype.kind): path for path, image in images.items()}
    if len(kinds) > 1:
        examples = (f"{path} has {count} of {images[path].dtype.name}" for (count, _), path in kinds.items())
        raise DazooError(
            f"The images of {domain.name!r} differ in their bands or type of values: {', '.join(examples)}. "
            "Make each kind a domain, or save them alike."
        )
    return list(images.values())


def _new_range(domain: Domain, images: Sequence[NDArray[Any]], preprocessing: Preprocessing) -> ValueRange:
    name, chosen = domain.name, preprocessing.bands
    dtype, count = images[0].dtype, images[0].shape[1]
    opaque = np.iinfo(dtype).max if dtype.kind in "ui" else 1
    has_alpha = count in (2, 4) and all((image[:, -1] == opaque).all() for image in images)
    bands = list(chosen or range(1, count + 1 - has_alpha))
    if max(bands) > count:
        raise DazooError(f"--bands asks for band {max(bands)}, but the images of {name!r} have {count}. Count from 1.")
    if len(bands) > MAX_BANDS:
        raise DazooError(
            f"The images of {name!r} have {count} bands or pages, and at most {MAX_BANDS} can be used. "
            "Pick some, as in --bands 1,2,3."
        )
    low, high = find_range([image[:, np.array(bands) - 1] for image in images])
    if domain.reader and count in (1, 3) and (white := _usual_white(dtype, min(low), max(high), preprocessing.saved)):
        low, high = [0.0] * len(bands), [white] * len(bands)
    found = {"domain": name, "type": dtype.name, "stored_bands": count, "bands": bands, "low": low, "high": high}
    return found | {"steps": _in_words(found)}


def _usual_white(dtype: np.dtype[Any], low: float, high: float, is_new: bool) -> float | None:
    """In Python, ordinary pictures also come as floats up to 1, or as Python's integers up to 255.

    To a saved model, such images are ordinary however dark they are.
    """
    white = 1.0 if dtype.kind == "f" else 255.0 if dtype == np.int64 else None
    fits = white and low / white >= -_ROUNDING and high / white <= 1 + _ROUNDING
    return white if white and fits and (is_new or high / white >= _DARKEST_WHITE) else None


def _in_words(found: ValueRange) -> str:
    ends = [f"{low:.7g} to {high:.7g}" for low, high in zip(found["low"], found["high"], strict=True)]
    ranges = ends[0] if len(set(ends)) == 1 else f"{', '.join(ends)}, band by band,"
    words = f"{found['type']} values from {ranges} become 0 to 255; others are clipped, and NaN becomes 0."
    if found["stored_bands"] > 1:
        words += f" Of {found['stored_bands']} bands, {','.join(map(str, found['bands']))} are used."
    if len(found["bands"]) > 3:
        rows, columns = layout(len(found["bands"]))
        words += f" Each three make an RGB picture, or one a grey one, laid out in {rows} x {columns}."
    return words


def _saved_range(
    domain: Domain, content: str, images: Sequence[NDArray[Any]], saved: Sequence[ValueRange]
) -> ValueRange | None:
    """That of the very images, or of the domain that they are named after, or the first that suits: the target's."""
    kind = images[0].shape[1], images[0].dtype.kind
    alike = [one for one in saved if (one["stored_bands"], np.dtype(one["type"]).kind) == kind]
    names = {domain.name, *PurePath(domain.paths[0]).parts}
    ranked = sorted(alike, key=lambda one: (one["content"] != content, one["domain"] not in names))
    for one in ranked:
        if one["content"] == content or _suits(one, np.concatenate(images), len(images) >= _ENOUGH_IMAGES):
            return one
    if ranked and len(images) < _ENOUGH_IMAGES:
        note(f"{domain.name}: most values lie outside the model's range. {_ENOUGH_IMAGES} images would get a new one.")
        return ranked[0]
    if saved:
        note(f"{domain.name}: no range of values that the model was trained with suits these images.")
    return None


def _suits(saved: ValueRange, pixels: NDArray[Any], enough: bool) -> bool:
    values = pixels[:, np.array(saved["bands"]) - 1]
    shares = ((values - np.array(saved["low"])) / np.subtract(saved["high"], saved["low"]))[np.isfinite(values)]
    inside = shares[(shares >= 0) & (shares <= 1)]
    return len(inside) >= max(_LEAST_INSIDE * len(shares), 1) and not (enough and np.ptp(inside) < _LEAST_SPAN)
