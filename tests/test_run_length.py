"""The default length of a head run follows the task's size."""

import numpy as np
import pytest
from PIL import Image
from torch import nn

import dazoo_core
from dazoo_core import Backbone, Dataset, Domain, RunConfig
from dazoo_core.run.plan import make_plan
from dazoo_core.run.workspace import Workspace

SIDE = 8


def head_run(classes, images, out, **changes):
    """A task whose features are the pixels: a random pattern for each class, with noise."""
    random = np.random.default_rng(0)
    patterns = random.integers(40, 216, (classes, SIDE, SIDE, 3))

    def domain(name, count):
        labels = np.arange(count) % classes
        pixels = (patterns[labels] + random.integers(-40, 40, (count, SIDE, SIDE, 3))).astype(np.uint8)
        paths = [f"{name}/{at}" for at in range(count)]
        return Domain(name, paths, [f"c{label}" for label in labels], reader=lambda at: Image.fromarray(pixels[at]))

    return RunConfig(
        data=Dataset("patterns", [domain("a", images), domain("b", classes)]),
        source="a",
        target="b",
        backbone=Backbone("pixels", nn.Sequential(nn.Flatten()), SIDE, (0.5,) * 3, (0.25,) * 3),
        tune="head",
        device="cpu",
        out=out,
        **changes,
    )


@pytest.mark.parametrize(("classes", "images", "steps"), [(3, 30, 500), (300, 600, 1500), (3, 9600, 600)])
def test_more_classes_or_more_images_give_more_steps(classes, images, steps, tmp_path):
    assert make_plan(head_run(classes, images, tmp_path), Workspace()).steps == steps


def test_given_steps_are_kept(tmp_path):
    assert make_plan(head_run(300, 600, tmp_path, steps=7), Workspace()).steps == 7


@pytest.mark.slow
def test_a_head_with_a_thousand_classes_is_fitted(tmp_path):
    assert dazoo_core.train(head_run(1000, 4000, tmp_path, select="last")).scores["b"]["accuracy"] > 99
