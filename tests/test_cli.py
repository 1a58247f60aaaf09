import csv
import json

import pytest


@pytest.fixture
def train(cli, quick):
    arguments = [part for key, value in quick.items() if key != "data" for part in (f"--{key}", value)]
    return lambda *more: cli("train", quick["data"], *arguments, *more)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stpes", 3], "--steps"),
        (["--steps", "many"], "Bad value 'many' for steps"),
        (["--tune", "some"], "give 'all', 'head', 'lora' or the number"),
        (["--tune", 9], "digit-net has 4 stages"),
        (["--method", "mcc", "--set", "method.wieght=2"], "Did you mean 'weight'"),
        (["--method", "mcc", "--set", "method.weight=-1"], "Bad value -1 for mcc.weight"),
        (["--method", "mcc", "--set", "dann.weight=1"], "Unknown method in --set 'dann'"),
        (["--set", "weight"], "method.OPTION=VALUE"),
        (["--target", "gren"], "Unknown domain 'gren'. Did you mean 'green'"),
        (["--method", "mcccc"], "Unknown method 'mcccc'"),
        (["--method", "cdan:entorpy"], "Did you mean 'entropy'"),
        (["--backbone", "resnet81"], "Unknown backbone 'resnet81'"),
        (["--backbone", "resnet18.tv"], "resnet18.tv_in1k"),
        (["--backbone", "test_vit@random", "--size", 40], "Use --size 32"),
        (["--backbone", "inception_v3@random"], "cannot take images of 16 px"),
        (["--size", 8], "16 to 128 px"),
        (["--device", "gpu"], "Cannot use the device 'gpu'"),
        (["--select", "accuracy"], "needs target labels"),
        (["--augment", "wild"], "Unknown augmentation"),
        (["--source", ""], "needs at least 1 source domain"),
        (["--set", "method.lr=1e30"], "became NaN or infinite at step"),
    ],
)
def test_bad_input_ends_in_one_clear_message(train, quick, arguments, message):
    status, printed = train(*arguments)
    assert status != 0
    assert message in printed
    assert "Traceback" not in printed
    assert not (quick["out"] / "result.json").exists()


def test_debug_shows_the_exception(train):
    with pytest.raises(Exception, match="Unknown domain"):
        train("--target", "nowhere", "--debug")


def test_a_domain_smaller_than_the_batch_trains(train, quick):
    status, printed = train("--batch", 128, "--method", "dann", "--set", "method.weight=0.5", "--steps", 2)
    result = json.loads((quick["out"] / "result.json").read_text())
    assert status == 0
    assert f"accuracy {result['scores']['green']['accuracy']:.1f}" in printed
    assert result["config"]["options"]["weight"] == 0.5


def test_a_failed_attempt_does_not_block_its_folder(train):
    assert train("--set", "method.lr=1e30")[0] == 1
    assert train()[0] == 0


def test_bench_prints_a_table_and_writes_one_row_for_each_cell_and_metric(cli, toy_folder, tmp_path):
    grid = ["--methods", "source-only,mcc", "--backbones", "digit-net", "--tune", "head", "--size", 16, "--steps", 5]
    status, printed = cli("bench", toy_folder, *grid, "--set", "mcc.weight=2", "--out", tmp_path)
    with (tmp_path / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "accuracy"]
    assert status == 0
    assert len(rows) == 12
    assert {row["status"] for row in rows} == {"done"}
    assert f"{sum(float(row['value']) for row in rows if row['method'] == 'mcc') / 6:.1f}" in printed


@pytest.mark.parametrize("kind", ["methods", "backbones", "datasets", "metrics", "plugins"])
def test_lists_are_json_objects_with_names(cli, kind):
    status, printed = cli("list", kind, "--json")
    assert status == 0
    assert all(entry["name"] for entry in json.loads(printed))


def test_info_shows_paper_options_and_defaults(cli):
    facts = json.loads(cli("info", "mcc", "--json")[1])
    options = {option["name"]: option for option in facts["options"]}
    assert "ECCV 2020" in facts["paper"]
    assert options["temperature"]["default"] == 2.5
    assert all(option["description"] for option in options.values())
    assert "resnet18.tv_in1k" in cli("info", "resnet18.tv_in1k")[1]
