"""How to weigh the candidates, and how wrong their blend tends to be, from realised errors.

Forecasts are kept and scored in horizon bins that depend only on the longest horizon. Any other
horizon borrows from the bins on either side, so it is as good the first time it is asked.
"""

import math
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.forecasting import caution
from gvf_nexting.nexting.forecasting.learners import N_LEARNERS
from gvf_nexting.nexting.readings import NEGLIGIBLE, clip
from gvf_nexting.nexting.td.simd import clipped, least, load, repeat, store, summed

Changes = Any  # a SIMD line of what each candidate forecasts

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
PERSISTENCE = N_LEARNERS + 4  # the last of the candidates; `readout.changes` lists the others
N_CANDIDATES = PERSISTENCE + 1  # they fill one SIMD line
_SLOTS = 20  # forecasts that await their outcome in a bin; more score more often, and cost time
# A slot, after the candidates' forecasts. _GIVEN is what caution.py left of _BLENDED.
_ORIGIN, _BLENDED, _GIVEN, _EXPECTED = range(N_CANDIDATES, N_CANDIDATES + 4)
_REVIEW = 8  # outcomes between searches for the best mix; higher is cheaper, and lags more
_YOUNG = 30.0  # outcomes before which there is a search after each; higher costs time
_DESCENTS = 4  # from the weights by loss towards that mix; more fit more, noise too, and cost time
_DESCENT_RATE = 6.0  # once there is evidence; higher goes further, and can overshoot
_STALE = 30.0  # times the recent squared error, past which the long record is out of date
_RECENT_SHARE = 0.06  # of the recent loss beside the long one; higher switches sooner, on noise too
_SHORTER_SHARE = 0.3  # likewise, of the next shorter bin's recent loss
_BONUSES = np.append(np.ones(PERSISTENCE), 2.0)  # on the weights; higher forecasts less change
_LOSS_FLOOR = 1e-10  # of persistence's usual loss; higher makes near-exact rivals tie
_LEAST_WEIGHT = 1e-70  # between bins, so that the square of a weight is still a normal number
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
        ("record", np.float64, 2),  # the loss of persistence and of the blend, over a long time
        ("limit", np.float64),  # on the forecast change, by that record
        ("recent", np.float64, 3),  # means of blend², outcome², and blend · outcome
        ("distrust", np.float64),  # from 0 to 1, by those
        ("doubtful", np.float64),  # the part of a forecast change to which that applies
        ("unreviewed", np.int64),  # outcomes
        ("confidence", np.float64),  # the sum of the weights, which grows with the evidence
        ("generality", np.float64),  # how much a win of persistence says about nearby horizons
        ("weights", np.float64, N_CANDIDATES),
        ("nearby_weights", np.float64, N_CANDIDATES),  # for the horizons around this one
        ("loss", np.float64, N_CANDIDATES),
        ("recent_loss", np.float64, N_CANDIDATES),
        ("shift", np.float64, N_CANDIDATES),  # factors from the weights by loss to the best mix
        ("products", np.float64, (N_CANDIDATES, N_CANDIDATES)),  # of errors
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
    bins["pending"], bins["shift"] = np.nan, 1.0
    return bins


@inline_kernel
def count_tick(horizon: Record, shorter: Record) -> tuple[bool, bool]:
    """Whether an outcome is due, and a new forecast. The shortest bin is its own `shorter`.

    With a stride, a slot rests for a tick between the two. Its forecasts then fall on every phase
    of a signal whose period divides the stride.
    """
    horizon.largest = max(horizon.largest, shorter.largest)
    if not horizon.scored:  # until there is evidence, errors spread like a random walk
        horizon.error = shorter.error * np.sqrt(horizon.ticks / shorter.ticks)
        horizon.largest = shorter.largest * horizon.ticks / shorter.ticks
    horizon.wait -= 1
    return horizon.stride == 1 or horizon.wait == 1, horizon.wait <= 0


