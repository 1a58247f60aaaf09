"""What is made to be shared holds no folders of the user's machine, and nothing of single images."""

import shutil

import pytest
import torch
from dazoo_plugin_identity.labels import short_labels, without_folders

from dazoo_core import Task, available, bench
from dazoo_core.nn import TrainingState
from dazoo_core.run import build_backbone, method_class, split_backbone

PLUGIN = """
from dazoo_core import Method, MethodConfig

class Mine(Method):
    config: MethodConfig

    def step(self, batch, ctx):
        yield {"source": self(batch.source.inputs).square().mean()}

class Failing(Mine):
    def step(self, batch, ctx):
        open(__file__ + ".missing")
"""


def test_models_reports_and_pictures_name_no_folder(grid, plugin_files, tmp_path, cli):
    data = shutil.copytree(grid["data"], (private := tmp_path / "Jo Secret") / "toy")
    (private / "mine.py").write_text(PLUGIN)
    plugin_files(private / "mine.py")
    torch.save(build_backbone("digit-net", 16).network.state_dict(), private / "w.pt")
    options = {"data": data, "backbones": f"digit-net@{private}/w.pt", "out": private / "grid", "tasks": "red:green"}
    done, failed = bench(**grid | options | {"methods": "mine,failing"})
    assert "Secret" in failed.reason and "Secret" in done.key.backbone
    shared = tmp_path / "shared"
    assert cli("report", private / "grid", "--format", "all", "--out", shared)[0] == 0
    assert cli("embed", done.folder, "--images", 4, "--out", private / "features.svg")[0] == 0
    files = [*shared.rglob("*.*"), *private.rglob("*.safetensors"), private / "features.svg"]
    assert [path.name for path in files if b"Secret" in path.read_bytes()] == []
    assert all(text in (shared / "report.csv").read_text("utf-8") for text in ("digit-net@w.pt", "mine.py.missing"))


def test_labels_keep_what_sets_them_apart():
    short = ["n@a/best.pt", "n@b/best.pt", "n@last.pt", "hf:google/siglip", "hf:mine@w.pt", "default/lr=1"]
    labels = ["n@/x/a/best.pt", "n@~/b/best.pt", r"n@C:\x\last.pt", short[3], "hf:/x/mine/@../w.pt", short[5]]
    assert list(short_labels(labels).values()) == short
    message = "Cannot read '/mnt/a/1.png' or C:\\Users\\me\\2.png. See https://example.org/a/b, and/or retry."
    assert without_folders(message) == "Cannot read '1.png' or 2.png. See https://example.org/a/b, and/or retry."


@pytest.mark.parametrize("name", [method["name"] for method in available("methods")])
def test_a_saved_model_has_no_tensor_with_a_row_for_each_image(name):
    cls = method_class(name)[0]
    images = {"source_images": 983, "target_images": 977}  # primes, which no layer has for its width
    task = Task(classes=("a", "b", "c"), setting=cls.settings[0], sources=2, size=16, tune="all", **images)
    method = cls(split_backbone("digit-net", "all", 16).encoder, task, cls.config_class()())
    for module in method.modules():
        if isinstance(module, TrainingState):
            module.clear()
    assert [key for key, tensor in method.state_dict().items() if {*images.values()} & {*tensor.shape}] == []
