"""Each candidate is asked in hindsight what the commands that really followed would bring."""

from collections.abc import Callable

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if import stacking
from gvf_nexting.nexting.what_if.features import FeatureLayout
from gvf_nexting.nexting.what_if.history import History, positions
from gvf_nexting.nexting.what_if.hold import HoldGVFs
from gvf_nexting.nexting.what_if.rollout import LANES, Roller
from gvf_nexting.nexting.what_if.stacking import Stack
from gvf_nexting.nexting.what_if.transitions import BLOCK

Model = Callable[[Array, Array, Array], Array]  # origins, moves and horizons to changes

# Every other row of the last two blocks. Odd and even take turns, for signals that do the same.
_ALTERNATE = [np.r_[k - 2 * BLOCK : -BLOCK : 2, 1 - k - BLOCK : 0 : 2] for k in (0, 1)]
_RARITY = 4  # blocks between the trials of a long bin, at least; lower costs more
_LONGEST_SPREAD = 128  # rows over which the origins of a long trial lie; higher pauses for longer


class Trials:
    """Those of one block: at all horizon bins up to its length, or at one longer bin."""

    def __init__(
        self, history: History, layout: FeatureLayout, roller: Roller, bins: tuple[int, ...]
    ) -> None:
        self._history, self._roller, self._bins = history, roller, np.array(bins)
        self._signals, self._inputs = np.split(layout.columns, [layout.n_signals])
        self._n_short = int(np.count_nonzero(self._bins <= BLOCK))
        shape = (stacking.N_CANDIDATES, self._n_short, layout.n_signals, BLOCK)
        self.forecasts = np.zeros(shape)

    def due(self, end: int, is_long: bool, is_young: bool) -> tuple[slice, Array] | None:
        """The bins and origins to try. A long bin's turn comes about once in its horizon."""
        turn = end // BLOCK
        if not is_long:
            return slice(0, self._n_short), end + _ALTERNATE[turn % 2]
        for b in range(len(self._bins) - 1, self._n_short - 1, -1):
            steps = int(self._bins[b])
            if end > steps and (turn + b) % max(steps // BLOCK, 1 if is_young else _RARITY) == 0:
                spread = BLOCK if steps <= stacking.REACH[stacking.RECENT] else _LONGEST_SPREAD
                before = min(steps, spread, end - steps) * np.arange(LANES) // LANES
                return slice(b, b + 1), end - steps - before
        return None

    def roll(self, bins: slice, origins: Array, candidate: int, *models: Model) -> None:
        """The origins are shared evenly among the candidate's models, in order."""
        ahead, each = self._bins[bins], len(origins) // len(models)
        found = self.forecasts[candidate, : len(ahead)]
        if ahead[-1] > stacking.REACH[candidate]:
            found[...] = 0.0
            return
        moves = self._moves(origins, ahead[-1])
        for m, model in enumerate(models):
            some = slice(m * each, (m + 1) * each)
            own = moves[..., some].astype(np.float32, order="C")
            found[..., some] = model(origins[some], own, ahead.astype(float))

    def hold(self, bins: slice, origins: Array, gvfs: HoldGVFs) -> None:
        history, ahead = self._history, self._bins[bins].astype(float)
        held, as_usual = gvfs.changes(self._roller.features(origins).T, ahead)
        steps = np.diff(self._moves(origins, int(ahead[-1])), axis=0, prepend=0)
        responses = gvfs.step_responses(ahead, len(steps)).reshape(len(ahead), -1, held.shape[1])
        planned = held + responses.swapaxes(1, 2) @ steps.reshape(-1, len(origins))
        usual = history.usual[origins % len(history.usual), bins][..., self._signals]
        found = self.forecasts[:, : len(ahead), :, : len(origins)]
        found[stacking.HOLD] = planned
        found[stacking.CORRECTED] = planned + usual.transpose(1, 2, 0) - as_usual

    def score(self, bins: slice, origins: Array, end: int, stack: Stack, pace: float) -> None:
        history, due = self._history, origins + self._bins[bins, None]
        began, ended = (history.episodes.take(rows, mode="wrap") for rows in (origins, due))
        counts = (began == ended) & (origins >= 0) & (due <= end)
        if bins.start == 0:
            counts &= due > end - BLOCK
        outcomes = positions(history, np.minimum(due, end), self._signals)
        outcomes -= positions(history, origins, self._signals)
        found = self.forecasts[:, : len(due), :, : len(origins)]
        stack.score(bins, found, outcomes.transpose(0, 2, 1), 2 * counts, pace)

    def _moves(self, origins: Array, n_steps: int) -> Array:
        """(steps, inputs, origins): how far the commands went from those at each origin."""
        first, latest = origins.min(), self._history.clock[0] - 1
        rows = np.minimum(np.arange(first, origins.max() + n_steps + 1), latest)
        commands = positions(self._history, rows, self._inputs)
        paths = commands.take(origins - first + np.arange(n_steps + 1)[:, None], axis=0)
        return np.asarray(paths[1:] - paths[0]).transpose(0, 2, 1)
