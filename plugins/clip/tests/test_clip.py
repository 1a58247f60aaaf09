import json

import open_clip
import pytest
import torch

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone

TEXT = {"context_length": 16, "width": 16, "heads": 2, "layers": 1}
VISION = {
    "tiny-vit": {"image_size": 32, "layers": 3, "width": 32, "head_width": 16, "patch_size": 8},
    "tiny-resnet": {"image_size": 32, "layers": [1, 1, 1, 1], "width": 8, "patch_size": None},
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """For each small architecture, a model and the file of its weights."""
    folder, models = tmp_path_factory.mktemp("clip"), {}
    for name, vision in VISION.items():
        (folder / f"{name}.json").write_text(json.dumps({"embed_dim": 24, "vision_cfg": vision, "text_cfg": TEXT}))
        open_clip.add_model_config(folder / f"{name}.json")
        torch.manual_seed(0)
        model = open_clip.create_model(name).eval()
        torch.save(model.state_dict(), folder / f"{name}.pt")
        models[name] = model, str(folder / f"{name}.pt")
    return models


@pytest.mark.parametrize("name", VISION)
def test_every_tune_mode_computes_the_image_embedding(saved, name):
    model, file = saved[name]
    backbone, images = build_backbone(f"clip:{name}@{file}"), torch.rand(2, 3, 32, 32)
    mean, std = (
        torch.tensor(own).view(3, 1, 1) for own in (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    )
    expected = 10 * model.encode_image((images - mean) / std, normalize=True)
    for tune in ("all", "head", 2):
        trunk, encoder = backbone.split(tune)
        torch.testing.assert_close(encoder.eval()(trunk(images) if trunk else images), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("given", "prompt"), [("text", "A photo of a {}"), ("text:{label}, drawn", "{}, drawn")])
def test_a_run_starts_as_the_zero_shot_classifier(saved, quick, given, prompt):
    model, file = saved["tiny-vit"]
    options = {"backbone": "clip:tiny-vit", "weights": file, "size": None, "steps": 1, "options": {"lr": 1e-12}}
    dazoo_core.train(**quick | options, head_init=given, tune="head")
    loaded, images = dazoo_core.load(quick["out"]), torch.rand(4, 3, 32, 32)
    tokens = open_clip.get_tokenizer("tiny-vit")([prompt.format(name) for name in loaded.classes])
    expected = model.get_logits(loaded.trunk[0](images), tokens)[0].softmax(dim=1)
    torch.testing.assert_close(loaded(images), expected, atol=1e-4, rtol=1e-4)


def test_a_tag_is_pinned_and_brings_its_activation():
    with torch.device("meta"):
        tagged = build_backbone("clip:vit-b-32.OpenAI", weights="random")
    assert tagged.name == "clip:ViT-B-32.openai"
    assert any(type(layer).__name__ == "QuickGELU" for layer in tagged.network.modules())


def test_a_dry_run_needs_no_weights(cli, toy_folder):
    options = "--methods", "source-only", "--tasks", "red:green", "--tune", "head", "--head-init", "text"
    status, printed = cli("bench", toy_folder, "--backbones", "clip:ViT-B-32", *options, "--dry-run")
    assert (status, "1 to run" in printed) == (0, True), printed


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("clip:ViT-B-33", None, "Did you mean 'ViT-B-32'"),
        ("clip:ViT-B-32.opnai", None, "Did you mean 'openai'"),
        ("clip:ViT-B-32", 100, "--size 96"),
        ("clip:tiny-vit", None, "no weights"),
        ("clip:tiny-vit@absent.pt", None, "There is no file"),
        ("clip:tiny-vit@{}", None, "does not fit"),
    ],
)
def test_refusals(saved, name, size, message):
    with pytest.raises(DazooError, match=message):
        build_backbone(name.format(saved["tiny-resnet"][1]), size)
