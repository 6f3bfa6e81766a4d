"""Hashed tile coding: real inputs to the sparse binary features of the original nexting work."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.checks import as_array, as_count

_DEFAULT_SHARE = 4096  # the most features that one tiling takes unless n_features says otherwise


class TileCoder:
    """Lays `tilings` offset grids over each group of inputs, and names the tile hit in each.

    A grid has `tiles` tiles from each input's `low` to its `high`; values beyond count as the
    bound, and NaN has a tile of its own. `groups` lists the inputs that are coded jointly, by
    default each alone. Feature 0 is a bias. Each tiling has its own share of the rest, so that
    exactly `n_active` are active, and is hashed only if it has more tiles than its share.
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        groups: Sequence[Sequence[int]] | None = None,
        tilings: int = 8,
        tiles: int = 4,
        n_features: int | None = None,
    ) -> None:
        self.low = as_array("low", low, np.float64, ("inputs",)).copy()
        self.high = as_array("high", high, np.float64, self.low.shape).copy()
        if not (np.isfinite([self.low, self.high]).all() and np.all(self.low <= self.high)):
            raise NextingError("low and high must be finite, with no low above its high")
        self.tilings, self.tiles = as_count("tilings", tilings), as_count("tiles", tiles)
        inputs = range(self.low.size)
        members = [
            as_array("a group", group, np.int64, ("inputs",))
            for group in ([[i] for i in inputs] if groups is None else groups)
        ]
        if not members or not all(
            m.size and m.min() in inputs and m.max() in inputs for m in members
        ):
            raise NextingError(f"groups must be lists of inputs from 0 to {self.low.size - 1}")
        self.n_active = 1 + len(members) * self.tilings
        n_tiles = [(self.tiles + 2) ** group.size for group in members]
        if n_features is None:
            shares = [min(count, _DEFAULT_SHARE) for count in n_tiles]
            n_features = 1 + self.tilings * sum(shares)
        elif as_count("n_features", n_features) < self.n_active:
            raise NextingError(f"n_features is {n_features}; it must be at least {self.n_active}")
        else:
            shares = [(n_features - 1) // (self.n_active - 1)] * len(members)
        self.n_features = int(n_features)
        self._members = np.concatenate(members)
        ends = np.cumsum([group.size for group in members])
        hashed = [count > share for count, share in zip(n_tiles, shares, strict=True)]
        self._groups = np.column_stack([ends, shares, hashed])
        self._spans = np.where(self.high > self.low, self.high - self.low, 1.0)

    def encode(self, inputs: ArrayLike) -> Array:
        """(inputs,) -> (n_active,), or (steps, inputs) -> (steps, n_active)."""
        n = self.low.size
        values = as_array("inputs", inputs, np.float64, (n,), ("steps", n))
        active = np.empty((*values.shape[:-1], self.n_active), np.int64)
        _encode(
            values.reshape(-1, n),
            self.low,
            self._spans,
            self._members,
            self._groups,
            self.tilings,
            self.tiles,
            active.reshape(-1, self.n_active),
        )
        return active


@lean_kernel
def _encode(
    rows: Array,
    low: Array,
    spans: Array,
    members: Array,
    groups: Array,
    tilings: int,
    tiles: int,
    active: Array,
) -> None:
    for t in range(len(rows)):
        active[t, 0] = 0
        begin, first_feature = 0, 1
        for g in range(len(groups)):
            end, share, hashed = groups[g, 0], groups[g, 1], groups[g, 2]
            codes = active[t, 1 + g * tilings : 1 + (g + 1) * tilings]
            for k in range(tilings):
                codes[k] = 0
            for axis, i in enumerate(members[begin:end]):
                position = (rows[t, i] - low[i]) / spans[i]
                place = int(min(position, 1.0) * tiles * tilings) if position > 0 else 0
                for k in range(tilings):
                    # Offsets of 1, 3, 5... by axis keep the tilings off the diagonal.
                    tile = (place + k * (2 * axis + 1) % tilings) // tilings
                    codes[k] = codes[k] * (tiles + 2) + (tiles + 1 if np.isnan(position) else tile)
                    if hashed:
                        codes[k] = _scramble(codes[k] + first_feature + k * share)
            for k in range(tilings):
                codes[k] = first_feature + (codes[k] % share if hashed else codes[k])
                first_feature += share
            begin = end


@inner_kernel
def _scramble(code: int) -> int:
    """Multiply and fold, with the overflow of int64."""
    code *= 0x2545F4914F6CDD1D
    code = (code ^ code >> 29) * 0x369DEA0F31A53F85
    return code ^ code >> 32
