"""Augmenting a whole batch on its device, with separate random parameters for each image."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core.data.store import Array
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.sizes import Size, height_width

DRAWS = 14
"""How many uniform random numbers decide one image's parameters."""

_LUMA = np.array([0.2989, 0.587, 0.114])
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


class Parameters(NamedTuple):
    """What to do to each of `n` images. `None` skips a step."""

    flip: Tensor | None = None
    """`(n,)` booleans."""
    box: Tensor | None = None
    """`(n, 4)`: left, top, width and height, as shares of the image's sides."""
    angle: Tensor | None = None
    """`(n,)` radians, anticlockwise."""
    colour: Tensor | None = None
    """`(n, 3, 5)`: each new channel as a mix of red, green, blue, the image's mean brightness and 1."""
    erase: Tensor | None = None
    """`(n, 3)`: a patch's left, top and extent, as shares of the image's sides."""


def draw_parameters(recipe: Augmentation, draws: Array) -> Parameters:
    """Turn `(n, DRAWS)` uniform numbers into parameters."""
    area, aspect, left, top, flip, angle, *colour_draws, erase_left, erase_top = draws.T
    found: dict[str, Array] = {}
    if recipe.area:
        area = recipe.area[0] + area * (recipe.area[1] - recipe.area[0])
        aspect = recipe.aspect ** (2 * aspect - 1)
        width, height = np.sqrt(area * aspect).clip(max=1), np.sqrt(area / aspect).clip(max=1)
        found["box"] = np.stack([left * (1 - width), top * (1 - height), width, height], 1)
    if recipe.degrees:
        found["angle"] = math.radians(recipe.degrees) * (2 * angle - 1)
    if recipe.jitter or recipe.hue or recipe.grey or recipe.invert:
        brightness, contrast, saturation = (1 + recipe.jitter * (2 * draw - 1) for draw in colour_draws[:3])
        hue, grey, invert = colour_draws[3:]
        saturation = np.where(grey < recipe.grey, 0, saturation)
        turn = recipe.hue * (2 * hue - 1)
        found["colour"] = colour_mix(brightness, contrast, saturation, turn, invert < recipe.invert)
    if recipe.erase:
        room = 1 - recipe.erase
        found["erase"] = np.stack([erase_left * room, erase_top * room, np.full(len(draws), recipe.erase)], 1)
    tensors = {name: torch.from_numpy(values).float() for name, values in found.items()}
    return Parameters(flip=torch.from_numpy(flip < 0.5) if recipe.flip else None, **tensors)


def colour_mix(brightness: Array, contrast: Array, saturation: Array, hue: Array, invert: Array) -> Array:
    """All colour changes as one affine map for each image. Hue turns in YIQ space; values clip only at the end."""
    cos, sin = saturation * np.cos(2 * np.pi * hue), saturation * np.sin(2 * np.pi * hue)
    chroma = np.zeros((len(hue), 3, 3))
    chroma[:, 0, 0], chroma[:, 1, 1], chroma[:, 1, 2], chroma[:, 2, 1], chroma[:, 2, 2] = (1, cos, sin, -sin, cos)
    mix = np.zeros((len(hue), 3, 5))
    mix[:, :, :3] = np.linalg.inv(_TO_YIQ) @ chroma @ _TO_YIQ * (brightness * contrast)[:, None, None]
    mix[:, :, 3] = (brightness * (1 - contrast))[:, None]
    mix[invert] = np.array([0, 0, 0, 0, 1]) - mix[invert]
    return mix


def augment(pixels: Tensor, parameters: Parameters, size: Size, dtype: torch.dtype) -> Tensor:
    """From `(n, height, width, 3)` bytes to channels-last `(n, 3, height, width)` values in [0, 1], of that size.

    Without a box, the centre is cropped.
    """
    flip, box, angle, colour, erase = parameters
    images, (height, width) = pixels.permute(0, 3, 1, 2), height_width(size)
    if box is None:
        top, left = (images.shape[2] - height) // 2, (images.shape[3] - width) // 2
        images = images[..., top : top + height, left : left + width]
    if box is None and angle is None:
        images = (images if flip is None else torch.where(flip.view(-1, 1, 1, 1), images.flip(3), images)).to(dtype)
    else:
        images = _sampled(images.to(dtype), _grid(parameters, images.shape[2:], height, width).to(dtype))
    images = images.contiguous(memory_format=torch.channels_last).div_(255)
    if colour is not None:
        images = _recolour(images, colour.to(dtype))
    if erase is not None:
        x, y = ((torch.arange(side, device=images.device) + 0.5) / side for side in (width, height))
        lefts, tops, extents = erase.split(1, dim=1)
        across, down = (x >= lefts) & (x < lefts + extents), (y >= tops) & (y < tops + extents)
        images.masked_fill_(down[:, None, :, None] & across[:, None, None, :], 0.5)
    return images


def _sampled(images: Tensor, grid: Tensor) -> Tensor:
    """Points beyond the edge take the edge's colour."""
    if images.device.type != "mps":
        return F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    reach = 1 - 1 / grid.new_tensor([images.shape[3], images.shape[2]])  # no border padding there before torch 2.13
    return F.grid_sample(images, grid.clamp(-reach, reach), align_corners=False)


def _grid(parameters: Parameters, decoded: torch.Size, height: int, width: int) -> Tensor:
    """Where each output pixel is read from, between -1 and 1."""
    flip, box, angle, _, _ = parameters
    some = box if box is not None else angle
    assert some is not None
    x, y = ((2 * torch.arange(side, device=some.device) + 1) / side - 1 for side in (width, height))
    x, y = x.expand(len(some), 1, width), y.view(height, 1).expand(len(some), height, 1)
    if angle is not None:
        cos, sin = angle.cos().view(-1, 1, 1), angle.sin().view(-1, 1, 1)
        x, y = cos * x - sin * (height / width) * y, sin * (width / height) * x + cos * y
    if flip is not None:
        x = torch.where(flip.view(-1, 1, 1), -x, x)
    if box is not None:
        left, top, across, down = box.T.reshape(4, -1, 1, 1)
        x, y = _within(x, left, across, decoded[1]), _within(y, top, down, decoded[0])
    return torch.stack(torch.broadcast_tensors(x, y), dim=-1)


def _within(points: Tensor, start: Tensor, length: Tensor, side: int) -> Tensor:
    """Map -1 to 1 onto a box, reading no pixel outside it."""
    reach = length - 1 / side
    return 2 * start + length - 1 + (points * length).clamp(-reach, reach)


def _recolour(images: Tensor, mix: Tensor) -> Tensor:
    count, _, height, width = images.shape
    colours = images.permute(0, 2, 3, 1).reshape(count, -1, 3)
    mean = sum(float(weight) * channel for weight, channel in zip(_LUMA, colours.mean(1).T, strict=True))
    offset = mix[:, :, 3] * torch.as_tensor(mean)[:, None] + mix[:, :, 4]
    mixed = torch.baddbmm(offset[:, None], colours, mix[:, :, :3].mT).clamp_(0, 1)
    return mixed.view(count, height, width, 3).permute(0, 3, 1, 2)
