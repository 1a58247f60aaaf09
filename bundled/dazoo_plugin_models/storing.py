"""Writing a model that the trainer did not make as an ordinary run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from dazoo_plugin_drift.note import summarise_images
from dazoo_plugin_predict.model import Prediction
from torch import Tensor, nn

from dazoo_core import DazooError, Domain, Method, Result, Task
from dazoo_core.data import Preprocessing
from dazoo_core.files import checksum, digest, hold_folder, write_csv
from dazoo_core.interfaces import LAST
from dazoo_core.nn import state_digest
from dazoo_core.records import CellKey, Identity, RunFolder, RunRecord, Selection
from dazoo_core.run import DEFAULT_VARIANT, MethodChoice, SplitBackbone, answers, method_class, save_model

PLAIN_METHOD = "source-only"
_STORED = {"trained": False}  # in the identity, so that `train` never takes such a run for one that it made


def plain_method(backbone: SplitBackbone, classes: Sequence[str], head: nn.Module, tune: str | int = "all") -> Method:
    """A backbone's encoder and one linear layer, as the method `PLAIN_METHOD`."""
    cls, task = method_class(PLAIN_METHOD)[0], Task("closed-set", classes, 0, 0, 0, backbone.size, tune)
    with torch.random.fork_rng([]):
        method = cls(backbone.encoder, task, cls.config_class()(neck=0))
    method.head = head
    return method.eval()


def store_run(
    out: str | Path,
    backbone: SplitBackbone,
    method: Method,
    name: str,
    preprocessing: Preprocessing,
    *,
    target: Domain | None = None,
    probabilities: Tensor | None = None,
    features: Tensor | None = None,
    threshold: float | None = None,
    config: Mapping[str, Any] | None = None,
    replace: bool = False,
) -> Result:
    """Write a fitted model as a run, on which `predict`, `eval`, `export` and `--start` work.

    Args:
        out: The run's folder. Other files in it stay as they are.
        backbone: The backbone whose encoder the method holds.
        method: The fitted method.
        name: The method's registered name, by which `load` builds it again.
        preprocessing: How an image becomes the model's input.
        target: The images that the model was adapted to, if any. They fill the run's table of predictions.
        probabilities: `(len(target), outputs)`, the model's answers for them.
        features: `(len(target), width)`, what `method.embed` gives for them. With these, `predict` notices drift.
        threshold: For an open-set model, the probability that a class must reach.
        config: Options to record, such as the folders `source` and `target`, as seen from the run's.
        replace: Whether to replace a run of the same method that this function stored there. No other is replaced.

    Returns:
        The run's result, which has no scores.

    Example:
        >>> store_run("runs/copy", model.backbone, model.method, "source-only", model.preprocessing)
    """
    folder, task = RunFolder(out), method.task
    key = CellKey(
        dataset=target.name if target else "",
        setting=task.setting,
        sources="",
        target=target.name if target else "",
        backbone=backbone.name,
        tune=str(task.tune),
        method=name,
        variant=DEFAULT_VARIANT,
        seed=0,
    )
    hashes = {
        "weights": digest(backbone.digest, state_digest(method)),
        "classes": digest(task.classes),
        "preprocessing": digest(asdict(preprocessing), threshold, task.tune),
    }
    record = RunRecord(cell=key, identity=Identity(options=_STORED, hashes=hashes), fingerprint=digest(hashes))
    record = record.model_copy(update={"config": dict(config or {})})
    rows, summary = [], {}
    if target is not None and probabilities is not None:
        answered = answers(probabilities, task.classes, threshold)
        rows = sorted((path, target.name, *answer) for path, answer in zip(target.paths, answered, strict=True))
        summary = {} if features is None else summarise_images(features, probabilities)
    cls, distribution, version = method_class(name)
    choice = MethodChoice(name, DEFAULT_VARIANT, cls, method.config, distribution, version)
    folder.check_owned()
    with hold_folder(folder.path):
        _check_replaceable(folder, record, replace)
        folder.write(record)
        folder.result.unlink(missing_ok=True)  # so that a kill leaves an unfinished run, not a mix of two
        save_model(folder.path, method, choice, backbone, preprocessing, threshold, summary)
        write_csv(folder.predictions, Prediction._fields, rows)
        result = Result(
            **dict(record.model_copy(update={"status": "done"})),
            scores={},
            headline="",
            selection=Selection(rule=LAST, step=0, oracle=False),
            checksums={path.name: checksum(path) for path in (folder.model, folder.predictions)},
        )
        folder.write(result)
    return result


def _check_replaceable(folder: RunFolder, record: RunRecord, replace: bool) -> None:
    if not (cell := folder.read()) or cell.stored.fingerprint == record.fingerprint:
        return
    if not (replace and cell.stored.identity.options == _STORED and cell.key.method == record.cell.method):
        raise DazooError(
            f"{folder.path} holds another run ({cell.key.method} on {cell.key.backbone}). "
            "Choose another --out, or delete that folder."
        )
