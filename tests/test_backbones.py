import pytest
import torch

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
