"""The answer for many plans at once.

All candidates but one are linear in the plan. So each is asked only what holding the commands
brings, and what a step in each adds. Those are mixed first, and then added up for every plan.
"""

from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel, lean_kernel
from gvf_nexting.nexting.readings import clip
from gvf_nexting.nexting.td.simd import clipped, load, repeat, store
from gvf_nexting.nexting.what_if.history import LARGEST
from gvf_nexting.nexting.what_if.rollout import LANES
from gvf_nexting.nexting.what_if.stacking import CORRECTED, HOLD, LINEAR, NONLINEAR, RECENT

_MIX, _ALONE = range(2)  # all the candidates, and the linear one alone


def as_moves(plans: Array, n_steps: int, present: Array) -> Array:
    """(steps, inputs, plans): distances from the present commands, padded to whole lines."""
    moves = np.empty((n_steps, len(present), len(plans) + -len(plans) % LANES), np.float32)
    _subtract(plans.reshape(len(plans), -1), present, moves.reshape(-1, moves.shape[2]))
    return moves


@lean_kernel
def _subtract(plans: Array, present: Array, moves: Array) -> None:
    for first in range(0, moves.shape[1], LANES):
        i, some = 0, plans[first : first + LANES]
        for j in range(len(moves)):
            line, command = moves[j, first:], present[i]
            store(moves, j, first, repeat(moves, 0.0))
            for lane in range(len(some)):
                line[lane] = some[lane, j] - command
            i = i + 1 if i + 1 < len(present) else 0
        for j in range(len(moves)):
            store(moves, j, first, clipped(load(moves, j, first), LARGEST))


@lean_kernel
def mix_responses(
    ahead: Array,
    weights: Array,
    rolled: Array,
    held: Array,
    usual: Array,
    hold_responses: Array,
    limits: Array,
    spreads: Array,
    gains: Array,
) -> None:
    """Write what each move adds to the change at each horizon, and last what holding brings.

    `gains` is (1 or 2, horizons, signals, moves + 1): the mix, in which the linear candidate stands
    in for the nonlinear one, and then the linear one alone. `rolled` is (candidates, steps,
    signals, lanes), as `Roller.responses` gives it; `held` is as `HoldGVFs.changes` does. The
    rollouts are kept within `limits` of the hold GVFs, for commands that move by their `spreads`.
    """
    _, n_steps, n_inputs, n_signals = hold_responses.shape
    for part in range(len(gains)):
        for h in range(len(ahead)):
            for s in range(n_signals):
                w, row = weights[h, s], gains[part, h, s]
                by_linear, by_recent, by_hold, beyond = 1.0, 0.0, 0.0, 0.0
                if part == _MIX:
                    by_linear, by_recent = w[LINEAR] + w[NONLINEAR], w[RECENT]
                    by_hold = w[HOLD] + w[CORRECTED]
                    beyond = w[CORRECTED] * (usual[h, s] - held[1, h, s])
                shares, limit = (by_linear, by_recent), limits[0, h, s]
                start = _rolled(rolled, shares, ahead[h], s, 0, held[0, h, s], limit)
                row[-1] = start + by_hold * held[0, h, s] + beyond
                for i in range(n_inputs):
                    later, leeway = 0.0, limit / (spreads[i] + 1e-100)
                    for k in range(min(int(np.ceil(ahead[h])), n_steps) - 1, -1, -1):
                        near = hold_responses[h, k, i, s]
                        response = _rolled(rolled, shares, ahead[h] - k, s, 1 + i, near, leeway)
                        response += by_hold * near
                        row[k * n_inputs + i], later = response - later, response


@inline_kernel
def _rolled(
    rolled: Array,
    shares: tuple[float, float],
    step: float,
    s: int,
    lane: int,
    near: float,
    limit: float,
) -> float:
    """Those two candidates' weighted sum, between whole steps. One of no weight was not rolled."""
    total, whole, last = 0.0, int(step), rolled.shape[1] - 1
    for c, weight in ((LINEAR, shares[0]), (RECENT, shares[1])):
        if weight and whole <= last:
            before, after = rolled[c, whole, s, lane], rolled[c, min(whole + 1, last), s, lane]
            total += weight * (
                near + clip(before + (after - before) * (step - whole) - near, limit)
            )
    return total


@lean_kernel
def add_up(
    moves: Array,
    ahead: Array,
    n_inputs: int,
    gains: Array,
    weights: Array,
    nonlinear: Array,
    limits: Array,
    present: Array,
    first_signal: int,
    line: Array,
    out: Array,
) -> None:
    """Write `present` plus each plan's changes to `out`: (plans, horizons, all signals).

    `nonlinear` is that candidate, if `gains` has two parts. It counts within `limits` of the
    linear one. `moves` is (steps · inputs, plans), and `line` is room to work in.
    """
    for first in range(0, len(out), LANES):
        some = out[first : first + LANES]
        for h in range(len(ahead)):
            count = min(int(np.ceil(ahead[h])) * n_inputs, len(moves))
            for s in range(gains.shape[2]):
                change = _weighed(moves, first, gains[_MIX, h, s], count)
                if len(gains) > 1 and weights[h, s, NONLINEAR]:
                    linear = _weighed(moves, first, gains[_ALONE, h, s], count)
                    dissent = clipped(load(nonlinear[h], s, first) - linear, limits[1, h, s])
                    change = change + dissent * weights[h, s, NONLINEAR]
                store(line, 0, 0, change)
                level, column = present[first_signal + s], some[:, h, first_signal + s]
                for lane in range(len(some)):
                    column[lane] = level + line[0, lane]


@inline_kernel
def _weighed(moves: Array, first: int, gains: Array, count: int) -> Any:
    even, odd = repeat(moves, gains[-1]), repeat(moves, 0.0)
    for j in range(count // 2):
        even = even + load(moves, 2 * j, first) * gains[2 * j]
        odd = odd + load(moves, 2 * j + 1, first) * gains[2 * j + 1]
    if count % 2:
        even = even + load(moves, count - 1, first) * gains[count - 1]
    return even + odd
