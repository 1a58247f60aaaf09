import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from dazoo_plugin_adapt import adapt, estimate, verdict
from dazoo_plugin_adapt.faulty import shows_nothing
from dazoo_plugin_adapt.signs import Signs
from PIL import Image

GOOD = Signs(held_out=0.99, support=0.98, clear=0.95, agreement=0.95, distance=1.0)
EVEN = {"cat": 50, "dog": 50, "cow": 50}


@pytest.mark.parametrize("labels", [5, 30, 60])
def test_the_interval_holds_any_accuracy_nine_times_in_ten(labels):
    intervals = [estimate.from_labels(right, labels) for right in range(labels + 1)]
    for accuracy in np.linspace(0.001, 0.999, 200):
        held = [right for right, found in enumerate(intervals) if found.low <= 100 * accuracy <= found.high]
        assert sum(math.comb(labels, k) * accuracy**k * (1 - accuracy) ** (labels - k) for k in held) >= 0.9


def test_good_signs_give_a_narrow_range_and_bad_ones_a_wide_one():
    good, bad = estimate.from_signs(GOOD), estimate.from_signs(replace(GOOD, support=0.5, clear=0.3))
    assert good.high - good.low <= 15
    assert bad.high - bad.low >= 50
    assert verdict.warnings(GOOD, EVEN, list(EVEN)) == []


@pytest.mark.parametrize(
    ("changes", "counts", "words"),
    [
        ({"held_out": 0.4}, EVEN, "only 40% are classified right"),
        ({"support": 0.3}, EVEN, "changed 70%"),
        ({"clear": 0.3}, EVEN, "another class"),
        ({"clear": 0.3, "agreement": 0.2}, EVEN, "backbones disagree on 80%"),
        ({"clear": 0.3}, EVEN | {"cow": 0}, "never predicted (cow)"),
        ({"distance": 2.0}, EVEN | {"cat": 900}, "in one class, cat"),
        ({"distance": None, "held_out": None}, EVEN | {"cat": 900}, "in one class, cat"),
        ({"distance": 5.0}, EVEN, "unlike any labelled one"),
    ],
)
def test_each_sign_of_failure_is_named(changes, counts, words):
    assert words in " ".join(verdict.warnings(replace(GOOD, **changes), counts, list(counts)))


def test_blank_and_noise_images_are_told_from_faint_and_tiny_ones():
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
    faint = Image.linear_gradient("L").point(lambda value: 100 + value // 50).convert("RGB")
    assert all(map(shows_nothing, [noise, Image.new("RGB", (9, 9), "red"), Image.new("RGB", (1, 1))]))
    assert not any(map(shows_nothing, [faint, Image.radial_gradient("L").resize((8, 8)).convert("RGB")]))


def test_blank_images_among_the_target_are_flagged(toy_folder, tmp_path):
    target = shutil.copytree(toy_folder / "green", tmp_path / "green")
    options = {"backbones": "digit-net", "size": 16}
    clean = adapt(toy_folder / "red", target, out=tmp_path / "clean", **options)
    assert not any("blank" in warning for warning in clean.warnings)
    for level in range(20):
        Image.new("RGB", (16, 16), (level,) * 3).save(target / f"dark{level}.png")
    outcome = adapt(toy_folder / "red", target, out=tmp_path / "run", **options)
    assert "blank or noise" in outcome.warnings[0]
    assert outcome.estimate.low < 60
    assert "Do not rely" in (tmp_path / "run" / "report.html").read_text()
