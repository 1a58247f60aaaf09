import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_sourcefree.neighbours import NRC, AaD, attraction, dispersion

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

TARGET, BATCH = tiny_images(12), 5


def test_attraction_and_dispersion_on_a_worked_example():
    probabilities = torch.tensor([[0.8, 0.2], [0.4, 0.6]])
    neighbours = torch.tensor([[[1.0, 0], [0.5, 0.5]], [[0, 1], [1, 0]]])
    assert attraction(probabilities, neighbours) == pytest.approx(-(0.8 + 0.5 + 0.6 + 0.4) / 2)
    assert dispersion(probabilities) == pytest.approx(0.8 * 0.4 + 0.2 * 0.6)


def one_step(cls, **options):
    """A step's gradient, the model before it, its probabilities for the whole target, and a search for neighbours."""
    method, before = (tiny_method(cls, neck=0, **options) for _ in range(2))
    stepper = Stepper(method, step=3, steps=10, target=TARGET)
    method.bank.probabilities[:BATCH] = 0  # the step must write its rows before it reads the bank
    (gradients,) = stepper.take(target=[TARGET[:BATCH]]).gradients
    assert {"head.weight", "backbone.layers.0.0.weight"} <= gradients.keys()
    features = F.normalize(before.embed(TARGET))

    def nearest(image, count):
        return (features @ features[image]).argsort(descending=True)[1 : count + 1].tolist()

    return gradients, before, before(TARGET).softmax(1), nearest


def test_nrc_follows_its_formula():
    gradients, before, p, nearest = one_step(NRC, neighbours=3, expanded=2)
    stored, agreement, affinities = p.detach(), 0, set()
    for a in range(BATCH):
        for j in nearest(a, 3):
            affinities.add(affinity := 1 if a in nearest(j, 2) else 0.1)
            agreement += affinity * p[a] @ stored[j] + sum(0.1 * p[a] @ stored[far] for far in nearest(j, 2))
    assert affinities == {1, 0.1}
    mean = p[:BATCH].mean(0)
    assert_gradient(gradients, -agreement / BATCH + mean @ (mean + 1e-5).log(), before)


def test_aad_follows_its_formula():
    gradients, before, p, nearest = one_step(AaD, neighbours=3, fading=2)
    pull = sum(p[a] @ p[j].detach() for a in range(BATCH) for j in nearest(a, 3))
    push = sum(p[a] @ p[b] for a in range(BATCH) for b in range(BATCH) if a != b)
    assert_gradient(gradients, (-pull + (1 + 10 * 0.3) ** -2 * push) / BATCH, before)
