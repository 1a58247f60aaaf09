"""Manifests as spreadsheets and people save them."""

import csv
import io
import sys

import pandas as pd
import pytest
from dazoo_plugin_readers.tables import read_table
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core import DazooError, load_dataset

LABELS = {"bars": "NA", "checks": "007", "columns": "=1+1"}


@pytest.fixture(scope="module")
def root(toy_folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("manifests")
    (root / "toy").symlink_to(toy_folder)
    return root


def clean_text():
    rows = [f"toy/{d}/{c}/{n}.png,{label},{d}" for d in ("red", "green") for c, label in LABELS.items() for n in (0, 1)]
    return "\n".join(["path,label,domain", *rows, ""])


def read(root, text, encoding="utf-8"):
    (root / "table.csv").write_bytes(text.encode(encoding))
    return load_dataset(root / "table.csv").domains


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "header case": lambda text: text.replace("path,label,domain", "File Path , LABEL,Domain"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "title": lambda text: "Image, by hand; 2024,,\n,,\n" + text,
    "backslashes": lambda text: text.replace("/", "\\"),
    "names without a suffix": lambda text: text.replace(".png", ""),
    "a labelling tool's header": lambda text: text.replace("path,label", "image,choice"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join(f'"{line}"\n'.replace(",", '","') for line in text.splitlines()),
    "empty columns": lambda text: "".join(f",{line},,\n" for line in text.splitlines()),
    "domain case": lambda text: text.replace("007,red", "007,RED"),
    "full-width letters": lambda text: text.replace("007,red", "007,\uff52\uff45\uff44"),
    "joined tables": lambda text: text.replace("toy/green/bars/0", "path,label,domain\ntoy/green/bars/0"),
    "a Markdown fence": lambda text: f"```csv\n{text}```\n",
    "padding": lambda text: text.replace("007,red", "007\0\0,red"),
    "guarded formula": lambda text: text.replace("=", "'="),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(root, how):
    expected = read(root, clean_text())
    assert [domain.labels for domain in expected] == [["NA", "NA", "007", "007", "=1+1", "=1+1"]] * 2
    assert read(root, SAVED[how](clean_text())) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path,label,domain\n", "", "no header with a `path` column"),
        ("domain", "place", "no `domain` column, only: path, label, place"),
        ("label", "species", "no `label` column"),
        ("label,domain", "class,domain,category", "each of 'class', 'category' could be the label"),
        ("007,red", "007,red.", "domains 'red' and 'red.'"),
        ("007,red", "007,", "Line 4 .* has no domain"),
        ("007,red", "cat, small,red", "Line 4 .* more cells than the header"),
        ("toy/red/bars/1.png", "", "Line 3 .* has no path"),
        ("toy/red/bars/1.png", '"toy/red/bars/1.png', "Check its quotes"),
        ("NA,red", '"NA,red', "quotes"),
        ("domain\ntoy/red/bars/0.png,NA,red", "domain,split\ntoy/red/bars/0.png,NA,red,fold1", "Line 2 .* 'fold1'"),
        ("domain\ntoy/red/bars/0.png,NA,red", "domain,split\ntoy/red/bars/0.png,NA,red,val", "Line 3 .* no split"),
        ("toy/", "elsewhere/", "images that are not there"),
    ],
)
def test_an_ambiguous_manifest_is_explained(root, old, new, message):
    with pytest.raises(DazooError, match=message):
        read(root, clean_text().replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(root, encoding):
    with pytest.raises(DazooError, match="Save it as UTF-8"):
        read(root, clean_text().replace("NA", "café"), encoding)


def test_odd_labels_stay_text_through_a_run(root, quick):
    read(root, clean_text())
    dazoo_core.train(**quick | {"data": root / "table.csv", "steps": 30})
    assert dazoo_core.load(quick["out"]).classes == ["007", "=1+1", "NA"]
    dazoo_core.predict(quick["out"], root / "toy/red", out=root / "predicted.csv")
    with (root / "predicted.csv").open() as file:
        assert {row["prediction"] for row in csv.DictReader(file)} == {"007", "'=1+1", "NA"}


def test_parquet_numbers_are_names_and_missing_ones_unlabelled(root, monkeypatch):
    paths = [f"toy/red/bars/{n}.png" for n in range(3)]
    pd.DataFrame({"Path": paths, "Label": [1, None, 20], "note": [b"x"] * 3}).to_parquet(root / "one.parquet")
    assert load_dataset(None, [str(root / "one.parquet")]).domains[0].labels == ["1", None, "20"]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DazooError, match="pip install pyarrow"):
        load_dataset(root / "one.parquet")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    labels=st.lists(st.text('a7,;"|\t #é', min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1, max_size=4),
    order=st.permutations(["path", "label", "domain", "notes"]),
    separator=st.sampled_from(",;\t|"),
)
def test_any_label_survives_any_separator_and_column_order(root, labels, order, separator):
    text = io.StringIO()
    writer = csv.DictWriter(text, order, delimiter=separator)
    writer.writeheader()
    writer.writerows({"path": "toy/red/bars/0.png", "label": label, "domain": "red"} for label in labels)
    (root / "table.csv").write_text(text.getvalue(), "utf-8", newline="")
    assert read_table(root / "table.csv", ("path", "label"))["label"] == labels
