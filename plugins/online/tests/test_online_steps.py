"""Each method's answer and update, against its paper's formulas."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_online.cotta import CoTTA
from dazoo_plugin_online.eata import EATA, weighted_entropy
from dazoo_plugin_online.lame import LAME, affinities
from dazoo_plugin_online.losses import symmetric_cross_entropy
from dazoo_plugin_online.roid import ROID, corrected_for_prior, image_weights, soft_likelihood_ratio
from dazoo_plugin_online.sar import SAR
from dazoo_plugin_online.t3a import T3A

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

FIRST, SECOND, VIEW = (tiny_images(16, seed) for seed in range(3))
LIMIT = 0.4 * math.log(3)
NORM = "backbone.layers.0.1.weight"


def model(cls, **options):
    """With a larger, centred head, so that every class is predicted, and only some images are reliable."""
    method = tiny_method(cls, neck=0, **options)
    method.head.weight.data *= 40
    method.head.bias.data -= method(FIRST).mean(0).detach()
    return method


def entropies(logits):
    return torch.distributions.Categorical(logits=logits).entropy()


def both_ways(logits, others):
    losses = (F.cross_entropy(a, b.softmax(1), reduction="none") for a, b in ((logits, others), (others, logits)))
    return sum(losses) / 2


def test_losses_on_worked_examples():
    p, q = torch.tensor([[0.8, 0.2]]), torch.tensor([[0.5, 0.5]])
    assert weighted_entropy(torch.tensor([0.1, 0.5]), 0.5) == pytest.approx((0.1 * math.exp(0.4) + 0.5) / 2)
    assert symmetric_cross_entropy(p.log(), q.log()) == pytest.approx((math.log(2) - math.log(0.16) / 2) / 2)
    assert soft_likelihood_ratio(p) == pytest.approx(-0.6 * math.log(4), abs=1e-4)
    assert soft_likelihood_ratio(torch.tensor([[1.0, 0]])) == pytest.approx(-0.99 * math.log(99))
    # The first row is the most diverse and certain, and the others are less diverse than the mean.
    weights = image_weights(torch.cat([p, q, q]), q[0], 1 / 3)
    assert weights.tolist() == pytest.approx([math.exp(3), 0, 0])


def test_eata_learns_from_reliable_novel_images_and_is_anchored_by_the_fisher():
    method, source = (model(EATA, novelty=1.3, anchor=50, lr=1e-14, target_lr=0.05) for _ in range(2))
    Stepper(method, stage=0, steps=1).take(VIEW, torch.arange(16) % 3)
    stream = Stepper(method)
    stream.take(target=[FIRST])
    before = copy.deepcopy(method)
    outcome = stream.take(target=[SECOND])
    recent = source(FIRST)[entropies(source(FIRST)) < LIMIT].softmax(1).mean(0)
    logits = before(SECOND)
    reliable = entropies(logits) < LIMIT
    kept = entropies(logits)[reliable & (F.cosine_similarity(logits.softmax(1), recent) < 1.3 / math.sqrt(3))]
    assert 0 < len(kept) < reliable.sum() < 16
    loss = (kept / (kept.detach() - LIMIT).exp()).mean()
    F.cross_entropy(source(VIEW), source(VIEW).argmax(1)).backward()
    for name in outcome.gradients[0]:
        start = source.get_parameter(name)
        loss += 50 * (start.grad**2 * (before.get_parameter(name) - start.detach()) ** 2).sum()
    torch.testing.assert_close(outcome.answer, logits)
    assert outcome.losses["anchor"] > 1e-6
    assert_gradient(outcome.gradients[0], loss, before)


@pytest.mark.parametrize("cls", [EATA, SAR])
def test_a_batch_with_no_reliable_image_takes_no_step(cls):
    assert Stepper(model(cls, reliable=1e-9)).take(target=[FIRST]).gradients == []


def test_sar_takes_the_gradient_uphill_and_spares_the_last_stage():
    method, before, moved = (model(SAR, momentum=0, target_lr=0.1) for _ in range(3))
    outcome = Stepper(method).take(target=[FIRST])
    ascent, descent = outcome.gradients
    assert {name.rpartition(".")[0] for name in descent} == {f"backbone.layers.{stage}.1" for stage in range(3)}
    torch.testing.assert_close(outcome.answer, before(FIRST))
    first = entropies(before(FIRST))
    assert_gradient(ascent, first[first < LIMIT].mean(), before)
    length = torch.cat(list(ascent.values())).norm()
    for name, gradient in ascent.items():
        moved.get_parameter(name).data += 0.05 * gradient / length
    second = entropies(moved(FIRST))[first < LIMIT]
    assert_gradient(descent, second[second < LIMIT].mean(), moved)
    torch.testing.assert_close(method.get_parameter(NORM), before.get_parameter(NORM) - 0.1 * descent[NORM])


def test_sar_returns_to_the_source_when_its_loss_collapses():
    method = model(SAR)
    stream = Stepper(method)
    stream.take(target=[FIRST])
    assert (method.get_parameter(NORM) != 1).any()
    method.alarm.first *= 100
    stream.take(target=[SECOND])
    assert (method.get_parameter(NORM) == 1).all()


@pytest.mark.parametrize(("confidence", "views"), [(0, [FIRST]), (1, [SECOND, VIEW])], ids=["sure", "in doubt"])
def test_cotta_answers_with_its_teacher_and_learns_from_it(confidence, views):
    method, teacher = (model(CoTTA, confidence=confidence, teacher=0.75, restore=0) for _ in range(2))
    stream = Stepper(method, steps=1)
    method.head.weight.data *= 0.5
    before = copy.deepcopy(method)
    outcome = stream.take(target=[FIRST, SECOND, VIEW])
    answer = sum(teacher(view) for view in views).detach() / len(views)
    torch.testing.assert_close(outcome.answer, answer)
    assert_gradient(outcome.gradients[0], both_ways(before(FIRST), answer).mean(), before)
    # The stream has ended, so the model is the teacher, which has come a quarter of the way.
    expected = teacher.head.weight.lerp(before.head.weight, 0.25)
    torch.testing.assert_close(method.head.weight, expected, atol=5e-3, rtol=0)


def test_cotta_restores_a_share_of_the_weights():
    torch.manual_seed(0)
    method, source = (model(CoTTA, restore=0.25) for _ in range(2))
    Stepper(method).take(target=[FIRST, VIEW])
    assert 0.15 < (method.head.weight == source.head.weight).double().mean() < 0.35


def test_roid_follows_its_formula_and_drifts_back_to_the_source():
    method, source = (model(ROID, momentum=0, target_lr=0.1) for _ in range(2))
    stream = Stepper(method)
    stream.take(target=[SECOND, VIEW])
    before = copy.deepcopy(method)
    outcome = stream.take(target=[FIRST, VIEW])
    logits = before(FIRST)
    p = logits.softmax(1)
    recent = 0.9 / 3 + 0.1 * source(SECOND).softmax(1).mean(0)
    diversity, certainty = (
        ((value - value.min()) / (value.max() - value.min())).detach()
        for value in (1 - F.cosine_similarity(p, recent), -entropies(logits))
    )
    weights = torch.where(diversity < diversity.mean(), 0, (3 * diversity * certainty).exp())
    ratio = -(p.clamp(max=0.99) * (p.clamp(max=0.99) / (1 - p.clamp(max=0.99)) + 1e-5).log()).sum(1)
    assert_gradient(outcome.gradients[0], (weights * (ratio + both_ways(logits, before(VIEW)))).mean(), before)
    torch.testing.assert_close(outcome.answer, corrected_for_prior(logits))
    stepped = before.get_parameter(NORM) - 0.1 * outcome.gradients[0][NORM]
    torch.testing.assert_close(method.get_parameter(NORM), 0.99 * stepped + 0.01)


def test_roids_correction_on_a_worked_example():
    logits = torch.tensor([[0.9, 0.1], [0.7, 0.3]]).log()
    smoothing = 0.5 / 0.8
    factors = 2 * (torch.tensor([0.8, 0.2]) + smoothing) / (1 + 2 * smoothing)
    expected = torch.tensor([[math.log(9)], [math.log(7 / 3)]]) * torch.tensor([0.5, -0.5]) * factors
    torch.testing.assert_close(corrected_for_prior(logits + 5), expected)


def test_t3a_answers_with_prototypes_of_the_surest_images_so_far():
    method, source = (model(T3A, supports=4) for _ in range(2))
    stream = Stepper(method, steps=2)
    stream.take(target=[FIRST])
    outcome = stream.take(target=[SECOND])
    supports = torch.cat([source.head.weight, source.embed(FIRST), source.embed(SECOND)])
    labels = torch.cat([torch.arange(3), source.head(supports[3:]).argmax(1)])
    order = entropies(source.head(supports)).argsort()
    prototypes = torch.stack([F.normalize(supports[order[labels[order] == k][:4]]).sum(0) for k in range(3)])
    torch.testing.assert_close(outcome.answer, source.embed(SECOND) @ F.normalize(prototypes).T)
    torch.testing.assert_close(method(SECOND), outcome.answer)


def test_lames_kernel_on_a_worked_example():
    # The two rows are as far apart as the kernel is wide.
    assert affinities(torch.eye(2), 2).flatten().tolist() == pytest.approx([1, math.exp(-0.5), math.exp(-0.5), 1])
    assert affinities(torch.ones(1, 2), 5).tolist() == [[1]]


def test_lame_answers_with_the_fixed_point():
    method = model(LAME)
    answer, p = Stepper(method).take(target=[FIRST]).answer.softmax(1), method(FIRST).softmax(1)
    expected = (p.log() + affinities(method.embed(FIRST), 5) @ answer).softmax(1)
    torch.testing.assert_close(answer, expected, atol=1e-4, rtol=0)
    assert (answer - p).abs().max() > 0.1
