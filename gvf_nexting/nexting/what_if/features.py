"""What the what-if learners know of a group of signals and of the commands.

The linear features are a bias, then each column's level, trends and changes between a few lags.
The nonlinear ones are soft steps of a few sources, and products of two or three of those steps. A
source is a standardised sum of linear features: a level, its moving average, a trend, or the change
that a signal is expected to make soon.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if.history import WINDOWS

_SIGNAL_LAGS = (0, 1, 2, 3, 4, 6, 8)
_COMMAND_LAGS = 96  # shared by all commands; more place a dead time more exactly, and cost time
_LONGEST_LAG = 500  # steps; higher finds longer dead times, with lags that lie further apart
_NONLINEAR = 200  # features, within which products must fit; more cost their square to learn
_FEWEST_PRODUCTS = 32
# Each source's soft steps, as (steepness, offset). The first, nearly straight, enters products.
_OF_LEVEL = ((0.15, 0), (0.7, 0), (0.45, 0.55), (0.45, -0.55))
_OF_CHANGE = ((0.15, 0), (0.9, 0), (0.3, 0), (0.45, 0.7), (0.45, -0.7))
_OF_AVERAGE = _OF_LEVEL[1:]
_OF_SIGN = ((3.0, 0), (15.0, 0))  # of a speed or a trend, for friction


class FeatureLayout(NamedTuple):
    columns: Array  # of the history: the group's signals, then every input
    n_signals: int
    lags: Array  # (features, 3): column, nearer lag, further lag
    steps: Array  # (features, 3): source, steepness, offset
    products: Array  # (features, 2): which two steps, or earlier products


def new_layout(signals: Array, inputs: Array, max_steps: int) -> FeatureLayout:
    n, width = len(signals), len(signals) + len(inputs)
    command_lags = _spread_lags(min(max(max_steps, 56), _LONGEST_LAG), _COMMAND_LAGS // len(inputs))
    lags = [
        (c, *pair)
        for c in range(width)
        for pair in itertools.pairwise(_SIGNAL_LAGS if c < n else command_lags)
    ]
    shapes = [_OF_LEVEL] * width + [_OF_CHANGE] * n + [_OF_AVERAGE] * width + [_OF_SIGN] * (2 * n)
    steps = [(source, *shape) for source, some in enumerate(shapes) for shape in some]
    straight = np.cumsum([0, *map(len, shapes)])[: width + n].tolist()
    squares = [(level, level) for level in straight[:width]]
    pairs = [(a, b) for a in straight[:width] for b in straight if a < b]
    cubes = [(len(steps) + s, b) for s in range(n) for b in straight if b != straight[s]]
    room = max(_NONLINEAR - len(steps), _FEWEST_PRODUCTS) - width
    products = squares + _spread(pairs, room) + _spread(cubes, room - len(pairs))
    return FeatureLayout(
        np.concatenate([signals, inputs]),
        n,
        np.array(lags),
        np.array(steps, np.float32),
        np.array(products),
    )


def sizes(layout: FeatureLayout) -> tuple[int, int, int]:
    """The numbers of linear features, of all features, and of sources."""
    linear = 1 + (1 + len(WINDOWS)) * len(layout.columns) + len(layout.lags)
    n_sources = 2 * len(layout.columns) + 3 * layout.n_signals
    return linear, linear + len(layout.steps) + len(layout.products), n_sources


def command_effects(layout: FeatureLayout) -> Array:
    """(linear features, inputs): what a change of one unit in a command adds to its row."""
    columns = np.eye(len(layout.columns))[:, layout.n_signals :]
    trends = [columns * (1 - 1 / window) for window in WINDOWS]
    lags = columns[layout.lags[:, 0]] * (layout.lags[:, 1:2] == 0)
    return np.vstack([0 * columns[0], columns, *trends, lags])


def new_sources(layout: FeatureLayout, changes: Array, gram: Array, zeros: Array) -> Array:
    """(sources, linear features). `changes` are weights; `zeros`, the levels that read 0."""
    n, width, each = layout.n_signals, len(layout.columns), np.eye(len(gram))
    means = gram[0] / gram[0, 0]
    covariance = gram / gram[0, 0] - np.outer(means, means)
    levels, trends = each[1 : 1 + width], each[1 + width : 1 + 2 * width]
    sources = np.vstack([levels, changes, levels - trends, levels[:n], trends[:n]])
    centres = np.concatenate([levels @ means, np.zeros(n), levels @ means, zeros, np.zeros(n)])
    variances = ((sources @ covariance) * sources).sum(axis=1, keepdims=True)
    sources[:, 0] -= centres
    return np.asarray(sources / np.sqrt(np.where(variances > 1e-30, variances, np.inf)))


def _spread_lags(longest: int, most: int) -> list[int]:
    """Every lag at first, and then ever further apart."""
    count = min(most, round(5.5 * np.arcsinh(longest / 6)))
    spread = 6 * np.sinh(np.linspace(0, np.arcsinh(longest / 6), count + 1))
    return sorted({0, 1, *np.rint(spread).astype(int).tolist()})


def _spread(items: list[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """As many as there is room for, from all over the list."""
    count = max(min(len(items), most), 0)
    return [items[k * len(items) // count] for k in range(count)]
