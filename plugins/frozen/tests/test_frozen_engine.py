import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_frozen import Affine, Recipe, Source, adapt_features
from dazoo_plugin_frozen.graph import Graph
from dazoo_plugin_frozen.linear import Ridge, Sums, one_hot, ranks
from hypothesis import given, settings
from hypothesis import strategies as st

WIDTH = 64
MEANS, MOVES = torch.randn(2, 40, WIDTH, generator=torch.Generator().manual_seed(0))


def domain(counts, shift=0.0, seed=1, spread=1.0):
    """Each class moves with the whole domain, toward the first classes, and a little on its own."""
    labels, random = torch.repeat_interleave(torch.tensor(counts)), torch.Generator().manual_seed(seed)
    moved = MEANS + shift * (0.6 * MOVES + 0.5 * MEANS[0] + 0.35 * MEANS[1] + MOVES[39])
    return moved[labels] + spread * torch.randn(len(labels), WIDTH, generator=random), labels


def source(counts, spread=1.0):
    return Source(*domain(counts, seed=2, spread=spread), len(counts))


def accuracy(values, labels):
    return float((values.argmax(1) == labels).float().mean())


def names(directions):
    return Affine(F.normalize(directions).T, torch.zeros(len(directions)))


@pytest.mark.parametrize(("classes", "images"), [(3, 60), (7, 60), (31, 7)])
def test_it_undoes_a_shift_also_for_new_images(classes, images):
    (target, labels), labelled = domain([images] * classes, shift=1.5), source([images] * classes)
    adapted = adapt_features(target, labelled)
    assert accuracy(labelled.scores(F.normalize(target)), labels) < 0.9
    assert accuracy(adapted.probabilities, labels) > 0.97
    assert accuracy(adapted.classifier(F.normalize(domain([images] * classes, 1.5, seed=3)[0])), labels) > 0.95


@pytest.mark.parametrize("part", [{"rounds": 0}, {"rounds": 0, "smoothing": 0}], ids=str)
def test_each_step_gains_on_the_one_before(part):
    (target, labels), labelled = domain([60] * 7, shift=2.2, spread=2), source([8] * 7, spread=2)
    more = Recipe(rounds=0) if "smoothing" in part else Recipe()
    scores = [
        accuracy(adapt_features(target, labelled, recipe=r).probabilities, labels) for r in (Recipe(**part), more)
    ]
    assert scores[1] > scores[0] + 0.01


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
    (target, labels), labelled = domain(counts, shift, spread=2), source([60] * 7, spread=2)
    baseline = accuracy(labelled.scores(F.normalize(target)), labels)
    assert accuracy(adapt_features(target, labelled).probabilities, labels) >= baseline - 0.02


@pytest.mark.parametrize("counts", [[0, 0, 200, 0, 0, 0, 0], [300, 40, 20, 0, 0, 0, 0]])
def test_equal_shares_would_cut_a_large_class_into_many(counts):
    (target, labels), labelled = domain(counts, 0.4, spread=2), source([60] * 7, spread=2)
    assert accuracy(adapt_features(target, labelled, recipe=Recipe(guarded=False)).probabilities, labels) < 0.85


def test_hints_help_if_they_work_on_the_source_and_do_no_harm_if_not():
    (target, labels), labelled = domain([20] * 12, 0.8, spread=2), source([2] * 12, spread=3)
    alone, good, shuffled, noise = (
        accuracy(adapt_features(target, labelled, hints=hints).probabilities, labels)
        for hints in (None, names(MEANS[:12]), names(MEANS[:12].roll(1, 0)), names(MOVES[20:32]))
    )
    assert good > alone + 0.05
    assert min(shuffled, noise) > alone - 0.03


def test_a_shift_that_puts_every_image_in_one_class_is_undone_if_the_classes_stay_distinct():
    (target, labels), hints = domain([40] * 7, spread=0.5), names(MEANS[:7])
    assert hints(target + 4 * MEANS[0]).argmax(1).unique().tolist() == [0]
    assert accuracy(adapt_features(target + 4 * MEANS[0], None, hints=hints).probabilities, labels) > 0.97


def test_hints_alone_adapt_without_a_source():
    (target, labels), hints = domain([40] * 7, 1.5), names(MEANS[:7])
    assert accuracy(hints(target), labels) < 0.9
    assert accuracy(adapt_features(target, None, hints=hints).probabilities, labels) > 0.97


def test_a_few_true_labels_overrule_a_source_that_swaps_two_classes():
    target, labels = domain([60] * 5, 0.5)
    labels = torch.tensor([1, 0, 2, 3, 4])[labels]
    known = labels.where(torch.arange(300) % 10 == 0, -1)
    assert accuracy(adapt_features(target, source([60] * 5), known=known).probabilities, labels) > 0.95


@pytest.mark.parametrize("strangers", [0, 3])
def test_open_set_finds_unknown_images_and_invents_none(strangers):
    target, labels = domain([50] * (5 + strangers), shift=0.5)
    assert accuracy(adapt_features(target, source([50] * 5), open_set=True).probabilities, labels.clamp(max=5)) > 0.93


def test_a_sample_of_a_large_target_answers_for_all_of_it():
    target, labels = domain([100] * 5, 1.5)
    assert accuracy(adapt_features(target, source([60] * 5), recipe=Recipe(sample=120)).probabilities, labels) > 0.95


@pytest.mark.parametrize("open_set", [False, True])
@pytest.mark.parametrize("counts", [[1, 1], [1, 30, 2], [5, 0, 5]])
@pytest.mark.parametrize("target", [torch.ones(1, WIDTH), torch.ones(19, WIDTH), torch.zeros(4, WIDTH)])
def test_degenerate_data_gives_probabilities(open_set, counts, target):
    probabilities = adapt_features(target, source(counts), open_set=open_set).probabilities
    torch.testing.assert_close(probabilities.sum(1), torch.ones(len(target)))


def test_left_out_scores_are_those_of_a_fit_without_the_row():
    rows, weights = MEANS[:20, :6].double(), MOVES[:20, 0].double().abs() + 0.1
    labels = one_hot(torch.arange(20) % 3, 3, rows)
    left_out = Ridge(Sums.of(rows, labels, weights), 1, 2.0).left_out(rows, labels, weights)
    for at in (5, 12, 19):
        others = Ridge(Sums.of(rows, labels, weights * (torch.arange(20) != at)), 1, 2.0)
        torch.testing.assert_close(left_out[at], rows[at] @ others.weight)


def test_only_mutual_neighbours_are_asked():
    angles = torch.tensor([0.0, 0.1, 0.5])
    assert Graph(torch.stack([angles.cos(), angles.sin()], 1), 1).mean(torch.eye(3)).tolist() == [
        [0, 1, 0],
        [1, 0, 0],
        [0, 0, 0],
    ]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99)), min_size=1, unique_by=lambda pair: pair[1]))
def test_a_rank_counts_the_better_rows_of_the_same_group(pairs):
    found = ranks(*torch.tensor(pairs).T).tolist()
    assert found == [sum(other == group and more > merit for other, more in pairs) for group, merit in pairs]
