"""A group's rows as its learners take them: features, the changes that followed, and weights."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if.features import FeatureLayout, sizes
from gvf_nexting.nexting.what_if.history import History, positions
from gvf_nexting.nexting.what_if.rollout import Roller

BLOCK = 32  # rows that are learned together; higher costs less for each, and learns them later
MEMORY = 6000.0  # rows, for the weights; higher is more exact, and slower to adapt
# A row counts half if its features lie this many variances out on average, or a change lies `_JOLT`
# times as far. Higher learns more from rare moves, and from crashes.
_FAR, _JOLT = 4.0, 400.0


class Rows(NamedTuple):
    features: Array  # the linear ones
    changes: Array  # of the signals
    weights: Array


class Transitions:
    def __init__(self, history: History, layout: FeatureLayout, roller: Roller) -> None:
        self._history, self._layout, self._roller = history, layout, roller
        self._n_linear = sizes(layout)[0]
        self._latest = 0, 0, Rows(*np.empty((3, 0)))  # as several learners ask for each block
        # Sums of the linear features and the signals' changes, and of their squares.
        self.moments = np.zeros((2, self._n_linear + layout.n_signals))
        self.means, self.spreads = np.zeros((2, len(layout.columns)))  # of each column's level

    @property
    def count(self) -> float:
        """The rows that are remembered."""
        return float(self.moments[0, 0])

    def rows(self, end: int, count: int, pace: float = 0.0) -> Rows:
        """The `count` rows before row `end`. With a `pace`, they first join the moments.

        Rows count for less the further out they lie, so that no crash rewrites the model.
        """
        if not pace and self._latest[:2] == (end, count):
            return self._latest[2]
        features = self._roller.features(np.arange(max(end - count, 0), end)).T
        changes, episodes = self.changes(end, count)
        changes = changes[:, : self._layout.n_signals]
        seen = np.concatenate([features, changes], axis=1)
        if pace:
            self.moments *= np.exp(-pace * count / MEMORY)
            self.moments += pace * np.array([seen.sum(axis=0), (seen**2).sum(axis=0)])
        means, squares = self.moments / self.moments[0, 0]
        levels = slice(1, 1 + len(self.means))
        self.means[:] = means[levels]
        self.spreads[:] = np.sqrt(np.maximum(squares[levels] - self.means**2, 0))
        distances = (seen - means) ** 2 / np.maximum(squares - means**2, 1e-9 * squares + 1e-200)
        far = distances[:, : self._n_linear].sum(axis=1) / self._n_linear
        far += distances[:, self._n_linear :].max(axis=1) / _JOLT
        weights = (episodes[1:] == episodes[:-1]) / (1 + np.minimum(far / _FAR, 1e100) ** 2)
        self._latest = end, count, Rows(seen[:, : self._n_linear], changes, weights)
        return self._latest[2]

    def changes(self, end: int, count: int) -> tuple[Array, Array]:
        """Every column's changes after those rows, and the episodes of those and of row `end`."""
        rows, history = np.arange(max(end - count, 0), end + 1), self._history
        places = positions(history, rows, self._layout.columns)
        return places[1:] - places[:-1], history.episodes.take(rows, mode="wrap")
