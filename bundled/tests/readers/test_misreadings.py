"""Inputs that could be taken for something else are read as meant, or refused by name."""

import io
import shutil

import numpy as np
import pytest
from dazoo_plugin_readers.given import as_domain
from PIL import Image

import dazoo_core
from dazoo_core import DazooError, load_dataset
from dazoo_core.data import class_names
from dazoo_core.testing import toy_dataset

RUN = {"backbone": "digit-net", "size": 16, "steps": 2, "batch": 4, "select": "last", "tune": "head"}


def write(root, *paths, kind="PNG"):
    """Distinct images, whatever their names."""
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(list(path.encode())).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(content := io.BytesIO(), kind)
        (root / path).write_bytes(content.getvalue())
    return root


def classes_in(root, *names, domains=("lab", "field")):
    return write(root, *(f"{domain}/{name}/{at}.png" for domain in domains for name in names for at in range(2)))


def train(root, **options):
    return dazoo_core.train(**RUN | {"data": root, "source": "lab", "target": "field", "out": root / ".run"} | options)


def table(root, labels):
    write(root, *(f"{at}.png" for at in range(min(len(labels), 1))))
    (root / "table.csv").write_text("path,label\n" + "".join(f'0.png,"{label}"\n' for label in labels))
    return root / "table.csv"


@pytest.mark.parametrize("names", [("A", "A-", "a"), ("B+", "B-", "B"), ("1-2", "12", "-12"), ("x_y", "xy", "X y")])
def test_classes_that_one_domain_spells_apart_stay_apart(tmp_path, names):
    result = train(classes_in(tmp_path, *names))
    assert sorted(dazoo_core.load(tmp_path / ".run").classes) == sorted(names)
    assert result.counts.target["field"].scored == 6


def test_a_target_class_that_could_be_either_of_two_is_refused(tmp_path):
    classes_in(classes_in(tmp_path, "Ab", "aB", domains=["lab"]), "ab", domains=["field"])
    with pytest.raises(DazooError, match="no source has: ab"):
        train(tmp_path)


def test_the_splits_of_a_domain_may_spell_a_class_differently(tmp_path):
    write(tmp_path, "lab/train/Big Cat/0.png", "lab/train/dog/0.png", "lab/val/big_cat/0.png", "lab/val/Dog/0.png")
    assert class_names([as_domain(tmp_path / "lab")]) == ["Big Cat", "Dog"]


def test_the_lists_of_a_domain_may_number_its_classes_differently(tmp_path):
    classes_in(tmp_path, "cat", "dog", domains=["lab"])
    (tmp_path / "lab_train.txt").write_text("lab/cat/0.png 0\nlab/dog/0.png 1\n")
    (tmp_path / "lab_test.txt").write_text("lab/cat/1.png 1\nlab/dog/1.png 0\n")
    assert load_dataset(tmp_path).domain("lab").labels == ["cat", "dog"] * 2


@pytest.mark.parametrize("pair", [("1", "1.0"), ("7", "007"), ("dog", "Dog"), ("big cat", "big_cat")])
def test_two_typed_spellings_of_one_label_are_refused(tmp_path, pair):
    for given in table(tmp_path, pair), (np.zeros((2, 8, 8, 3), np.uint8), pair):
        with pytest.raises(DazooError, match="Spell them alike"):
            as_domain(given)


def test_images_are_known_by_their_content_and_other_files_are_named(tmp_path, capsys):
    odd = ["download", "photo.jpg_large", "c.jpg?w=800", "IMG.JPG.1"]
    write(classes_in(tmp_path, "cat", "dog"), *(f"field/cat/{name}" for name in odd), kind="JPEG")
    write(tmp_path, "field/dog/scan", kind="TIFF")
    assert train(tmp_path).counts.target["field"].scored == 8
    assert "field/dog/scan" in capsys.readouterr().err
    assert len(dazoo_core.predict(tmp_path / ".run", tmp_path / "field")) == 8
    assert "field/dog/scan" in capsys.readouterr().err


