"""The guide and the notebook, followed step by step with a tiny network in place of the usual ones."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

import dazoo_core

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[1] / "docs"
TINY = {"adapt": {"backbones": "digit-net", "size": 16}, "distill": {"backbone": "digit-net", "size": 16, "steps": 30}}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"))


def label_as_a_user_would():
    with Path("runs/site/to-label.csv").open(newline="") as file:
        rows = [f"{row['path']},{Path(row['path']).parent.name},{row['purpose']}" for row in csv.DictReader(file)]
    Path("labels.csv").write_text("\n".join(["path,label,purpose", *rows]))


def test_the_guide_ends_in_a_file_that_answers_as_the_small_model_does(toy_folder, cli):
    for name, domain in {"old-site": "red", "new-site": "green", "next-week": "blue"}.items():
        shutil.copytree(toy_folder / domain, name)
    Image.open("new-site/checks/0.png").save("one.jpg", quality=100)
    for line in blocks("guide.md", "sh"):
        _, command, *arguments = shlex.split(line)
        if "--labels" in arguments:
            label_as_a_user_would()
        options = {} if "--start" in arguments else TINY.get(command, {})
        status, printed = cli(command, *arguments, *(f"--{name}={value}" for name, value in options.items()))
        assert status == 0, printed

    Path("prepare.py").write_text(*blocks("models.md", 'python title="prepare.py"'))
    exec(*blocks("guide.md", "python"), names := {})
    (expected,) = dazoo_core.predict("runs/small", "one.jpg")
    assert names["answer"] == expected.prediction == "checks"
    assert names["probabilities"].max() == pytest.approx(expected.confidence, abs=1e-4)
    assert json.loads(Path("runs/site/adapt.json").read_text())["estimate"]["labels"] > 0
    assert dazoo_core.load("runs/next-week").classes == dazoo_core.load("runs/small").classes


def test_the_notebook_runs():
    names = {}
    for cell in json.loads((DOCS / "guide.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec("".join(cell["source"]), names)
        if "parameters" in cell["metadata"].get("tags", ()):
            names |= {"IMAGES": 120, "ADAPT": TINY["adapt"], "DISTILL": TINY["distill"]}
    assert names["answers"] == [row.prediction for row in dazoo_core.predict("guide/small", names["paths"])]
    assert names["outcome"].estimate.labels == 30
