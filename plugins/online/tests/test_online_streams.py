"""Whole streams, through the trainer."""

import csv
from dataclasses import replace

import pytest
import torch
from PIL import ImageOps

from dazoo_core import load, train
from dazoo_core.testing import toy_dataset

METHODS = ("tent", "adabn", "eata", "sar", "cotta", "roid", "t3a", "lame")
DATA = toy_dataset(images=8)
COMMON = {"target": "green,blue", "batch": 12, "device": "cpu", "precision": "fp32", "select": "last"}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    train(**COMMON, data=DATA, source="red", backbone="digit-net", size=16, steps=10, out=folder)
    return folder


def answers(start, out, data=DATA, **options):
    """The answers for each domain of the stream."""
    train(**COMMON, data=data, start=start, setting="online", out=out, **options)
    with (out / "predictions.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [[row for row in rows if row["path"].startswith(domain)] for domain in ("green", "blue")]


@pytest.mark.parametrize("method", METHODS)
def test_no_answer_depends_on_a_later_batch(method, start, tmp_path):
    red, green, blue = DATA.domains
    inverted = replace(blue, reader=lambda index: ImageOps.invert(blue.reader(index)))
    early, late = answers(start, tmp_path / "one", method=method)
    same_early, other_late = answers(
        start, tmp_path / "two", replace(DATA, domains=[red, green, inverted]), method=method
    )
    assert len(early) == 24
    assert early == same_early
    assert late != other_late


@pytest.mark.parametrize("statistics", ["source", "moving", "batch"])
def test_batch_norm_follows_the_stream_unless_it_keeps_the_sources_statistics(statistics, start, tmp_path):
    answers(start, tmp_path, method="lame", options={"statistics": statistics})
    before, after = (load(run).method.state_dict() for run in (start, tmp_path))
    kept = {torch.equal(before[key], after[key]) for key in before if key.endswith("running_mean")}
    assert kept == {statistics == "source"}


def test_a_saved_model_holds_no_teacher(start, tmp_path):
    answers(start, tmp_path, method="cotta", options={"views": 1})
    sizes = [sum(tensor.numel() for tensor in load(run).method.state_dict().values()) for run in (start, tmp_path)]
    assert sizes[0] == sizes[1]