@inline_kernel
def score(horizon: Record, shorter: Record, position: float, learning: bool) -> None:
    """Score the forecast that is due, given where the signal's changes have led."""
    pending = horizon.pending[horizon.slot]
    if np.isnan(pending[_ORIGIN]):
        return
    change = position - pending[_ORIGIN]
    fading = horizon.largest * (1 - horizon.stride / _LARGEST_MEMORY) if horizon.scored else 0.0
    horizon.largest = max(abs(change), shorter.largest, fading if change else horizon.largest)
    # A young bin forgets sooner, as every candidate's first forecasts were poor.
    memory = min(
        1000 + 6 * horizon.ticks, 100 + horizon.stride + horizon.evidence * horizon.ticks / 4
    )
    keep = 1 - horizon.stride / memory
    keep_recent = 1 - horizon.stride / (20 + 0.25 * horizon.ticks)
    horizon.scored = keep * horizon.scored + 1
    horizon.evidence += horizon.stride / horizon.ticks
    floor = _LOSS_FLOOR * shorter.spread + NEGLIGIBLE**2
    errors, floors = repeat(pending, change) - load(pending, 0), repeat(pending, floor)
    store(horizon.loss, 0, load(horizon.loss, 0) * keep + errors * errors + floors)
    recent = load(horizon.recent_loss, 0) * keep_recent + errors * errors + floors
    store(horizon.recent_loss, 0, recent)
    for e in range(N_CANDIDATES):
        product = errors * (change - pending[e]) + floors
        store(horizon.products, e, 0, load(horizon.products, e, 0) * keep + product)

    error = abs(change - pending[_GIVEN])
    horizon.blended_loss = keep * horizon.blended_loss + error**2 + floor
    horizon.error += (error + NEGLIGIBLE - horizon.error) / min(horizon.scored, _ERROR_MEMORY)
    if error > 0:  # wider after a miss and narrower after a hit, until one in ten misses
        missed = error > INTERVAL_90 * pending[_EXPECTED]
        calibration = horizon.calibration * (1 + _CALIBRATION_RATE * (missed - 0.1))
        horizon.calibration = min(max(calibration, 0.2), 5.0)
    if learning:
        horizon.unreviewed += 1
        caution.record_outcome(horizon, shorter, change, pending[_BLENDED], floor)
        if horizon.unreviewed >= _REVIEW or horizon.scored < _YOUNG:
            _review(horizon, shorter)
        _reweigh(horizon, shorter)


@inline_kernel
def add_pending(horizon: Record, position: float, changes: Changes) -> float:
    """Store the candidates' forecasts until they are due. Returns their blend."""
    pending, capped = horizon.pending[horizon.slot], _capped(horizon, changes)
    blended = summed(load(horizon.weights, 0) * capped)
    given = caution.held_back(horizon, blended)
    store(pending, 0, capped)
    pending[_ORIGIN], pending[_BLENDED], pending[_GIVEN] = position, blended, given
    pending[_EXPECTED] = horizon.calibration * horizon.error
    horizon.slot = horizon.slot + 1 if (horizon.slot + 1) * horizon.stride < horizon.ticks else 0
    horizon.wait = horizon.stride + (horizon.stride > 1 and horizon.slot == 0)
    return given


@inline_kernel
def blended(bins: Array, b: int, share: float, changes: Changes) -> tuple[float, float]:
    """The forecast change `share` of the way from bin b to the next, and the doubt about it.

    Between bins a weight is the harmonic mean of the two, so a candidate must be good at both.
    No error is measured there, so the candidates' disagreement is the least that is expected.
    """
    below, above = bins[b], bins[b + 1]
    if share == 0 or share == 1:
        at = above if share else below
        return caution.held_back(at, summed(load(at.weights, 0) * _capped(at, changes))), 0.0
    # A bin at a whole number of periods has proved little about the horizons around it.
    is_periodic = above.spread * above.scored > 4 * above.loss[PERSISTENCE]
    largest = _MAX_CHANGE_RATIO * above.largest + below.largest  # it may peak between them
    floors, capped = repeat(above.weights, _LEAST_WEIGHT), clipped(changes, largest)
    near, far = load(below.nearby_weights, 0) + floors, load(above.nearby_weights, 0) + floors
    weights = near * far / (far * (1 - share) + near * share)
    weights = weights * weights if is_periodic else weights
    weights = weights * (1 / summed(weights))
    mean = summed(weights * capped)
    doubt = np.sqrt(max(summed(weights * capped * capped) - mean**2, 0.0))
    if is_periodic:
        return mean, doubt
    mean -= (1 - share) * caution.distrusted(below, mean) + share * caution.distrusted(above, mean)
    return clip(mean, max(below.limit, above.limit)), doubt


