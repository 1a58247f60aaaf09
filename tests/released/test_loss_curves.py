"""One method of each family still trains to the losses that were recorded, first by release 0.1.0."""

import json
from pathlib import Path

import pytest

from dazoo_core import train
from dazoo_core.run.identity import TRAINER_VERSION

CURVES = json.loads(Path(__file__).with_name("loss-curves.json").read_text())
REMEDY = (
    "Training gives other numbers than it did. If the core changed on purpose, raise TRAINER_VERSION, so that stored "
    "results are trained again. Then record the curves anew, as tests/released/record.py says."
)


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: curve["run"]["method"])
def test_the_losses_are_those_recorded_for_this_trainer_version(curve, released):
    assert curve["trainer_version"] == TRAINER_VERSION, REMEDY
    train(**curve["run"], out="new")
    points = map(json.loads, Path("new/curves.jsonl").read_text().splitlines())
    expected = [pytest.approx(losses, rel=1e-3, abs=1e-5) for losses in curve["losses"]]
    assert [point["losses"] for point in points] == expected, REMEDY
