"""What goes wrong for users of similar libraries, each brought out by a small input."""

import csv
import json
import math
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import safetensors.torch
import timm
import torch
import torch.nn.functional as F
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_parallel.jobs import worker_environment

import dazoo_core
import dazoo_core.data
from dazoo_core import DazooError, Method, load, load_dataset, train
from dazoo_core.testing import first_difference

CLASSES = ["bars", "checks", "columns"]
FROM_A_WHEEL = """
import importlib, os, pkgutil
from importlib import metadata
import dazoo_core
from dazoo_core.testing import toy_dataset

assert dazoo_core.__file__.startswith(os.getcwd())
for name in {point.module.partition(".")[0] for point in metadata.entry_points(group="dazoo")}:
    for module in pkgutil.walk_packages(getattr(importlib.import_module(name), "__path__", ()), f"{name}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
dazoo_core.train(data=toy_dataset(), source="red", target="green", backbone="digit-net", size=16, steps=2, out="run")
"""


@pytest.fixture
def own(quick, tmp_path):
    """A copy of the toy folder that a test may change, and that `quick` now reads."""
    quick["data"] = shutil.copytree(quick["data"], tmp_path / "own", ignore=shutil.ignore_patterns("blue", "1?.png"))
    return quick["data"]


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)


def flags(options):
    return [f"--{key}={value}" for key, value in options.items() if key != "data"]


def flatten(domain):
    for file in list(domain.glob("*/*.png")):
        file.rename(domain / f"{file.parent.name}-{file.name}")


def write_list(root, domain, numbers):
    files = sorted((root / domain).glob("*/*.png"))
    (root / f"{domain}.txt").write_text("".join(f"{f.relative_to(root)} {numbers[f.parent.name]}\n" for f in files))


def test_01_folders_an_images_level_and_lists_give_the_same_samples(own, tmp_path, offline):
    def samples(root):
        domain = load_dataset(root).domain("Real World")
        return sorted((label, Path(path).read_bytes()) for path, label in zip(domain.paths, domain.labels, strict=True))

    (own / "red").rename(own / "Real World")
    expected = samples(own)
    shutil.copytree(own / "Real World", tmp_path / "deep/Real World/images")
    write_list(own, "Real World", {"bars": 2, "checks": 0, "columns": 1})
    assert samples(tmp_path / "deep") == samples(own) == expected
    pytest.importorskip("dazoo_plugin_datasets")
    with pytest.raises(DazooError, match=r"Searched: .*absent.*https://faculty"):
        load_dataset(f"office31:{tmp_path / 'absent'}")


@pytest.mark.parametrize(
    ("status", "body", "length", "cause"),
    [(404, b"", 0, "404"), (200, b"<html>Sign in", 13, "web page"), (200, b"half", 8, "stopped before its end")],
)
def test_02_a_failed_download_leaves_no_data_set(cli, tmp_path, monkeypatch, status, body, length, cause):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    pytest.importorskip("dazoo_plugin_datasets")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        ended = cli("data", "fetch", "visda", "--out", tmp_path, "--mirror", f"http://127.0.0.1:{server.server_port}")
    assert ended[0] == 1 and cause in ended[1]
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size]


def test_03_own_images_train_with_one_command(own, quick, tmp_path, cli):
    for domain, name in ("red", "source"), ("green", "target"):
        for number, label in enumerate(CLASSES[:2]):
            shutil.copytree(own / domain / label, tmp_path / name / str(number))
    quick |= {"source": tmp_path / "source", "target": tmp_path / "target"}
    status, printed = cli("train", *flags(quick))
    assert status == 0 and "target: accuracy" in printed
    flatten(tmp_path / "target")
    status, printed = cli("train", *flags(quick | {"out": tmp_path / "flat"}))
    assert status == 0 and "no labels" in printed and "accuracy" not in printed
    assert len((tmp_path / "flat/predictions.csv").read_text().splitlines()) == 21


def test_04_label_numbers_cannot_drift_from_names(own, quick, tmp_path):
    shutil.move(own / "green/checks", tmp_path / "checks")
    write_list(own, "red", {"bars": 2, "checks": 0, "columns": 1})
    write_list(own, "green", {"bars": 0, "columns": 1})
    assert train(**quick | {"steps": 200}).scores["green"]["accuracy"] > 90
    assert load(quick["out"]).classes == CLASSES
    shutil.move(tmp_path / "checks", own / "green/zebra")
    (own / "green.txt").unlink()
    with pytest.raises(DazooError, match=r"zebra.*open-set"):
        train(**quick | {"out": tmp_path / "other"})


