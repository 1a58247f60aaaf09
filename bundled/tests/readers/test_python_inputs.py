"""Every function that takes images takes them in the same forms."""

import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from dazoo_plugin_predict.outputs import run_features
from dazoo_plugin_readers.given import as_domain
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset
from torchvision.datasets import ImageFolder

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.data import read_image

RUN = {"backbone": "digit-net", "size": 16, "steps": 20, "batch": 8, "select": "last", "tune": "head"}


def hugging_face(paths, labels, decode=True):
    datasets = pytest.importorskip("datasets")
    names = sorted(set(labels), reverse=True)
    features = datasets.Features({"image": datasets.Image(decode=decode), "label": datasets.ClassLabel(names=names)})
    return datasets.Dataset.from_dict({"image": paths, "label": list(map(names.index, labels))}, features)


def array(paths):
    return np.stack([Image.open(path) for path in paths])


def tensor(paths):
    return torch.from_numpy(array(paths)).permute(0, 3, 1, 2) / 255


def tensor_dataset(paths, labels):
    data = TensorDataset(tensor(paths), torch.tensor(np.unique(labels, return_inverse=True)[1]))
    data.classes = sorted(set(labels))
    return data


FORMS = {
    "paths": lambda paths, labels: (list(map(Path, paths)), labels),
    "pairs": lambda paths, labels: list(zip(paths, labels, strict=True)),
    "columns": lambda paths, labels: (pd.Series(paths, range(9, 9 + len(paths))), pd.Series(labels, dtype="category")),
    "generator": lambda paths, labels: zip(paths, labels, strict=True),
    "PIL images": lambda paths, labels: ([Image.open(path).copy() for path in paths], labels),
    "array": lambda paths, labels: (array(paths), np.array(labels)),
    "tensor": lambda paths, labels: (tensor(paths), labels),
    "TensorDataset": tensor_dataset,
    "Hugging Face": hugging_face,
    "Hugging Face, not decoded": lambda paths, labels: hugging_face(paths, labels, decode=False),
    "Hugging Face, streamed": lambda paths, labels: hugging_face(paths, labels).to_iterable_dataset(),
}


@pytest.fixture(scope="module")
def saved(toy_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("saved")
    dazoo_core.train(**RUN, data=toy_folder, source="red", target="green", out=out)
    green = as_domain(toy_folder / "green")
    green = green.subset(range(0, len(green), 4))
    return dazoo_core.load(out), green


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_domain_answers_and_scores(saved, form, tmp_path):
    model, green = saved

    def given():
        return FORMS[form](green.paths, green.labels)

    domain = as_domain(given())
    assert domain.labels == green.labels
    assert all(read_image(domain, at, None)[0].tobytes() == read_image(green, at, None)[0].tobytes() for at in (0, 14))
    expected = [row.confidence for row in dazoo_core.predict(model, green)]
    assert [row.confidence for row in dazoo_core.predict(model, given())] == pytest.approx(expected, abs=1e-4)
    assert list(dazoo_core.evaluate(model, given()).values()) == list(dazoo_core.evaluate(model, green).values())
    assert run_features(model, given()) == pytest.approx(run_features(model, green), abs=1e-4)
    result = dazoo_core.train(**RUN | {"steps": 1}, source=given(), target=given(), out=tmp_path)
    assert (result.counts.source, result.counts.target["target"].scored) == (15, 15)


def test_images_without_labels_and_a_single_image_are_taken_too(saved, tmp_path):
    model, green = saved
    expected = [row.prediction for row in dazoo_core.predict(model, green)]
    pixels = array(green.paths)
    for images in pixels, list(pixels), tensor(green.paths), green.paths, iter(green.paths), {"site": pixels}:
        assert [row.prediction for row in dazoo_core.predict(model, images)] == expected
    for image in pixels[0], tensor(green.paths)[0], Image.open(green.paths[0]), green.paths[0]:
        assert [row.prediction for row in dazoo_core.predict(model, image)] == expected[:1]
    assert dazoo_core.train(**RUN, source=(pixels, green.labels), target=pixels[::-1], out=tmp_path).scores == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((np.zeros((3, 8, 8, 3), np.uint8), [0, 1]), "3 images but 2 labels"),
        ((np.zeros((2, 8, 8, 3), np.uint8), [0.5, 1.25]), "Regression is not supported"),
        ((np.zeros((2, 8, 8, 3), np.uint8), np.eye(2)), "one-hot labels are not supported"),
        ((np.zeros((2, 64)), [0, 1]), "not an image's"),
        (DataLoader([0]), "a DataLoader's dataset"),
        (7, "is a int"),
    ],
)
def test_what_is_no_images_and_labels_is_explained(given, message):
    with pytest.raises(DazooError, match=message):
        as_domain(given)


@pytest.mark.parametrize("order", [sorted, lambda names: sorted(names, key=int)])
def test_a_data_set_that_numbers_its_folders_by_value_keeps_their_names(tmp_path, order):
    class ByValue(ImageFolder):
        def find_classes(self, directory):
            names = [path.name for path in Path(directory).iterdir()]
            return order(names), {name: int(name) for name in names}

    for number in range(12):
        (tmp_path / str(number)).mkdir()
        Image.new("L", (4, 4), number).save(tmp_path / f"{number}/0.png")
    domain = as_domain(ByValue(tmp_path))
    assert domain.labels == [str(read_image(domain, at, None)[0].getpixel((0, 0))[0]) for at in range(12)]


def test_a_data_set_is_never_read_by_two_threads_at_once(saved):
    model, green = saved
    pixels, handle = array(green.paths), threading.Lock()

    class OneHandle:
        def __len__(self):
            return 150

        def __getitem__(self, at):
            assert handle.acquire(blocking=False)
            time.sleep(1e-4)
            handle.release()
            return np.roll(pixels[at % 15], at // 15)

    assert len(dazoo_core.predict(model, OneHandle())) == 150
