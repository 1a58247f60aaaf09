"""Labelling a target from its features: centre it, ask each image's neighbours, and refit on the surest."""

import functools
import operator
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.graph import Graph
from dazoo_plugin_frozen.linear import Affine, Ridge, Sums, length, one_hot, ranks, spread
from dazoo_plugin_frozen.recipe import Recipe
from dazoo_plugin_frozen.source import Source

NO_LABEL = -1
_LEAST_ROWS = 10  # the mean of fewer images says more about their classes than about their domain
_MOST_LABELS = 0.8  # true labels confirm a target of one class if this share of them agree
_NOISE_ROWS = 2000  # they fix what noise gives to about a percent
_SWEEPS = 2  # of asking the neighbours; more gain nothing
# A class counts as at least this much larger than it is, so that a few wrong pseudo-labels cannot found one.
_EXTRA_SHARE, _EXTRA_ROWS = 0.6, 2


class Target:
    """One target's features, with what is known about them. Arguments are those of `adapt_features`."""

    def __init__(
        self, features: Tensor, source: Source | None, hints: Affine | None, known: Tensor, recipe: Recipe
    ) -> None:
        self.rows, self.source, self.known, self.recipe = F.normalize(features), source, known, recipe
        self.centre = self.rows.mean(0)
        self.centred = self.rows - self.centre
        self.hints = hints and self._weighted(hints)
        opinions = [source.scores * (1 / spread(source.scores(self.rows)))] if source else []
        self.first = functools.reduce(operator.add, [*opinions, self.hints] if self.hints else opinions)
        """The scores before any adaptation."""
        self.classes = len(self.first.bias)
        self.graph = Graph(self.centred, max(1, min(recipe.neighbours, len(features) // self.classes)))
        self.can_be_centred = not recipe.guarded or (len(features) >= _LEAST_ROWS and not self._looks_like_one_class())
        start = Affine.about(self.centre, self.first.weight) if self.can_be_centred else self.first
        self.start = start * (1 / length(start(self.rows)))
        """The first scores, without what the whole target has in common if that is a shift."""

    def logits(self) -> tuple[Tensor, Affine]:
        """The `(n, classes)` logits, and the classifier behind them.

        Estimated class shares are safe, but they can settle on a mistake in which one class has swallowed a part of
        another. Equal shares undo that, and cut a large class in two if it really is one. So both are tried, and equal
        shares win only if they give clean clusters that the graph prefers.
        """
        recipe, first, has_label = self.recipe, self.start(self.rows), self.known != NO_LABEL
        portions = [done / recipe.rounds for done in range(1, recipe.rounds + 1)] or [0]
        if not (self.can_be_centred and (recipe.rounds or has_label.any())):
            # Here true labels can only say which classes the first scores overrate.
            errors = one_hot(self.known[has_label], self.classes, first) - first[has_label]
            classifier = Affine(self.start.weight, self.start.bias + errors.sum(0) / max(len(errors), 1))
            scores = classifier(self.rows)
        elif not recipe.guarded:
            scores, classifier = self._self_train(first, portions, equal_shares=True)
        else:
            estimated = self._self_train(first, portions)
            even = self._self_train(self._self_train(first, portions, equal_shares=True)[0], portions[-1:])
            cuts = [self.graph.cut(self._with_neighbours(scores).argmax(1)) for scores, _ in (estimated, even)]
            scores, classifier = even if cuts[1] < min(cuts[0], recipe.clean_cut) else estimated
        return self._with_neighbours(scores), classifier * recipe.sharpness

    def _self_train(
        self, scores: Tensor, portions: Sequence[float], equal_shares: bool = False
    ) -> tuple[Tensor, Affine]:
        """Refit on ever larger `portions` of each class's surest images, so that small classes are not starved."""
        for portion in portions:
            if equal_shares:  # softer answers, spread farther, let whole clusters change their class
                beliefs = self.graph.diffused(self._with_neighbours(scores / 2).softmax(1), self.recipe.smoothing)
                shares = torch.full_like(beliefs[0], 1 / self.classes)
            else:
                beliefs = self._with_neighbours(scores).softmax(1)
                shares = beliefs.mean(0)
            sureness, answers = beliefs.max(1)
            answers = answers.where(self.known == NO_LABEL, self.known)
            chosen = ranks(answers, sureness) < answers.bincount()[answers] * portion
            scores, weight = self._refit(chosen | (self.known != NO_LABEL), answers, shares)
            scores += self.recipe.share_weight * shares
        return scores, Affine(weight, self.recipe.share_weight * shares - self.centre @ weight)

    def _refit(self, chosen: Tensor, answers: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Fit the source and some target images. Returns the scores of every target image, and the weights.

        Rows are centred on the target's mean, so labels are centred on its class `shares`. With equal shares in their
        place, a rare or absent class would be handed a part of a common one.
        """
        rows, members = self.centred[chosen], one_hot(answers[chosen], len(shares), self.rows)
        counts = members.sum(0)
        weights = 1 / (members @ counts + max(_EXTRA_ROWS, _EXTRA_SHARE * float(counts.mean())))
        weights[self.known[chosen] != NO_LABEL] *= self.recipe.label_weight
        sums = Sums.of(rows, members - shares, weights)
        variance = self.source.sums.variance if self.source else None
        ridge = Ridge(self.source.sums + sums if self.source else sums, self.recipe.penalty, variance)
        scores = self.centred @ ridge.weight
        scores[chosen] = ridge.left_out(rows, members - shares, weights)  # else a pseudo-label would confirm itself
        scale = 1 / spread(scores)
        scores, weight = scores * scale, ridge.weight * scale
        if self.hints:
            hinted = self.hints.weight * (self.recipe.hint_weight if self.source else 1)
            scores, weight = scores + self.centred @ hinted, weight + hinted
        return scores / spread(scores), weight / spread(scores)

    def _with_neighbours(self, scores: Tensor) -> Tensor:
        """Logits from scores, in which each image leans toward its neighbours' classes. A true label is certain."""
        recipe, has_label = self.recipe, self.known != NO_LABEL
        alone = logits = recipe.sharpness * scores
        alone[has_label] = recipe.sharpness * one_hot(self.known[has_label], scores.shape[1], scores)
        for _ in range(_SWEEPS):
            logits = alone + recipe.smoothing / (1 - recipe.smoothing) * self.graph.mean(logits.softmax(1))
            logits[has_label] = alone[has_label]
        return logits

    def _weighted(self, hints: Affine) -> Affine:
        """Hints count by the root of their accuracy beyond chance on the source, so useless names count for little."""
        hints = Affine(hints.weight - hints.weight.mean(1, keepdim=True), hints.bias - hints.bias.mean())
        if self.source is None:
            return hints * (1 / spread(hints(self.rows)))
        hints, chance = self.source.centred(hints), 1 / len(hints.bias)
        skill = max(self.source.class_accuracy(hints) - chance, 0) / (1 - chance)
        return hints * (skill**0.5 / spread(hints(self.rows)))

    def _looks_like_one_class(self) -> bool:
        """Whether the images' scores have more in common than apart. Centring would then remove the class itself.

        A large shift toward one class looks the same. But it leaves the classes distinct after centring, or else it
        moves the mean farther than any class could.
        """
        source, scores, labels = self.source, self.first(self.rows), self.known[self.known != NO_LABEL]
        if len(labels) and labels.bincount().max() < _MOST_LABELS * len(labels):
            return False
        if source and source.distance(self.centre) > self.recipe.farthest_shift:
            return False
        if (distinctness := _distinctness(scores)) > self.recipe.sure_distinctness:
            return False
        needed = 1 + self.recipe.distinctness_weight * max(distinctness, 0)
        return bool(scores.mean(0).norm() > needed * spread(scores))


def _distinctness(scores: Tensor) -> float:
    """How far each row's best class stands out after centring: 0 as in noise, and 1 as in perfect answers."""

    def peak(values: Tensor) -> float:
        values = values - values.mean(0) - values.mean(1, keepdim=True) + values.mean()
        return float(values.amax(1).mean() / length(values))

    classes = scores.shape[1]
    noise = peak(torch.randn(_NOISE_ROWS, classes, generator=torch.Generator().manual_seed(0)))
    return (peak(scores) - noise) / (peak(torch.eye(classes)) - noise)
