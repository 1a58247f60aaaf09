"""The batched augmentation against torchvision's transforms, on fixed parameters."""

import math

import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from dazoo_core.data.augment import DRAWS, Parameters, augment, colour_mix, draw_parameters
from dazoo_core.interfaces.augmentation import AUGMENTATIONS

SIDE, SIZE = 32, 28
PIXELS = torch.randint(256, (3, SIDE, SIDE, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
IMAGES = PIXELS.permute(0, 3, 1, 2) / 255


def fast(size=SIDE, dtype=torch.float32, **parameters):
    return augment(PIXELS, Parameters(**parameters), size, dtype).float()


def test_no_parameters_give_the_centre_crop():
    torch.testing.assert_close(fast(SIZE), reference.center_crop(IMAGES, [SIZE, SIZE]))


def test_flips_are_per_image():
    expected = torch.stack([IMAGES[0], reference.horizontal_flip(IMAGES[1]), IMAGES[2]])
    torch.testing.assert_close(fast(flip=torch.tensor([False, True, False])), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_resized_crops_and_flips_agree(dtype):
    boxes, flips = [(0, 0, 32, 32), (3, 5, 20, 12), (23, 1, 9, 30)], [False, True, True]
    found = fast(SIZE, dtype, box=torch.tensor(boxes) / SIDE, flip=torch.tensor(flips))
    for image, own, (left, top, width, height), flip in zip(IMAGES, found, boxes, flips, strict=True):
        expected = reference.resized_crop(image, top, left, height, width, [SIZE, SIZE], antialias=False)
        torch.testing.assert_close(own, expected.flip(2) if flip else expected, rtol=0, atol=1.01 / 255)


def test_rotation_agrees_away_from_the_corners():
    degrees = [10.0, -25.0, 90.0]
    found = fast(angle=torch.tensor([math.radians(angle) for angle in degrees]))
    for image, own, angle in zip(IMAGES, found, degrees, strict=True):
        expected = reference.rotate(image, angle, reference.InterpolationMode.BILINEAR)
        torch.testing.assert_close(own[:, 6:-6, 6:-6], expected[:, 6:-6, 6:-6], rtol=0, atol=1e-4)


@pytest.mark.parametrize("change", ["brightness", "contrast", "saturation"])
def test_colour_changes_agree(change):
    factors = np.array([0.0, 0.7, 1.3])
    unchanged = {"brightness": np.ones(3), "contrast": np.ones(3), "saturation": np.ones(3)}
    mix = colour_mix(**unchanged | {change: factors}, hue=np.zeros(3), invert=np.zeros(3, bool))
    expected = [getattr(reference, f"adjust_{change}")(*pair) for pair in zip(IMAGES, factors.tolist(), strict=True)]
    torch.testing.assert_close(fast(colour=torch.tensor(mix)), torch.stack(expected), rtol=0, atol=1e-3)


def test_inversion_and_erasing_agree():
    mix = colour_mix(np.ones(3), np.ones(3), np.ones(3), np.zeros(3), np.ones(3, bool))
    expected = reference.erase(reference.invert(IMAGES), 16, 8, 8, 8, torch.tensor(0.5))
    found = fast(colour=torch.tensor(mix), erase=torch.tensor([[0.25, 0.5, 0.25]] * 3))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("name", sorted(AUGMENTATIONS.keys() - {"none"}))
def test_each_image_draws_its_own_parameters(name):
    parameters = draw_parameters(AUGMENTATIONS[name], np.random.default_rng(0).random((16, DRAWS)))
    images = augment(PIXELS[:1].expand(16, -1, -1, -1), parameters, SIZE, torch.float32)
    assert len(images.flatten(1).unique(dim=0)) >= (2 if name in ("flip", "centre") else 12)
    assert images.min() >= 0 and images.max() <= 1 + 1e-6
    assert images.is_contiguous(memory_format=torch.channels_last)
