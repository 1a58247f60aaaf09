import pytest
import torch
from torchvision.models import VisionTransformer, get_model

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone


@pytest.mark.parametrize(("name", "head"), [("resnet18", "fc"), ("mobilenet_v3_small", "classifier.3")])
def test_every_tune_mode_computes_what_the_head_reads(name, head, tmp_path):
    model, images = get_model(name, num_classes=4).eval(), torch.rand(2, 3, 32, 32)
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    backbone = build_backbone(f"torchvision:{name}@{tmp_path / 'mine.pth'}", 32)
    expected = model((images - torch.tensor(backbone.mean).view(3, 1, 1)) / torch.tensor(backbone.std).view(3, 1, 1))
    for tune in ("all", "head", 2):
        trunk, encoder = backbone.split(tune)
        features = encoder.eval()(trunk(images) if trunk else images)
        torch.testing.assert_close(model.get_submodule(head)(features), expected, atol=1e-4, rtol=1e-4)
    assert len(encoder.stages) == 2 and set(encoder.stages) <= set(encoder.modules())


def test_a_transformer_is_cut_between_its_blocks():
    from dazoo_plugin_torchvision.backbone import TorchvisionBackbone

    network = VisionTransformer(32, 8, num_layers=3, num_heads=2, hidden_dim=16, mlp_dim=16)
    network.heads = torch.nn.Identity()
    _, encoder = TorchvisionBackbone("vit", network, 32).split(1)
    assert (encoder.width, len(encoder.stages)) == (16, 1)


def test_a_cut_run_loads_again(quick):
    options = {"backbone": "torchvision:shufflenet_v2_x0_5@random", "size": 32, "steps": 2, "tune": 2}
    dazoo_core.train(**quick | options)
    assert dazoo_core.load(quick["out"])(torch.rand(1, 3, 32, 32)).shape == (1, 3)


@pytest.mark.parametrize(
    ("name", "message"),
    [("resnet19", "Did you mean 'resnet18'"), ("resnet18.v9", "IMAGENET1K_V1"), ("fcn_resnet50", "")],
)
def test_unknown_names_are_refused(name, message):
    with pytest.raises(DazooError, match=message or "classifier"):
        build_backbone(f"torchvision:{name}")
