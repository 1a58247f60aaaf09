"""Which class a Python data set's label number stands for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset

from dazoo_core import DazooError
from dazoo_plugin_readers.items import LABEL_KEYS

ClassTable = Mapping[int, str]
"""The name of each label number. Empty if the numbers are the names."""


def class_table(data: Any, name: str, classes: Sequence[str] | None = None) -> ClassTable:
    """The names that a data set gives its numbers. `classes` serve if it renumbers its labels without saying how."""
    if table := _stated_table(data):
        renumber = getattr(data, "target_transform", None)
        if renumber and any(not np.array_equal(renumber(number), number) for number in table):
            if not classes:
                raise DazooError(
                    f"The target_transform of {name!r} changes its label numbers, so its class names no longer fit. "
                    "Name the new numbers with dazoo_core.from_torch(domains, classes=[...])."
                )
            return {}
        return table
    if isinstance(data, Subset):
        return class_table(data.dataset, name, classes)
    if isinstance(data, ConcatDataset):
        tables = [table for part in data.datasets if (table := class_table(part, name, classes))]
        if any(table != tables[0] for table in tables):
            raise DazooError("The parts of a ConcatDataset number their classes differently. Make each a domain.")
        return tables[0] if tables else {}
    return {}


def shared_table(tables: Mapping[str, ClassTable]) -> ClassTable:
    """The table for the domains that have none: that of the others, if they agree.

    Where the others' names are numbers themselves, a bare number is taken for such a name: torchvision numbers the
    folders 0 to 11 as 0, 1, 10, 11, 2 and so on, which nobody's array of labels follows.
    """
    first, *others = [table for table in tables.values() if table] or [{}]
    if any(table != first for table in others) or all(name.isdecimal() for name in first.values()):
        return {}
    return first


def class_name(label: Any, classes: ClassTable, where: str) -> str | None:
    """A label as a class name, or `None` for an unlabelled image."""
    values = np.asarray(label.detach().cpu() if isinstance(label, torch.Tensor) else label).ravel()
    if len(values) != 1:
        raise DazooError(
            f"The label of {where} is {label!r}. Multi-label and one-hot labels are not supported. "
            "Give one class number or name for each image."
        )
    (value,) = values.tolist()
    if value is None or isinstance(value, str | bytes):
        return (value.decode() if isinstance(value, bytes) else value) or None
    if not isinstance(value, int | float) or not (value != value or float(value).is_integer()):
        raise DazooError(
            f"The label of {where} is {value!r}. Regression is not supported. "
            "Give one class number or name for each image."
        )
    if value != value or (value < 0 and value not in classes):  # NaN is how pandas marks a missing label
        return None
    if classes and value not in classes:
        raise DazooError(f"The label of {where} is {value}, which none of its {len(classes)} classes has as a number.")
    return classes[int(value)] if classes else str(int(value))


def _stated_table(data: Any) -> ClassTable:
    if isinstance(features := getattr(data, "features", None), Mapping):  # Hugging Face
        column = next((features[key] for key in LABEL_KEYS if key in features), None)
        return dict(enumerate(getattr(column, "names", ())))
    classes, numbers = getattr(data, "classes", None), getattr(data, "class_to_idx", None)
    names = [] if classes is None else [str(name) for name in classes]
    # `class_to_idx` is what labelled the images, and `classes` need not be in its order. Other `classes` rename them.
    if isinstance(numbers, Mapping) and (not names or set(map(str, numbers)) <= set(names)):
        merged = defaultdict(list)
        for name, number in numbers.items():
            merged[int(number)].append(str(name))
        return {number: "_".join(group) for number, group in merged.items()}
    return dict(enumerate(names))
