import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_cdan.method import CDAN, CDANConfig, RandomizedMap
from torch import nn

from dazoo_core import Encoder, Task
from dazoo_core.testing import assert_matches_reference, reference_case


def build(width, classes, **options):
    task = Task("closed-set", [str(n) for n in range(classes)], 1, 8, 8, 16, "head")
    return CDAN(Encoder(nn.Identity(), width, [], False), task, CDANConfig(neck=0, discriminator=4, **options))


@pytest.mark.parametrize("name", ["cdan", "cdan_entropy", "cdan_randomized", "cdan_randomized_entropy"])
def test_loss_and_gradient_match_the_reference(name):
    case = reference_case(__file__, name)

    def loss(f_s, f_t, z_s, z_t, disc_weight, disc_bias, R_f=None, R_p=None):
        method = build(3, 4, entropy="entropy" in name, map="full" if R_f is None else "randomized")
        del method.discriminator
        method.discriminator = lambda joined: F.linear(joined, disc_weight, disc_bias)
        if R_f is not None:
            method.map.of_features, method.map.of_classes = R_f.detach(), R_p.detach()
        return method.transfer_loss(torch.cat([f_s, f_t]), torch.cat([z_s, z_t]), case["params"]["grl_coefficient"])

    assert_matches_reference(case, loss)


def test_the_map_is_randomized_only_when_the_full_one_would_be_wide():
    assert not isinstance(build(256, 16).map, RandomizedMap)
    assert isinstance(build(256, 17).map, RandomizedMap)
