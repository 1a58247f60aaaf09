"""The same convolutions, by other routes, where torch's own backward pass on a CPU is far from the limit."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEW_POSITIONS = 4
"""With no more output pixels than this, rearranging the weights for oneDNN takes longer than the arithmetic."""
_MANY_WEIGHTS = 2**17
"""A smaller layer has little to rearrange."""
_WIDEST_FAST_KERNEL = 3
"""oneDNN has no fast gradient for the weights of a wider depthwise convolution."""


class Conv2d(nn.Conv2d):
    """Takes another route only while it trains on a CPU."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        trains = torch.is_grad_enabled() and weight.requires_grad and not torch.compiler.is_compiling()
        if trains and input.is_cpu and input.ndim == 4:
            if self.groups > 1:
                return _Depthwise.apply(input, weight, bias)
            if 0 < self._output_side(input, 0) * self._output_side(input, 1) <= _FEW_POSITIONS:
                return self._as_product(input, weight, bias)
        return super()._conv_forward(input, weight, bias)

    def _output_side(self, images: Tensor, axis: int) -> int:
        padded = images.shape[2 + axis] + 2 * int(self.padding[axis])
        return (padded - self.kernel_size[axis]) // self.stride[axis] + 1

    def _as_product(self, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """One matrix product of patches and weights, without the weights that only ever meet the padding."""
        down, across = (int(padding) for padding in self.padding)
        patches = F.pad(images.permute(0, 2, 3, 1), (0, 0, across, across, down, down))
        weight = weight.permute(0, 2, 3, 1)
        for axis, padding in enumerate((down, across)):
            size, stride = self.kernel_size[axis], self.stride[axis]
            first = max(0, padding - (self._output_side(images, axis) - 1) * stride)
            used = min(size, padding + images.shape[2 + axis]) - first
            patches = patches.unfold(1 + axis, size, stride).narrow(-1, first, used)
            weight = weight if used == size else weight.narrow(1 + axis, first, used)
        return F.linear(patches.movedim(3, -1).flatten(3), weight.flatten(1), bias).permute(0, 3, 1, 2)


def may_gain(layer: nn.Module) -> bool:
    """Whether a layer is a plain convolution for which `Conv2d` may have a faster route."""
    if type(layer) is not nn.Conv2d or layer.padding_mode != "zeros" or layer.dilation != (1, 1):
        return False
    if layer.kernel_size != tuple(2 * padding + 1 for padding in layer.padding if isinstance(padding, int)):
        return False
    if layer.groups == 1:
        return layer.weight.numel() >= _MANY_WEIGHTS
    is_depthwise = layer.groups == layer.in_channels == layer.out_channels
    return is_depthwise and layer.stride == (1, 1) and min(layer.kernel_size) > _WIDEST_FAST_KERNEL


class _Depthwise(torch.autograd.Function):
    """A depthwise convolution that keeps its input's size. Both its gradients are forward convolutions too."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(images, weight)
        return F.conv2d(images, weight, bias, padding=_half(weight), groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        images, weight = ctx.saved_tensors
        channels, of_images = len(weight), None
        if ctx.needs_input_grad[0]:
            of_images = F.conv2d(gradient, weight.flip(2, 3).to(gradient.dtype), padding=_half(weight), groups=channels)
        # Each image is convolved with its own gradient. Sums over a whole batch need the weights' precision.
        of_weight = torch.zeros_like(weight)
        for image, kernels in zip(images.split(1), gradient.unsqueeze(2), strict=True):
            kernels = kernels.contiguous().to(weight.dtype)
            share = F.conv2d(image.to(weight.dtype), kernels, padding=_half(weight), groups=channels)
            of_weight = of_weight + share.transpose(0, 1)
        of_bias = gradient.sum((0, 2, 3), dtype=weight.dtype) if ctx.needs_input_grad[2] else None
        return of_images, of_weight, of_bias


def _half(weight: Tensor) -> tuple[int, int]:
    return weight.shape[2] // 2, weight.shape[3] // 2
