import pytest
import torch

from dazoo_core import DazooError
from dazoo_core.run import build_backbone
from dazoo_core.testing import assert_conforms


def test_it_has_the_published_layers():
    network = build_backbone("lenet").network
    assert sum(weight.numel() for weight in network.parameters()) == 520 + 25_050 + 400_500
    assert network(torch.zeros(2, 3, 28, 28)).shape == (2, 500)


@pytest.mark.parametrize(("name", "sees_colour"), [("lenet", False), ("lenet:colour", True)])
def test_only_the_colour_form_tells_channels_apart(name, sees_colour):
    network = build_backbone(name).network.eval()
    images = torch.rand(2, 3, 28, 28, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(network(images), network(images.flip(1)), atol=1e-5) != sees_colour


def test_it_trains_in_every_tune_mode():
    assert_conforms("lenet", "trains")


def test_another_size_is_refused():
    with pytest.raises(DazooError, match="28 px only"):
        build_backbone("lenet", size=32)
