"""One-step GVFs, rolled forward on a plan. Each SIMD lane takes one origin and one plan."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.td.simd import aligned_zeros, clipped, load, repeat, store
from gvf_nexting.nexting.what_if.features import FeatureLayout, sizes
from gvf_nexting.nexting.what_if.history import LARGEST, LEVEL, POSITION, TRENDS, WINDOWS

LONGEST_ROLLOUT = 1000  # steps; higher serves longer horizons, and they take longer to ask
_LANES = 16  # float32 numbers in a line
_NOTHING = np.empty((0, 0, 0), np.float32)


class Roller:
    """Features and rollouts of one layout, with the room to work them out."""

    def __init__(self, layout: FeatureLayout, tracks: Array, max_steps: int) -> None:
        self._layout, self._tracks = layout, tracks
        self._n_linear, n_features, n_sources = sizes(layout)
        steps = int(layout.lags.max()) + min(max_steps, LONGEST_ROLLOUT) + 2
        self._work = aligned_zeros((n_features + n_sources + layout.n_signals, _LANES), np.float32)
        self._path = aligned_zeros((steps * len(layout.columns), _LANES), np.float32)
        self._used = np.zeros((n_sources + layout.n_signals, n_features + 1), np.uint32)

    def features(self, rows: Array, sources: Array) -> Array:
        """(rows, features)"""
        found = np.empty((1, sizes(self._layout)[1], len(rows)), np.float32)
        self._run(rows, _NOTHING, np.empty(0), sources[:0], sources, found)
        return np.array(found[0].T, float)

    def changes(
        self, origins: Array, plans: Array, ahead: Array, weights: Array, sources: Array
    ) -> Array:
        """(horizons, signals, plans), from one origin or from one for each plan.

        `plans` are (steps, inputs, plans), as distances from the origin's commands.
        """
        found = np.empty((len(ahead), len(weights), plans.shape[2]), np.float32)
        is_linear = weights.shape[1] == self._n_linear
        self._run(origins, plans, ahead, weights, sources[:0] if is_linear else sources, found)
        return found

    def _run(self, *arguments: Array) -> None:
        _roll(self._layout, self._tracks, self._work, self._path, self._used, *arguments)


@lean_kernel
def _roll(
    layout: FeatureLayout,
    tracks: Array,
    x: Array,
    path: Array,
    used: Array,
    origins: Array,
    plans: Array,
    ahead: Array,
    weights: Array,
    sources: Array,
    out: Array,
) -> None:
    """Write the changes at each horizon to `out`; with no horizons, the origins' features.

    `path` has a row for each step and column: its distance from the origin, past and future.
    """
    n, width, past, last = layout.n_signals, len(layout.columns), 0, 0
    for i in range(len(layout.lags)):
        past = max(past, layout.lags[i, 2])
    for h in range(len(ahead)):
        last = max(last, int(np.ceil(ahead[h])))
    _list_used(weights, used)
    _list_used(sources, used[n:])
    for first in range(0, out.shape[2], _LANES):
        lanes = min(_LANES, out.shape[2] - first)
        _start(layout, tracks, origins, first, past, x, path)
        for k in range(max(last, 1)):
            now = (past + k) * width
            _describe(layout, path, now, sources, used[n:], x)
            if not last:
                break
            _weigh(weights, used, x, len(x) - n)
            for c in range(width):
                if c < n:
                    change = clipped(load(x, len(x) - n + c, 0), LARGEST)
                    store(path, now + width + c, 0, load(path, now + c, 0) + change)
                else:
                    for lane in range(lanes):
                        planned = plans[min(k, len(plans) - 1), c - n, first + lane]
                        path[now + width + c, lane] = planned
                change = load(path, now + width + c, 0) - load(path, now + c, 0)
                store(x, 1 + c, 0, load(x, 1 + c, 0) + change)
                for w in range(len(WINDOWS)):
                    i = 1 + (1 + w) * width + c
                    store(x, i, 0, (load(x, i, 0) + change) * (1 - 1 / WINDOWS[w]))
        for h in range(len(out)):
            whole = int(ahead[h]) if last else 0
            for i in range(out.shape[1]):
                if last:
                    before = load(path, (past + whole) * width + i, 0)
                    after = load(path, (past + min(whole + 1, last)) * width + i, 0)
                    store(x, i, 0, before + (after - before) * (ahead[h] - whole))
                for lane in range(lanes):
                    out[h, i, first + lane] = x[i, lane]


@inner_kernel
def _start(
    layout: FeatureLayout,
    tracks: Array,
    origins: Array,
    first: int,
    past: int,
    x: Array,
    path: Array,
) -> None:
    """Put each lane at its origin. Lanes that share one origin keep the past that they have."""
    width = len(layout.columns)
    store(x, 0, 0, repeat(x, 1.0))
    for lane in range(_LANES):
        origin = origins[min(first + lane, len(origins) - 1)] % len(tracks)
        for c in range(width):
            column = layout.columns[c]
            x[1 + c, lane] = tracks[origin, LEVEL, column]
            for w in range(len(WINDOWS)):
                x[1 + (1 + w) * width + c, lane] = tracks[origin, TRENDS + w, column]
            position = tracks[origin, POSITION, column]
            for lag in range(past + 1 if first < len(origins) else 0):
                path[(past - lag) * width + c, lane] = (
                    tracks[origin - lag, POSITION, column] - position
                )


@inner_kernel
def _describe(
    layout: FeatureLayout, path: Array, now: int, sources: Array, used: Array, x: Array
) -> None:
    """The lagged changes and, if there are sources, the nonlinear features."""
    lags, steps, products, width = layout.lags, layout.steps, layout.products, len(layout.columns)
    start = 1 + (1 + len(WINDOWS)) * width
    for i in range(len(lags)):
        nearer = load(path, now - lags[i, 1] * width + lags[i, 0], 0)
        store(x, start + i, 0, nearer - load(path, now - lags[i, 2] * width + lags[i, 0], 0))
    if not len(sources):
        return
    start += len(lags)
    end = start + len(steps) + len(products)
    _weigh(sources, used, x, end)
    for i in range(len(steps)):
        z = clipped(load(x, end + int(steps[i, 0]), 0) * steps[i, 1] + repeat(x, steps[i, 2]), 1.0)
        square = z * z  # a quintic that levels off at ±1
        store(x, start + i, 0, z * (repeat(x, 1.875) + square * (square * 0.375 - repeat(x, 1.25))))
    for i in range(len(products)):
        product = load(x, start + products[i, 0], 0) * load(x, start + products[i, 1], 0)
        store(x, start + len(steps) + i, 0, product)


@inner_kernel
def _list_used(weights: Array, used: Array) -> None:
    """For each row: how many of its weights are not zero, and then where they are."""
    for j in range(len(weights)):
        count = 0
        for i in range(weights.shape[1]):
            used[j, 1 + count] = i
            count += weights[j, i] != 0
        used[j, 0] = count


@inner_kernel
def _weigh(weights: Array, used: Array, x: Array, to: int) -> None:
    """x[to + j] = Σ weights[j, i] · x[i], in three sums so that none waits on itself."""
    for j in range(len(weights)):
        a = b = c = repeat(x, 0.0)
        row, at, count = weights[j], used[j, 1:], used[j, 0]
        for k in range(count // 3):
            a = a + load(x, at[3 * k], 0) * row[at[3 * k]]
            b = b + load(x, at[3 * k + 1], 0) * row[at[3 * k + 1]]
            c = c + load(x, at[3 * k + 2], 0) * row[at[3 * k + 2]]
        for k in range(count // 3 * 3, count):
            a = a + load(x, at[k], 0) * row[at[k]]
        store(x, to + j, 0, a + b + c)
