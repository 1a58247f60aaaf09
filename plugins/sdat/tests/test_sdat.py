import copy
import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_mcc.method import class_confusion
from dazoo_plugin_sdat.mic import MIC, jitter_colours, mask_cells
from dazoo_plugin_sdat.sdat import SDAT

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
SMALL = {"neck": 0, "discriminator": 8}


def task_loss(model):
    return F.cross_entropy(model(SOURCE), LABELS) + class_confusion(model(TARGET), 2)


def domain_loss(model):
    features = model.embed(torch.cat([SOURCE, TARGET]))
    return model.transfer_loss(features, model.classify(features), ramp(0.2))


def uphill(model, gradients, radius):
    moved, length = copy.deepcopy(model), math.sqrt(sum(gradient.square().sum() for gradient in gradients.values()))
    for name, gradient in gradients.items():
        moved.get_parameter(name).data += radius * gradient / length
    return moved


@pytest.mark.parametrize(("cls", "further"), [(SDAT, {}), (MIC, {"consistency": math.log(3)})])
def test_losses_of_a_model_that_knows_nothing(cls, further):
    method = tiny_method(cls, **SMALL, radius=0)
    for weight in method.parameters():
        weight.data.zero_()
    losses = Stepper(method).take(SOURCE, LABELS, [TARGET]).losses
    del losses["ascent"]
    assert losses == pytest.approx({"source": math.log(3), "confusion": 2 / 3, "domain": math.log(2)} | further)


def test_sdat_climbs_the_task_loss_alone_and_descends_all_losses_from_there():
    method, before = (tiny_method(SDAT, **SMALL, lr=0.1, momentum=0, weight_decay=0) for _ in range(2))
    ascent, descent = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    assert {name.partition(".")[0] for name in descent.keys() - ascent.keys()} == {"discriminator"}
    assert_gradient(ascent, task_loss(before), before)
    moved = uphill(before, ascent, 0.02)
    assert_gradient(descent, task_loss(moved) + domain_loss(moved), moved)
    torch.testing.assert_close(method.head.weight, before.head.weight - 0.1 * descent["head.weight"])


def test_mic_learns_its_teachers_classes_for_masked_images(monkeypatch):
    hidden = torch.eye(4).bool().expand(6, 4, 4)
    monkeypatch.setattr("dazoo_plugin_sdat.mic.mask_cells", lambda images, _: mask_cells(images, hidden))
    method, before, teacher = (tiny_method(MIC, **SMALL, jitter=0) for _ in range(3))
    for model, share in ((method, 1), (before, 1), (teacher, 1 / 3)):  # in the third step, it keeps two thirds
        model.head.weight.data += share * model.head.weight.data.roll(1, 0) * 2
    ascent, descent = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    confidence, classes = teacher(TARGET).detach().softmax(1).max(1)
    masked, moved = mask_cells(TARGET, hidden), uphill(before, ascent, 0.02)
    weighted = (confidence * F.cross_entropy(before(masked), classes, reduction="none")).mean()
    assert_gradient(ascent, task_loss(before) + weighted, before)
    assert_gradient(descent, task_loss(moved) + domain_loss(moved) + F.cross_entropy(moved(masked), classes), moved)


def test_a_mask_paints_whole_cells_and_jitter_changes_one_thing_for_each_factor():
    masked = mask_cells(torch.ones(1, 3, 4, 4), torch.tensor([[[True, False], [False, False]]]))
    assert (masked != 1).all(1)[0].nonzero().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    images = tiny_images(1).expand(3, -1, -1, -1)
    dark, flat, grey = jitter_colours(images, torch.tensor([[0.5, 1, 1], [1, 0, 1], [1, 1, 0]]))
    expected = images[0] / 2, images.mean().expand(3, 4, 4), images[0].mean(0).expand(3, 4, 4)
    torch.testing.assert_close((dark, flat, grey), expected)
