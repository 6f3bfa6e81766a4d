"""One step of the Monitor: each reading is held against the reference, and alarms start or end."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import numba
import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel, lean_kernel
from gvf_nexting.nexting.monitoring import commands
from gvf_nexting.nexting.monitoring.tables import (
    COUNT,
    GAP,
    GIVEN_PEERS,
    HOLD,
    JUMP,
    PEAK,
    SPANS,
    SQUARES,
    Tables,
)
from gvf_nexting.nexting.readings import LARGEST_READING, clip, wrapped

KINDS = ("jump", "shift", "drift", "stuck", "silent")
BRIEF, SHIFT, DRIFT, STUCK, SILENT = range(5)
_NEW_LEVERAGE = 0.5  # higher judges commands that are less like any before
_RELEASE = 0.6  # share of its size below which a small alarm may end; higher makes it flicker
_WIND_UP = 1.5  # limits that a mean may reach; higher keeps an alarm on for longer after its fault
_CALM = (0.5, 8.0)  # seconds that end a brief and a long alarm; higher joins more into one
_DISTRUST = 60.0  # the most seconds unlearned after an alarm; higher suits rarer symptoms
_UNEASE_SPAN = 128.0  # ticks; higher lets more of a drift be learned
_SLACK = 0.05  # of what the commands call for, an error that is allowed; higher forgives more
_MARGINAL = 1.25  # a brief alarm up to this size is learned from; higher excuses repeated jolts
_TINY = 1e-100  # keeps a fading mean from becoming subnormal, which is slow
_LARGEST = 1000.0  # size; a constant's limit is next to nothing
MOVING = 0.5  # share of lively readings in a signal that has set off; higher alarms for longer


def bind(tables: Tables) -> Callable[[Array, Array], int]:
    """`run` for these tables, without Numba's check of types, which takes longer than a step."""
    return partial(_compiled(numba.typeof(tables)), tables)


@cache
def _compiled(kind: Any) -> Any:
    rows, alarms = (numba.types.Array(item, 2, "C") for item in (numba.float64, numba.boolean))
    return cast(Any, run).compile((kind, rows, alarms))


@lean_kernel
def run(tables: Tables, rows: Array, alarms: Array) -> int:
    """Stops after a row that changes an alarm or fills the block, and returns how many it took.

    Returns 0 if it took them all and neither happened.
    """
    clock, signals = tables.clock[0], tables.signals
    for t in range(len(rows)):
        is_known = _follow_commands(tables, rows[t])
        n_resting = int(len(tables.commands) > 0 and clock.regimes[0] == commands.AT_REST)
        for s in range(len(signals)):
            signal = signals[s]
            _read(signal, rows[t, s], _predict(tables, s))
            n_resting += _rests(signal)
        has_news = False
        for s in range(len(signals)):
            _check(tables, s, is_known, n_resting)
            has_news |= _update_alarm(signals[s], clock, is_known)
            alarms[t, s] = signals[s].alarm
        clock.steps += 1
        if not clock.frozen and clock.steps % clock.tick == 0:
            _keep_row(tables)
            has_news |= clock.filled >= clock.block
        if has_news:
            return t + 1
    return 0


@inline_kernel
def _follow_commands(tables: Tables, row: Array) -> bool:
    clock = tables.clock[0]
    commands.update_features(tables.commands, tables.features, clock.keeps, clock.rate)
    leverage = commands.leverage(tables.commands, tables.features, tables.precision, clock.rate)
    commands.take_readings(tables.commands, row)
    change, effort = commands.activity(tables.commands)
    for k in range(len(SPANS)):
        gain = 1 / (SPANS[k] * clock.tick) if k else 1.0
        clock.changes[k] += gain * (change + _TINY - clock.changes[k])
        clock.efforts[k] += gain * (effort + _TINY - clock.efforts[k])
        if leverage < _NEW_LEVERAGE:
            clock.doubts[k] += gain * (leverage - clock.doubts[k])
        clock.regimes[k] = commands.regime(clock.changes[k], clock.efforts[k])
    return leverage < _NEW_LEVERAGE


@inline_kernel
def _predict(tables: Tables, s: int) -> float:
    expected = 0.0
    for f in range(len(tables.features)):
        expected += tables.weights[s, f] * tables.features[f]
    return expected