def test_05_clutter_is_no_data_and_a_cut_off_image_is_named(own, quick):
    for folder in (own, own / "red"):
        (folder / ".DS_Store").write_bytes(b"\0")
        (folder / "raw").mkdir()
        shutil.copytree(own / "green/bars", folder / ".ipynb_checkpoints")
    assert {d.name: sorted(set(d.labels)) for d in load_dataset(own).domains} == {"green": CLASSES, "red": CLASSES}
    cut = own / "red/bars/cut.jpg"
    open_image(str(own / "red/bars/0.png")).resize((64, 64)).save(cut)
    cut.write_bytes(cut.read_bytes()[:700])
    with pytest.raises(DazooError, match=r"1 of the images .*cut\.jpg"):
        train(**quick)
    assert not quick["out"].exists()


def test_06_target_labels_do_not_pick_the_checkpoint(own, quick, tmp_path):
    first = train(**quick, method="mcc")
    for old, new in ("bars", "held"), ("checks", "bars"), ("held", "checks"):
        (own / "green" / old).rename(own / "green" / new)
    second = train(**quick | {"out": tmp_path / "shuffled"}, method="mcc")
    assert first_difference(quick["out"], tmp_path / "shuffled") is None
    assert first.selection == second.selection and not first.selection["oracle"]
    assert train(**quick | {"out": tmp_path / "oracle"}, select="oracle").selection["oracle"]


@pytest.mark.parametrize("rule", ["source-validation", "information-maximisation"])
def test_07_a_checkpoint_is_chosen_without_target_labels(own, quick, rule):
    flatten(own / "green")
    result = train(**quick, select=rule, evaluations=3)
    best = max(reversed(result.history), key=lambda record: record["rules"][rule])
    assert len(result.history) == 3 and result.counts["validation"] == 3
    assert (result.selection["rule"], result.selection["step"]) == (rule, best["step"])


def test_08_each_score_says_what_it_is(own, quick):
    class Constant(Method):
        def step(self, batch, ctx):
            yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}

        def classify(self, features):
            return 0 * self.head(features) + torch.tensor([1.0, 0, 0])

    shutil.rmtree(own / "green/columns")
    for file in [own / "green/bars/0.png", *sorted((own / "green/checks").iterdir())[1:]]:
        file.unlink()
    result = train(**quick, method=Constant)
    assert result.scores == {"green": {"accuracy": 90, "per-class-accuracy": 50}}
    counts = result.counts["target"]["green"]
    assert (counts["scored"], counts["scored_split"], counts["scored_images_seen_unlabelled"]) == (10, "all", True)


def test_09_a_seed_repeats_and_tables_state_their_spread(grid, grid_values, tmp_path, cli):
    grid["tasks"] = "red:green"
    printed = " ".join(cli("bench", grid["data"], *flags(grid), "--seeds=0,1,2")[1].split())
    assert "3 seeds" in printed and "standard deviation" in printed and "±" in printed
    dazoo_core.bench(**grid | {"out": tmp_path / "again"}, seeds=[1])
    (rows, predictions), (row_again, again) = grid_values(grid["out"]), grid_values(tmp_path / "again")
    assert again.items() <= predictions.items() and all(row in rows for row in row_again)


def test_10_a_result_file_alone_repeats_the_run(quick, tmp_path):
    first = train(**quick, method="dann", options={"weight": 0.3}, seed=4)
    config = json.loads((quick["out"] / "result.json").read_text())["config"]
    assert config["options"]["weight"] == 0.3
    assert train(**config | {"out": tmp_path / "again"}).scores == first.scores
    assert first_difference(quick["out"], tmp_path / "again") is None


def test_11_a_nan_loss_fails_by_step_and_enters_no_table(grid):
    """That every method's defaults learn an easy shift is the kit's `learns`, in test_conformance."""

    class Diverging(Method):
        def step(self, batch, ctx):
            loss = F.cross_entropy(self(batch.source.inputs), batch.source.labels)
            yield {"source": loss * (math.nan if ctx.step == 6 else 1)}

    (cell,) = dazoo_core.bench(**grid | {"methods": [Diverging], "tasks": "red:green"})
    assert cell.status == "failed" and "step 7" in cell.reason
    with (grid["out"] / "results.csv").open() as file:
        assert [(row["status"], row["value"]) for row in csv.DictReader(file)] == [("failed", "")]


