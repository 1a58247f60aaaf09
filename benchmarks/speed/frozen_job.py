"""One backbone's frozen pass in one process: plain PyTorch, filling a cache, `predict`, and both from the cache."""

import os
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_predict.features import FrozenBackbone
from dazoo_plugin_speed.engine import FastEngine

import dazoo_core
from dazoo_core.data import Preprocessing, content_keys
from dazoo_core.nn import Forward

_PLAIN_BATCH = 16


def frozen_job(folder: str, source: str, backbone: str) -> dict[str, Any]:
    """The figures for a folder of class folders, at 224 px. `source` has a few images for the model to train on."""
    domain, frozen = dazoo_core.read_domain(folder), FrozenBackbone(backbone, size=224, device="cpu")
    trunk: Any = frozen.built.trunk
    pixels = np.stack([Preprocessing(224, 224).fitted(open_image(path, 224)) for path in domain.paths[:_PLAIN_BATCH]])
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255
    with torch.inference_mode():
        trunk(images[:2])
        started = time.perf_counter()
        expected = trunk(images)
        figures: dict[str, Any] = {"plain": len(images) / (time.perf_counter() - started)}

    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        figures["fill"] = _timed(domain, lambda: frozen.features(domain))
        found = torch.from_numpy(frozen.features(domain)[: len(images)])
        figures["cosine"] = float(F.cosine_similarity(found - found.mean(0), expected - expected.mean(0)).mean())
        options: dict[str, Any] = {"backbone": backbone, "size": 224, "tune": "head", "steps": 10, "device": "cpu"}
        dazoo_core.train(source=source, target=folder, out=run, holdout=0, **options)
        model = dazoo_core.load(run)

        def from_the_cache() -> None:
            dazoo_core.predict(model, folder, device="cpu")
            dazoo_core.evaluate(model, folder, device="cpu")

        figures["cached_passes"] = sum(count for count, _ in _blocks_of(from_the_cache))
        with mock.patch.dict(os.environ, DAZOO_CACHE=str(Path(scratch, "empty"))):
            figures["predict"] = _timed(domain, lambda: dazoo_core.predict(model, folder, device="cpu"))
    return figures


def _timed(domain: dazoo_core.Domain, job: Callable[[], object]) -> dict[str, float]:
    """A job's images a second, and the seconds that it takes once, to convert the network and check that.

    The rate counts hashing and decoding. It is that of the blocks after the first, so a short job shows a long one's.
    """
    hashing = timeit.timeit(lambda: content_keys(domain), number=1)
    started = time.perf_counter()
    (first, first_done), *_ = _blocks_of(job)
    ended = time.perf_counter()
    each = (ended - first_done) / (len(domain) - first)
    return {"rate": 1 / (each + hashing / len(domain)), "once": first_done - started - first * each}


def _blocks_of(job: Callable[[], object]) -> list[tuple[int, float]]:
    """Run a job, and list how many images each call of a frozen network had, and when it ended."""
    blocks, for_job = [], FastEngine.for_job

    def watched(engine: FastEngine, images: int) -> Forward:
        forward = for_job(engine, images)

        def call(block: torch.Tensor) -> torch.Tensor:
            outputs = forward(block)
            blocks.append((len(block), time.perf_counter()))
            return outputs

        return call

    with mock.patch.object(FastEngine, "for_job", watched):
        job()
    return blocks
