"""How far to trust each learner, and how wrong the result tends to be, from realised errors.

Forecasts are kept and scored at a ladder of horizons that depends only on the longest one. Any
other horizon borrows from the rungs on either side, so it is as good the first time it is asked.
"""

import math

import numpy as np

from gvf_nexting.nexting.forecasting.parts import NEGLIGIBLE, Record, part
from gvf_nexting.nexting.lanes import Array

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
N_LEARNERS = 3
PERSISTENCE = N_LEARNERS  # the last of the rivals, which forecasts no change
SLOTS = 10  # forecasts that wait for their outcome, per rung
_ORIGIN, _BLENDED, _EXPECTED = range(N_LEARNERS, N_LEARNERS + 3)  # a slot, after the forecasts
_SHARPNESS = 6
_RECENT_SHARE = 0.2
_ERROR_MEMORY = 25.0
_CALIBRATION_RATE = 0.04

RUNG = np.dtype(
    [
        ("ticks", np.int64),
        ("stride", np.int64),  # ticks between the forecasts that are kept
        ("wait", np.int64),  # ticks until the next
        ("slot", np.int64),
        ("scored", np.float64),
        ("error", np.float64),  # recent mean absolute error
        ("calibration", np.float64),  # the expected error over that
        ("blended_loss", np.float64),
        ("weights", np.float64, N_LEARNERS),
        ("loss", np.float64, N_LEARNERS + 1),
        ("recent_loss", np.float64, N_LEARNERS + 1),
        ("pending", np.float64, (SLOTS, _EXPECTED + 1)),
    ]
)


def ladder(reach: float) -> list[int]:
    """1, 3, 10, 30, … ticks, and last a multiple of SLOTS that is no less than `reach`."""
    top = SLOTS * math.ceil(reach / SLOTS)
    steps = [first * 10**power for power in range(7) for first in (1, 3)]
    return [*(ticks for ticks in steps if 1.3 * ticks < top), top]


def new_rungs(n_signals: int, reach: float) -> Array:
    ticks = np.array(ladder(reach))
    rungs = np.zeros((n_signals, len(ticks)), RUNG)
    rungs["ticks"], rungs["stride"] = ticks, np.maximum(ticks // SLOTS, 1)
    rungs["calibration"] = math.sqrt(math.pi / 2)  # right for Gaussian errors
    rungs["pending"] = np.nan
    return rungs


@part
def score(rung: Record, position: float, learning: bool) -> None:
    """Score the forecast that is due, given where the signal's changes have led."""
    made = rung.pending[rung.slot]
    if np.isnan(made[_ORIGIN]):
        return
    change = position - made[_ORIGIN]
    rung.scored += 1
    error = abs(change - made[_BLENDED])
    rung.error += (error + NEGLIGIBLE - rung.error) / min(rung.scored, _ERROR_MEMORY)
    if error > 0:  # wider after a miss and narrower after a hit, until one in ten misses
        missed = error > INTERVAL_90 * made[_EXPECTED]
        calibration = rung.calibration * (1 + _CALIBRATION_RATE * (missed - 0.1))
        rung.calibration = min(max(calibration, 0.2), 5.0)

    keep = 1 - rung.stride / (500 + 5 * rung.ticks)
    keep_recent = 1 - rung.stride / (8 + 0.1 * rung.ticks)
    rung.blended_loss = keep * rung.blended_loss + error**2 + NEGLIGIBLE**2
    for e in range(N_LEARNERS + 1):
        loss = (change - (0.0 if e == PERSISTENCE else made[e])) ** 2 + NEGLIGIBLE**2
        rung.loss[e] = keep * rung.loss[e] + loss
        rung.recent_loss[e] = keep_recent * rung.recent_loss[e] + loss
    if learning:
        _reweigh(rung)


@part
def keep(rung: Record, position: float, changes: tuple[float, float, float]) -> float:
    """Keep the learners' forecasts until they are due. Returns their blend."""
    made, blended = rung.pending[rung.slot], 0.0
    for e in range(N_LEARNERS):
        made[e] = changes[e]
        blended += rung.weights[e] * changes[e]
    made[_ORIGIN], made[_BLENDED] = position, blended
    made[_EXPECTED] = rung.calibration * rung.error
    rung.wait = rung.stride
    rung.slot = rung.slot + 1 if (rung.slot + 1) * rung.stride < rung.ticks else 0
    return blended


@part
def abandon(rung: Record, rescaled: bool) -> None:
    """Drop the forecasts that a gap has cut off from their outcomes."""
    for slot in range(SLOTS):
        rung.pending[slot, _ORIGIN] = np.nan
    if rescaled:
        rung.scored = rung.blended_loss = 0.0
        for e in range(N_LEARNERS + 1):
            rung.loss[e] = rung.recent_loss[e] = 0.0


@part
def _reweigh(rung: Record) -> None:
    """The long record ranks close rivals; the recent one drops a rival that has just gone wrong."""
    loss, recent = rung.loss, rung.recent_loss
    by_loss = 1 / min(loss[0], loss[1], loss[2], loss[3])
    by_recent = _RECENT_SHARE / min(recent[0], recent[1], recent[2], recent[3])
    total = NEGLIGIBLE
    for e in range(N_LEARNERS + 1):
        trust = (1 / min(loss[e] * by_loss + recent[e] * by_recent, 1e20)) ** _SHARPNESS
        total += trust
        if e != PERSISTENCE:
            rung.weights[e] = trust
    for e in range(N_LEARNERS):
        rung.weights[e] /= total