@inline_kernel
def _read(signal: Record, reading: float, expected: float) -> None:
    signal.age += 1
    signal.is_fresh = abs(reading) < np.inf
    signal.checks[GAP] = signal.age
    if not signal.is_fresh:
        return
    reading = clip(reading, LARGEST_READING**0.5)
    if np.isnan(signal.reading):
        signal.reading = signal.origin = signal.lowest = signal.highest = reading
        signal.age, signal.checks[GAP], signal.is_new = 1.0, 1.0, True
    turn = 360.0 if max(abs(reading), abs(signal.reading)) > 1.01 * 2 * np.pi else 2 * np.pi
    change = wrapped(reading - signal.reading, turn * signal.wraps)
    signal.level = signal.level + change if signal.wraps else reading - signal.origin
    signal.checks[HOLD] = 0.0 if change else signal.checks[HOLD] + 1
    signal.lowest, signal.highest = min(signal.lowest, reading), max(signal.highest, reading)
    signal.checks[JUMP] = change - signal.trend * signal.age if signal.run > 1 else 0.0
    signal.trend = 0.5 * (signal.trend + change / signal.age + _TINY) if signal.run else 0.0
    lively = abs(change) > signal.stir and change * signal.change > 0
    signal.motion += (lively + _TINY - signal.motion) / 12
    signal.change = change
    signal.interval += (signal.age - signal.interval) / min(signal.run + 1, 50.0)
    signal.reading, signal.error, signal.age = reading, signal.level - expected, 0.0
    signal.run += 1


@inline_kernel
def _check(tables: Tables, s: int, is_known: bool, n_resting: int) -> None:
    """Bring signal s's checks up to date, score them against their limits, and tally them."""
    signal = tables.signals[s]
    if not signal.alarm:
        signal.kind = BRIEF
    if not signal.is_fresh:
        silence = signal.age / tables.limits[s, 0, GAP]
        if silence > 1:
            signal.score = signal.own_score = silence
            signal.kind = SILENT
        return
    own, shared = _check_errors(tables, s) if is_known else (0.0, 0.0)
    _score(tables, s, 0, GAP, 0.0)
    hold = _score(tables, s, int(n_resting == _rests(signal)), HOLD, 0.0)
    signal.own_score = max(own, _score_stuck(signal, hold))
    signal.score = max(signal.own_score, shared)


@inline_kernel
def _check_errors(tables: Tables, s: int) -> tuple[float, float]:
    """The highest score given the commands alone, and given the peers as well."""
    clock, signal = tables.clock[0], tables.signals[s]
    checks, unshared, has_peers = signal.checks, signal.error, signal.peer_weights[0] != 0
    for p in range(2):
        peer = tables.signals[signal.peers[p]]
        unshared -= signal.peer_weights[p] * peer.error
        has_peers &= signal.peer_weights[p] == 0 or not _is_at_fault(peer, signal)
    slack = _SLACK * signal.is_explained * abs(signal.level - signal.error - tables.weights[s, 0])
    own = shared = slow = 0.0
    readings_per_tick = max(clock.tick / signal.interval, 1.0)
    for c in range(JUMP):
        k, is_own = c % len(SPANS), c < GIVEN_PEERS
        if not (is_own or has_peers):
            checks[c] = 0.0
            continue
        error = signal.error if is_own else unshared
        span = SPANS[k - (signal.alarm and k > 1)]  # shorter, to see a fault's end soon
        checks[c] += (error + _TINY - checks[c]) / (span * readings_per_tick if k else 1.0)
        doubt = signal.misfit * clock.doubts[k]
        allowed = slack + (doubt if is_own else 0.5 * doubt)  # peers share much of a misfit
        score = _score(tables, s, clock.regimes[k], c, allowed)
        own, shared = (max(own, score), shared) if is_own else (own, max(shared, score))
        slow = max(slow, min(score, 1.0)) if k > 1 else slow
        if c == GIVEN_PEERS - 1:
            signed = np.sign(checks[c]) * min(score, 1.0)
            signal.bias += (signed + _TINY - signal.bias) / (4 * _UNEASE_SPAN * readings_per_tick)
        if k and score > _WIND_UP:
            checks[c] *= _WIND_UP / score
    signal.unease += (slow + _TINY - signal.unease) / (_UNEASE_SPAN * readings_per_tick)
    return max(own, _score(tables, s, clock.regimes[0], JUMP, 0.0)), shared


