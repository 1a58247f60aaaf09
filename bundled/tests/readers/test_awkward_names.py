"""Whatever the names, each image is used with its own label, or the output names it or the cause of a refusal."""

import csv
import io
import unicodedata
from pathlib import Path
from random import Random

import pytest
from dazoo_plugin_readers.survey import survey_task
from PIL import Image

from dazoo_core import DazooError, RunConfig
from dazoo_core.errors import printable
from dazoo_core.run import Workspace

CLASSES = ["A", "A-", "a", "A+", "1", "1.0", "01", "-1", "NA", "None", "=1+1", "#2", "it's", 'say "x"', "a, b", "a;b"]
CLASSES += ["big cat", "big_cat", "café", "cafe\u0301s", "猫", "x.png", "label", "train", "[red]", "\x1b[2J", ".hidden"]
STEMS = [
    "0",
    "a b",
    " lead",
    "7 8",
    "x.jpg 3",
    "#1",
    "é猫",
    "a,b",
    "a;b",
    "it's",
    '"q"',
    "=A1",
    ".dot",
    "path",
    "\x1b[0m",
]
SUFFIXES = [".png", ".PNG", ".jpeg", "", ".png_large", ".png?w=800", ".tmp"]
CASES = 40


def awkward_images(random):
    """So few that the twenty names which a finding stores hold them all."""
    names = {(random.randrange(3), random.choice(STEMS), random.choice(SUFFIXES)) for _ in range(random.randrange(4))}
    return [(*name, random.choice(["PNG", "BMP"])) for name in sorted(names)]


def write_domain(root, domain, classes, images):
    """Each class has one plain image besides the awkward ones. Returns the class of each path from the root."""
    truth = {}
    for number, stem, suffix, kind in [*((at, "plain", ".png", "PNG") for at in range(len(classes))), *images]:
        truth[path := f"{domain}/{classes[number]}/{stem}{suffix}"] = classes[number]
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2), (len(truth), len(domain), 0)).save(content := io.BytesIO(), kind)
        (root / path).write_bytes(content.getvalue())
    return truth


def as_tree(root, truth, classes):
    return root


def as_numbered_lists(root, truth, classes, names=False):
    for shift, domain in enumerate(("lab", "field")):  # each list numbers the classes in its own way
        rows = [(path, label if names else (classes.index(label) + shift) % 3) for path, label in truth.items()]
        text = "".join(f"{path} {label}\n" for path, label in rows if path.startswith(domain))
        (root / f"{domain}.txt").write_text(text, "utf-8")
    return root


def as_named_lists(root, truth, classes):
    return as_numbered_lists(root, truth, classes, names=True)


def as_table(root, truth, classes):
    with (root / "all.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ((label, path, path.partition("/")[0]) for path, label in truth.items())
        csv.writer(file, delimiter=",;\t"[len(truth) % 3]).writerows([("label", "path", "domain"), *rows])
    return root / "all.csv"


def is_read(root, layout, random):
    """Checks one case, and returns False if it was refused."""
    classes, truth, workspace = random.sample(CLASSES, 3), {}, Workspace()
    for domain in "lab", "field":
        truth |= write_domain(root, domain, classes, awkward_images(random))
    try:
        task = workspace.task(RunConfig(data=layout(root, truth, classes), source="lab", target="field", out=root))
    except DazooError as error:
        # A list cannot tell where `x.jpg 3.png 1` ends, so there the message has the rest of the name.
        culprits = [*classes, *(Path(path).name.strip().removeprefix("x.jpg ") for path in truth)]
        assert any(printable(name) in str(error) or repr(name) in str(error) for name in culprits), error
        return False
    used = {
        path: task.classes[number]
        for samples in (task.source, task.target)
        for path, number in zip(samples.paths(), samples.labels.tolist(), strict=True)
        if number >= 0
    }
    named = [name for finding in survey_task(task, workspace) for name in finding.names]
    for path, label in truth.items():
        if str(root / path) in used:
            assert used.pop(str(root / path)) == unicodedata.normalize("NFC", label), truth
        else:
            places = printable(path), printable(path.rpartition("/")[0])
            assert any(name.endswith(places) for name in named), (path, named)
    assert not used
    return True


@pytest.mark.parametrize("layout", [as_tree, as_numbered_lists, as_named_lists, as_table])
def test_each_image_is_used_with_its_own_label_or_named(tmp_path, monkeypatch, layout):
    read = 0
    for seed in range(CASES):
        monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / f"cache {seed}"))
        read += is_read(tmp_path / str(seed), layout, Random(seed))
    assert read > CASES / 4, "Refusing everything would pass too."
