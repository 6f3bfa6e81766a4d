"""How far to trust each learner, and how wrong the result tends to be, from realised errors.

Forecasts are kept and scored at a ladder of horizons that depends only on the longest one. Any
other horizon borrows from the rungs on either side, so it is as good the first time it is asked.
"""

import math

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.forecasting.parts import NEGLIGIBLE, Changes, Record

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
N_LEARNERS = 3
PERSISTENCE = N_LEARNERS  # the last of the rivals, which forecasts no change
_SLOTS = 20  # forecasts that wait for their outcome, per rung
_ORIGIN, _BLENDED, _EXPECTED = range(N_LEARNERS, N_LEARNERS + 3)  # a slot, after the forecasts
_SHARPNESS = 6  # trust falls with this power of the loss
_RECENT_SHARE, _EARLY_SHARE = 0.06, 0.1
_CAUTION = 1.5  # persistence gets this much more trust than a learner with the same loss
_ENOUGH_EVIDENCE = 2.0
_EXACT = 1e-10  # of persistence's usual loss: no rival counts as better than this
_BOLDNESS = 1.4  # no forecast change is larger than this times the largest that has happened
_LARGEST_MEMORY = 5000.0
_ERROR_MEMORY = 40.0
_CALIBRATION_RATE = 0.03

RUNG = np.dtype(
    [
        ("ticks", np.int64),
        ("stride", np.int64),  # ticks between the forecasts that are kept
        ("wait", np.int64),  # ticks until the next
        ("slot", np.int64),
        ("scored", np.float64),  # how many outcomes the losses stand for
        ("evidence", np.float64),  # how many that did not overlap there have ever been
        ("largest", np.float64),  # change, at this rung or a lower one
        ("spread", np.float64),  # persistence's mean loss, likewise the largest
        ("error", np.float64),  # recent mean absolute error
        ("calibration", np.float64),  # the expected error over that
        ("blended_loss", np.float64),
        ("weights", np.float64, N_LEARNERS),
        ("lent_weights", np.float64, N_LEARNERS),  # for the horizons around this one
        ("loss", np.float64, N_LEARNERS + 1),
        ("recent_loss", np.float64, N_LEARNERS + 1),
        ("pending", np.float64, (_SLOTS, _EXPECTED + 1)),
    ]
)


def ladder(reach: float) -> tuple[int, ...]:
    """1, 3, 10, 30, … ticks, and last a whole number of strides that is no less than `reach`."""
    top = _SLOTS * math.ceil(reach / _SLOTS)
    steps = [first * 10**power for power in range(7) for first in (1, 3)]
    return (*(ticks for ticks in steps if 1.3 * ticks < top), top)


def new_rungs(n_signals: int, ticks: tuple[int, ...]) -> Array:
    rungs = np.zeros((n_signals, len(ticks)), RUNG)
    rungs["ticks"], rungs["stride"] = ticks, np.ceil(np.array(ticks) / _SLOTS)
    rungs["calibration"] = math.sqrt(math.pi / 2)  # right for Gaussian errors
    rungs["pending"] = np.nan
    return rungs


@inline_kernel
def is_due(rung: Record, lower: Record) -> bool:
    """Count a tick. The lowest rung is its own `lower`."""
    rung.largest = max(rung.largest, lower.largest)
    if not rung.scored:  # until there is evidence, errors spread like a random walk
        rung.error = lower.error * np.sqrt(rung.ticks / lower.ticks)
        rung.largest = lower.largest * rung.ticks / lower.ticks
    rung.wait -= 1
    return bool(rung.wait <= 0)


@inline_kernel
def score(rung: Record, lower: Record, position: float, learning: bool) -> None:
    """Score the forecast that is due, given where the signal's changes have led."""
    made = rung.pending[rung.slot]
    if np.isnan(made[_ORIGIN]):
        return
    change = position - made[_ORIGIN]
    fading = rung.largest * (1 - rung.stride / _LARGEST_MEMORY) if rung.scored else 0.0
    rung.largest = max(abs(change), lower.largest, fading if change else rung.largest)
    keep = 1 - rung.stride / (300 + 4 * rung.ticks)
    keep_recent = 1 - rung.stride / (10 + 0.1 * rung.ticks)
    rung.scored = keep * rung.scored + 1
    rung.evidence += rung.stride / rung.ticks
    floor = _EXACT * lower.spread + NEGLIGIBLE**2
    for e in range(N_LEARNERS + 1):
        loss = (change - (0.0 if e == PERSISTENCE else made[e])) ** 2 + floor
        rung.loss[e] = keep * rung.loss[e] + loss
        rung.recent_loss[e] = keep_recent * rung.recent_loss[e] + loss

    error = abs(change - made[_BLENDED])
    rung.blended_loss = keep * rung.blended_loss + error**2 + floor
    rung.error += (error + NEGLIGIBLE - rung.error) / min(rung.scored, _ERROR_MEMORY)
    if error > 0:  # wider after a miss and narrower after a hit, until one in ten misses
        missed = error > INTERVAL_90 * made[_EXPECTED]
        calibration = rung.calibration * (1 + _CALIBRATION_RATE * (missed - 0.1))
        rung.calibration = min(max(calibration, 0.2), 5.0)
    if learning:
        _reweigh(rung, lower)


