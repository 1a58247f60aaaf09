"""Target labels cannot reach training."""

import csv
import random
import shutil
from pathlib import Path

import pytest
import torch.nn.functional as F

import dazoo_core
from dazoo_core import DazooError, Method
from dazoo_core.testing import first_difference


def answers_by_content(run):
    with (run / "predictions.csv").open() as file:
        return {Path(r["path"]).read_bytes(): (r["prediction"], r["confidence"]) for r in csv.DictReader(file)}


def scrambled_copy(toy_folder, root):
    """Deals the target's images into other class folders, under names that repeat across classes."""
    shutil.copytree(toy_folder, root)
    files = sorted((root / "green").glob("*/*.png"))
    contents = [file.read_bytes() for file in files]
    random.Random(0).shuffle(contents)
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content)
    return root


@pytest.mark.parametrize("tune", ["all", "head"])
def test_moving_target_images_between_classes_changes_no_prediction(quick, tmp_path, tune):
    quick |= {"method": "mcc", "tune": tune, "steps": 20}
    one = dazoo_core.train(**quick)
    moved = quick | {"data": scrambled_copy(quick["data"], tmp_path / "moved"), "out": tmp_path / "other"}
    other = dazoo_core.train(**moved)
    assert first_difference(quick["out"], moved["out"]) is None
    assert one.selection == other.selection
    assert answers_by_content(quick["out"]) == answers_by_content(moved["out"])


def test_a_target_without_labels_gives_the_same_model_and_no_scores(quick, tmp_path):
    flat = shutil.copytree(quick["data"], tmp_path / "flat")
    for file in list((flat / "green").glob("*/*.png")):
        file.rename(flat / "green" / f"{file.parent.name}-{file.name}")
    labelled = dazoo_core.train(**quick, method="dann")
    unlabelled = dazoo_core.train(**quick | {"data": flat, "out": tmp_path / "other"}, method="dann")
    assert labelled.scores and unlabelled.scores == {}
    assert answers_by_content(quick["out"]) == answers_by_content(tmp_path / "other")


def test_a_method_is_handed_no_target_label(quick):
    seen = []

    class Curious(Method):
        def step(self, batch, ctx):
            seen.append((hasattr(batch.target, "labels"), ctx.sweep("target").labels, ctx.feed("target").labels))
            yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}

    dazoo_core.train(**quick | {"steps": 1}, method=Curious)
    assert seen == [(False, None, None)]


def test_a_domain_cannot_be_both_source_and_target(quick):
    with pytest.raises(DazooError, match="both a source and a target"):
        dazoo_core.train(**quick | {"source": "red,Green"})


def test_the_seed_decides_the_result(quick, tmp_path):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        dazoo_core.train(**quick | {"out": tmp_path / name}, seed=seed, augment="standard")
    assert first_difference(tmp_path / "a", tmp_path / "b") is None
    assert first_difference(tmp_path / "a", tmp_path / "c") is not None
