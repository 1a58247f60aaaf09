"""A saved model's preprocessing."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from dazoo_core.data import Preprocessing

# Release 0.1.0 saved no range of values: it scaled these types, of this many bands, from 0 to this value.
_FORMER_SCALES = (
    ("uint16", 1, 65535),
    ("uint16", 3, 65535),
    ("int32", 1, 65535),
    ("float32", 1, 1),
    ("float32", 1, 255),
)


def saved_steps(saved: Mapping[str, Any]) -> Preprocessing:
    """The steps in a model's facts."""
    values: dict[str, Any] = {field.name: saved[field.name] for field in fields(Preprocessing) if field.name in saved}
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
    return replace(Preprocessing(**values), saved=True)


def former_ranges() -> list[dict[str, Any]]:
    """The ranges of values for a model that was saved without any, so that its answers stay the same."""
    return [
        {
            "domain": "",
            "content": "",
            "type": kind,
            "stored_bands": count,
            "bands": list(range(1, count + 1)),
            "low": [0] * count,
            "high": [white] * count,
            "steps": f"{kind} values from 0 to {white} become 0 to 255, as when this model was trained.",
        }
        for kind, count, white in _FORMER_SCALES
    ]