@pytest.mark.parametrize("start", ["/mnt/nas/field", "Z:\\field", "~/no such folder", "../nas/field", "nas/field"])
@pytest.mark.parametrize("name", ["table.csv", "list.txt"])
def test_a_path_that_is_not_there_is_never_found_nearby(tmp_path, monkeypatch, start, name):
    write(tmp_path, "here/images/0000.png", "here/0000.png", "here/field/0000.png", "cwd/nas/field/0000.png")
    monkeypatch.chdir(tmp_path / "cwd")
    (tmp_path / "here" / name).write_text(f"path,label\n{start}/0000.png,cat\n")
    with pytest.raises(DazooError, match="images that are not there"):
        as_domain(tmp_path / "here" / name)


def test_paths_that_start_from_another_folder_are_said_or_refused(tmp_path, capsys):
    write(tmp_path, "images/0.png")
    (tmp_path / "field.csv").write_text("path,label\n0.png,cat\n")
    assert as_domain(tmp_path / "field.csv").paths == [str(tmp_path / "images/0.png")]
    assert str(tmp_path / "images") in capsys.readouterr().err
    write(tmp_path, "field/0.png")
    with pytest.raises(DazooError, match="could start from each of"):
        as_domain(tmp_path / "field.csv")


@pytest.mark.parametrize("name", ["no_label", "_Unlabeled", "No Class", "to-label", "unlabelled images", "not tagged"])
def test_an_exporters_folder_without_labels_is_no_class(tmp_path, name):
    result = train(classes_in(tmp_path, "cat", "dog", name))
    assert dazoo_core.load(tmp_path / ".run").classes == ["cat", "dog"]
    assert (result.counts.target["field"].images, result.counts.target["field"].scored) == (6, 4)


MEASURED = {
    "decimals": [f"{at * 0.37:.2f}" for at in range(30)],
    "decimal commas": [f"{at},5" for at in range(30)],
    "with a unit": [f"{at * 7} mm" for at in range(30)],
}
JOINED = ["dog|horse", "dog;horse", "dog, horse", "dog+horse", "['dog', 'horse']"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(labels, "Regression is not") for labels in MEASURED.values()]
    + [(["dog", "horse", label], "Multi-label data is not") for label in JOINED],
)
def test_measurements_and_several_labels_are_refused_in_any_form(tmp_path, labels, message):
    folder = write(tmp_path / "data", *(f"lab/{label}/0.png" for label in labels))
    for given in table(tmp_path, labels), folder / "lab", (np.zeros((len(labels), 8, 8, 3), np.uint8), labels):
        with pytest.raises(DazooError, match=message):
            as_domain(given)
    with pytest.raises(DazooError, match=message):
        load_dataset(folder)


@pytest.mark.parametrize(
    "labels",
    [["0.5", "1", "1.5"] * 4, list(map(str, range(100))), ["bat", "baseball", "baseball bat"], ["black & white", "x"]],
)
def test_grades_class_numbers_and_compound_names_are_classes(tmp_path, labels):
    assert as_domain(table(tmp_path, labels)).labels == labels


@pytest.mark.parametrize(
    "folders",
    [
        "lab/cat lab/dog field/cat field/dog",
        "lab/images/cat lab/images/dog field/images/cat field/images/dog",
        "lab/cat lab/dog field",
        "lab/cat lab/dog unlabelled",
        "train/lab/cat train/lab/dog train/field/cat train/field/dog",
        "lab/a lab/b lab/c lab/d field/a field/b field/e field/f",
    ],
)
def test_a_folder_of_domains_is_refused_as_one_domain(tmp_path, folders):
    write(tmp_path, *(f"{folder}/0.png" for folder in folders.split()))
    for read in as_domain, lambda path: load_dataset(None, [str(path)]):
        with pytest.raises(DazooError, match="looks like a folder of domains"):
            read(tmp_path)
    assert len(as_domain(tmp_path, labelled=False)) == len(folders.split())