@inline_kernel
def _score_stuck(signal: Record, hold: float) -> float:
    """A value that stays at zero, or at an end of its range, is stuck only if it is wrong too."""
    if signal.kind == STUCK and signal.checks[HOLD]:
        return max(hold, 1.0)
    is_natural = signal.may_repeat or abs(signal.reading) <= 1e-3 * signal.spread
    is_natural |= not signal.lowest < signal.reading < signal.highest
    if hold <= 1 or (is_natural and not signal.alarm):
        return 0.0
    signal.kind = STUCK
    return hold


@inline_kernel
def _rests(signal: Record) -> int:
    """1 if it stays at zero, as a speed does when the robot stands."""
    return int(abs(signal.reading) < 0.05 * signal.spread)


@inline_kernel
def _is_at_fault(peer: Record, signal: Record) -> bool:
    """Whether a disagreement between the two is the peer's doing."""
    return bool(peer.age > 3 * peer.interval or peer.own_score > max(signal.own_score, 0.8))


@inline_kernel
def _score(tables: Tables, s: int, regime: int, check: int, least: float) -> float:
    signal, tally = tables.signals[s], tables.tally
    value: float = abs(signal.checks[check])
    if least <= signal.spread:  # or else it is the error of a reference that is still learning
        tally[COUNT, s, regime, check] += 1
        tally[SQUARES, s, regime, check] += value * value
        tally[PEAK, s, regime, check] = max(tally[PEAK, s, regime, check], value)
    score: float = value / np.sqrt(tables.limits[s, regime, check] ** 2 + least**2)
    return score


@inline_kernel
def _update_alarm(signal: Record, clock: Record, is_known: bool) -> bool:
    """Returns whether the alarm has started, ended, or turned out to be of another kind."""
    second = max(clock.rate, 2 * signal.interval)
    if not signal.alarm:
        signal.distrust = max(signal.distrust - 1, 0.0)
        if signal.score <= 1:
            signal.rising = signal.rising + 1 if signal.score > _RELEASE else 0.0
            return False
        signal.alarm = True
        signal.duration = signal.calm = signal.off = signal.size = signal.blame = 0.0
        if signal.kind < STUCK:
            signal.kind = DRIFT if signal.rising > second else BRIEF
    signal.duration += 1
    signal.size = max(signal.size, min(signal.score, _LARGEST))
    if signal.kind != BRIEF or signal.size > _MARGINAL:
        signal.tainted = 2
    if signal.kind != BRIEF:
        signal.distrust = min(signal.distrust + 2, _DISTRUST * clock.rate)
    signal.blame += min(signal.own_score, 3.0) + 0.1 * min(signal.score, 3.0)
    if signal.score > min(_RELEASE * signal.size, 1.0):
        signal.calm, signal.effort = 0.0, clock.efforts[1]
    else:  # a weak motor does not show at rest, nor a small shift while the commands swing
        could_show = clock.efforts[1] >= 0.7 * signal.effort and clock.regimes[2] < 4
        is_level = signal.kind == SHIFT or signal.kind == DRIFT
        signal.calm += 0.25 if is_level and not (is_known and could_show) else 1.0
    signal.off += abs(signal.checks[1]) > 0.5 * abs(signal.checks[3]) and signal.calm == 0
    if signal.kind == BRIEF and signal.off > 1.5 * second:
        signal.kind = SHIFT
        return True
    patience = min(max(0.5 * signal.duration - signal.calm, _CALM[0] * second), _CALM[1] * second)
    if signal.calm > (_CALM[0] * second if signal.kind >= STUCK else patience):
        signal.alarm, signal.rising = False, 0.0
        return True
    has_set_off = signal.motion > MOVING and signal.own_score > 1 and not clock.frozen
    return bool(signal.duration == 1 or has_set_off)


@inline_kernel
def _keep_row(tables: Tables) -> None:
    """Between its readings, a signal is taken to keep its distance from the reference."""
    clock, n = tables.clock[0], len(tables.features)
    for f in range(n):
        tables.block[clock.filled, f] = tables.features[f]
    for s in range(len(tables.signals)):
        signal = tables.signals[s]
        level = _predict(tables, s) + signal.error if signal.age else signal.level
        tables.block[clock.filled, n + s] = level
    clock.filled += 1
