"""One data set in every layout gives the same samples and the same result."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from dazoo_plugin_readers.lists import list_entries
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core import DazooError, load_dataset
from dazoo_core.testing import first_difference, toy_dataset, write_folders

NUMBERS = {"columns": 0, "bars": 1, "checks": 2}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    root = write_folders(toy_dataset(domains=2, images=4), tmp_path_factory.mktemp("small"))
    return [(file.parts[-3], file.parts[-2], file) for file in sorted(root.rglob("*.png"))]


def place(images, root, pattern):
    """Copy the images to where a pattern says. Returns (domain, label, relative path) for each."""
    rows = []
    for at, (domain, label, file) in enumerate(images):
        split = ("train", "train", "val", "test")[at % 4]
        path = pattern.format(domain=domain, label=label, LABEL=label.upper(), at=at, split=split)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / path)
        rows.append((domain, label, path))
    return rows


def folders(pattern):
    return lambda images, root: place(images, root, pattern) and {"data": root}


def lists(pattern, name, line="{path} {number}", as_paths=False):
    def write(images, root):
        for domain, label, path in place(images, root, pattern):
            file = root / name.format(domain=domain)
            file.parent.mkdir(exist_ok=True)
            facts = {"path": path, "inner": path.partition("/")[2], "back": path.replace("/", "\\"), "label": label}
            with file.open("a") as text:
                print(line.format(**facts, number=NUMBERS[label], other=NUMBERS[label] + len(domain)), file=text)
        source, target = (str(root / name.format(domain=domain)) for domain in ("red", "green"))
        return {"data": None, "source": source, "target": target} if as_paths else {"data": root}

    return write


def manifest(name):
    def write(images, root):
        table = pd.DataFrame(place(images, root, "pictures/{at}.png"), columns=["domain", "label", "path"])
        if name.endswith("parquet"):
            table.astype({"label": "category"}).to_parquet(root / name)
        else:
            table.to_csv(root / name, sep="\t" if name.endswith("tsv") else ",")
        return {"data": root / name}

    return write


def separate(images, root):
    place(images, root, "{domain}-place/{domain}/{label}/{at}.png")
    return {"data": None, "source": str(root / "red-place/red"), "target": str(root / "green-place/green")}


def linked(images, root):
    for domain in ("red", "green"):
        (root / domain).symlink_to(images[0][2].parents[2] / domain)
    return {"data": root}


PLAIN = "{domain}/{label}/{at}.png"
LAYOUTS = {
    "images level": folders("{domain}/images/{label}/{at}.png"),
    "images root": folders("images/{domain}/{label}/{at}.png"),
    "archive root": folders("kfold/{domain}/{label}/{at}.png"),
    "unpacked twice": folders("{domain}/{domain}/{label}/{at}.png"),
    "deep classes": folders("{domain}/{label}/batch {at}/写真.PNG"),
    "train level": folders("{domain}/train/{label}/{at}.png"),
    "train root": folders("train/{domain}/{label}/{at}.png"),
    "separate paths": separate,
    "links": linked,
    "list folder": lists("{domain}/images/{label}/a b {at}.png", "image_list/{domain}.txt"),
    "loose lists": lists(PLAIN, "{domain}.txt", "{back}\t{number}\r"),
    "two label orders": lists(PLAIN, "{domain}.txt", "{path} {other}"),
    "inner lists": lists(PLAIN, "{domain}/image_list.txt", "{inner} {number}"),
    "list files in list": lists(PLAIN, "list/{domain}.txt"),
    "named labels": lists("all/{at}.png", "{domain}.txt", "{path} {label}"),
    "list paths": lists(PLAIN, "{domain}.txt", as_paths=True),
    "csv": manifest("all.csv"),
    "tsv": manifest("all.tsv"),
    "parquet": manifest("all.parquet"),
}
RUN = {
    "source": "red",
    "target": "green",
    "backbone": "digit-net",
    "size": 16,
    "steps": 2,
    "batch": 4,
    "method": "dann",
}


def samples(dataset):
    return sorted(
        (domain.name, label, Path(path).read_bytes(), domain.splits[at] if domain.splits else "train")
        for domain in dataset.domains
        for at, (path, label) in enumerate(zip(domain.paths, domain.labels, strict=True))
    )


@pytest.fixture(scope="module")
def plain(images, tmp_path_factory):
    out, root = tmp_path_factory.mktemp("plain"), images[0][2].parents[2]
    return samples(load_dataset(root)), dazoo_core.train(**RUN, data=root, out=out, select="last"), out


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_samples_and_result(layout, images, plain, tmp_path):
    options = RUN | LAYOUTS[layout](images, tmp_path) | {"out": tmp_path / "run", "select": "last"}
    assert samples(load_dataset(options["data"], [options["source"], options["target"]])) == plain[0]
    assert dazoo_core.train(**options).scores == plain[1].scores
    assert first_difference(options["out"], plain[2]) is None


def test_splits_read_the_same_from_folders_lists_and_a_manifest(images, tmp_path):
    place(images, tmp_path / "inner", "{domain}/{split}/{label}/{at}.png")
    rows = place(images, tmp_path / "outer", "{split}/{domain}/images/{label}/{at}.png")
    expected = samples(load_dataset(tmp_path / "inner"))
    assert [row[3] for row in expected].count("val") == [row[3] for row in expected].count("test") == 6
    assert samples(load_dataset(tmp_path / "outer")) == expected
    table = ["path,label,domain,split", *(f"outer/{p},{label},{d},{p.split('/')[0]}" for d, label, p in rows)]
    (tmp_path / "all.csv").write_text("\n".join(table))
    assert samples(load_dataset(tmp_path / "all.csv")) == expected
    for at, (domain, label, path) in enumerate(place(images, tmp_path / "listed", PLAIN)):
        for split in ("all", ("train", "train", "crossval", "test")[at % 4]):
            with (tmp_path / "listed" / f"{domain}_{split}.txt").open("a") as file:
                print(path, NUMBERS[label] + 1, file=file)
    assert samples(load_dataset(tmp_path / "listed")) == expected
    counts = dazoo_core.train(**RUN, data=tmp_path / "inner", out=tmp_path / "run").counts
    assert (counts["source"], counts["validation"], counts["target"]["green"]["scored"]) == (6, 3, 3)


def test_a_test_list_of_the_whole_domain_is_no_split(images, tmp_path):
    for at, (domain, label, path) in enumerate(place(images, tmp_path, PLAIN)):
        for split in ("test", "val" if at % 4 else "train"):
            with (tmp_path / f"{domain}_{split}_kfold.txt").open("a") as file:
                print(path, NUMBERS[label], file=file)
    red = load_dataset(tmp_path).domain("red")
    assert (len(red), set(red.splits)) == (12, {"train", "val"})


def test_a_list_of_everything_beside_a_test_list_keeps_both(images, tmp_path):
    lists(PLAIN, "{domain}.txt")(images, tmp_path)
    (tmp_path / "red_test.txt").write_text("".join((tmp_path / "red.txt").read_text().splitlines(True)[::4]))
    assert sorted(load_dataset(tmp_path).domain("red").splits) == ["test"] * 3 + ["train"] * 9


def test_lists_of_folds_do_not_hide_the_domains(images, plain, tmp_path):
    paths = [path for _, _, path in place(images, tmp_path, PLAIN)]
    for fold in (0, 1):
        (tmp_path / f"fold{fold}.txt").write_text("\n".join(paths[fold::2]))
    assert samples(load_dataset(tmp_path)) == plain[0]


def test_train_and_test_can_be_domains_and_train_a_class(images, tmp_path):
    renamed = [({"red": "train", "green": "test"}[d], label.replace("bars", "train"), f) for d, label, f in images]
    place(renamed, tmp_path, PLAIN)
    found = {domain.name: (set(domain.labels), domain.splits) for domain in load_dataset(tmp_path).domains}
    assert found == dict.fromkeys(["train", "test"], ({"train", "checks", "columns"}, None))


@pytest.mark.parametrize("beside", ["red/masks/bars", "red/train/bars"])
def test_a_level_is_never_taken_for_a_class(images, tmp_path, beside):
    place(images, tmp_path, "{domain}/images/{label}/{at}.png")
    place(images[:1], tmp_path, beside + "/{at}.png")
    with pytest.raises(DazooError, match="unclear which folders are classes"):
        load_dataset(tmp_path)


def test_a_flat_list_borrows_names_unless_the_other_lists_disagree(images, tmp_path):
    lists(PLAIN, "{domain}.txt")(images, tmp_path)
    lists("flat/{at}.png", "blue.txt")(images[:12], tmp_path)
    assert load_dataset(tmp_path).domain("blue").labels == [label for _, label, _ in images[:12]]
    (tmp_path / "red.txt").write_text((tmp_path / "red.txt").read_text().replace(" 0", " 7").replace(" 1", " 0"))
    with pytest.raises(DazooError, match="label 0 of 'blue' is ambiguous"):
        load_dataset(tmp_path)


def test_a_missing_listed_image_is_named_and_not_found_elsewhere(images, tmp_path):
    options = RUN | lists(PLAIN, "{domain}/image_list.txt", "{inner} {number}")(images, tmp_path)
    (tmp_path / "bars").mkdir()
    (tmp_path / "red/bars/12.png").rename(tmp_path / "bars/12.png")
    with pytest.raises(DazooError, match=r"red/bars/12.png \(No such file"):
        dazoo_core.train(**options, out=tmp_path / "run")


def test_classes_match_whatever_their_case_and_separators(images, tmp_path):
    spelled = [(d, {"red": f"Big_{label}", "green": f"big {label.upper()}"}[d], file) for d, label, file in images]
    place(spelled, tmp_path / "data", PLAIN)
    dazoo_core.train(**RUN, data=tmp_path / "data", out=tmp_path / "run")
    assert dazoo_core.load(tmp_path / "run").classes == ["Big_bars", "Big_checks", "Big_columns"]


def test_separate_paths_with_one_name_stay_apart(images, tmp_path, monkeypatch):
    place(images[:12], tmp_path, "photo/{label}/{at}.png")
    place(images[12:], tmp_path, "here/photo/{label}/{at}.png")
    monkeypatch.chdir(tmp_path / "here")
    dataset = load_dataset(None, ["photo", "../photo"])
    assert dataset.domain("photo").paths[0].startswith(str(tmp_path / "here"))
    assert dataset.domain("../photo").paths[0].startswith(str(tmp_path / "photo"))


def test_a_link_back_up_repeats_no_image_and_a_dead_link_is_named(images, tmp_path):
    place(images, tmp_path, PLAIN)
    (tmp_path / "red/bars/again").symlink_to(tmp_path / "red")
    assert len(load_dataset(tmp_path).domain("red")) == 12
    (tmp_path / "red/ring").symlink_to(tmp_path / "gone")
    with pytest.raises(DazooError, match="ring leads nowhere"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png 1\nsomething else\n", "Line 2"),
        ("a.png 1 4 2\n", "several labels"),
        ("# nothing\n", "lists no images"),
        ("nowhere/a.png 1\n", "Searched from"),
    ],
)
def test_a_bad_list_is_explained(tmp_path, text, message):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(DazooError, match=message):
        load_dataset(None, [os.fspath(tmp_path / "list.txt")])


WORDS = st.from_regex(r"[a-zé猫]{1,5}( [a-z]{1,3})?", fullmatch=True)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(WORDS, st.sampled_from(["jpg", "PNG"]), WORDS | st.integers(0, 400)), min_size=1, max_size=4
    ),
    gap=st.sampled_from([" ", "\t", "   ", ", ", ";"]),
    end=st.sampled_from(["\n", "\r\n", " \n\n", "\r"]),
    top=st.sampled_from(["", "\ufeff", "path label\n", "# made on 1/2/2024\n\n"]),
)
def test_a_list_reads_back_however_it_is_typed(tmp_path_factory, rows, gap, end, top):
    file = tmp_path_factory.getbasetemp() / "typed.txt"
    paths, labels = [f"{name}/{name}.{suffix}" for name, suffix, _ in rows], [str(label) for *_, label in rows]
    file.write_bytes((top + "".join(p + gap + label + end for p, label in zip(paths, labels, strict=True))).encode())
    assert list_entries(file) == (paths, labels)
