"""Seconds for passes over images without gradient."""

import time
import timeit
from pathlib import Path

import numpy as np
import timm
import torch
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_predict.features import backbone_features
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import dazoo_core
import dazoo_core.data
import dazoo_core.run
from dazoo_core.training.devices import tuned_for

_SAMPLE = 384


@torch.inference_mode()
def bare_forward(backbone: str, size: int) -> float:
    """For one image: channels-last on ready tensors, with dazoo's allocator setting and the best batch size."""
    network = timm.create_model(backbone, pretrained=True, num_classes=0).eval().to(memory_format=torch.channels_last)

    def seconds(batch: int) -> float:
        images = torch.rand(batch, 3, size, size).contiguous(memory_format=torch.channels_last)
        network(images)
        return timeit.timeit(lambda: network(images), number=_SAMPLE // batch) / _SAMPLE

    with tuned_for(torch.device("cpu")):
        return min(map(seconds, (8, 32, 64)))


@torch.no_grad()
def plain_evaluation(folder: str, backbone: str, size: int) -> float:
    """One evaluation in the baseline's manner."""
    network = timm.create_model(backbone, pretrained=True).eval()
    prepare = transforms.Compose([transforms.Resize((size, size)), transforms.ToTensor()])
    started = time.perf_counter()
    for images, _ in DataLoader(ImageFolder(folder, prepare), 32, num_workers=2):
        network(images)
    return time.perf_counter() - started


def fill_cache(data: str, backbone: str) -> float:
    """Listing, hashing, decoding and the frozen trunk."""
    features, workspace = backbone_features, dazoo_core.run.Workspace()
    started = time.perf_counter()
    for domain in dazoo_core.load_dataset(data).domains:
        features(backbone, domain, workspace=workspace)
    return time.perf_counter() - started


def large_jpeg(folder: str) -> dict[str, float]:
    """From a 12-megapixel JPEG to 256 px. Smooth shapes and fine grain give it a photograph's file size."""
    random = np.random.default_rng(0)
    shapes = Image.fromarray(random.integers(30, 225, (60, 80, 3), np.uint8)).resize((4000, 3000))
    file = str(Path(folder, "large.jpg"))
    Image.fromarray(np.asarray(shapes) + random.integers(0, 12, (3000, 4000, 1), np.uint8)).save(file, quality=90)
    ways = {
        "dazoo": lambda: dazoo_core.data.Preprocessing(256, 224).fitted(open_image(file, 256)),
        "pillow": lambda: np.asarray(Image.open(file).convert("RGB").resize((256, 256), Image.Resampling.BILINEAR)),
    }
    return {name: min(timeit.repeat(way, number=1, repeat=7)) for name, way in ways.items()}