@inline_kernel
def expected_error(bins: Array, b: int, share: float) -> float:
    """Between bins, errors grow as a power of the horizon.

    A bin whose error is below a shorter one's is a whole number of periods, unlike its neighbours.
    """
    low, high = bins[b].calibration * bins[b].error, bins[b + 1].calibration * bins[b + 1].error
    if share == 0 or share == 1:
        return float(high if share else low)
    for shorter in range(b):
        low = max(low, bins[shorter].calibration * bins[shorter].error)
    return float(low ** (1 - share) * max(low, high) ** share)


@inline_kernel
def drop_pending(horizon: Record, rescaled: bool) -> None:
    """Drop the forecasts that a gap has cut off from their outcomes."""
    for slot in range(_SLOTS):
        horizon.pending[slot, _ORIGIN] = np.nan
    if rescaled:
        horizon.scored = horizon.evidence = 0.0
        horizon.largest = horizon.spread = horizon.blended_loss = 0.0
        horizon.record[0] = horizon.record[1] = horizon.limit = horizon.distrust = 0.0
        horizon.recent[0] = horizon.recent[1] = horizon.recent[2] = 0.0
        zeros = repeat(horizon.weights, 0.0)
        for line in (horizon.weights, horizon.nearby_weights, horizon.loss, horizon.recent_loss):
            store(line, 0, zeros)
        for e in range(N_CANDIDATES):
            store(horizon.products, e, 0, zeros)


@inline_kernel
def _capped(horizon: Record, changes: Changes) -> Changes:
    return clipped(changes, _MAX_CHANGE_RATIO * horizon.largest)


@inline_kernel
def _review(horizon: Record, shorter: Record) -> None:
    """Bring up to date what changes too slowly to need it after every outcome."""
    spread = horizon.loss[PERSISTENCE] / horizon.scored
    horizon.spread = max(spread, shorter.spread) if horizon.ticks > 1 else spread
    # Where a bin is a whole number of periods, persistence wins there but not nearby.
    horizon.generality = min(max(2 * spread / horizon.spread, 1e-15), 1.0) ** 6
    caution.review(horizon, shorter, np.sqrt(spread))
    horizon.unreviewed = 0


@inline_kernel
def _reweigh(horizon: Record, shorter: Record) -> None:
    """The long record ranks close candidates; the recent one drops one that has just gone wrong.

    The next shorter bin learns of that earlier.
    """
    loss, recent = load(horizon.loss, 0), load(horizon.recent_loss, 0)
    ones = repeat(horizon.loss, 1.0)
    early = load(shorter.recent_loss, 0) + ones * NEGLIGIBLE**2
    relative = loss * (1 / least(loss)) + recent * (_RECENT_SHARE / least(recent))
    merit = ones / clipped(relative + early * (_SHORTER_SHARE / least(early)), 1e15)
    weights = merit * merit * (merit * merit)  # a higher power gives the best candidate all
    # After a signal has calmed down, the long record says little about how errors cancel now.
    is_stale = horizon.blended_loss > _STALE * horizon.scored * horizon.error**2
    weights = (weights * weights if is_stale else weights) * load(_BONUSES, 0)
    if is_stale or not horizon.unreviewed:
        shift, rate = ones, min(1 + horizon.evidence / 8, _DESCENT_RATE)
        for _ in range(0 if is_stale else _DESCENTS):
            store(horizon.weights, 0, weights * shift)
            shift = shift * _descent(horizon.products, horizon.weights, rate)
        store(horizon.shift, 0, shift)

    weights = weights * load(horizon.shift, 0)
    weights = weights * (horizon.confidence / summed(weights))
    store(horizon.weights, 0, weights)
    store(horizon.nearby_weights, 0, weights)
    unspent = horizon.weights[PERSISTENCE] + 1 - horizon.confidence
    horizon.nearby_weights[PERSISTENCE] = horizon.generality * unspent


@inline_kernel
def _descent(products: Array, weights: Array, rate: float) -> Changes:
    """Factors that shift weight to the candidates whose errors are least like those of the mix."""
    line, ones, slopes = load(weights, 0), repeat(weights, 1.0), repeat(weights, 0.0)
    for e in range(N_CANDIDATES):
        slopes = slopes + load(products, e, 0) * weights[e]
    relative = slopes * (summed(line) / (summed(line * slopes) + NEGLIGIBLE**2))
    growth = ones + clipped((ones - relative) * rate, 1.0) * 0.5
    return growth * growth