def test_12_mdds_two_terms_are_the_papers():
    disparity_loss = pytest.importorskip("dazoo_plugin_mdd.method").disparity_loss
    logits = torch.eye(3)[[0, 1, 2, 0]]
    adversary = torch.zeros(4, 3, requires_grad=True)
    loss = disparity_loss(logits, adversary, margin=4)
    loss.backward()
    assert loss.item() == pytest.approx(4 * math.log(3) - math.log(2 / 3))
    assert (adversary.grad * logits).sum(dim=1).sign().tolist() == [-1, -1, 1, 1]
    assert disparity_loss(1e4 * logits, 1e4 * logits, margin=4).isfinite()


def test_13_frozen_batch_norm_stays_put_and_is_recorded(quick, tmp_path):
    def means(model):
        return torch.cat([layer.running_mean for layer in model.method.backbone.batch_norms()])

    quick |= {"backbone": "test_resnet", "weights": "random", "size": 32, "steps": 4, "evaluations": 2}
    assert train(**quick, freeze_bn=True).config["freeze_bn"] is True
    assert not means(load(quick["out"])).any()
    train(**quick | {"out": tmp_path / "free"})
    before = means(model := load(tmp_path / "free"))
    dazoo_core.evaluate(model, quick["data"] / "blue")
    assert before.any() and torch.equal(means(model), before)


@pytest.mark.parametrize(
    ("backbone", "width"),
    [
        ("mobilenetv4_conv_small", 1280),
        ("test_vit", 64),
        pytest.param("swin_tiny_patch4_window7_224", 768, marks=pytest.mark.slow),
        pytest.param("resnet10t", 512, marks=pytest.mark.slow),
    ],
)
def test_14_the_feature_width_is_measured(own, quick, backbone, width):
    result = train(
        **quick | {"backbone": backbone, "size": 32, "steps": 1, "batch": 4}, weights="random", select="last"
    )
    assert "accuracy" in result.scores["green"] and load(quick["out"]).method.backbone.width == width


def test_15_local_weights_load_offline_and_wrong_ones_fail(quick, tmp_path, offline):
    weights, file = timm.create_model("test_resnet").state_dict(), str(tmp_path / "weights.safetensors")
    safetensors.torch.save_file(weights, file)
    quick |= {"weights": file, "size": 32, "tune": "head"}
    train(**quick | {"backbone": "test_resnet"})
    saved = load(quick["out"]).trunk.state_dict().values()
    assert any(torch.equal(tensor, weights["layer1.0.conv1.weight"]) for tensor in saved)
    with pytest.raises(DazooError, match="does not fit test_vit"):
        train(**quick | {"backbone": "test_vit", "out": tmp_path / "other"})


def test_16_a_bare_model_name_is_recorded_with_its_tag(own, quick):
    result = train(**quick | {"backbone": "vit_tiny_patch16_224", "steps": 1}, weights="random", tune="head")
    published = timm.get_pretrained_cfg("vit_tiny_patch16_224")
    assert result.config["backbone"] == f"vit_tiny_patch16_224.{published.tag}"
    assert result.versions["timm"] == timm.__version__
    assert load(quick["out"]).facts["preprocessing"]["mean"] == list(published.mean) == [0.5] * 3


def test_17_a_dry_run_lists_exactly_the_cells_asked_for(own, grid, cli):
    for name in ("blue", "grey"):
        shutil.copytree(own / "green", own / name)
    grid |= {"methods": "source-only,dann", "tasks": "leave-one-out", "seeds": "0,1"}
    printed = cli("bench", own, *flags(grid), "--dry-run")[1]
    assert "16 cells" in printed and printed.count(" seed ") == 16
    assert not list(grid["out"].glob("runs/*"))


@pytest.mark.slow
def test_18_the_built_wheel_imports_and_trains_outside_the_source_tree(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, Path(__file__).parents[1]], check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    ended = subprocess.run([sys.executable, "-c", FROM_A_WHEEL], cwd=tmp_path / "site", capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert (tmp_path / "site/run/result.json").is_file()


def test_19_jobs_spread_over_devices_and_a_cpu_works(grid, monkeypatch):
    assert [cell.status for cell in dazoo_core.bench(**grid, seeds=[0, 1])] == ["done"] * 4
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices = [worker_environment(worker, 2, 1)["CUDA_VISIBLE_DEVICES"] for worker in range(4)]
    assert devices == ["0", "1", "0", "1"]
