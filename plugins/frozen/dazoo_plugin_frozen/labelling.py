"""Labelling a target from its features: centre, propagate, self-train, and doubt the classes that seem absent."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.graph import Graph
from dazoo_plugin_frozen.linear import TINY, Ridge, centred, class_means, one_hot, ranks, shrunk_factor
from dazoo_plugin_frozen.source import Source, between

_FIRST_PENALTY, _PENALTY, _METRIC_PENALTY = 2.0, 0.5, 2.0
_SHARPNESS, _UNDERCONFIDENT = 20.0, 0.05
_SMALL_CLASS, _LEAST_ROWS = 0.6, 3
_WEAK, _LEAKY, _CONVINCING = 0.4, 0.08, 0.5
_ERRORS = 1.0
_DOUBTS = 2
_LEAST_CAUTION, _MOST_CAUTION, _HARMFUL = 0.2, 0.7, 0.02
_OVERRULED = (0.04, 0.1)
_REHEARSED_ROWS, _REHEARSALS = 8000, 20
_ALIKE, _SCATTERED = (0.7, 0.4), (0.45, 0.25)


@dataclass(frozen=True)
class Recipe:
    """How far to go."""

    neighbours: int = 10
    smoothing: float = 0.7
    rounds: int = 5
    guarded: bool = True


class Labeller:
    """One target's features, and the ways from the sources' labels to its own."""

    def __init__(self, source: Source, features: Tensor, recipe: Recipe) -> None:
        self.source, self.recipe, self.rows = source, recipe, F.normalize(features, dim=1)
        self.scores = source.ridge.scores(self.rows)
        """Source-only's, which no step here can bend."""
        self.barred: Tensor | None = None
        """`(n, classes)`: where a class is in doubt and the image gives no reason to believe in it."""
        self.graph = self._graph(self.rows)

    def closed_set(self) -> Tensor:
        """`(n, classes)` probabilities.

        Centring assumes that all classes are about equally common. Where one is rare or absent, it is handed a part
        of another class. So labelling starts again without that assumption if some class is in doubt.
        """
        rows = centred(self.rows, self.rows.mean(0))
        probabilities, doubted = self._unguarded, torch.zeros(self.source.classes, dtype=torch.bool)
        for _ in range(_DOUBTS if self.recipe.guarded else 0):
            members = one_hot(probabilities.argmax(1), len(doubted), probabilities)
            evidence = self.evidence(members)
            found = self._doubts(members, evidence) & ~doubted
            doubted |= found
            if not (found.any() and (counts := members.sum(0) * ~doubted).any()):
                break
            rows, self.barred = self.aligned(counts), doubted & (evidence < _CONVINCING)
            probabilities = self.self_train(rows)
        if not (self.recipe.rounds and self.recipe.smoothing):
            return probabilities
        return self.self_train(rows, graph=self._graph_within_classes(probabilities))

    @cached_property
    def caution(self) -> float:
        """The share of the say that source-only keeps: for the strongest of three reasons."""
        if not self.recipe.guarded:
            return 0.0
        too_few = between(len(self.rows), 2 * self.source.classes, 1)
        return max(self._barely_shifted(), self._cut_up(), too_few)

    def cautious(self, probabilities: Tensor) -> Tensor:
        """Fall back toward source-only, as far as `caution` says. Unknown keeps its share."""
        if not self.caution:
            return probabilities
        known, unknown = probabilities.tensor_split([self.source.classes], dim=1)
        fallback = self._fallback * known.sum(1, keepdim=True)
        return torch.cat([known.lerp(fallback, self.caution), unknown], dim=1)

    def sharpened(self, probabilities: Tensor) -> Tensor:
        """Raise probabilities to the power that keeps the sources' own from being underconfident. No answer changes.

        Ridge scores shrink as classes are added, so with hundreds of them `_SHARPNESS` alone is too soft.
        """
        source = self.source
        logits = _SHARPNESS * Ridge(source.aligned, source.labels, source.weights, _PENALTY).left_out()
        enough = (logits.argmax(1) == source.labels.argmax(1)).float().mean() - _UNDERCONFIDENT
        powers = torch.arange(1, 4.1, 0.25).tolist()
        power = next((own for own in powers if (own * logits).softmax(1).amax(1).mean() >= enough), powers[-1])
        return probabilities if power == 1 else (power * (probabilities + TINY).log()).softmax(1)

    def centre(self, counts: Tensor) -> Tensor:
        """Where the target's mean would be with equal classes, if it has these class counts."""
        # The mean of very few images is mostly noise, so the source's counts as a few more.
        own = self.rows.mean(0) - self.source.tilt(counts)
        return own.lerp(self.source.means.mean(0), _LEAST_ROWS / (len(self.rows) + _LEAST_ROWS))

    def aligned(self, counts: Tensor) -> Tensor:
        """The rows, centred."""
        return centred(self.rows, self.centre(counts))

    def first_scores(self, rows: Tensor) -> Tensor:
        """The scores of centred target rows by a classifier of the centred sources."""
        return self._first.scores(rows)

    def self_train(self, rows: Tensor, start: Tensor | None = None, graph: Graph | None = None) -> Tensor:
        """Refit on ever more of each class's surest images."""

        def smoothed(scores: Tensor) -> Tensor:
            logits = _SHARPNESS * (scores if self.barred is None else scores.masked_fill(self.barred, -math.inf))
            return (graph or self.graph).smooth(logits.softmax(1), self.recipe.smoothing)

        probabilities = smoothed(self.first_scores(rows)) if start is None else start
        for done in range(1, self.recipe.rounds + 1):
            confidence, answers = probabilities.max(1)
            chosen = ranks(answers, confidence) * self.recipe.rounds < answers.bincount()[answers] * done
            ridge = self.refit(rows[chosen], one_hot(answers[chosen], probabilities.shape[1], rows))
            scores = ridge.scores(rows)
            # An image's own pseudo-label would confirm itself.
            scores[chosen] = ridge.left_out(len(self.source.rows))
            probabilities = smoothed(scores)
        return probabilities

    def refit(self, rows: Tensor, labels: Tensor) -> Ridge:
        """A classifier of the centred sources and some centred target rows. Small target classes count for less."""
        source, counts = self.source, labels.sum(0)
        weights = 1 / (labels @ counts + max(_LEAST_ROWS, _SMALL_CLASS * float(counts.mean())))
        own = F.pad(source.labels, (0, labels.shape[1] - source.classes))
        joined = torch.cat([source.aligned, rows]), torch.cat([own, labels]), torch.cat([source.weights, weights])
        return Ridge(*joined, _PENALTY)

    def evidence(self, members: Tensor) -> Tensor:
        """Source-only's `(n, classes)` scores on a scale that the shift does not move.

        0 is a class's score on the other groups of `members`, and 1 is that of the clearer classes on their own.
        """
        base, usual = self._contrast(members)
        return (self.scores - base) / usual if usual > TINY else self.scores

    def _contrast(self, members: Tensor) -> tuple[Tensor, Tensor]:
        """Each class's score on other groups, and how far the clearer half of the classes rise above it on theirs."""
        filled = members.sum(0) > 0
        means = class_means(self.scores, members)
        base = means[filled].median(0).values if filled.sum() > 2 else means[filled].min(0).values
        own = (means.diagonal() - base)[filled[: len(base)]]
        return base, own.topk(min(max(2, len(base) // 2), len(own))).values.mean()

    def _doubts(self, members: Tensor, evidence: Tensor) -> Tensor:
        """The classes whose images neither look like the class nor form a cluster apart."""
        counts = members.sum(0).clamp(min=1)
        support = (members * evidence).sum(0) / counts
        spread = ((members * (evidence - support)).square().sum() / len(members)).sqrt()
        weak, leaks = support + _ERRORS * spread / counts.sqrt() < _WEAK, self.graph.leaks(members)
        if weak.all():
            return ~weak
        return weak & (leaks > leaks[~weak].median().clamp(min=_LEAKY))

    def _barely_shifted(self) -> float:
        """A small shift counts for more if propagation harms on the source, or overrules much of source-only."""
        if not (familiar := self.source.familiarity(self.scores)):
            return 0.0
        backed = self._fallback.gather(1, self._unguarded.argmax(1, keepdim=True)).mean()
        overruled = float(self._fallback.amax(1).mean() - backed)
        harm = max(between(self._rehearsal(), 0, _HARMFUL), between(overruled, *_OVERRULED))
        return familiar * (_LEAST_CAUTION + (_MOST_CAUTION - _LEAST_CAUTION) * harm)

    def _cut_up(self) -> float:
        """Whether a few classes were cut into many: source-only scores the parts alike, or they are no clusters."""
        answers = self._unguarded.argmax(1)
        contrast = self._contrast(one_hot(answers, self.source.classes, self.rows))[1]
        usual = (self.scores.amax(1) - self.scores.median(1).values).mean()
        same, chance = self.graph.agreement(answers)
        scattered = between((same - chance) / max(1 - chance, TINY), *_SCATTERED) if self.recipe.smoothing else 0.0
        return max(between(float(contrast / usual.clamp(min=TINY)), *_ALIKE), scattered)

    def _rehearsal(self) -> float:
        """The accuracy that propagation costs among as many labelled images as the target has."""
        source = self.source
        size = min(len(self.rows), len(source.rows), _REHEARSED_ROWS)
        parts, truth = len(source.rows) // size, source.labels.argmax(1)
        alone, losses = source.ridge.calibration(source.left_out).argmax(1) == truth, []
        for part in range(min(parts, _REHEARSALS, _REHEARSED_ROWS // size)):
            at = torch.arange(part, size * parts, parts)
            start = (_SHARPNESS * source.left_out[at]).softmax(1)
            together = self._graph(source.rows[at]).smooth(start, self.recipe.smoothing).argmax(1) == truth[at]
            losses.append(int(alone[at].sum() - together.sum()) / size)
        return sum(losses) / len(losses)

    def _graph(self, rows: Tensor) -> Graph:
        # Among few images, most of ten neighbours would be of other classes.
        return Graph(rows, max(1, min(self.recipe.neighbours, len(rows) // (2 * self.source.classes))))

    def _graph_within_classes(self, probabilities: Tensor) -> Graph:
        """Neighbours by a distance that discounts what varies within a class, such as pose or background."""
        rows = centred(self.rows, self.rows.mean(0))
        sides = (self.source.aligned, self.source.labels), (rows, probabilities)
        source, target = (own - labels @ class_means(own, labels) for own, labels in sides)
        factor = shrunk_factor(source.T @ source / len(source) + target.T @ target / len(target), _METRIC_PENALTY)
        return self._graph(F.normalize(torch.linalg.solve_triangular(factor, rows.T, upper=False).T))

    @cached_property
    def _fallback(self) -> Tensor:
        return self.source.ridge.calibration(self.scores).softmax(1)

    @cached_property
    def _unguarded(self) -> Tensor:
        return self.self_train(centred(self.rows, self.rows.mean(0)))

    @cached_property
    def _first(self) -> Ridge:
        return Ridge(self.source.aligned, self.source.labels, self.source.weights, _FIRST_PENALTY)
