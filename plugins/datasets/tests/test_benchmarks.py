"""Each benchmark loads from a miniature of each of its layouts."""

import pickle
from collections import Counter

import h5py
import numpy as np
import pytest
from dazoo_plugin_datasets import SUMMARIES, classes, digits
from dazoo_plugin_datasets.benchmarks import BENCHMARKS
from dazoo_plugin_datasets.corruptions import CORRUPTIONS
from dazoo_plugin_datasets.miniature import LAYOUTS, class_colour, write_miniature
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_readers.given import dataset_name

import dazoo_core
from dazoo_core import DazooError, load_dataset

RUN = {"backbone": "digit-net", "size": 16, "steps": 2, "batch": 6, "select": "last", "tune": "head"}
CLASSES = {"office31": 31, "office-caltech10": 10, "office-home": 65, "domainnet": 5, "visda2017": 12, "pacs": 7}
CLASSES |= {"vlcs": 5, "cub": 3, "iwildcam": 4, "terra-incognita": 10, "digits": 10, "digit-five": 10, "digits-dg": 10}
CLASSES |= {"domainnet-126": 4, "cifar10-c": 10, "imagenet-c": 3, "imagenet-r": 2}
SPLITS = {"domainnet": "test train", "pacs": "train val", "digits": "test train", "digit-five": "test train"}
SPLITS |= {"digits-dg": "train val", "iwildcam": "test train val", "office-home dassl": "train val"}
SPLITS |= {"vlcs dassl": "test train val", "domainnet domainbed": "", "pacs domainbed": ""}
SPLITS |= dict.fromkeys(["cifar10-c", "imagenet-c", "imagenet-r"], "test train")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("miniatures")

    def written(name, layout="official"):
        folder = root / f"{name} as {layout}"
        return f"{name}:{folder if folder.exists() else write_miniature(name, folder, layout)}"

    return written


def test_every_benchmark_is_offered_and_has_a_miniature():
    assert BENCHMARKS.keys() == SUMMARIES.keys() == LAYOUTS.keys()


