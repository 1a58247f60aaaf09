"""One set of defaults serves few classes and many. `pytest -m slow -s` on this file prints the scores."""

import numpy as np
import pytest
from PIL import Image
from torch import nn

import dazoo_core
from dazoo_core import Backbone, Dataset, Domain

SIDE, FACTORS, IMAGES = 13, 96, 30


def synthetic_features(classes):
    """Two domains of rectified low-rank features, stored as pixels. Classes come in families and shift by domain."""
    random = np.random.default_rng(0)
    spread = np.arange(1, FACTORS + 1) ** -0.35

    def draw(rows):
        return random.normal(size=(rows, FACTORS)) * spread

    labels = np.arange(classes).repeat(IMAGES)
    centres = 0.84 * draw(classes) + 0.55 * draw(8)[np.arange(classes) % 8]
    mixing = random.normal(size=(FACTORS, 3 * SIDE**2))

    def domain(name):
        factors = centres[labels] * random.uniform(0.6, 1.4, (len(labels), 1)) + 1.1 * draw(len(labels))
        features = (factors + 0.7 * (draw(1) + draw(classes)[labels])) @ mixing
        features = features / features.std() + random.normal(0.3, 0.3, features.shape)
        pixels = (60 * features).clip(0, 255).astype(np.uint8).reshape(-1, SIDE, SIDE, 3)
        paths = [f"{name}/{at}" for at in range(len(labels))]
        return Domain(name, paths, [f"c{label}" for label in labels], reader=lambda at: Image.fromarray(pixels[at]))

    return Dataset("synthetic", [domain("a"), domain("b")])


@pytest.mark.slow
@pytest.mark.parametrize(("known", "unknown"), [(4, 3), (20, 11), (25, 40)])
def test_the_defaults_beat_source_only(tmp_path, known, unknown):
    cells = dazoo_core.bench(
        data=synthetic_features(known + unknown),
        tasks="a:b",
        setting="open-set",
        known=[f"c{label}" for label in range(known)],
        methods="source-only,osbp:literal,osbp",
        backbones=[Backbone("pixels", nn.Sequential(nn.Flatten()), SIDE, (0,) * 3, (0.25,) * 3)],
        tune="head",
        device="cpu",
        jobs=1,
        out=tmp_path,
    )
    baseline, literal, default = (dazoo_core.read_result(cell.folder).scores["b"]["hos"] for cell in cells)
    print(f"\nHOS with {known} known classes: source-only {baseline:.1f}, literal {literal:.1f}, osbp {default:.1f}")
    assert default > baseline + 10
    assert default > literal - 5
