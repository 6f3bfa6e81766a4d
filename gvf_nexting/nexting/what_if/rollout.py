"""One-step GVFs, rolled forward on a plan. Each SIMD lane takes one origin and one plan.

Only the features that the weights need are worked out, so a sparse model is quick.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel, inner_kernel, lean_kernel
from gvf_nexting.nexting.td.simd import aligned_zeros, clipped, flushed, load, repeat, store
from gvf_nexting.nexting.what_if.features import FeatureLayout, sizes
from gvf_nexting.nexting.what_if.history import LARGEST, LEVEL, POSITION, WINDOWS

LONGEST_ROLLOUT = 1000  # steps; higher serves longer horizons, and they take longer to ask
LANES = 16  # float32 numbers in a line
TRACE_DECAY = 0.75  # of the nonlinear features' traces; higher reaches further back
_AT_REST = -1  # as an origin: every feature is zero, the bias too
_NO_HORIZONS = np.empty(0)


class _Recipes(NamedTuple):
    """How each row of the work table is made. Its rows are the features, then the sources."""

    columns: Array
    lags: Array
    operands: Array  # (features, 2): a column, two rows of the path, a source, or two soft steps
    factors: Array  # (features, 2): a decay, or a steepness and an offset
    ends: Array  # of the levels and trends, lags, soft steps, products and sources


class Roller:
    """Features and rollouts of one layout, with the room to work them out."""

    def __init__(self, layout: FeatureLayout, tracks: Array, max_steps: int) -> None:
        n, width, self._recipes = layout.n_signals, len(layout.columns), _recipes(layout)
        self._n_linear, self._n_features, n_sources = sizes(layout)
        n_rows, past = self._n_features + n_sources, int(layout.lags.max())
        steps = past + min(max_steps, LONGEST_ROLLOUT) + 2
        self._room = (
            tracks,
            aligned_zeros((n_rows + width + 3 * n + self._recipes.ends[0], LANES), np.float32),
            aligned_zeros((steps * width, LANES), np.float32),
            np.zeros((n_sources + 2 * n + 2, n_rows + 8), np.uint32),
            np.zeros((n_sources + 2 * n, n_rows + 8), np.float32),
            past,
        )
        self._unit_steps = np.eye(width - n, LANES, 1, np.float32)
        self._every_feature = np.ones((1, self._n_features), np.float32)
        self._linear = np.empty((0, self._n_linear), np.float32), np.empty((0, LANES), np.float32)

    def features(self, rows: Array, sources: Array | None = None) -> Array:
        """(features, rows), in float32. Without sources, only the linear ones."""
        wanted = self._every_feature[:, : self._n_linear if sources is None else None]
        sources, traces = self._linear if sources is None else (sources, self._linear[1])
        found = np.empty((wanted.shape[1], len(rows) + -len(rows) % LANES), np.float32)
        _roll(self._recipes, *self._room, rows, found, _NO_HORIZONS, wanted, sources, traces, found)
        return found[:, : len(rows)]

    def changes(
        self, origins: Array, moves: Array, ahead: Array, weights: Array, *nonlinear: Array
    ) -> Array:
        """(horizons, signals, plans), from one origin or from one for each plan.

        `moves` are (steps, inputs, plans): distances from the origin's commands, in whole lines.
        A `nonlinear` model has sources, and traces (signals, lanes) at the origins. A trace is
        added to its signal's change, and the second half of the `weights` feed the traces.
        """
        sources, traces = nonlinear or self._linear
        found = np.empty((len(ahead), len(weights) - len(traces), moves.shape[2]), np.float32)
        plans, out = moves.reshape(-1, moves.shape[2]), found.reshape(-1, moves.shape[2])
        _roll(self._recipes, *self._room, origins, plans, ahead, weights, sources, traces, out)
        return found

    def responses(self, origin: int, steps: Array, weights: Array, out: Array) -> None:
        """A linear model's changes after these steps, into `out`: (steps · signals, lanes).

        The first lane holds the commands. Each of the next is the response to a unit step in one.
        """
        origins, plans = np.array([origin, _AT_REST]), self._unit_steps
        _roll(self._recipes, *self._room, origins, plans, steps, weights, *self._linear, out)


def _recipes(layout: FeatureLayout) -> _Recipes:
    width, (n_linear, n_features, n_sources) = len(layout.columns), sizes(layout)
    n_states, n_steps = n_linear - len(layout.lags), n_linear + len(layout.steps)
    operands, factors = np.zeros((n_features, 2), np.int32), np.zeros((n_features, 2), np.float32)
    operands[1:n_states, 0] = np.arange(n_states - 1) % width
    factors[1:n_states, 0] = np.repeat([1.0, *(1 - 1 / window for window in WINDOWS)], width)
    operands[n_states:n_linear] = layout.lags[:, :1] - width * layout.lags[:, 1:]
    operands[n_linear:n_steps] = n_features + layout.steps[:, :1]
    factors[n_linear:n_steps] = layout.steps[:, 1:]
    operands[n_steps:] = n_linear + layout.products
    ends = np.array([n_states, n_linear, n_steps, n_features, n_features + n_sources])
    return _Recipes(layout.columns, layout.lags, operands, factors, ends)


@lean_kernel
def _roll(
    recipes: _Recipes,
    tracks: Array,
    x: Array,
    path: Array,
    lists: Array,
    terms: Array,
    past: int,
    origins: Array,
    plans: Array,
    ahead: Array,
    weights: Array,
    sources: Array,
    traces: Array,
    out: Array,
) -> None:
    """Write the changes at each horizon to `out`; with no horizons, the origins' features.

    `x` holds features, sources, changes, traces, weighted sums, and the origin's first features.
    `path` has a row for each step and column: its distance from the origin, past and future.
    """
    columns, _, operands, factors, ends = recipes
    width = len(columns)
    n, changes, last = len(weights) - len(traces), ends[4], 0
    traced, sums, start = changes + width, changes + width + n, changes + width + 3 * n
    for h in range(len(ahead)):
        last = max(last, int(np.ceil(ahead[h])))
    needed, counts = lists[-1], lists[-2]
    _list_needed(recipes, weights, sources, lists, terms)
    for first in range(0, out.shape[1], LANES):
        if first < len(origins):
            _start(recipes, tracks, origins[first:], past, last, x[start:], path)
        for i in range(ends[0]):
            store(x, i, 0, load(x, start + i, 0))
        for s in range(len(traces)):
            store(x, traced + s, 0, load(traces, s, min(first, traces.shape[1] - LANES)))
        for k in range(max(last, 1)):
            now = (past + k) * width
            for i in needed[counts[0] : counts[1]]:
                nearer = load(path, now + operands[i, 0], 0)
                store(x, i, 0, nearer - load(path, now + operands[i, 1], 0))
            for i in needed[counts[3] : counts[4]]:
                _weigh(lists, terms, len(weights) + i - ends[3], x, i)
            for i in needed[counts[1] : counts[2]]:
                z = load(x, operands[i, 0], 0) * factors[i, 0] + repeat(x, factors[i, 1])
                z = clipped(z, 1.0)
                square = z * z  # a quintic that levels off at ±1
                store(x, i, 0, z * (repeat(x, 1.875) + square * (square * 0.375 - repeat(x, 1.25))))
            for i in needed[counts[2] : counts[3]]:
                store(x, i, 0, load(x, operands[i, 0], 0) * load(x, operands[i, 1], 0))
            if not last:
                break
            for j in range(len(weights)):
                _weigh(lists, terms, j, x, sums + j)
            for s in range(n):
                change = load(x, sums + s, 0)
                if len(traces):
                    trace = load(x, traced + s, 0)
                    store(x, traced + s, 0, trace * TRACE_DECAY + load(x, sums + n + s, 0))
                    change = change + trace
                after = clipped(load(path, now + s, 0) + change, LARGEST)
                store(path, now + width + s, 0, after)
                store(x, changes + s, 0, change)
            planned = min(k * (width - n), len(plans) - (width - n)) - n
            for c in range(n, width):
                store(path, now + width + c, 0, load(plans, planned + c, first))
                store(x, changes + c, 0, load(plans, planned + c, first) - load(path, now + c, 0))
            for i in needed[: counts[0]]:
                moved = (load(x, i, 0) + load(x, changes + operands[i, 0], 0)) * factors[i, 0]
                store(x, i, 0, flushed(moved) if k % 32 == 31 else moved)
        for h in range(len(ahead)):
            whole = int(ahead[h])
            for s in range(n):
                before = load(path, (past + whole) * width + s, 0)
                after = load(path, (past + min(whole + 1, last)) * width + s, 0)
                store(out, h * n + s, first, before + (after - before) * (ahead[h] - whole))
        for i in range(0 if len(ahead) else len(out)):
            store(out, i, first, load(x, i, 0))


@inner_kernel
def _start(
    recipes: _Recipes, tracks: Array, origins: Array, past: int, last: int, x: Array, path: Array
) -> None:
    """Put each lane at its origin, with as much of its past as `last` steps will look at."""
    columns, lags, width = recipes.columns, recipes.lags, len(recipes.columns)
    for lane in range(LANES):
        origin = origins[min(lane, len(origins) - 1)]
        row, scale = origin % len(tracks), 0.0 if origin == _AT_REST else 1.0
        x[0, lane] = scale
        for c in range(width):
            path[past * width + c, lane] = 0.0
            for w in range(1 + len(WINDOWS)):
                x[1 + w * width + c, lane] = scale * tracks[row, LEVEL + w, columns[c]]
        for i in range(len(lags)):
            c, column = lags[i, 0], columns[lags[i, 0]]
            for lag in range(max(lags[i, 1] + 1, lags[i, 2] - last), lags[i, 2] + 1):
                distance = tracks[row - lag, POSITION, column] - tracks[row, POSITION, column]
                path[(past - lag) * width + c, lane] = scale * distance


@inner_kernel
def _list_needed(
    recipes: _Recipes, weights: Array, sources: Array, lists: Array, terms: Array
) -> None:
    """Row j of `lists` gets the features of sum j after their count, and of `terms` their weights.

    The last row gets the rows of `x` that are needed, and the one before where each kind ends.
    """
    operands, ends, n = recipes.operands, recipes.ends, len(weights)
    needed, counts = lists[-1], lists[-2]
    for i in range(ends[4]):
        needed[i] = 0
    for j in range(n + len(sources)):
        if j == n:
            for i in range(ends[3] - 1, ends[1] - 1, -1):
                needed[operands[i, 0]] |= needed[i]
                needed[operands[i, 1]] |= needed[i]
        row, count = weights[j] if j < n else sources[j - n], 0
        for i in range(len(row) if j < n or needed[ends[3] + j - n] else 0):
            lists[j, 1 + count], terms[j, count] = i, row[i]
            count += row[i] != 0
            needed[i] |= row[i] != 0
        for k in range(count, count + 4):
            lists[j, 1 + k], terms[j, k] = 0, 0.0
        lists[j, 0] = count
    count, i = 0, 1
    for kind in range(len(ends)):
        while i < ends[kind]:
            is_needed, needed[count] = needed[i], i
            count, i = count + is_needed, i + 1
        counts[kind] = count


@inline_kernel
def _weigh(lists: Array, terms: Array, j: int, x: Array, to: int) -> None:
    """x[to] = sum j, in four parts so that none waits on itself."""
    a = b = c = d = repeat(x, 0.0)
    at, by = lists[j], terms[j]
    for k in range((at[0] + 3) >> 2):
        a = a + load(x, at[4 * k + 1], 0) * by[4 * k]
        b = b + load(x, at[4 * k + 2], 0) * by[4 * k + 1]
        c = c + load(x, at[4 * k + 3], 0) * by[4 * k + 2]
        d = d + load(x, at[4 * k + 4], 0) * by[4 * k + 3]
    store(x, to, 0, (a + b) + (c + d))