def test_classes_may_hold_folders_of_their_own(tmp_path):
    write(tmp_path, "cat/day 1/0.png", "cat/day 2/0.png", "dog/day 3/0.png", "dog/day 4/0.png")
    assert as_domain(tmp_path).labels == ["cat", "cat", "dog", "dog"]


@pytest.mark.parametrize("folder", ["list", "Lists", "image_list", "annotations"])
def test_lists_in_a_folder_are_used_or_named(tmp_path, folder):
    classes_in(tmp_path, "cat", "dog", "junk")
    (tmp_path / folder).mkdir()
    for name in "lab", "field":
        (tmp_path / folder / f"{name}.txt").write_text(f"{name}/cat/0.png 0\n{name}/dog/0.png 1\n")
    dataset = load_dataset(tmp_path)
    if folder == "annotations":
        assert str(tmp_path / folder / "lab.txt") in dataset.ignored
    else:
        assert class_names(dataset.domains) == ["cat", "dog"]
        assert dataset.ignored[str(tmp_path / "lab/junk/0.png")] == "images that are in no list"


@pytest.mark.parametrize(
    ("text", "message"),
    [("path,species\n0.png,cat\n", "Ignored there: species"), ("photo,label\n0.png,cat\n", "'photo,label'.*path")],
)
def test_a_table_with_unknown_headers_names_them(tmp_path, text, message):
    (write(tmp_path, "0.png") / "lab.csv").write_text(text)
    with pytest.raises(DazooError, match=message):
        train(tmp_path, data=None, source=tmp_path / "lab.csv", target=classes_in(tmp_path, "cat") / "field")


def test_a_comma_in_a_path_a_domain_or_a_class_does_not_split_it(tmp_path, cli):
    root = classes_in(tmp_path / "Smith, J", "cat, small", "dog", "eel", domains=["lab, 2024", "field"])
    flags = [f"--{key}={value}" for key, value in RUN.items()]
    paths = "--source", root / "lab, 2024", "--target", root / "field"
    assert cli("train", *paths, *flags, "--out", tmp_path / "paths")[0] == 0
    names = root, "--source", "lab, 2024", "--target", "field", "--setting", "open-set", "--known", "cat, small,dog"
    assert cli("train", *names, *flags, "--out", tmp_path / "names")[0] == 0
    assert dazoo_core.load(tmp_path / "names").classes == ["cat, small", "dog"]
    grid = RUN | {"backbones": "digit-net", "methods": "source-only", "jobs": 1, "out": tmp_path / "grid"}
    del grid["backbone"]
    (cell,) = dazoo_core.bench(**grid, data=root, tasks="lab, 2024:field")
    assert cell.key.sources == "lab, 2024"


def test_escape_codes_in_names_never_reach_the_terminal(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *_: False)
    title, target = "\x1b]0;title\x07", "field\x1b[2J"
    classes_in(tmp_path, f"cat{title}", "dog\x9b31m", domains=["lab", target])
    (tmp_path / target / f"notes{title}.txt").touch()
    flags = [f"--{key}={value}" for key, value in RUN.items()]
    for command in (
        ("train", tmp_path, "--source", "lab", "--target", target, *flags, "--out", tmp_path / ".run"),
        ("predict", tmp_path / ".run", tmp_path / target),
        ("eval", tmp_path / ".run", tmp_path / target),
        ("train", tmp_path, "--source", "lab", "--target", "other", "--out", tmp_path / ".other"),
    ):
        printed = cli(*command)[1]
        assert "\\x1b[2J" in printed and not set(printed) & set("\x1b\x07\x9b"), printed


