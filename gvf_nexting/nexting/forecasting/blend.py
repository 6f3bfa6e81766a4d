"""How far to trust each candidate, and how wrong their blend tends to be, from realised errors.

Forecasts are kept and scored in horizon bins that depend only on the longest horizon. Any other
horizon borrows from the bins on either side, so it is as good the first time it is asked.
"""

import math

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.forecasting.learners import N_LEARNERS
from gvf_nexting.nexting.readings import NEGLIGIBLE, clip
from gvf_nexting.nexting.td.simd import clipped, load, repeat, store, summed

Changes = tuple[float, ...]  # as forecast by each candidate but persistence

INTERVAL_90 = 1.645  # forecast ± INTERVAL_90 · expected_error holds 90% of outcomes
PERSISTENCE = N_LEARNERS + 4  # the last of the candidates; `readout.changes` lists the others
N_CANDIDATES = PERSISTENCE + 1  # they fill one SIMD line
_SLOTS = 20  # forecasts that await their outcome in a bin; more score more often, and cost time
_ORIGIN, _BLENDED, _EXPECTED = range(PERSISTENCE, PERSISTENCE + 3)  # a slot, after the forecasts
_SHARPNESS = 3  # weights fall with this power of the loss; higher gives the best candidate all
_DESCENTS = 4  # from there towards the best mix; more fit more, noise too, and cost time
_STALE = 15.0  # times the recent squared error, past which the long record is out of date
_DESCENT_RATE = 9.0  # once there is evidence; higher goes further, and can overshoot
_RECENT_SHARE = 0.06  # of the recent loss beside the long one; higher switches sooner, on noise too
_SHORTER_SHARE = 0.1  # likewise, of the next shorter bin's recent loss
_PERSISTENCE_BONUS = 2.5  # times another's weight at the same loss; higher forecasts less change
_ENOUGH_EVIDENCE = 2.0  # outcomes before learners count in full; higher starts more cautiously
_LOSS_FLOOR = 1e-10  # of persistence's usual loss; higher makes near-exact rivals tie
_MAX_CHANGE_RATIO = 1.4  # of a forecast change to the largest seen; higher extrapolates further
_LARGEST_MEMORY = 5000.0  # ticks for which that largest change counts; higher keeps the cap loose
_RECORD_MEMORY = 5000.0  # ticks in the record of what forecasts have won; higher forgives later
_STAKE = 0.12  # of the usual change that may be forecast with nothing won; higher risks more
_LUCK = 0.3  # of the blend's loss that one outcome may win by chance; higher asks for more proof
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
        ("weights", np.float64, N_CANDIDATES),
        ("nearby_weights", np.float64, N_CANDIDATES),  # for the horizons around this one
        ("recent_loss", np.float64, N_CANDIDATES),
        ("line", np.float64, (1, N_CANDIDATES)),  # to work in
        ("products", np.float64, (N_CANDIDATES, N_CANDIDATES)),  # of errors; the diagonal is loss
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
        600 + 6 * horizon.ticks, 100 + horizon.stride + horizon.evidence * horizon.ticks / 4
    )
    keep = 1 - horizon.stride / memory
    keep_recent = 1 - horizon.stride / (10 + 0.1 * horizon.ticks)
    horizon.scored = keep * horizon.scored + 1
    horizon.evidence += horizon.stride / horizon.ticks
    floor = _LOSS_FLOOR * shorter.spread + NEGLIGIBLE**2
    errors, products = horizon.line, horizon.products
    for e in range(N_CANDIDATES):
        errors[0, e] = change - (0.0 if e == PERSISTENCE else pending[e])
        horizon.recent_loss[e] = keep_recent * horizon.recent_loss[e] + errors[0, e] ** 2 + floor
    for e in range(N_CANDIDATES):
        product = load(errors, 0, 0) * errors[0, e] + repeat(errors, floor)
        store(products, e, 0, load(products, e, 0) * keep + product)

    error = abs(change - clip(pending[_BLENDED], horizon.limit))
    horizon.blended_loss = keep * horizon.blended_loss + error**2 + floor
    horizon.error += (error + NEGLIGIBLE - horizon.error) / min(horizon.scored, _ERROR_MEMORY)
    if error > 0:  # wider after a miss and narrower after a hit, until one in ten misses
        missed = error > INTERVAL_90 * pending[_EXPECTED]
        calibration = horizon.calibration * (1 + _CALIBRATION_RATE * (missed - 0.1))
        horizon.calibration = min(max(calibration, 0.2), 5.0)
    if learning:
        _update_limit(horizon, change**2 + floor, (change - pending[_BLENDED]) ** 2 + floor)
        _reweigh(horizon, shorter)


@inline_kernel
def add_pending(horizon: Record, position: float, changes: Changes) -> float:
    """Store the candidates' forecasts until they are due. Returns their blend."""
    pending, blended = horizon.pending[horizon.slot], 0.0
    for e in range(PERSISTENCE):
        pending[e] = clip(changes[e], _MAX_CHANGE_RATIO * horizon.largest)
        blended += horizon.weights[e] * pending[e]
    pending[_ORIGIN], pending[_BLENDED] = position, blended
    pending[_EXPECTED] = horizon.calibration * horizon.error
    horizon.slot = horizon.slot + 1 if (horizon.slot + 1) * horizon.stride < horizon.ticks else 0
    horizon.wait = horizon.stride + (horizon.stride > 1 and horizon.slot == 0)
    return clip(blended, horizon.limit)


