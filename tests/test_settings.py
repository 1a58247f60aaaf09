"""What each setting scores, hides and refuses."""

import csv
import math
import shutil

import pytest
import torch
import torch.nn.functional as F

import dazoo_core
from dazoo_core import Method, Needs, Outputs
from dazoo_core.testing import first_difference, toy_dataset
from dazoo_core.training.evaluation import decide
from dazoo_core.training.scoring import finite_scores, labelled_metrics


def open_set_scores(labels, predictions, known):
    predictions = torch.tensor(predictions)
    rows = F.one_hot(predictions, known + 1).float()
    outputs = Outputs(rows, predictions, rows, [str(number) for number in range(known)], torch.tensor(labels))
    return finite_scores(labelled_metrics(toy_dataset(), "open-set"), outputs)


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def open_set(quick):
    return quick | {"setting": "open-set", "known": "bars,checks"}


def test_open_set_scores_match_a_worked_example():
    # Class 0 has 3 of 4 right, class 1 has 1 of 2, and 2 of the 5 unknown images are rejected.
    scores = open_set_scores([0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2], [0, 0, 0, 2, 1, 0, 2, 2, 0, 1, 1], known=2)
    expected = {
        "os-star": 62.5,
        "unk": 40,
        "os": (75 + 50 + 40) / 3,
        "hos": 2 * 62.5 * 40 / 102.5,
        "accuracy": 600 / 11,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert next(iter(scores)) == "hos"


@pytest.mark.parametrize(
    ("predictions", "hos"),
    [([0, 1, 2], 100), ([2, 2, 2], 0), ([0, 1, 0], 0), ([1, 0, 0], 0)],
    ids=["all right", "rejects all", "rejects none", "all wrong"],
)
def test_hos_needs_both_known_and_unknown_images_right(predictions, hos):
    assert open_set_scores([0, 1, 2], predictions, known=2)["hos"] == hos


def test_a_known_class_that_the_target_lacks_does_not_lower_the_scores():
    scores = open_set_scores([0, 2, 3, 3], [0, 2, 3, 1], known=3)
    assert (scores["os-star"], scores["hos"]) == pytest.approx((100, 200 / 3))


def test_a_target_without_unknown_images_gets_no_hos():
    scores = open_set_scores([0, 1], [0, 2], known=2)
    assert scores["os-star"] == 50
    assert not {"hos", "unk"} & scores.keys()


def test_the_rejection_rule_answers_unknown_below_the_threshold():
    probabilities = torch.tensor([[0.875, 0.125], [0.25, 0.75], [0.375, 0.625]])
    predictions, confidence = decide(probabilities, classes=2, threshold=0.75)
    assert predictions.tolist() == [0, 1, 2]
    assert confidence.tolist() == [0.875, 0.75, 0.375]
    assert decide(probabilities, classes=2, threshold=None)[0].tolist() == [0, 1, 1]


def test_a_method_with_its_own_unknown_output_is_not_thresholded():
    probabilities = torch.tensor([[0.4, 0.3, 0.3], [0.3, 0.3, 0.4]])
    assert decide(probabilities, classes=2, threshold=0.8)[0].tolist() == [0, 2]


@pytest.mark.parametrize("method", ["source-only", "dann", "mcc"])
def test_closed_set_methods_share_the_threshold_and_it_changes_no_weight(open_set, tmp_path, method):
    for name, threshold in ("lenient", 0.5), ("strict", 0.999999):
        dazoo_core.train(**open_set | {"out": tmp_path / name, "steps": 2}, method=method, threshold=threshold)
    lenient, strict = (
        {row["prediction"] for row in read_rows(tmp_path / name / "predictions.csv")} for name in ("lenient", "strict")
    )
    assert lenient <= {"bars", "checks"}
    assert strict == {"unknown"}
    assert first_difference(tmp_path / "lenient", tmp_path / "strict") is None


@pytest.mark.parametrize("method", ["source-only", "osbp"])
def test_predictions_say_unknown_and_agree_with_the_scores_and_the_saved_model(open_set, method):
    result = dazoo_core.train(**open_set | {"steps": 60}, method=method, threshold=0.99)
    rows = read_rows(open_set["out"] / "predictions.csv")

    def recall(folder, answer):
        own = [row["prediction"] == answer for row in rows if folder in row["path"].split("/")[-2]]
        return 100 * sum(own) / len(own)

    known, unknown = (recall("bars", "bars") + recall("checks", "checks")) / 2, recall("columns", "unknown")
    assert {row["prediction"] for row in rows} == {"bars", "checks", "unknown"}
    assert result.scores["green"]["hos"] == pytest.approx(2 * known * unknown / (known + unknown))
    again = dazoo_core.predict(dazoo_core.load(open_set["out"]), open_set["data"] / "green", device="cpu")
    assert {row.path: row.prediction for row in again} == {row["path"]: row["prediction"] for row in rows}


def test_source_images_of_other_classes_do_not_reach_open_set_training(open_set, tmp_path):
    without = shutil.copytree(open_set["data"], tmp_path / "without")
    shutil.rmtree(without / "red" / "columns")
    dazoo_core.train(**open_set)
    dazoo_core.train(**open_set | {"data": without, "known": (), "out": tmp_path / "other"})
    assert first_difference(open_set["out"], tmp_path / "other") is None


def test_known_classes_may_be_typed_in_any_order_case_and_spacing(open_set, tmp_path):
    clean = dazoo_core.train(**open_set)
    typed = dazoo_core.train(**open_set | {"known": " Checks , BARS,checks,", "out": tmp_path / "typed"})
    assert typed.scores == clean.scores
    assert first_difference(open_set["out"], tmp_path / "typed") is None


@pytest.mark.parametrize("method", ["source-only", "ddaig"])
def test_in_generalization_the_target_changes_neither_weights_nor_the_chosen_step(quick, tmp_path, method):
    task = quick | {"data": toy_dataset(domains=4), "source": "red,green", "setting": "generalization", "steps": 4}
    blue, grey = (
        dazoo_core.train(**task | {"target": target, "out": tmp_path / target}, method=method)
        for target in ("blue", "grey")
    )
    assert blue.selection == grey.selection
    assert blue.selection["rule"] == "source-validation"
    assert first_difference(tmp_path / "blue", tmp_path / "grey") is None
    assert not blue.counts["target"]["blue"]["scored_images_seen_unlabelled"]


def test_in_generalization_no_target_image_meets_the_network_until_training_ends(quick):
    events = []

    class Watched(Method):
        settings = ("generalization",)
        needs = Needs(target=False)

        def embed(self, inputs):
            red, _, blue = inputs.mean((2, 3)).T
            events.extend(["target"] * int((blue > red).sum()))
            return super().embed(inputs)

        def step(self, batch, ctx):
            events.append("step")
            for read in (lambda: batch.target, lambda: ctx.sweep("target")):
                with pytest.raises(LookupError):
                    read()
            yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}

    dazoo_core.train(**quick | {"target": "blue"}, setting="generalization", method=Watched)
    assert events == ["step"] * quick["steps"] + ["target"] * 60


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--method osbp", ["osbp", "closed-set", "open-set"]),
        ("--method dann --setting generalization", ["dann", "generalization"]),
        ("--method tffn --setting generalization --source red,blue", ["tffn", "generalization"]),
        ("--method ddaig --setting clustering --source red,blue", ["ddaig", "clustering"]),
        ("--setting open-set --known bars,chekcs", ["chekcs", "checks"]),
        ("--setting open-set --known bars", ["two or more classes", "bars"]),
        ("--known bars,checks", ["--known", "--setting open-set"]),
        ("--method tffn", ["tffn", "2 source domains"]),
        ("--method tffn --source red,Red", ["tffn", "2 different sources"]),
        ("--method ddaig --setting generalization", ["ddaig", "2 source domains"]),
        ("--method ddaig --source red,blue --tune head", ["ddaig", "--tune all"]),
        ("--method ddaig --source red,blue --tune 1", ["ddaig", "--tune all"]),
    ],
)
def test_an_impossible_run_is_refused_by_name_before_training(cli, toy_folder, tmp_path, options, named):
    source = [] if "--source" in options else ["--source", "red"]
    shared = ["--target", "green", "--backbone", "digit-net", "--size", 16, "--steps", 1, "--out", tmp_path / "run"]
    status, printed = cli("train", toy_folder, *source, *shared, *options.split())
    printed = " ".join(printed.split())
    assert status != 0
    assert [words for words in named if words not in printed] == []
    assert "Traceback" not in printed
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("grid", "reasons"),
    [
        ({"tasks": "red:green"}, {"osbp": "closed-set", "tffn": "2 source domains", "ddaig": "2 source domains"}),
        ({"tasks": "red+blue:green", "tune": "head"}, {"osbp": "closed-set", "ddaig": "frozen trunk"}),
        ({"setting": "generalization"}, dict.fromkeys(["dann", "osbp", "tffn"], "generalization")),
        ({"tasks": "red+blue:green", "setting": "open-set", "known": "bars,checks"}, {}),
    ],
    ids=["one source", "frozen trunk", "generalization", "open-set"],
)
def test_a_grid_marks_the_cells_that_cannot_run_and_runs_the_rest(toy_folder, tmp_path, grid, reasons):
    methods = ["source-only", "dann", "osbp", "tffn", "ddaig"]
    small = {"backbones": "digit-net", "size": 16, "steps": 1, "batch": 4, "device": "cpu", "jobs": 1}
    cells = dazoo_core.bench(data=toy_folder, methods=methods, out=tmp_path, **small, **grid)
    rows = read_rows(tmp_path / "results.csv")
    assert {(row["method"], row["status"]) for row in rows} == {
        (name, "not-applicable" if name in reasons else "done") for name in methods
    }
    assert all(reasons.get(cell.columns["method"], "") in cell.reason for cell in cells)
    assert all(bool(row["value"]) == (row["status"] == "done") for row in rows)
    assert all(math.isfinite(float(row["value"] or 0)) for row in rows)
