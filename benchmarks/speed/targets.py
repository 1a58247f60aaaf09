"""The short part: each piece of work that has a target, on samples of the data."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from .fill import fill_rate
from .fine_tuning import digit_folders
from .frozen_job import frozen_job
from .harness import RESNET, Bench, Row, compared
from .limit import product_rates, step_gflop
from .steppers import dazoo_step

DINO = "vit_small_patch14_dinov2.lvd142m"
# Each has its name, a timm model of the same arithmetic, and enough images to make a job that is converted.
_FROZEN = {
    "DINOv2-S": (DINO, DINO, 96),
    "SigLIP-B": ("hf:google/siglip-base-patch16-224", "vit_base_patch16_siglip_224", 48),
    "ConvNeXt-T": ("convnext_tiny.fb_in22k", "convnext_tiny", 96),
    "ResNet-50": ("resnet50.tv_in1k", "resnet50", 96),
}
_ADAPTED = 42
"""Six images of each of seven classes, in each domain."""


def frozen(bench: Bench) -> Iterator[Row]:
    """Filling a cache and `predict` against plain PyTorch, and both from the cache."""
    rates = bench.call(product_rates).figures
    yield Row("Matrix products", ", ".join(f"{rate:.0f} GFLOP/s in {name}" for name, rate in rates.items()))
    passes, both = 0, 0.0
    for name, (backbone, alike, count) in _FROZEN.items():
        folders = {"folder": _sample(bench, "photo", count), "source": _sample(bench, "sketch", 7)}
        found = bench.call(frozen_job, name, backbone=backbone, **folders).figures
        limit, plain = max(rates.values()) / step_gflop(alike, 224, 1) * 3, found["plain"]
        against = f"plain PyTorch, {plain:.3g} images/s, {plain / limit:.2f} of the limit"
        for work, key in {f"Filling a cache, {name}": "fill", "`predict`, the same": "predict"}.items():
            rate, once = found[key]["rate"], found[key]["once"]
            ours = f"{rate:.3g} images/s, {rate / limit:.2f} of the limit, after {once:.1f} s"
            yield Row(work, ours, against, rate / plain)
        yield Row("the same, mean cosine of centred features with fp32's", f"{found['cosine']:.5f}")
        passes += found["cached_passes"]
        both += (name in ("DINOv2-S", "SigLIP-B")) / found["fill"]["rate"]
    yield Row("`eval` and `predict` on cached images: backbone passes", str(passes))
    if bench.released:
        folders = {"folder": _sample(bench, "photo", 48), "warm_up": _sample(bench, "sketch", 2)}
        theirs = bench.call(fill_rate, "released", released=True, backbone=DINO, **folders).figures
        yield compared("The passes of `adapt`, scaled to 4,000 images", 4000 * both, "0.1.0", 4000 / theirs)


def adapt(bench: Bench) -> Iterator[Row]:
    """The whole command from an empty cache, against release 0.1.0's."""
    folders = _sample(bench, "photo", _ADAPTED), _sample(bench, "cartoon", _ADAPTED)
    ours, *theirs = (
        bench.dazoo("adapt", *folders, "--out", bench.scratch / name, cache=name, released=released).seconds
        for name, released in [("adapt", False), *[("adapt-released", True)] * bool(bench.released)]
    )
    work = f"Cold `adapt`, {2 * _ADAPTED} images"
    yield compared(work, ours, "0.1.0", theirs[0]) if theirs else Row(work, f"{ours:.3g} s")


def gains(bench: Bench) -> Iterator[Row]:
    """A fine-tuning step against release 0.1.0's and the limit."""
    rate = max(bench.call(product_rates).figures.values())
    photos = _sample(bench, "photo", _ADAPTED), _sample(bench, "cartoon", _ADAPTED)
    cases = {
        "ViT-S": (photos, "vit_small_patch16_224.augreg_in21k_ft_in1k", 224, 8, 2),
        "ConvNeXt-T": (photos, "convnext_tiny.fb_in22k", 224, 8, 2),
        "ResNet-18 on 32 px digits": (digit_folders(bench.scratch / "few-digits"), RESNET, 32, 32, 12),
    }
    for name, (pair, backbone, size, batch, rounds) in cases.items():
        task = {"source": [pair[0]], "target": [pair[1]], "backbone": backbone, "size": size, "batch": batch}
        ours, *theirs = (
            bench.call(dazoo_step, f"steps-{released}", released, rounds=rounds, steps=1, bare=False, warm_up=1, **task)
            for released in (False, True)[: 1 + bool(bench.released)]
        )
        step, work = ours.figures["trainer"], f"Step, {name}, {batch} + {batch} images"
        yield compared(work, step, "limit", step_gflop(backbone, size, 2 * batch) / rate)
        if theirs:
            yield compared("the same", step, "0.1.0", theirs[0].figures["trainer"])


def _sample(bench: Bench, domain: str, count: int) -> Path:
    """A folder of links to that many of a domain's images, from each class in turn."""
    folder = bench.scratch / f"{domain}-{count}"
    if not folder.exists():
        classes = [sorted(place.iterdir()) for place in sorted((bench.data / domain).glob("*/"))]
        for image in itertools.islice(itertools.chain(*zip(*classes, strict=False)), count):
            (folder / image.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / image.parent.name / image.name).symlink_to(image.absolute())
    return folder
