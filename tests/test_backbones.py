import json
import shutil

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file

from dazoo_core import DazooError, load, train
from dazoo_core.run import build_backbone

FAMILIES = {
    "resnet10t": 32,
    "convnext_atto": 32,
    "test_vit": 32,
    "deit_tiny_distilled_patch16_224": 32,
    "swin_tiny_patch4_window7_224": 64,
    "test_efficientnet": 32,
    "mobilenetv4_conv_small": 64,
    "vit_small_patch14_dinov2": 28,
}


@pytest.mark.parametrize("name", FAMILIES)
def test_every_tune_mode_computes_the_same_features(name):
    backbone = build_backbone(name, FAMILIES[name], "random")
    images = torch.rand(2, 3, backbone.size, backbone.size)
    whole = backbone.split("all")[1].eval()
    expected = whole(images)
    assert expected.shape == (2, whole.width)
    counts = []
    for tune in ("head", 1, 2):
        trunk, encoder = backbone.split(tune)
        torch.testing.assert_close(encoder.eval()(trunk(images)), expected, rtol=1e-4, atol=1e-5)
        assert not any(weight.requires_grad for weight in trunk.parameters())
        counts.append(sum(weight.numel() for weight in encoder.parameters()))
    assert 0 == counts[0] < counts[1] < counts[2] < sum(weight.numel() for weight in whole.parameters())


@pytest.mark.parametrize(("name", "size"), [("pvt_v2_b0", 256), ("vit_so400m_patch14_siglip_384", None)])
def test_overlapping_patches_and_a_models_own_size_are_not_refused(name, size):
    with torch.device("meta"):
        assert build_backbone(name, size, "random").size == (size or 384)


def test_a_size_that_would_leave_a_strip_unseen_is_refused():
    with pytest.raises(DazooError, match="Use --size 48x32"):
        build_backbone("test_vit", (50, 32), "random")


@pytest.fixture
def timm_folder(tmp_path):
    """A model as timm saves one, whose layers and normalisation are not its architecture's usual ones."""
    network = timm.create_model("test_vit", depth=1, img_size=32, num_classes=5).eval()
    settings = {"input_size": [3, 32, 32], "fixed_input_size": True, "mean": [0.1] * 3, "std": [0.2] * 3}
    settings |= {"num_classes": 5, "classifier": "head", "first_conv": "patch_embed.proj"}
    (folder := tmp_path / "mine").mkdir()
    config = {"architecture": "test_vit", "model_args": {"depth": 1}, "pretrained_cfg": settings}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return folder, network


@pytest.mark.parametrize("source", ["local-dir", "hf-hub"])
def test_timms_own_sources_are_read_and_a_run_loads_without_them(timm_folder, quick, monkeypatch, source):
    folder, network = timm_folder
    for module in (huggingface_hub, timm.models._hub):
        monkeypatch.setattr(module, "hf_hub_download", lambda repo_id, filename, **_: str(folder / filename))
    name = f"local-dir:{folder}" if source == "local-dir" else "hf-hub:someone/mine"
    train(**quick | {"backbone": name, "size": None, "tune": "head", "steps": 2})
    shutil.rmtree(folder)
    model, images = load(quick["out"]), torch.rand(2, 3, 32, 32)
    expected = network.forward_head(network.forward_features((images - 0.1) / 0.2), pre_logits=True)
    torch.testing.assert_close(model.trunk(images), expected, rtol=1e-4, atol=1e-5)
    assert str(folder.parent) not in model.backbone.name


def test_a_folder_without_a_timm_model_is_named(tmp_path):
    with pytest.raises(DazooError, match=r"Cannot read the config\.json of local-dir:"):
        build_backbone(f"local-dir:{tmp_path}")
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    with pytest.raises(DazooError, match="for transformers use hf:"):
        build_backbone(f"local-dir:{tmp_path}")