def test_folders_that_all_link_to_each_other_are_read_once(tmp_path):
    names = [f"class {at}" for at in range(11)]
    classes_in(tmp_path, *names, domains=["lab"])
    for name in names:
        for other in names:
            (tmp_path / "lab" / name / f"to {other}").symlink_to(tmp_path / "lab" / other)
    for domain in as_domain(tmp_path / "lab"), load_dataset(tmp_path).domain("lab"):
        assert domain.labels == [name for name in sorted(names) for _ in range(2)]
        assert len(domain.ignored) == 121
    assert [len(domain) for domain in load_dataset(tmp_path / "lab").domains] == [2] * 11


def test_nesting_past_the_limit_is_refused_with_the_limit(tmp_path):
    folders = [tmp_path / ("d/" * depth) for depth in range(1, 1101)]
    for folder in folders:
        folder.mkdir()
    for read in load_dataset, as_domain:
        with pytest.raises(DazooError, match="limit of 100"):
            read(tmp_path)
    for folder in reversed(folders):  # `rmtree` would recurse too deeply
        folder.rmdir()


def test_unreadable_images_are_skipped_only_when_asked_and_then_recorded(tmp_path, capsys):
    classes_in(tmp_path, "cat", "dog")
    (tmp_path / "field/cat/0.png").write_bytes(b"")
    (tmp_path / "lab.txt").write_text("".join(f"lab/{n}/{at}.png {n}\n" for n in ("cat", "dog") for at in range(3)))
    with pytest.raises(DazooError, match=r"--skip-unreadable: .*lab/cat/2.png \(No such file"):
        train(tmp_path)
    result = train(tmp_path, skip_unreadable=True)
    skipped = [name.partition(" (")[0] for found in result.inputs if found.kind == "skipped" for name in found.names]
    assert skipped == ["lab/cat/2.png", "lab/dog/2.png", "field/cat/0.png"]
    assert (result.counts.source, result.counts.target["field"].scored) == (4, 3)
    capsys.readouterr()
    assert len(dazoo_core.predict(tmp_path / ".run", tmp_path / "field", skip_unreadable=True)) == 3
    assert dazoo_core.evaluate(tmp_path / ".run", tmp_path / "field", skip_unreadable=True) == result.scores
    assert capsys.readouterr().err.count("field/cat/0.png") == 2


def test_a_run_says_and_records_what_it_read(tmp_path, capsys):
    write(classes_in(tmp_path, "cat", "dog"), "lab/no_label/0.png", "stray.png")
    (tmp_path / "lab/cat/notes.txt").touch()
    shutil.copy(tmp_path / "lab/cat/0.png", tmp_path / "lab/dog/twice.png")
    shutil.copy(tmp_path / "lab/dog/1.png", tmp_path / "field/dog/leak.png")
    train(tmp_path, out=tmp_path.parent / "said")
    lines = [
        "lab: 5 images in 2 classes (cat, dog) and 1 unlabelled.",
        "lab: ignored files of no known image format (1): lab/cat/notes.txt",
        "lab: images that are in two classes (1): lab/cat/0.png = lab/dog/twice.png",
        "field: 5 images in 2 classes (cat, dog).",
        "lab: unlabelled images, which a source does not train on (1): lab/no_label/0.png",
        "field: target images that are also source images of lab (1): lab/dog/1.png = field/dog/leak.png",
        f"{tmp_path.name}: ignored images that are in no domain's folder (1): {tmp_path.name}/stray.png",
    ]
    assert [finding.text for finding in dazoo_core.read_result(tmp_path.parent / "said").inputs] == lines
    assert "\n".join(lines) in capsys.readouterr().err


def test_a_grid_says_each_line_once(tmp_path, capsys):
    options = {key: value for key, value in RUN.items() if key != "backbone"} | {"backbones": "digit-net", "jobs": 1}
    dazoo_core.bench(**options, data=toy_dataset(domains=2, images=2), methods="source-only", out=tmp_path)
    assert capsys.readouterr().err.count("red: 6 images in 3 classes") == 1
