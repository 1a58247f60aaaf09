"""The conformance kit: what `dazoo plugin check` runs, and what a plugin's own tests can call."""

import os
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import dazoo_core as core
from dazoo_core import DazooError, quiet
from dazoo_core.errors import explain
from dazoo_core.plugins.registry import Kind, registry
from dazoo_core.run import method_name
from dazoo_plugin_devkit.testing import method_checks, other_checks
from dazoo_plugin_devkit.testing.trial import Check

_LISTING = {"listing": other_checks.listing}
_CHECKS: dict[Kind, dict[str, Check]] = {
    "methods": _LISTING | method_checks.CHECKS,
    "backbones": _LISTING | {"trains": other_checks.backbone_trains},
    "datasets": _LISTING | {"missing-data": other_checks.missing_data},
    "metrics": _LISTING | {"scores": other_checks.metric_scores},
}


class Verdict(NamedTuple):
    """How one check ended. `problem` is empty if it passed; otherwise it says what went wrong and how to fix it."""

    kind: str
    name: str
    check: str
    problem: str


def checks_for(subject: Any) -> list[str]:
    """The names of the checks for an installed method, backbone, data set or metric, or for a Method class."""
    return list(_CHECKS[_kind(subject)])


def assert_conforms(subject: Any, check: str) -> None:
    """Run one check, and raise `AssertionError` with the remedy if it fails."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, DAZOO_CACHE=str(Path(scratch, "cache"))),
        quiet(),
    ):
        try:
            problem = _CHECKS[_kind(subject)][check](subject, Path(scratch))
        except Exception as error:
            raise AssertionError(f"{explain(error)}{_where(error)}") from error
    if problem:
        raise AssertionError(problem)


def check_plugin(name: Any) -> Iterator[Verdict]:
    """Run every check on one method, backbone, data set or metric, or on all that a plugin offers."""
    for subject in _subjects(name):
        for check in checks_for(subject):
            try:
                assert_conforms(subject, check)
                problem = ""
            except AssertionError as error:
                problem = str(error)
            label = subject if isinstance(subject, str) else method_name(subject)
            yield Verdict(_kind(subject)[:-1], label, check, problem)


def _kind(subject: Any) -> Kind:
    if isinstance(subject, str):
        name = subject.partition(":")[0].lower()
        for kind in _CHECKS:
            if name in registry().names(kind):
                return kind
        registry().find("methods", name)
    return "methods"


def _subjects(name: Any) -> list[Any]:
    if not isinstance(name, str) or any(name.lower() in registry().names(kind) for kind in _CHECKS):
        return [name]
    for plugin in registry().plugins:
        if name in (plugin.name, plugin.distribution) and not plugin.error:
            if offered := [spec.name for kind in _CHECKS for spec in plugin.offers[kind]]:
                return offered
            raise DazooError(f"{plugin.distribution} offers no method, backbone, data set or metric to check.")
    return [name]


def _where(error: BaseException) -> str:
    """The last line of the author's own code that ran."""
    ours = str(Path(__file__).parents[1]), *core.__path__
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
    authors = [f for f in frames if f"{os.sep}torch{os.sep}" not in f.filename and "contextlib" not in f.filename]
    return f" Fix {authors[-1].filename}, line {authors[-1].lineno}." if authors else ""