@inline_kernel
def keep(rung: Record, position: float, changes: Changes) -> float:
    """Keep the learners' forecasts until they are due. Returns their blend."""
    made, blended = rung.pending[rung.slot], 0.0
    for e in range(N_LEARNERS):
        made[e] = _restrained(changes[e], rung)
        blended += rung.weights[e] * made[e]
    made[_ORIGIN], made[_BLENDED] = position, blended
    made[_EXPECTED] = rung.calibration * rung.error
    rung.wait = rung.stride
    rung.slot = rung.slot + 1 if (rung.slot + 1) * rung.stride < rung.ticks else 0
    return blended


@inline_kernel
def blended(below: Record, above: Record, share: float, changes: Changes) -> float:
    """The forecast change at a horizon `share` of the way from one rung to the next."""
    total = 0.0
    for e in range(N_LEARNERS):
        if share == 0:
            total += below.weights[e] * _restrained(changes[e], below)
        else:
            weight = (1 - share) * below.lent_weights[e] + share * above.lent_weights[e]
            total += weight * _restrained(changes[e], above)
    return total


@inline_kernel
def expected_error(below: Record, above: Record, share: float) -> float:
    """Between rungs, errors grow as a power of the horizon."""
    low, high = below.calibration * below.error, above.calibration * above.error
    return float(low ** (1 - share) * high**share)


@inline_kernel
def abandon(rung: Record, rescaled: bool) -> None:
    """Drop the forecasts that a gap has cut off from their outcomes."""
    for slot in range(_SLOTS):
        rung.pending[slot, _ORIGIN] = np.nan
    if rescaled:
        rung.scored = rung.evidence = rung.largest = rung.spread = rung.blended_loss = 0.0
        for e in range(N_LEARNERS):
            rung.weights[e] = rung.lent_weights[e] = 0.0
        for e in range(N_LEARNERS + 1):
            rung.loss[e] = rung.recent_loss[e] = 0.0


@inline_kernel
def _restrained(change: float, rung: Record) -> float:
    return float(min(max(change, -_BOLDNESS * rung.largest), _BOLDNESS * rung.largest))


@inline_kernel
def _reweigh(rung: Record, lower: Record) -> None:
    """The long record ranks close rivals; the recent one drops a rival that has just gone wrong.

    The rung below hears of that earlier.
    """
    loss, recent, early = rung.loss, rung.recent_loss, lower.recent_loss
    by_loss = 1 / min(loss[0], loss[1], loss[2], loss[3])
    by_recent = _RECENT_SHARE / min(recent[0], recent[1], recent[2], recent[3])
    by_early = _EARLY_SHARE / max(min(early[0], early[1], early[2], early[3]), NEGLIGIBLE**2)
    learners = trust = 0.0
    for e in range(N_LEARNERS + 1):
        blame = loss[e] * by_loss + recent[e] * by_recent + early[e] * by_early
        trust = (1 / min(blame, 1e20)) ** _SHARPNESS
        if e != PERSISTENCE:
            rung.weights[e] = trust
            learners += trust

    # Where a rung is a whole number of periods, persistence wins by a luck that it cannot lend.
    spread = loss[PERSISTENCE] / rung.scored
    rung.spread = max(spread, lower.spread) if rung.ticks > 1 else spread
    merit = min(max(2 * spread / rung.spread, 1e-25), 1.0) ** _SHARPNESS
    nerve = min(rung.evidence / _ENOUGH_EVIDENCE, 1.0)
    own, lent = nerve / (learners + _CAUTION * trust), nerve / (learners + _CAUTION * trust * merit)
    for e in range(N_LEARNERS):
        rung.lent_weights[e] = rung.weights[e] * lent
        rung.weights[e] *= own