@inline_kernel
def blended(bins: Array, b: int, share: float, changes: Changes) -> tuple[float, float]:
    """The forecast change `share` of the way from bin b to the next, and the doubt about it.

    Between bins a weight is the harmonic mean of the two, so a candidate must be good at both.
    No error is measured there, so the candidates' disagreement is the least that is expected.
    """
    below, above = bins[b], bins[b + 1]
    total = squares = weights = 0.0
    if share == 0 or share == 1:
        at = above if share else below
        for e in range(PERSISTENCE):
            total += at.weights[e] * clip(changes[e], _MAX_CHANGE_RATIO * at.largest)
        return clip(total, at.limit), 0.0
    # A bin at a whole number of periods has proved little about the horizons around it.
    is_periodic = above.spread * above.scored > 4 * above.products[PERSISTENCE, PERSISTENCE]
    largest = _MAX_CHANGE_RATIO * above.largest + below.largest  # it may peak between them
    for e in range(N_CANDIDATES):
        near, far = below.nearby_weights[e] + NEGLIGIBLE, above.nearby_weights[e] + NEGLIGIBLE
        weight = near * far / ((1 - share) * far + share * near)
        weight *= weight if is_periodic else 1.0
        change = 0.0 if e == PERSISTENCE else clip(changes[e], largest)
        weights, total = weights + weight, total + weight * change
        squares += weight * change**2
    mean = total / weights
    doubt = np.sqrt(max(squares / weights - mean**2, 0.0))
    return mean if is_periodic else clip(mean, max(below.limit, above.limit)), doubt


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
        horizon.record[0] = horizon.record[1] = horizon.limit = 0.0
        for e in range(N_CANDIDATES):
            horizon.weights[e] = horizon.nearby_weights[e] = horizon.recent_loss[e] = 0.0
            for other in range(N_CANDIDATES):
                horizon.products[e, other] = 0.0


@inline_kernel
def _update_limit(horizon: Record, unaided_loss: float, loss: float) -> None:
    """Forecasts that await their outcome may risk about what forecasts have won so far.

    So a signal that cannot be forecast stays near persistence. The record is of the blend with
    no limit, which therefore earns trust at full speed.
    """
    record, keep = horizon.record, 1 - horizon.stride / (_RECORD_MEMORY + 4 * horizon.ticks)
    record[0], record[1] = keep * record[0] + unaided_loss, keep * record[1] + loss
    luck = _LUCK * record[1] / np.sqrt(horizon.evidence)
    won = max(record[0] - record[1] - luck, 0.0) * min(record[0] / record[1], 1e6)
    usual = np.sqrt(horizon.products[PERSISTENCE, PERSISTENCE] / horizon.scored)
    horizon.limit = np.sqrt(won * horizon.stride / horizon.ticks) + _STAKE * usual


@inline_kernel
def _reweigh(horizon: Record, shorter: Record) -> None:
    """The long record ranks close candidates; the recent one drops one that has just gone wrong.

    The next shorter bin learns of that earlier.
    """
    products, recent, early = horizon.products, horizon.recent_loss, shorter.recent_loss
    weights, least, least_recent, least_early = horizon.line[0], np.inf, np.inf, np.inf
    for e in range(N_CANDIDATES):
        least, least_recent = min(least, products[e, e]), min(least_recent, recent[e])
        least_early = min(least_early, early[e] + NEGLIGIBLE**2)
    by_recent, by_early = _RECENT_SHARE / least_recent, _SHORTER_SHARE / least_early
    # After a signal has calmed down, the long record says little about how errors cancel now.
    is_stale = horizon.blended_loss > _STALE * horizon.scored * horizon.error**2
    for e in range(N_CANDIDATES):
        relative_loss = products[e, e] / least + recent[e] * by_recent + early[e] * by_early
        trust = (1 / min(relative_loss, 1e20)) ** _SHARPNESS
        weights[e] = trust**2 if is_stale else trust
    weights[PERSISTENCE] *= _PERSISTENCE_BONUS
    for _ in range(0 if is_stale else _DESCENTS):
        _descend(products, horizon.line, min(1 + horizon.evidence / 4, _DESCENT_RATE))

    # Where a bin is a whole number of periods, persistence wins there but not nearby.
    spread = products[PERSISTENCE, PERSISTENCE] / horizon.scored
    horizon.spread = max(spread, shorter.spread) if horizon.ticks > 1 else spread
    generality = min(max(2 * spread / horizon.spread, 1e-15), 1.0) ** 6
    confidence, total = min(horizon.evidence / _ENOUGH_EVIDENCE, 1.0), 0.0
    for e in range(N_CANDIDATES):
        total += weights[e]
    for e in range(N_CANDIDATES):
        horizon.nearby_weights[e] = horizon.weights[e] = weights[e] * (confidence / total)
    horizon.nearby_weights[PERSISTENCE] = generality * (
        horizon.weights[PERSISTENCE] + 1 - confidence
    )


@inline_kernel
def _descend(products: Array, weights: Array, rate: float) -> None:
    """Shift weight to the candidates whose errors are least like those of the mix."""
    line, one, slopes = load(weights, 0, 0), repeat(weights, 1.0), repeat(weights, 0.0)
    for e in range(N_CANDIDATES):
        slopes = slopes + load(products, e, 0) * weights[0, e]
    relative = slopes * (summed(line) / (summed(line * slopes) + NEGLIGIBLE**2))
    growth = one + clipped((one - relative) * rate, 1.0) * 0.5
    store(weights, 0, 0, line * growth * growth)
