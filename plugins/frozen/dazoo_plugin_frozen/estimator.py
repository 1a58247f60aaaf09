"""The engine as a scikit-learn classifier of any vectors."""

from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from dazoo_plugin_frozen.engine import adapt_features
from dazoo_plugin_frozen.linear import length, spread
from dazoo_plugin_frozen.recipe import Recipe
from dazoo_plugin_frozen.source import Source

_USUAL = Recipe()


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier that adapts to unlabelled samples from another domain, by the engine of `dazoo adapt`.

    It is made for embeddings. Put a `StandardScaler` before it if the columns have different units.

    Args:
        penalty: The ridge penalty, in units of the columns' mean variance.
        rounds: Rounds of refitting on ever more pseudo-labels.
        neighbours: How many neighbours of each target sample have a say in its class.
        guarded: Whether to estimate the target's class shares. If false, they are taken as equal.

    Attributes:
        classes_: The class labels, in the order of `predict_proba`'s columns.

    Example:
        >>> X, y = np.tile(np.eye(3), (10, 1)), np.tile(["a", "b", "c"], 10)
        >>> AdaptiveClassifier().fit(X, y, X_target=X + [2, 0, 0]).predict([[2, 1, 0]]).tolist()
        ['b']
    """

    def __init__(
        self,
        penalty: float = _USUAL.penalty,
        rounds: int = _USUAL.rounds,
        neighbours: int = _USUAL.neighbours,
        guarded: bool = _USUAL.guarded,
    ) -> None:
        self.penalty, self.rounds, self.neighbours, self.guarded = penalty, rounds, neighbours, guarded

    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        """Fit the labelled samples, and adapt to the unlabelled ones.

        Args:
            X: `(n, width)` labelled samples.
            y: Their `(n,)` labels.
            X_target: `(m, width)` unlabelled samples like those to predict. Without them nothing is adapted.
        """
        recipe, (vectors, labels) = Recipe(**self.get_params()), validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs two or more.")
        self.scale_ = float(length(torch.tensor(vectors.copy())))
        source = Source(self._rows(vectors), torch.from_numpy(numbers), len(self.classes_), recipe=recipe)
        if X_target is None:
            self.classifier_ = source.scores * (recipe.sharpness / spread(source.scores(source.rows)))
        else:
            target = self._rows(validate_data(self, X_target, dtype=np.float64, reset=False))
            self.classifier_ = adapt_features(target, source, recipe=recipe).classifier
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each sample's probability of each class. No sample's answer depends on the others."""
        check_is_fitted(self)
        rows = self._rows(validate_data(self, X, dtype=np.float64, reset=False))
        return self.classifier_(rows).softmax(1).numpy()

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each sample's class."""
        numbers = self.predict_proba(X).argmax(1)
        return self.classes_[numbers]

    def _rows(self, vectors: NDArray[np.float64]) -> Tensor:
        """The engine reads only directions. With a further, constant column they also tell a vector's length."""
        return F.normalize(F.pad(torch.tensor(vectors.copy()), (0, 1), value=self.scale_))
