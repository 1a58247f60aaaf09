"""Parts that time fine-tuning."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dazoo_core
from dazoo_core.data import to_rgb

from .harness import BASELINE, RESNET, Bench, Finished, Row, compared
from .limit import product_rates, step_gflop
from .passes import plain_evaluation
from .steppers import dazoo_step, skada_step

_TLLIB_STEPS, _TLLIB_EVALUATIONS, _TLLIB_ACCURACY = 300, 3, 54.1
_PAIR = "--source", "photo", "--target", "cartoon"


def baseline_step(bench: Bench, pair: tuple[Path, Path], backbone: str, size: int, steps: int, *more: str) -> Finished:
    """Run the baseline script, unchanged."""
    return bench.python(BASELINE, *pair, "--backbone", backbone, "--size", size, "--steps", steps, *more)


def steps(bench: Bench) -> Iterator[Row]:
    """A DANN step against the baseline, skada, a bare step and the limit."""
    rates = bench.call(product_rates).figures
    yield Row("Matrix products", ", ".join(f"{rate:.0f} GFLOP/s in {name}" for name, rate in rates.items()))
    photos = bench.data / "photo", bench.data / "cartoon"
    cases = {
        "ResNet-18": (photos, RESNET, 224, 10),
        "ConvNeXt-T": (photos, "convnext_tiny.fb_in22k", 224, 2),
        "ViT-S": (photos, "vit_small_patch16_224.augreg_in21k_ft_in1k", 224, 2),
        "ResNet-18 on 32 px digits": (digit_folders(bench.scratch / "digits"), RESNET, 32, 20),
    }
    for name, (pair, backbone, size, count) in cases.items():
        theirs = baseline_step(bench, pair, backbone, size, count)
        seconds, work = theirs.figures["seconds_per_step"], step_gflop(backbone, size, 64)
        options: dict[str, Any] = {"source": [pair[0]], "target": [pair[1]], "backbone": backbone, "size": size}
        ours = bench.call(dazoo_step, rounds=count, steps=1, **options)
        step = ours.figures["trainer"]
        yield compared(f"Step, {name}", step, "baseline", seconds)
        yield compared("the same", step, "bare step", ours.figures["bare"])
        yield compared("the same", step, "limit", work / max(rates.values()))
        if name == "ResNet-18":
            skada = bench.call(skada_step, backbone=backbone, size=size, steps=count).figures
            yield compared("the same", step, "skada", skada)
        yield compared("the same, peak memory", ours.gigabytes, "baseline", theirs.gigabytes, "GB")
        full = bench.call(dazoo_step, rounds=count, steps=1, bare=False, precision="fp32", **options)
        yield compared("the same in fp32", full.figures["trainer"], "baseline", seconds)
        yield compared("the same in fp32, peak memory", full.gigabytes, "baseline", theirs.gigabytes, "GB")


def tuning(bench: Bench) -> Iterator[Row]:
    """`--tune 1` against `--tune all`: MCC, 112 px, 300 steps."""
    costs = {}
    for tune in ("all", "1"):
        out = bench.scratch / f"tune-{tune}"
        options = "--method", "mcc", "--backbone", RESNET, "--size", 112, "--steps", _TLLIB_STEPS, "--select", "last"
        augment = ("--augment", "flip") * (tune == "all")
        bench.dazoo("train", bench.data, *_PAIR, *options, *augment, "--tune", tune, "--out", out)
        task = {"data": bench.data, "source": "photo", "target": "cartoon", "backbone": RESNET, "size": 112}
        costs[tune] = bench.call(dazoo_step, rounds=10, steps=1, bare=False, tune=tune, **task).figures["trainer"]
        yield Row(f"Accuracy of MCC with `--tune {tune}`", f"{_accuracy(out):.1f}")
    yield compared("Step with `--tune 1`, 112 px", costs["1"], "`--tune all`", costs["all"])


def accuracy(bench: Bench) -> Iterator[Row]:
    """The whole command, from an empty cache, against the work that TLlib needs for its best figure."""
    pair = bench.data / "photo", bench.data / "cartoon"
    step = baseline_step(bench, pair, RESNET, 112, 20).figures["seconds_per_step"]
    evaluation = bench.call(plain_evaluation, folder=pair[1], backbone=RESNET, size=112).figures
    out = bench.scratch / "soonest"
    options = "--method", "graph-self-training", "--backbone", RESNET, "--size", 112, "--tune", "head"
    ours = bench.dazoo("train", bench.data, *_PAIR, *options, "--out", out, cache="soonest")
    work = f"Whole command to {_accuracy(out):.1f}% on photo to cartoon"
    theirs = _TLLIB_STEPS * step + _TLLIB_EVALUATIONS * evaluation
    yield compared(work, ours.seconds, f"TLlib's work for {_TLLIB_ACCURACY}%", theirs)


def _accuracy(run: Path) -> float:
    return dazoo_core.read_result(run).scores["cartoon"]["accuracy"]


def digit_folders(root: Path) -> tuple[Path, Path]:
    """The demo's two domains as files of 32 px."""
    source, target = dazoo_core.load_dataset("demo-digits:").domains
    for domain in (source, target):
        assert domain.reader and domain.labels
        for at, label in enumerate(domain.labels):
            (folder := root / domain.name / str(label)).mkdir(parents=True, exist_ok=True)
            to_rgb(domain.reader(at)).resize((32, 32)).save(folder / f"{at}.png")
    return root / source.name, root / target.name
