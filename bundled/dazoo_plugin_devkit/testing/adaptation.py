"""Whether a method adapts: it must mend much of what source-only gets wrong on a toy task."""

import functools
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dazoo_core import NotApplicableError, RunConfig, train
from dazoo_core.run import method_class
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_plugin_devkit.testing.hard_shifts import SHIFTS, SOURCES, TARGET
from dazoo_plugin_devkit.testing.trial import toy_run

# The share of source-only's errors that must go. DANN without its reversal removes about a fifth at best.
_ERRORS_REMOVED = 0.4
# Most methods pass the short runs, which keeps the kit quick.
_STEPS, _OPEN_STEPS = (300, 1200), (60, 400)
# Wide layers would take most of the time. But methods that start from text are tuned to features as wide as CLIP's.
_FEATURES, _TEXT_FEATURES, _LAYERS = 32, 512, 128


def adapts(method: Any, folder: Path) -> str | None:
    cls = method_class(method)[0]
    setting = cls.settings[0]
    if setting in ("generalization", "clustering") or not cls.needs_for(cls.config_class()(), setting).target:
        return None  # it has no target to adapt to, or no baseline
    misses = {}
    for task, score, baseline in _with_unknown_class(method) if setting in OPEN_SETTINGS else _on_hard_shifts(method):
        if score > baseline + _ERRORS_REMOVED * (100 - baseline):
            return None
        misses[task] = f"{score:.0f} against {baseline:.0f} with {task}"
    if not misses:
        return "It applies to none of the toy tasks that source-only fails. Ask in Needs only for what it uses."
    return (
        f"It does not adapt: on no toy task does it remove {_ERRORS_REMOVED:.0%} of source-only's errors "
        f"({', '.join(misses.values())}). Check that its loss on the target is yielded, with the right sign and "
        "weight, and that no detach() or missing gradient reversal cuts it off from the features."
    )


def _on_hard_shifts(method: Any) -> Iterator[tuple[str, float, float]]:
    """Each trial's name, the method's score and source-only's."""
    cls = method_class(method)[0]
    if cls.settings[0] == "semi-supervised":  # shots would solve these shifts, so it gets none
        method = type(cls.__name__, (cls,), {"settings": ("closed-set",), "__module__": cls.__module__})
    for steps, shift in itertools.product(_STEPS, SHIFTS):
        with suppress(NotApplicableError):
            yield shift, _score(_shifted_run(method, shift, steps)), _baseline(shift)


def _with_unknown_class(method: Any) -> Iterator[tuple[str, float, float]]:
    """The easy toy shift is hard enough here, since source-only is sure of images that it should reject."""
    for steps in _OPEN_STEPS:
        config = toy_run(method, Path(), steps=steps, batch=24)
        yield "an unknown class", _score(config), _score(config.model_copy(update={"method": "source-only"}))


@functools.cache
def _baseline(shift: str) -> float:
    return _score(_shifted_run("source-only", shift, _STEPS[0]))


def _shifted_run(method: Any, shift: str, steps: int) -> RunConfig:
    cls = method_class(method)[0]
    return RunConfig(
        data=SHIFTS[shift].dataset(),
        source=SOURCES,
        target=(TARGET,),
        setting="online" if cls.settings[0] == "online" else "closed-set",
        method=method,
        options=_narrow_layers(method),
        backbone=SHIFTS[shift].backbone(_TEXT_FEATURES if cls.needs.class_embeddings else _FEATURES),
        steps=steps,
        batch=32,
        select="last",
        precision="fp32",
        device="cpu",
        threads=1,
        out=Path(),
    )


def _narrow_layers(method: Any) -> dict[str, int]:
    """No neck unless the method needs one, since its batch norm would do some of the method's work."""
    config = method_class(method)[0].config_class()
    options = {name: _LAYERS for name in ("neck", "discriminator", "hidden") if getattr(config(), name, 0)}
    with suppress(ValidationError):
        config(neck=0)
        options["neck"] = 0
    return options


def _score(config: RunConfig) -> float:
    with tempfile.TemporaryDirectory() as out:
        result = train(config, out=out)
    return result.scores[config.target[0]].get(result.headline, 0)
