"""Checkpoints in the layouts that their authors' training code writes, and heads started from a file."""

import argparse

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from dazoo_plugin_devkit.testing.toy import CLASSES

import dazoo_core
from dazoo_core import DazooError, NotApplicableError
from dazoo_core.run import build_backbone


def under(prefix, state):
    return {f"{prefix}{key}": tensor for key, tensor in state.items()}


def spoilt(state):
    return {key: tensor + 1 for key, tensor in state.items()}


LAYOUTS = {
    "dino": lambda state: state,
    "dino's training": lambda state: {
        "student": under("module.backbone.", spoilt(state)),
        "teacher": under("backbone.", state) | {"head.last_layer.weight_g": torch.ones(4, 1)},
        "args": argparse.Namespace(arch="resnet"),
        "optimizer": {"param_groups": [{"lr": np.float64(5e-4), "weight_decay": np.float32(0.04)}]},
        "epoch": np.int64(100),
    },
    "swav": lambda state: under(
        "module.", state | {"projection_head.0.weight": torch.ones(2, 2), "prototypes.weight": torch.ones(3, 2)}
    ),
    "moco": lambda state: {
        "epoch": 800,
        "arch": "resnet",
        "state_dict": under("module.encoder_k.", spoilt(state))
        | under("module.encoder_q.", state | {"fc.0.weight": torch.ones(2, 2), "fc.2.weight": torch.ones(2, 2)}),
    },
}


@pytest.fixture(scope="module")
def resnet():
    state = timm.create_model("test_resnet", num_classes=0).state_dict()
    return {key: torch.rand_like(tensor) for key, tensor in state.items() if tensor.is_floating_point()}


def loaded(name, stored, folder, size=32, choice=""):
    torch.save(stored, folder / "weights.pth.tar")
    return build_backbone(name, size, f"{folder / 'weights.pth.tar'}{choice}").network.state_dict()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_self_supervised_checkpoints(resnet, tmp_path, layout):
    state = loaded("test_resnet", LAYOUTS[layout](resnet), tmp_path)
    assert all(torch.equal(state[key], tensor) for key, tensor in resnet.items())


def test_albef_has_its_positions_resized(tmp_path):
    vit = timm.create_model("test_vit", num_classes=0, img_size=64).state_dict()
    vit["pos_embed"][0, 1:] = torch.arange(4.0).repeat_interleave(4)[:, None]  # each patch holds its row
    text = {"text_encoder.bert.embeddings.word_embeddings.weight": torch.ones(2, 2)}
    model = under("visual_encoder_m.", spoilt(vit)) | under("visual_encoder.", vit) | text
    state = loaded("test_vit", {"model": model, "config": {"image_res": 64}}, tmp_path, 48)
    assert all(torch.equal(state[key], vit[key]) for key in vit if key != "pos_embed")
    assert torch.equal(state["pos_embed"][0, 0], vit["pos_embed"][0, 0])
    torch.testing.assert_close(
        state["pos_embed"][0, 1:, 0].view(3, 3).T, torch.tensor([[0.2, 1.5, 2.8]] * 3), atol=0.1, rtol=0
    )


def test_two_networks_in_a_file_need_a_choice(resnet, tmp_path):
    stored = {"model": spoilt(resnet), "model_ema": resnet}
    with pytest.raises(DazooError, match=r"'model', 'model_ema'.*weights.pth.tar#model"):
        loaded("test_resnet", stored, tmp_path)
    assert torch.equal(loaded("test_resnet", stored, tmp_path, choice="#model_ema")["bn1.bias"], resnet["bn1.bias"])
    with pytest.raises(DazooError, match="'model', 'model_ema'"):
        loaded("test_resnet", {"model": resnet, "model_ema": resnet}, tmp_path, choice="#ema")


def test_a_deeper_network_does_not_pass_for_a_shallower_one(resnet, tmp_path):
    with pytest.raises(DazooError, match=r"lacks some of its layers \(layer3.1.conv1.weight"):
        loaded("test_resnet", resnet | {"layer3.1.conv1.weight": torch.ones(1)}, tmp_path)


def test_keys_that_do_not_fit_are_named(resnet, tmp_path):
    with pytest.raises(DazooError, match=r"1 of \d+ tensors .*\(bn1.bias\)"):
        loaded("test_resnet", LAYOUTS["moco"](resnet | {"bn1.bias": torch.ones(1)}), tmp_path)
    with pytest.raises(DazooError, match="does not fit test_vit"):
        loaded("test_vit", LAYOUTS["swav"](resnet), tmp_path)


def test_a_file_with_other_objects_is_refused(resnet, tmp_path):
    with pytest.raises(DazooError, match="not a file of plain tensors"):
        loaded("test_resnet", resnet | {"folder": tmp_path}, tmp_path)


@pytest.fixture
def embeddings():
    return {name.upper(): torch.full((64,), float(number)) for number, name in reversed(list(enumerate(CLASSES)))}


@pytest.mark.parametrize("save", ["safetensors", "pt", "npz"])
def test_a_head_starts_from_embeddings_matched_by_name(quick, tmp_path, embeddings, save):
    file = tmp_path / f"classes.{save}"
    savers = {"safetensors": safetensors.torch.save_file, "pt": torch.save, "npz": lambda own, to: np.savez(to, **own)}
    savers[save](embeddings, file)
    dazoo_core.train(**quick | {"steps": 1}, head_init=str(file), tune="head", options={"lr": 1e-12})
    head = dazoo_core.load(quick["out"]).method.head
    torch.testing.assert_close(head.weight, torch.arange(3.0)[:, None].expand(3, 64))
    savers[save](spoilt(embeddings), file)
    with pytest.raises(DazooError, match="class embeddings changed"):
        dazoo_core.train(**quick | {"steps": 1}, head_init=str(file), tune="head", options={"lr": 1e-12})


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({"BARS": torch.ones(3)}, {}, DazooError, "'bars' has 3 values, but digit-net has 64"),
        ({"BARS": None}, {}, DazooError, "no embedding for bars"),
        ({"Bars": torch.ones(64)}, {}, DazooError, "two spellings"),
        ({"BARS": torch.full((64,), torch.nan)}, {}, DazooError, "not finite"),
        ({}, {"options": {"neck": 64}}, DazooError, "neck is 64"),
        ({}, {"head_init": "text"}, NotApplicableError, "no text encoder"),
        ({}, {"head_init": "text:a photo"}, DazooError, "has no {label}"),
    ],
)
def test_head_init_refuses_before_training(quick, tmp_path, embeddings, change, options, error, message):
    torch.save(embeddings | change, tmp_path / "classes.pt")
    with pytest.raises(error, match=message):
        dazoo_core.train(**quick | {"head_init": str(tmp_path / "classes.pt")} | options)
    assert not quick["out"].exists()


def test_a_checkpoint_from_numpy_1_may_hold_scalars(resnet, tmp_path):
    file = tmp_path / "old.pth"
    torch.save({"teacher": resnet, "lr": np.float64(5e-4)}, file, _use_new_zipfile_serialization=False)
    assert b"numpy._core.multiarray" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"numpy._core.multiarray", b"numpy.core.multiarray"))
    network = build_backbone(f"test_resnet@{file}", 32).network
    assert torch.equal(network.bn1.weight, resnet["bn1.weight"])
