"""Parts that time every other command, from the shell and from Python, and every method."""

import json
import pkgutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dazoo_core

from .harness import RESNET, Bench, Row
from .passes import fill_cache

_FEW = 2


class Use(NamedTuple):
    """One job as a command and as a call."""

    words: str
    function: str
    positional: dict[str, Any]
    options: dict[str, Any]

    def arguments(self) -> list[Any]:
        named = (f"--{key}={value}" for key, value in self.options.items())
        return [*self.words.split(), *self.positional.values(), *named]


def _uses(data: Path, out: Path) -> list[Use]:
    run, grid, head = out / "run", out / "grid", {"backbone": RESNET, "tune": "head"}
    pair, cells = {"source": "photo", "target": "cartoon"}, {"methods": "source-only,mcc", "backbones": RESNET}
    folders = {"labelled": data / "photo", "unlabelled": data / "cartoon"}
    analysis = "dazoo_plugin_analysis"
    return [
        Use("train", "dazoo_core:train", {"data": data}, pair | head | {"method": "mcc", "out": run}),
        Use("bench", "dazoo_core:bench", {"data": data}, cells | {"tune": "head", "out": grid}),
        Use("report", "dazoo_plugin_report.api:report", {"grid": grid}, {}),
        Use("eval", "dazoo_core:evaluate", {"run": run, "labelled": data / "photo"}, {}),
        Use("export", "dazoo_plugin_export.export:export", {"run": run}, {"out": out / "model.onnx"}),
        Use("data check", "dazoo_plugin_datasets.check:check_data", {"data": data}, {}),
        Use("rank", f"{analysis}.ranking:rank", {"data": data}, {"source": "photo", "backbones": RESNET}),
        Use("embed", f"{analysis}.embedding:embed", {"data": data}, {"backbone": RESNET, "out": out / "embed.png"}),
        Use("adapt", "dazoo_plugin_adapt.pipeline:adapt", folders, {"backbones": RESNET, "out": out / "adapt"}),
    ]


def calls(data: str, out: str) -> list[float]:
    """The seconds of each call, one after another in this process, without its first import."""
    seconds = []
    for use in _uses(Path(data), Path(out)):
        function = pkgutil.resolve_name(use.function)
        started = time.perf_counter()
        function(**json.loads(json.dumps(use.positional | use.options, default=str)))
        seconds.append(time.perf_counter() - started)
    return seconds


def commands(bench: Bench) -> Iterator[Row]:
    """With a warm cache and ResNet-18."""
    torch = bench.python("-c", "import torch").seconds
    listed = bench.dazoo("list", "methods").seconds
    yield Row("`dazoo list methods`", f"{listed:.2f} s", f"`import torch`, {torch:.2f} s", torch / listed)
    few = bench.scratch / "few"
    for folder in bench.data.glob("*/*/"):
        (own := few / folder.relative_to(bench.data)).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:_FEW]:
            (own / image.name).symlink_to(image.absolute())
    shell, python = [], []
    for name, data in {"few": few, "all": bench.data}.items():
        bench.call(fill_cache, data=data, backbone=RESNET)
        uses = _uses(data, bench.scratch / f"shell-{name}")
        shell.append([bench.dazoo(*use.arguments()).seconds for use in uses])
        python.append(bench.call(calls, data=data, out=bench.scratch / f"python-{name}").figures)
    for use, *seconds in zip(uses, *shell, *python, strict=True):
        small, large, small_call, large_call = (f"{own:.1f} s" for own in seconds)
        yield Row(f"`dazoo {use.words}`, 56 images and all", f"{small}, {large}", f"Python, {small_call}, {large_call}")


def methods(bench: Bench) -> Iterator[Row]:
    """Each method that runs with a frozen trunk: its seconds of training and judging, on one core."""
    task = "--tasks", "art_painting+photo:cartoon", "--backbones", RESNET, "--tune", "head", "--size", 48
    bench.dazoo("bench", bench.data, "--methods", "all", *task, "--cached-views", 2, "--out", bench.scratch / "methods")
    results = (dazoo_core.read_result(file.parent) for file in bench.scratch.glob("methods/runs/*/result.json"))
    seconds = sorted((result.times["training"], result.cell["method"]) for result in results)
    yield Row("Methods with `--tune head`", ", ".join(f"{name} {own:.1f} s" for own, name in seconds))
