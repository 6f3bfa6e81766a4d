"""How far to trust each learner, and how wrong the result tends to be, from realised errors.

Forecasts are kept and scored in horizon bins that depend only on the longest horizon. Any other
horizon borrows from the bins on either side, so it is as good the first time it is asked.
"""

import math

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.forecasting.learners import N_LEARNERS
from gvf_nexting.nexting.readings import NEGLIGIBLE, clip

Changes = tuple[float, ...]  # as forecast by each of a signal's learners

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
PERSISTENCE = N_LEARNERS  # the last of the rivals, which forecasts no change
_SLOTS = 20  # forecasts that await their outcome in a bin; more score more often, and cost time
_ORIGIN, _BLENDED, _EXPECTED = range(N_LEARNERS, N_LEARNERS + 3)  # a slot, after the forecasts
_SHARPNESS = 6  # weights fall with this power of the loss; higher gives the best rival all
_RECENT_SHARE = 0.06  # of the recent loss beside the long one; higher switches sooner, on noise too
_SHORTER_SHARE = 0.1  # likewise, of the next shorter bin's recent loss
_PERSISTENCE_BONUS = 1.5  # times a learner's weight at the same loss; higher forecasts less change
_ENOUGH_EVIDENCE = 2.0  # outcomes before learners count in full; higher starts more cautiously
_LOSS_FLOOR = 1e-10  # of persistence's usual loss; higher makes near-exact rivals tie
_MAX_CHANGE_RATIO = 1.4  # of a forecast change to the largest seen; higher extrapolates further
_LARGEST_MEMORY = 5000.0  # ticks for which that largest change counts; higher keeps the cap loose
_ERROR_MEMORY = 40.0  # outcomes in the expected error; higher is smoother, and lags more
_CALIBRATION_RATE = 0.03  # of the interval's width; higher mends its coverage sooner, and jitters

HORIZON_BIN = np.dtype(
    [
        ("ticks", np.int64),
        ("stride", np.int64),  # ticks between the forecasts that are kept
        ("wait", np.int64),  # ticks until the next
        ("slot", np.int64),
        ("scored", np.float64),  # how many outcomes the losses stand for
        ("evidence", np.float64),  # how many that did not overlap there have ever been
        ("largest", np.float64),  # change, at this bin or a shorter one
        ("spread", np.float64),  # persistence's mean loss, likewise the largest
        ("error", np.float64),  # recent mean absolute error
        ("calibration", np.float64),  # the expected error over that
        ("blended_loss", np.float64),
        ("weights", np.float64, N_LEARNERS),
        ("nearby_weights", np.float64, N_LEARNERS),  # for the horizons around this one
        ("loss", np.float64, N_LEARNERS + 1),
        ("recent_loss", np.float64, N_LEARNERS + 1),
        ("pending", np.float64, (_SLOTS, _EXPECTED + 1)),
    ]
)


def bin_horizons(max_steps: float) -> tuple[int, ...]:
    """1, 3, 10, 30, … ticks, and last a whole number of strides that reaches `max_steps`."""
    top = _SLOTS * math.ceil(max_steps / _SLOTS)
    steps = [first * 10**power for power in range(7) for first in (1, 3)]
    return (*(ticks for ticks in steps if 1.3 * ticks < top), top)


def new_bins(n_signals: int, ticks: tuple[int, ...]) -> Array:
    bins = np.zeros((n_signals, len(ticks)), HORIZON_BIN)
    bins["ticks"], bins["stride"] = ticks, np.ceil(np.array(ticks) / _SLOTS)
    bins["calibration"] = math.sqrt(math.pi / 2)  # right for Gaussian errors
    bins["pending"] = np.nan
    return bins


@inline_kernel
def is_due(horizon: Record, shorter: Record) -> bool:
    """Count a tick. The shortest bin is its own `shorter`."""
    horizon.largest = max(horizon.largest, shorter.largest)
    if not horizon.scored:  # until there is evidence, errors spread like a random walk
        horizon.error = shorter.error * np.sqrt(horizon.ticks / shorter.ticks)
        horizon.largest = shorter.largest * horizon.ticks / shorter.ticks
    horizon.wait -= 1
    return bool(horizon.wait <= 0)


