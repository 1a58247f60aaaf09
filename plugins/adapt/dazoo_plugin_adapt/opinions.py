"""`--methods`: how often other methods, trained on the same features, give the model's answer."""

from collections.abc import Sequence
from typing import Any

from dazoo_core import Dataset, available, load, predict
from dazoo_core.grid import run_cells
from dazoo_core.run import method_class
from dazoo_plugin_adapt.inputs import Inputs

TRIALS = "trials"


def asked_methods(inputs: Inputs) -> list[str]:
    """The methods' names. One that is not installed is an error."""
    names = [name.lower() for name in inputs.config.methods]
    for name in set(names) - {"all"}:
        method_class(name.partition(":")[0])
    every = [row["name"] for row in available("methods") if inputs.config.setting in row["settings"]]
    return list(dict.fromkeys([*(name for name in names if name != "all"), *(every if "all" in names else ())]))


def second_opinions(inputs: Inputs, backbone: Any, methods: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    """Train the methods as a grid in `OUT/trials`. Returns the percent agreement of each that applies."""
    runs = [inputs.run(backbone=backbone, method=name) for name in methods]
    cells, ours = (
        run_cells(runs, inputs.config.out / TRIALS, 1, inputs.workspace),
        dict(zip(inputs.paths, answers, strict=True)),
    )
    target, given = Dataset(inputs.target.name, [inputs.target]), None if isinstance(backbone, str) else backbone
    agreement = {}
    for name, cell in zip(methods, cells, strict=True):
        if cell.status == "done":
            rows = predict(load(cell.folder, backbone=given), target, device=inputs.config.device)
            agreement[name] = round(100 * sum(row.prediction == ours[row.path] for row in rows) / len(rows), 1)
    return agreement
