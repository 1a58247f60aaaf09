"""The checks of a method. Each returns what is wrong and how to fix it, or nothing."""

import csv
import functools
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from dazoo_plugin_predict.model import load

from dazoo_core import DazooError, NotApplicableError, RunConfig, predict, quiet, train
from dazoo_core.config import height_width
from dazoo_core.errors import explain
from dazoo_core.nn import load_tensors
from dazoo_core.plugins import extension
from dazoo_core.plugins.registry import registry
from dazoo_core.records import RunFolder
from dazoo_core.run import Workspace, method_class, method_name
from dazoo_plugin_devkit.testing.adaptation import adapts
from dazoo_plugin_devkit.testing.toy import write_folders
from dazoo_plugin_devkit.testing.trial import TUNE_MODES, Check, first_difference, toy_run

_LEARNING_STEPS = (60, 400)
_LEARNT_PERCENT = 60
_BACKBONES = {"digit-net": 16, "test_vit@random": 32}


def declares(method: Any, folder: Path) -> str | None:
    cls = method_class(method)[0]
    if not vars(cls).get("__doc__"):
        return f"{cls.__name__} has no docstring, which `dazoo info` shows. Give the paper and each departure from it."
    listed = registry().find("methods", method_name(method))[0].settings if isinstance(method, str) else cls.settings
    if set(listed) != set(cls.settings):
        return f"Its MethodSpec lists the settings {listed}, but its class has {cls.settings}. Make them the same."
    return None


def learns(method: Any, folder: Path) -> str | None:
    for steps in _LEARNING_STEPS:  # most methods pass the short run, which keeps the kit quick
        config = toy_run(method, folder / str(steps), steps=steps, batch=24)
        result = train(config)
        if (score := result.scores["blue"].get(result.headline, 0)) >= _LEARNT_PERCENT:
            return None
    return (
        f"After {steps} steps on an easy toy shift its {result.headline} is {score:.0f}, under {_LEARNT_PERCENT}. "
        "Check each loss's sign and weight and that the source loss is yielded, and tie schedules to ctx.progress."
    )


def backbones(method: Any, folder: Path) -> str | None:
    for number, (backbone, size) in enumerate(_BACKBONES.items()):
        for tune in TUNE_MODES:
            try:
                train(toy_run(method, folder / f"{number}-{tune}", backbone=backbone, size=size, tune=tune, steps=3))
            except NotApplicableError:
                continue
            except Exception as error:
                return (
                    f"It fails on {backbone} with --tune {tune}: {explain(error)}. Take widths from "
                    "self.backbone.width, and declare in Needs what it cannot do without, such as pixels=True."
                )
    return None


def repeats(method: Any, folder: Path) -> str | None:
    for name in ("first", "second"):
        train(toy_run(method, folder / name))
    if key := first_difference(folder / "first", folder / "second"):
        return (
            f"Two runs with one seed differ in {key}. Draw random numbers from torch's global generator, not from "
            "numpy or random, and keep no state on the class or module."
        )
    return None


def resumes(method: Any, folder: Path) -> str | None:
    train(toy_run(method, folder / "whole"))
    cls, config, workspace = method_class(method)[0], toy_run(method, folder / "cut"), Workspace()
    own_factor = cls.lr_factor

    def interrupt_after_this_step(*arguments: Any) -> float:
        signal.raise_signal(signal.SIGTERM)
        return own_factor(*arguments)

    with mock.patch.object(cls, "lr_factor", interrupt_after_this_step):
        while True:
            try:
                train(config, workspace=workspace)
                break
            except KeyboardInterrupt:
                continue
    if key := first_difference(folder / "whole", folder / "cut"):
        return (
            f"A run that was stopped and resumed differs in {key}. Keep counters, pseudo-labels and all other state "
            "in buffers (self.register_buffer), not in plain attributes, and count steps with ctx.step."
        )
    return None


def processes(method: Any, folder: Path) -> str | None:
    return disagreements_across_processes([method], folder).get(method)


def disagreements_across_processes(methods: Sequence[Any], folder: Path) -> dict[Any, str]:
    """The `processes` check of many methods, with the processes started once. Returns the problems by method."""

    def configs(name: str) -> list[RunConfig]:
        exact = {"precision": "fp64", "freeze_bn": True}
        return [toy_run(method, folder / f"{name}-{number}", **exact) for number, method in enumerate(methods)]

    errors = extension("run_on_processes")(functools.partial(_train_each, configs("two")), 2)[0]
    problems = {}
    for method, one, two, error in zip(methods, configs("one"), configs("two"), errors, strict=True):
        train(one)
        if cause := error or ((key := first_difference(one.out, two.out, 1e-8)) and f"{key} differs"):
            problems[method] = (
                f"Two processes do not agree with one: {cause}. Only `inputs` is a share of the batch; the backbone "
                "returns all rows. Count rows with len(batch.source), and use ctx.gather on statistics of inputs and "
                "ctx.share on whole-batch tensors that you combine with inputs."
            )
    return problems


def _train_each(configs: Sequence[RunConfig]) -> list[str]:
    errors = []
    for config in configs:
        try:
            with quiet():
                train(config)
            errors.append("")
        except Exception as error:
            errors.append(explain(error))
    return errors


def bf16(method: Any, folder: Path) -> str | None:
    try:
        train(toy_run(method, folder / "run", precision="bf16"))
        weights = load_tensors(RunFolder(folder / "run").model)[0]
        cause = next((f"{key} is NaN." for key, tensor in weights.items() if tensor.isnan().any()), None)
    except (DazooError, RuntimeError) as error:
        cause = explain(error)
    return cause and (
        f"It fails in bf16: {cause} Compute losses from logits and outside autocast, and guard logarithms, roots and "
        "divisions against zero."
    )


def saves(method: Any, folder: Path) -> str | None:
    config = toy_run(method, folder / "run")
    data = write_folders(config.data, folder / "toy")
    train(config, data=data)
    with RunFolder(config.out).predictions.open(newline="", encoding="utf-8") as file:
        confidences = {row["path"]: float(row["confidence"]) for row in csv.DictReader(file)}
    given = {"method": method, "backbone": config.backbone}
    model = load(config.out, **{name: value for name, value in given.items() if not isinstance(value, str)})
    together = predict(model, data / "blue", device="cpu")
    if config.setting == "online":  # its answers were given on the way, by weights that have moved on
        confidences = {row.path: row.confidence for row in together}
    # A run predicts no shot. `predict` answers from cached features, so the model itself is asked about a lone image.
    repeats_run = all(abs(row.confidence - confidences.get(row.path, row.confidence)) <= 1e-4 for row in together)
    images = torch.rand(4, 3, *height_width(model.size), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        if repeats_run and torch.allclose(model(images[:1]), model(images)[:1], atol=1e-4):
            return None
    return (
        "The saved model does not repeat the run's predictions. Keep all that embed and classify read in "
        "parameters and buffers, and in evaluation mode use neither random numbers nor batch statistics."
    )


CHECKS: dict[str, Check] = {
    check.__name__: check for check in (declares, learns, adapts, backbones, repeats, resumes, processes, bf16, saves)
}