@inline_kernel
def score(horizon: Record, shorter: Record, position: float, learning: bool) -> None:
    """Score the forecast that is due, given where the signal's changes have led."""
    pending = horizon.pending[horizon.slot]
    if np.isnan(pending[_ORIGIN]):
        return
    change = position - pending[_ORIGIN]
    fading = horizon.largest * (1 - horizon.stride / _LARGEST_MEMORY) if horizon.scored else 0.0
    horizon.largest = max(abs(change), shorter.largest, fading if change else horizon.largest)
    keep = 1 - horizon.stride / (300 + 4 * horizon.ticks)
    keep_recent = 1 - horizon.stride / (10 + 0.1 * horizon.ticks)
    horizon.scored = keep * horizon.scored + 1
    horizon.evidence += horizon.stride / horizon.ticks
    floor = _LOSS_FLOOR * shorter.spread + NEGLIGIBLE**2
    for e in range(N_LEARNERS + 1):
        loss = (change - (0.0 if e == PERSISTENCE else pending[e])) ** 2 + floor
        horizon.loss[e] = keep * horizon.loss[e] + loss
        horizon.recent_loss[e] = keep_recent * horizon.recent_loss[e] + loss

    error = abs(change - pending[_BLENDED])
    horizon.blended_loss = keep * horizon.blended_loss + error**2 + floor
    horizon.error += (error + NEGLIGIBLE - horizon.error) / min(horizon.scored, _ERROR_MEMORY)
    if error > 0:  # wider after a miss and narrower after a hit, until one in ten misses
        missed = error > INTERVAL_90 * pending[_EXPECTED]
        calibration = horizon.calibration * (1 + _CALIBRATION_RATE * (missed - 0.1))
        horizon.calibration = min(max(calibration, 0.2), 5.0)
    if learning:
        _reweigh(horizon, shorter)


@inline_kernel
def add_pending(horizon: Record, position: float, changes: Changes) -> float:
    """Store the learners' forecasts until they are due. Returns their blend."""
    pending, blended = horizon.pending[horizon.slot], 0.0
    for e in range(N_LEARNERS):
        pending[e] = clip(changes[e], _MAX_CHANGE_RATIO * horizon.largest)
        blended += horizon.weights[e] * pending[e]
    pending[_ORIGIN], pending[_BLENDED] = position, blended
    pending[_EXPECTED] = horizon.calibration * horizon.error
    horizon.wait = horizon.stride
    horizon.slot = horizon.slot + 1 if (horizon.slot + 1) * horizon.stride < horizon.ticks else 0
    return blended


@inline_kernel
def blended(below: Record, above: Record, share: float, changes: Changes) -> float:
    """The forecast change at a horizon `share` of the way from one bin to the next."""
    total = 0.0
    for e in range(N_LEARNERS):
        if share == 0:
            total += below.weights[e] * clip(changes[e], _MAX_CHANGE_RATIO * below.largest)
        else:
            weight = (1 - share) * below.nearby_weights[e] + share * above.nearby_weights[e]
            total += weight * clip(changes[e], _MAX_CHANGE_RATIO * above.largest)
    return total


@inline_kernel
def expected_error(below: Record, above: Record, share: float) -> float:
    """Between bins, errors grow as a power of the horizon."""
    low, high = below.calibration * below.error, above.calibration * above.error
    return float(low ** (1 - share) * high**share)


@inline_kernel
def drop_pending(horizon: Record, rescaled: bool) -> None:
    """Drop the forecasts that a gap has cut off from their outcomes."""
    for slot in range(_SLOTS):
        horizon.pending[slot, _ORIGIN] = np.nan
    if rescaled:
        horizon.scored = horizon.evidence = 0.0
        horizon.largest = horizon.spread = horizon.blended_loss = 0.0
        for e in range(N_LEARNERS):
            horizon.weights[e] = horizon.nearby_weights[e] = 0.0
        for e in range(N_LEARNERS + 1):
            horizon.loss[e] = horizon.recent_loss[e] = 0.0


@inline_kernel
def _reweigh(horizon: Record, shorter: Record) -> None:
    """The long record ranks close rivals; the recent one drops a rival that has just gone wrong.

    The next shorter bin learns of that earlier.
    """
    loss, recent, early = horizon.loss, horizon.recent_loss, shorter.recent_loss
    by_loss = 1 / min(loss[0], loss[1], loss[2], loss[3])
    by_recent = _RECENT_SHARE / min(recent[0], recent[1], recent[2], recent[3])
    by_early = _SHORTER_SHARE / max(min(early[0], early[1], early[2], early[3]), NEGLIGIBLE**2)
    learners = trust = 0.0
    for e in range(N_LEARNERS + 1):
        relative_loss = loss[e] * by_loss + recent[e] * by_recent + early[e] * by_early
        trust = (1 / min(relative_loss, 1e20)) ** _SHARPNESS
        if e != PERSISTENCE:
            horizon.weights[e] = trust
            learners += trust

    # Where a bin is a whole number of periods, persistence wins there but not nearby.
    spread = loss[PERSISTENCE] / horizon.scored
    horizon.spread = max(spread, shorter.spread) if horizon.ticks > 1 else spread
    generality = min(max(2 * spread / horizon.spread, 1e-25), 1.0) ** _SHARPNESS
    confidence = min(horizon.evidence / _ENOUGH_EVIDENCE, 1.0)
    own = confidence / (learners + _PERSISTENCE_BONUS * trust)
    nearby = confidence / (learners + _PERSISTENCE_BONUS * trust * generality)
    for e in range(N_LEARNERS):
        horizon.nearby_weights[e] = horizon.weights[e] * nearby
        horizon.weights[e] *= own
