"""The backbone `tiny`. It is smooth and its weights are exact fractions, so every processor computes much the same."""

import torch
from torch import nn

from dazoo_core import Backbone, BackboneSpec, hookimpl


def build(request):
    stages = [
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.Softplus())
        for inputs, outputs in ((3, 4), (4, 8), (8, 8))
    ]
    for convolution, _, _ in stages:
        places = torch.arange(convolution.weight.numel()).view_as(convolution.weight)
        convolution.weight.data = (places**2 % 61 - 30) / 128
    return Backbone("tiny", nn.Sequential(*stages, nn.AvgPool2d(2), nn.Flatten()), 16)


@hookimpl
def dazoo_backbones():
    return [BackboneSpec("tiny", build, "Three small convolutions")]
