"""Torch data sets and networks, given from Python."""

import numpy as np
import pytest
import torch
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_readers import objects
from torch import nn
from torch.utils.data import IterableDataset, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import dazoo_core
import dazoo_core.data
from dazoo_core import DazooError, from_torch

RUN = {"backbone": "digit-net", "size": 16, "steps": 4, "batch": 8, "select": "last"}


class Stream(IterableDataset):
    def __init__(self, folder):
        self.items = ImageFolder(folder)
        self.classes = self.items.classes

    def __iter__(self):
        return ({"image": np.asarray(image), "label": label} for image, label in self.items)


KINDS = {
    "files": ImageFolder,
    "tensors": lambda folder: ImageFolder(folder, transforms.ToTensor()),
    "subset of bytes": lambda folder: Subset(ImageFolder(folder, transforms.PILToTensor()), range(59, -1, -1)),
    "stream of dicts": Stream,
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_torch_dataset_gives_the_images_and_classes_of_its_folder(toy_folder, kind):
    def content(domain):
        read = domain.reader or (lambda at: open_image(domain.paths[at]))
        return sorted((label, read(at).tobytes()) for at, label in enumerate(domain.labels))

    (domain,) = from_torch({"red": KINDS[kind](toy_folder / "red")}).domains
    assert content(domain) == content(dazoo_core.read_domain(toy_folder / "red"))


def test_image_folders_and_paths_train_as_their_folders_do(toy_folder, tmp_path):
    red, green = (toy_folder / name for name in ("red", "green"))
    expected = dazoo_core.train(**RUN, source=red, target=green, out=tmp_path / "paths").scores["green"]
    result = dazoo_core.train(**RUN, source=ImageFolder(red), target=ImageFolder(green), out=tmp_path / "objects")
    assert result.scores == {"target": expected}
    mixed = dazoo_core.train(**RUN, source=ImageFolder(red), target=green, out=tmp_path / "mixed")
    assert mixed.scores == {"green": expected}


def test_own_tensors_and_an_own_network_train_and_load(tmp_path):
    labels = torch.arange(40) % 2
    images = 0.2 * torch.rand(2, 40, 1, 16, 16, generator=torch.Generator().manual_seed(0)) + 0.7 * labels.view(
        -1, 1, 1, 1
    )
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    data = {"lab": TensorDataset(images[0], labels), "field": TensorDataset(images[1])}
    result = dazoo_core.train(
        **RUN | {"backbone": network, "steps": 30}, data=data, source="lab", target="field", out=tmp_path
    )
    assert result.scores == {}
    rows = dazoo_core.predict(dazoo_core.load(tmp_path, backbone=network), from_torch({"field": data["field"]}))
    assert [row.prediction for row in rows] == ["0", "1"] * 20


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (transforms.RandomCrop(8), "Remove its random transforms"),
        (transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.2)]), "without Normalize"),
        (lambda image: torch.zeros(7), "not an image's"),
    ],
)
def test_unusable_transforms_are_explained(toy_folder, transform, message):
    with pytest.raises(DazooError, match=message):
        from_torch({"red": ImageFolder(toy_folder / "red", transform)})


def test_a_stream_past_the_limit_is_refused(toy_folder, monkeypatch):
    monkeypatch.setattr(objects, "MAX_STREAMED_BYTES", 10_000)
    with pytest.raises(DazooError, match="IterableDataset of over"):
        from_torch({"red": Stream(toy_folder / "red")})
