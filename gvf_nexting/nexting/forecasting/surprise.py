"""How unlike itself a signal has just been: far from its forecast, or too long unchanged."""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import NEGLIGIBLE

SURPRISE_ALARM = 6.0  # higher gives fewer false alarms, and misses smaller faults
MAX_SURPRISE = 100.0
_WARM_UP = 50  # readings before any surprise; higher is blind for longer, and starts more calmly
_FADE = 0.6  # of the score per reading; higher lets a slower subscriber still see a bump
_MEMORY = 50.0  # readings in the usual error; higher takes longer to accept a noisier regime
_PEAK_MEMORY = 500.0  # readings for which a large error excuses others; higher alarms less
_PEAK_CAP = 60.0  # times the variance; higher lets an old peak hide more of a calm regime
_PEAK_SIGMAS = 5.0  # where that peak is taken to lie; higher alarms more on heavy tails
_COMMANDED = 0.08  # of the gate, the error expected of a full move; higher hides more after one
_FAULT_DECAY = 0.95  # per reading; higher keeps learning slow for longer after a fault
_LONGEST_HOLD = 32  # readings for which a stuck value is news; higher alarms for longer
_HOLD_MEMORY = 10_000.0  # holds that are counted; higher makes a rare one more surprising
_NATS_PER_POINT = 3.0  # so a hold alarms at odds of e⁻¹⁸, like six sigma; higher alarms later

SURPRISE = np.dtype(
    [
        ("score", np.float64),
        ("expected_change", np.float64),  # over the next tick
        ("count", np.float64),
        ("variance", np.float64),  # of the error over one tick
        ("peak", np.float64),  # the largest recent squared error
        ("hold", np.int64),  # how many readings in a row have repeated the one before
        ("hold_nats", np.float64),  # how unlikely that is
        ("is_stuck", np.int64),  # whether this hold has been alarming
        ("fault", np.float64),  # 1 at a fault, fading as the features recover
        ("holds", np.float64, _LONGEST_HOLD + 1),  # how many past holds reached each length
    ]
)


@inline_kernel
def commanded_change(inputs: Array, column: Record) -> float:
    """The error that a recent move of a command may bring: a share of the largest recent change."""
    share = 0.0
    for i in range(len(inputs)):
        share = max(share, abs(inputs[i].move) / (inputs[i].largest + NEGLIGIBLE))
    return float(_COMMANDED * share * column.gate)


@inline_kernel
def score_reading(
    state: Record, change: float, ticks: float, suspect: bool, commanded: float
) -> None:
    """Score a reading. A `suspect` one leaves only a small mark on what counts as usual."""
    square = (change - ticks * state.expected_change) ** 2 / ticks
    usual = max(state.variance, state.peak / _PEAK_SIGMAS**2) + NEGLIGIBLE**2
    _follow_hold(state, change != 0)
    state.is_stuck |= state.hold_nats > SURPRISE_ALARM * _NATS_PER_POINT
    state.fault = 1.0 if state.is_stuck else max(_FAULT_DECAY * state.fault - NEGLIGIBLE, 0.0)
    if state.count >= _WARM_UP:
        error = np.sqrt(square / (usual + commanded**2))
        fresh = min(max(error, state.hold_nats / _NATS_PER_POINT), MAX_SURPRISE)
        state.score = max(fresh, _FADE * state.score - NEGLIGIBLE)
    if suspect:
        state.peak = max(state.peak, min(square, 4 * _PEAK_SIGMAS**2 * usual))
        return
    state.count += 1
    state.variance += (square + NEGLIGIBLE**2 - state.variance) / min(state.count, _MEMORY)
    if change:
        state.peak = min(
            max(square, state.peak * (1 - 1 / _PEAK_MEMORY)), _PEAK_CAP * state.variance
        )


@inline_kernel
def mark_restart(state: Record, rescaled: bool) -> None:
    state.fault = state.count > _WARM_UP
    if rescaled:
        state.count = state.peak = 0.0


@inline_kernel
def _follow_hold(state: Record, moved: bool) -> None:
    holds = state.holds
    if moved:
        for length in range(min(state.hold, _LONGEST_HOLD) + 1):
            holds[length] += 1
        if holds[0] > _HOLD_MEMORY:
            for length in range(len(holds)):
                holds[length] = np.floor(holds[length] * 0.75)
        state.hold, state.hold_nats, state.is_stuck = 0, 0.0, False
        return
    state.hold += 1
    if state.hold > _LONGEST_HOLD or holds[0] < _WARM_UP:
        state.hold_nats = max(0.9 * state.hold_nats - NEGLIGIBLE, 0.0)
    else:  # beyond the longest hold yet seen, go by how often a first repeat comes
        prior = min((holds[1] + 1) / (holds[0] + 2), 0.3)
        state.hold_nats -= np.log((holds[state.hold] + prior) / (holds[state.hold - 1] + 1))
