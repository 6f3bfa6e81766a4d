"""One-step GVFs on the few features, linear or not, that explain each signal best.

Each nonlinear feature comes with its trace. The linear features filter noise by looking back, so
they must be told what else has moved the signal meanwhile.

Nonlinear features are made from sources, which are themselves fitted. When those are replaced,
the recent rows are learned again a few at a time, and the old model answers until that is done.
"""

import functools

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.td.simd import aligned_zeros, whole_lines
from gvf_nexting.nexting.what_if import features, least_squares
from gvf_nexting.nexting.what_if.features import FeatureLayout
from gvf_nexting.nexting.what_if.history import LEVEL, History
from gvf_nexting.nexting.what_if.rollout import LANES, TRACE_DECAY, Roller
from gvf_nexting.nexting.what_if.transitions import BLOCK, MEMORY, Transitions

REPLAYED = 2048  # rows from which new features are learned; higher takes longer to replace them
_STALE = 2.5  # standard deviations that a source may drift or grow; higher replaces them less often
_TERMS, _SOURCE_TERMS = 64, 24  # at most; more are more exact, and slower to roll forward
_TRACED = 32  # rows that a trace is summed over


class NonlinearGVFs:
    def __init__(
        self, history: History, layout: FeatureLayout, roller: Roller, transitions: Transitions
    ) -> None:
        self._history, self._layout = history, layout
        self._roller, self._transitions = roller, transitions
        n, (self._n_linear, n_features, n_sources) = layout.n_signals, features.sizes(layout)
        self._n_all = 2 * n_features - self._n_linear
        # Of the features, the nonlinear ones' traces, and the changes.
        self.sums = aligned_zeros([whole_lines(self._n_all + n, float)] * 2, float)
        # The first of each pair answers. The second, a draft, belongs with `sums`.
        self.weights, self.draft_weights = np.zeros((2, 2, n, n_features), np.float32)
        self.sources, self.draft_sources = np.zeros((2, n_sources, self._n_linear), np.float32)
        self.to_replay = np.zeros(2, np.int64)  # the first row, and the one after the last
        self.to_fit = np.zeros(n, bool)  # the signals whose draft weights are for older sources
        self.sources_fitted_at = np.zeros(1)  # the rows that had been learned by then

    def changes(self, origins: Array, moves: Array, ahead: Array) -> Array:
        """As `Roller.changes`, from origins that lie close together."""
        first, last = int(origins.min()), int(origins.max())
        x = self._roller.features(np.arange(first - _TRACED, last), self.sources)
        lanes = np.resize(origins - first, max(len(origins), LANES))
        traces = self.weights[1] @ x @ _decays(last - first + 1)[:, lanes]
        weights = self.weights.reshape(-1, len(x))
        return self._roller.changes(origins, moves, ahead, weights, self.sources, traces)

    def add_block(self, end: int, pace: float) -> None:
        self._add(end, BLOCK, np.exp(-pace * BLOCK / MEMORY), pace)

    def review_sources(self, end: int, linear_sums: Array) -> None:
        """Replace sources that are young or no longer fit."""
        layout, history, n_linear = self._layout, self._history, self._n_linear
        count, fitted_at = self._transitions.count, self.sources_fitted_at[0]
        means, spreads = self._transitions.means, self._transitions.spreads
        scales = self.draft_sources[: len(means), 1:].diagonal()
        drifts = np.abs(scales * means + self.draft_sources[: len(means), 0]) + scales * spreads
        is_stale = (drifts > _STALE).any() or ((scales == 0) & (spreads > 1e-12)).any()
        if self.to_fit.any() or not (is_stale or fitted_at <= min(count, REPLAYED) / 2):
            return
        signals = layout.columns[: layout.n_signals]
        changes = [
            least_squares.fit_sparse(linear_sums, target, n_linear, _SOURCE_TERMS)
            for target in range(len(linear_sums) - len(signals), len(linear_sums))
        ]
        now = history.tracks[(history.clock[0] - 1) % len(history.tracks), LEVEL, signals]
        zeros = np.nan_to_num(now - history.trackers["last"][signals])
        gram = linear_sums[:n_linear, :n_linear]
        self.draft_sources[...] = features.new_sources(layout, np.array(changes), gram, zeros)
        self.sums[...], self.to_fit[:], self.sources_fitted_at[0] = 0.0, True, count
        self.to_replay[:] = max(end - REPLAYED, 0), end

    def replay(self) -> None:
        first, end = self.to_replay.tolist()
        if end > first:
            first = max(first, int(self._history.clock[0]) - REPLAYED - 14 * BLOCK)  # still held
            if (count := min(end - first, BLOCK)) > 0:
                self._add(end, count, 1.0, 1.0)
            self.to_replay[:] = first, end - count

    def fit(self, s: int) -> None:
        """Refit one signal. The drafts answer once every signal has weights for their sources."""
        if self.to_replay[1] > self.to_replay[0]:
            return
        self.to_fit[s], (now, traced) = False, self.draft_weights[:, s]
        found = least_squares.fit_sparse(self.sums, self._n_all + s, self._n_all, _TERMS)
        now[:], traced[self._n_linear :] = found[: len(now)], found[len(now) :]
        if not self.to_fit.any():
            self.weights[...], self.sources[...] = self.draft_weights, self.draft_sources

    def _add(self, end: int, count: int, keep: float, pace: float) -> None:
        _, changes, weights = self._transitions.rows(end, count)
        x = self._roller.features(np.arange(end - count - _TRACED, end), self.draft_sources).T
        traces = _decays(count).T @ x[:-1, self._n_linear :]
        padding = np.zeros((count, len(self.sums) - self._n_all - changes.shape[1]))
        rows = np.empty((count, len(self.sums)))
        np.concatenate([x[_TRACED:], traces, changes, padding], axis=1, out=rows)
        rows *= np.sqrt(pace * weights)[:, None]
        least_squares.add_rows(self.sums, keep, rows)


@functools.lru_cache(maxsize=8)
def _decays(count: int) -> Array:
    """[i, j]: how much row i counts in the trace at row `_TRACED` + j."""
    ages = _TRACED - 1 + np.arange(count) - np.arange(_TRACED + count - 1)[:, None]
    return np.asarray((ages >= 0) * (ages < _TRACED) * TRACE_DECAY ** np.abs(ages), np.float32)
