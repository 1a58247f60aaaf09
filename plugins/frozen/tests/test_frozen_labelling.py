import pytest
import torch
from dazoo_plugin_frozen.labelling import Labeller, Recipe
from dazoo_plugin_frozen.readout import Readout
from dazoo_plugin_frozen.source import Source
from dazoo_plugin_frozen.unknown import open_set

WIDTH = 64


def domain(counts, shift=0.0, seed=1, spread=1.0):
    """Each class moves with the whole domain, toward the first classes, and a little on its own."""
    world, own = torch.Generator().manual_seed(0), torch.Generator().manual_seed(seed)
    means, moves = torch.randn(2, 40, WIDTH, generator=world)
    labels = torch.repeat_interleave(torch.tensor(counts))
    moved = means + shift * (0.6 * moves + means[0] + 0.7 * means[1])
    return moved[labels] + spread * torch.randn(len(labels), WIDTH, generator=own), labels


def labeller(source_counts, target, spread=1.0, **recipe):
    features, labels = domain(source_counts, seed=2, spread=spread)
    return Labeller(Source(features, labels, torch.zeros_like(labels), len(source_counts)), target, Recipe(**recipe))


def accuracy(values, labels):
    return float((values.argmax(1) == labels).float().mean())


@pytest.mark.parametrize(("classes", "images"), [(3, 60), (7, 60), (31, 7)])
def test_it_undoes_a_shift(classes, images):
    target, labels = domain([images] * classes, shift=1.5)
    own = labeller([images] * classes, target)
    assert accuracy(own.scores, labels) < 0.8
    assert accuracy(own.cautious(own.closed_set()), labels) > 0.95


@pytest.mark.parametrize("shift", [0, 0.4])
@pytest.mark.parametrize(
    "counts",
    [
        [50] * 7,
        [200, 120, 75, 45, 27, 16, 10],
        [0, 0, 0, 80, 80, 80, 80],
        [0, 0, 200, 0, 0, 0, 0],
        [0, 0, 1, 0, 1, 1, 0],
    ],
    ids=["balanced", "imbalanced", "missing", "one class", "three images"],
)
def test_it_does_no_harm(counts, shift):
    target, labels = domain(counts, shift, spread=2)
    own = labeller([60] * 7, target, spread=2)
    assert (
        accuracy(own.cautious(own.closed_set()), labels) >= accuracy(own.source.ridge.logits()(own.rows), labels) - 0.02
    )


def test_without_its_guards_it_would_cut_one_class_into_many():
    target, labels = domain([0, 0, 200, 0, 0, 0, 0], 0.4, spread=2)
    own = labeller([60] * 7, target, spread=2, guarded=False)
    assert accuracy(own.cautious(own.closed_set()), labels) < 0.7


@pytest.mark.parametrize("strangers", [0, 3])
def test_open_set_finds_unknown_images_and_invents_none(strangers):
    target, labels = domain([50] * (5 + strangers), shift=0.5)
    probabilities = open_set(labeller([50] * 5, target))
    assert accuracy(probabilities, labels.clamp(max=5)) > 0.93


@pytest.mark.parametrize("remember", [True, False])
def test_the_readout_carries_the_gain_to_new_images_one_at_a_time(remember):
    own, readout = labeller([60] * 7, domain([60] * 7, 1.5)[0]), Readout(WIDTH, 7)
    readout.fit(own, own.closed_set(), remember)
    new, labels = domain([20] * 7, 1.5, seed=3)
    assert accuracy(readout(new), labels) > 0.95
    torch.testing.assert_close(readout(new[:1]).softmax(1), readout(new).softmax(1)[:1])


@pytest.mark.parametrize("label", [Labeller.closed_set, open_set])
@pytest.mark.parametrize("source", [[1, 1], [1, 30, 2], [5, 0, 5]])
@pytest.mark.parametrize("target", [torch.ones(1, WIDTH), torch.ones(9, WIDTH), torch.zeros(4, WIDTH)])
def test_degenerate_data_gives_probabilities(label, source, target):
    own = labeller(source, target)
    probabilities = own.cautious(label(own))
    readout = Readout(WIDTH, probabilities.shape[1])
    readout.fit(own, probabilities, remember=True)
    torch.testing.assert_close(probabilities.sum(1), torch.ones(len(target)))
    assert readout(target).isfinite().all()


@pytest.mark.parametrize("classes", [7, 200])
def test_easy_classes_are_labelled_with_confidence_however_many_there_are(classes):
    generator = torch.Generator().manual_seed(0)
    means, labels = torch.randn(classes, 128, generator=generator), torch.arange(6 * classes) % classes
    source, target = (means[labels] + 0.7 * torch.randn(len(labels), 128, generator=generator) + at for at in (0, 0.5))
    labeller = Labeller(Source(source, labels, torch.zeros_like(labels), classes), target, Recipe())
    confidence, answers = labeller.sharpened(labeller.closed_set()).max(1)
    assert (answers == labels).float().mean() > 0.98
    assert confidence.mean() > 0.9