@pytest.mark.parametrize(("name", "layout"), [(name, layout) for name in LAYOUTS for layout in LAYOUTS[name]])
def test_every_layout_gives_the_right_domains_labels_and_splits(data, name, layout):
    dataset = load_dataset(data(name, layout))
    expected = [part.name for part in BENCHMARKS[name].parts]
    assert [d.name for d in dataset.domains] == (expected[::2] if (name, layout) == ("digits", "tllib") else expected)
    assert len(dataset.classes or ()) == CLASSES.get(name, 0)
    first = dataset.domains[0]
    assert " ".join(sorted(set(first.splits or ()))) == SPLITS.get(f"{name} {layout}", SPLITS.get(name, ""))
    for domain in dataset.domains:
        assert min(Counter(domain.labels).values()) >= 2 and len(set(domain.paths)) == len(domain)
        for at in range(0, len(domain), 1 + len(domain) // 25):
            image = domain.reader(at).convert("RGB") if domain.reader else open_image(domain.paths[at])
            colour = class_colour(domain.labels[at].partition(" (")[0])
            assert np.asarray(image).mean(axis=(0, 1)) == pytest.approx(colour, abs=6), domain.paths[at]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_missing_data_names_the_home_and_the_layout(name, tmp_path):
    with pytest.raises(DazooError) as error:
        load_dataset(f"{name}:{tmp_path}")
    assert all(text in str(error.value) for text in (str(tmp_path), BENCHMARKS[name].home, BENCHMARKS[name].layout))


def test_names_and_domains_take_their_usual_spellings(data):
    folder = data("office-home").partition(":")[2]
    for spelling in ("OfficeHome", "office_home"):
        dataset = load_dataset(f"{spelling}:{folder}")
        assert {dataset.domain(name).name for name in ("Rw", "r", "Real World")} == {"real_world"}
    assert {dataset_name(name) for name in ("visda", "VisDA-17", "VisDA-2017")} == {"visda2017"}
    assert list(map(dataset_name, ["DomainNet", "DomainNet126", "CIFAR-10-C"])) == [
        "domainnet",
        "domainnet-126",
        "cifar10-c",
    ]
    with pytest.raises(DazooError, match="Unknown dataset 'domainnet40'"):
        load_dataset(f"domainnet40:{folder}")
    with pytest.raises(DazooError, match="pacs:FOLDER"):
        load_dataset("pacs")


@pytest.mark.parametrize(
    ("name", "setting", "split", "known", "scored"),
    [
        ("office31", "open-set", "open-set", 20, 31),
        ("office31", "open-set", "osbp", 10, 21),
        ("office31", "partial", "partial", 31, 10),
        ("office-home", "open-set", "open-set", 25, 65),
        ("office-home", "partial", "partial", 65, 25),
        ("visda2017", "open-set", "open-set", 6, 12),
        ("visda2017", "partial", "partial", 12, 6),
    ],
)
def test_class_splits_go_by_name(data, tmp_path, name, setting, split, known, scored):
    source, target = (part.abbreviations[0] for part in BENCHMARKS[name].parts[:2])
    task = {"data": data(name, "tllib"), "source": source, "target": target, "setting": setting, "known": split}
    result = dazoo_core.train(**RUN, **task, out=tmp_path)
    assert len(dazoo_core.load(tmp_path).classes) == known
    assert [own["scored"] for own in result.counts["target"].values()] == [2 * scored]
    assert dazoo_core.evaluate(tmp_path, task["data"], target=target, known=split) == result.scores


def test_office_homes_known_classes_end_at_fork():
    assert classes.OFFICE_HOME_SPLITS["open-set"].known[::24] == ("Alarm_Clock", "Fork")


@pytest.mark.parametrize(
    ("name", "source", "target", "headline", "scored"),
    [
        ("visda2017", "train", "validation", "per-class-accuracy", 24),
        ("iwildcam", "source", "target", "macro-f1", 6),
        ("domainnet", "pnt", "r", "accuracy", 10),
        ("pacs", "A,C", "S", "accuracy", 14),
        ("digit-five", "mt,up", "sv", "accuracy", 20),
    ],
)
def test_a_run_follows_the_benchmarks_protocol(data, tmp_path, name, source, target, headline, scored):
    result = dazoo_core.train(**RUN, data=data(name), source=source, target=target, out=tmp_path)
    ((domain, counts),) = result.counts["target"].items()
    assert (result.headline, counts["scored"]) == (headline, scored)
    assert headline in result.scores[domain]


def test_digits_are_never_flipped(data):
    assert not any(load_dataset(data(name)).flips for name in ("digits", "digit-five", "digits-dg"))


def test_digit_five_draws_the_same_images_every_time(data, monkeypatch):
    monkeypatch.setattr(digits, "DIGIT_FIVE_IMAGES", {"train": 12, "test": 5})
    one, other = (load_dataset(data("digit-five")).domain("svhn") for _ in range(2))
    assert one.paths == other.paths and Counter(one.splits) == {"train": 12, "test": 5}
    assert [round((np.mean(one.reader(at)) - 15) / 25) for at in range(17)] == list(map(int, one.labels))


def test_usps_loads_from_hdf5_and_a_damaged_file_is_named(tmp_path):
    with h5py.File(tmp_path / "usps.h5", "w") as file:
        for split in ("train", "test"):
            file[f"{split}/data"], file[f"{split}/target"] = np.full((2, 256), 0.2), [0, 9]
    (usps,) = load_dataset(f"digits:{tmp_path}").domains
    assert usps.labels == ["0", "9"] * 2 and usps.reader(3).getpixel((0, 0)) == 51
    (tmp_path / "usps.h5").write_text("<html>")
    with pytest.raises(DazooError, match=r"usps\.h5 .*damaged"):
        load_dataset(f"digits:{tmp_path}")


def test_office_caltech_takes_its_ten_classes_from_office31(data):
    dataset = load_dataset(data("office31").replace("office31:", "office-caltech:"))
    assert set(dataset.domain("W").labels) == set(classes.OFFICE_CALTECH)


def test_re_identification_scores_new_people_by_retrieval(data, tmp_path):
    (cell,) = dazoo_core.bench(
        **{key: value for key, value in RUN.items() if key != "backbone"} | {"steps": 20},
        data=data("market1501"),
        backbones="digit-net",
        methods="source-only",
        setting="generalization",
        jobs=1,
        out=tmp_path,
    )
    result = dazoo_core.read_result(cell.folder)
    assert list(result.scores["test"]) == ["map", "rank-1", "rank-5", "rank-10"]
    assert result.scores["test"]["map"] > 90
    assert result.counts["target"]["test"]["scored"] == 24 + 36
    assert dazoo_core.load(cell.folder).classes == ["0002", "0007", "0010"]
    assert dazoo_core.evaluate(cell.folder, data("market1501"), target="test") == result.scores
    with pytest.raises(DazooError, match="shares classes"):
        dazoo_core.train(**RUN, data=data("market1501"), source="c1", target="c2", out=tmp_path / "other")


def test_domainnets_universal_split_goes_by_alphabetical_order_whatever_the_case(tmp_path):
    names = [f"{'cC'[number % 2]}lass_{number:03}" for number in range(345)]
    for domain in ("clipart", "sketch"):
        for name in names:
            (tmp_path / domain / name).mkdir(parents=True)
            (tmp_path / domain / name / "1.jpg").write_bytes(b"not decoded")
    split = load_dataset(f"domainnet:{tmp_path}").class_splits["universal"]
    assert (list(split.known), list(split.source_only)) == (names[:200], names[150:200])


def test_domainnet_126_keeps_only_its_lists_images(data):
    assert len(set(classes.DOMAINNET_126)) == 126
    for layout in LAYOUTS["domainnet-126"]:
        assert len(load_dataset(data("domainnet-126", layout)).domain("R")) == 8


def test_corruptions_have_the_highest_severity_unless_another_is_asked_for(data):
    stored = np.load(data("cifar10-c").partition(":")[2] + "/CIFAR-10-C/fog.npy")
    for suffix, first in ("", 80), ("@1", 0), ("@3", 40):
        fog = load_dataset(data("cifar10-c") + suffix).domain("fog")
        assert np.array_equal([fog.reader(at) for at in range(len(fog))], stored[first : first + 20])
    assert "/fog/5/" in load_dataset(data("imagenet-c")).domain("fog").paths[0]
    mild = load_dataset(data("imagenet-c") + "@1")
    assert "/fog/1/" in mild.domain("fog").paths[0] and mild.name == "imagenet-c-severity-1"
    with pytest.raises(DazooError, match="severities 1 to 5"):
        load_dataset(data("imagenet-c") + "@6")


def test_an_online_grid_plays_the_corruptions_in_the_published_order(data, tmp_path):
    options = {"data": data("cifar10-c"), "setting": "online", "methods": "source-only", "jobs": 1}
    recipe = {key: value for key, value in RUN.items() if key != "backbone"}
    (cell,) = dazoo_core.bench(**options, **recipe, backbones="digit-net", out=tmp_path / "grid")
    assert (cell.key.sources, cell.key.target) == ("clean", "+".join(CORRUPTIONS))
    assert CORRUPTIONS[::7] == ("gaussian_noise", "snow", "jpeg_compression")
    assert list(dazoo_core.read_result(cell.folder).scores) == list(CORRUPTIONS)
    (again,) = dazoo_core.bench(**options, start=cell.folder, steps=1, out=tmp_path / "from a saved run")
    assert again.key.target == cell.key.target


def test_imagenet_r_loads_from_its_own_folder_alone(data):
    (renditions,) = load_dataset(data("imagenet-r") + "/imagenet-r").domains
    assert renditions.labels == ["n01443537"] * 2 + ["n01484850"] * 2


def test_a_pickle_that_is_not_cifars_runs_nothing(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (write_miniature("cifar10-c", tmp_path) / "cifar-10-batches-py/test_batch").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(DazooError, match="test_batch is missing or damaged"):
        load_dataset(f"cifar10-c:{tmp_path}")
    assert not (tmp_path / "ran").exists()
