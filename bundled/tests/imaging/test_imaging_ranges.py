"""One range for each domain: found from its images, printed, saved and applied again."""

import shutil

import numpy as np
import pytest
import tifffile
import torch
from dazoo_plugin_imaging.mapping import apply_value_range, find_range
from dazoo_plugin_predict.features import backbone_features
from PIL import Image
from torch.utils.data import TensorDataset

from dazoo_core import DazooError, Domain, from_torch, load, predict, read_domain, train
from dazoo_core.nn import load_tensors, save_tensors

STORAGES = {
    "8 in 16": lambda grey: grey.astype(np.uint16),
    "10 in 16": lambda grey: (grey * (1023 / 255)).round().astype(np.uint16),
    "signed": lambda grey: grey.astype(np.int16) * 8 - 1000,
    "kelvin": lambda grey: (270 + grey / 5).astype(np.float32),
    "to 1.02": lambda grey: (grey / 250).astype(np.float32),
    "tiny": lambda grey: grey * 1e-12,
}
GREYS = np.random.default_rng(0).integers(-20, 276, (6, 16, 16)).clip(0, 255).astype(np.uint8)
GREYS[0] //= 4  # a dark image must stay dark


@pytest.mark.parametrize("storage", STORAGES)
def test_however_pictures_are_stored_the_network_sees_the_same(storage):
    def features(arrays):
        return backbone_features("digit-net", Domain("d", list("abcdef"), reader=arrays.__getitem__), 16)

    assert np.array_equal(features(STORAGES[storage](GREYS)), features(GREYS))


@pytest.mark.parametrize("stray", [np.nan, np.inf, -9999, 0, 3e38])
def test_missing_data_does_not_stretch_the_range(stray):
    kelvin = STORAGES["kelvin"](GREYS)
    kelvin[1, :8] = stray
    assert find_range([image.reshape(-1, 1) for image in kelvin]) == ([270], [321])
    assert np.asarray(apply_value_range(kelvin[1, ..., None]))[0, 0, 0] == (255 if stray > 321 else 0)


def test_bands_in_other_units_get_ranges_apart():
    pixels = np.stack([GREYS.ravel() / 255, GREYS.ravel() * 40.0], axis=1)
    assert find_range([pixels]) == ([0, 0], [1, 10200])


def stored(toy_folder, folder, **domains):
    for domain, convert in domains.items():
        for path in (toy_folder / domain).glob("*/*.png"):
            grey = np.asarray(Image.open(path).convert("L"))
            (out := folder / domain / path.parent.name).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(out / f"{path.stem}.tif", convert(grey))
    return folder


def test_a_range_is_printed_and_saved_and_one_new_image_gets_it_again(quick, tmp_path, capsys):
    data = stored(quick["data"], tmp_path / "deep", red=STORAGES["10 in 16"], green=STORAGES["kelvin"])
    train(**quick | {"data": data})
    target, source = load(quick["out"]).preprocessing.ranges
    assert 270 <= target["low"][0] < target["high"][0] <= 321 and source["type"] == "uint16"
    assert f"green: {target['steps']}" in capsys.readouterr().err
    for domain in ("green", "red"):
        first = predict(quick["out"], data / domain)[0]
        (alone,) = predict(quick["out"], shutil.copy(first.path, tmp_path / "new.tif"))
        assert (alone.prediction, alone.confidence) == (first.prediction, pytest.approx(first.confidence, abs=1e-5))

    celsius = stored(quick["data"], tmp_path / "celsius", green=lambda grey: STORAGES["kelvin"](grey) - 273)
    before, after = ([row.prediction for row in predict(quick["out"], one / "green")] for one in (data, celsius))
    assert before == after and "no range of values that the model was trained with" in capsys.readouterr().err


def in_band(band, count):
    random = np.random.default_rng(0)

    def convert(grey):
        bands = random.integers(4096, size=(*grey.shape, count), dtype=np.uint16)
        bands[..., band - 1] = grey.astype(np.uint16) * 16
        return bands

    return convert


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("options", [{}, {"bands": "4"}])
def test_a_class_that_only_band_4_shows_is_learnt(quick, tmp_path, options):
    data = stored(quick["data"], tmp_path / "bands", red=in_band(4, 4))
    shutil.copytree(data / "red", data / "green")
    for path in (data / "green").glob("*/*.tif"):  # the same patterns under other noise
        bands = tifffile.imread(path)
        tifffile.imwrite(path, np.dstack([bands[::-1, :, :3], bands[..., 3]]))
    result = train(**quick | {"data": data, "size": 32, "steps": 60, "augment": "none"} | options)
    assert result.scores["green"]["accuracy"] > 90


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("green", "options", "message"),
    [
        (in_band(1, 5), {}, "differ in their bands: some have 6, and some 5"),
        (lambda grey: grey, {}, "some have 6, and some at most 3"),
        (in_band(1, 6), {"bands": "7"}, "asks for band 7"),
    ],
)
def test_bands_that_do_not_match_are_refused(quick, tmp_path, green, options, message):
    data = stored(quick["data"], tmp_path / "bands", red=in_band(1, 6), green=green)
    with pytest.raises(DazooError, match=message):
        train(**quick | {"data": data} | options)


def test_a_domain_of_two_types_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STORAGES["kelvin"](GREYS[0]))
    tifffile.imwrite(tmp_path / "b.tif", STORAGES["8 in 16"](GREYS[0]))
    with pytest.raises(DazooError, match=r"differ in their bands or type.*\.tif has 1 of float32"):
        backbone_features("digit-net", read_domain(tmp_path), 16)


def features_of(values):
    (domain,) = from_torch({"given": TensorDataset(torch.from_numpy(values))}).domains
    return backbone_features("digit-net", domain, 16)


@pytest.mark.parametrize("storage", STORAGES)
def test_tensors_get_their_domains_range_as_files_do(storage):
    assert np.array_equal(features_of(STORAGES[storage](GREYS)[:, None]), features_of(GREYS[:, None]))


@pytest.mark.parametrize("convert", [lambda grey: grey / 255, lambda grey: (grey + 0.2) / 255, np.int64])
def test_ordinary_pictures_in_other_types_keep_their_brightness(convert):
    dim = GREYS[:, None] // 2 + 20
    assert np.array_equal(features_of(convert(dim)), features_of(dim))


def test_the_last_of_a_tensors_six_bands_counts():
    bands = np.repeat(GREYS[:, None], 6, axis=1)
    other = bands.copy()
    other[:, 5] = 255 - other[:, 5]
    assert not np.allclose(features_of(bands), features_of(other))
    assert np.array_equal(features_of(bands.transpose(0, 2, 3, 1)), features_of(bands))


@pytest.mark.parametrize("convert", [lambda grey: grey.astype(np.uint16) * 257, lambda grey: np.float32(grey / 255)])
def test_a_model_that_was_saved_without_ranges_scales_by_type_as_it_did(quick, tmp_path, convert):
    train(**quick)
    tensors, facts = load_tensors(quick["out"] / "model.safetensors")
    del facts["preprocessing"]["ranges"]
    save_tensors(tmp_path / "former.safetensors", tensors, facts)
    model = load(tmp_path / "former.safetensors")
    plain = stored(quick["data"], tmp_path / "plain", green=lambda grey: grey // 2)
    deep = stored(quick["data"], tmp_path / "deep", green=lambda grey: convert(grey // 2))
    expected, found = ([row.confidence for row in predict(model, one / "green")] for one in (plain, deep))
    assert found == pytest.approx(expected, abs=1e-5)
