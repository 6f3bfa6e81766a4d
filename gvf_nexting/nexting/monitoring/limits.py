"""How far each check of a signal may go in each regime, from how far it went while healthy."""

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.nexting.monitoring.checks import MOVING, STUCK
from gvf_nexting.nexting.monitoring.tables import (
    COUNT,
    GAP,
    GIVEN_COMMANDS,
    GIVEN_PEERS,
    HOLD,
    JUMP,
    PEAK,
    SPANS,
    SQUARES,
    TICK_RATE,
    Memory,
    Tables,
)
from gvf_nexting.nexting.readings import NEGLIGIBLE

# Raising any of these gives fewer false alarms, and misses smaller faults.
_SIGMAS = np.array([7.0, 6.0, 3.5, 3.0] * 2 + [7.0])  # a limit, in root mean squares of its check
_EXPLAINED_SIGMAS = 4.5  # at least, for a signal whose errors come in bursts with the commands
_MARGIN = 0.3  # times that is the limit in the check's highest values, and more on heavy tails
_TOLERANCE = 0.1  # of a signal's spread: no smaller error counts
_NOISES = np.array([5.0, 2.5, 1.3, 1.3] * 2 + [5.0])  # nor one of less than this times its noise
_MISFIT = 15.0  # spreads of error that are allowed for each unit of the commands' leverage
_SLOWNESS = 2.0  # how much wider the limits of a signal are whose error is all slow
_FEW_SPANS = 2.0  # a limit is doubled while it rests on this many spans
# Until `freeze` says so, what came so far is not taken for all that a healthy robot does.
_FEW_SPANS_UNFROZEN = 8.0
_UNSEEN = (1.2, 2.5)  # widens the limits of a signal that is understood, and of one that is not
_WARM_UP = (20.0, 60.0)  # seconds at which they are doubled: for most, and for smooth signals

_WANDERS = (0.4, 0.3)  # shares of an error in its two longest means; higher judges more levels
_SPAN_OF = np.maximum([*SPANS, *SPANS, 1.0], 8.0)  # by check: ticks between independent values


def remember(tables: Tables, memory: Memory, trusted: Array, least_share: float) -> None:
    """Add the older block's tally. The first errors are those of a worse reference, and fade."""
    usual, new = memory.usual, memory.tally * trusted[:, None, None]
    tables.signals["experience"] += new[COUNT, :, 0, GAP] * tables.signals["interval"]
    usual[COUNT] += new[COUNT]
    share = np.maximum(new[COUNT] / (usual[COUNT] + NEGLIGIBLE), least_share * (new[COUNT] > 0))
    squares = new[SQUARES] / np.maximum(new[COUNT], 1)
    usual[SQUARES] += np.minimum(2 * share, 1) * (squares - usual[SQUARES])
    usual[PEAK] = np.maximum(usual[PEAK] * (1 - 0.3 * share), new[PEAK])


def update(tables: Tables, memory: Memory) -> None:
    clock, signals, (count, squares, peak) = tables.clock[0], tables.signals, memory.usual
    mean = (count * squares).sum(axis=1) / (count.sum(axis=1) + NEGLIGIBLE) + NEGLIGIBLE**2
    highest, spread = peak.max(axis=1), signals["spread"]
    noise = np.sqrt(np.minimum(mean[:, JUMP] / 3, mean[:, 0]))
    is_close = mean[:, 2] < np.clip(25 * mean[:, JUMP], (0.03 * spread) ** 2, (0.25 * spread) ** 2)
    signals["is_explained"] &= is_close & (count[:, :, 3].sum(axis=1) > SPANS[3])
    signals["is_explained"][memory.wandering] = False
    is_free = ~signals["is_explained"]
    moves = is_free & (spread > 2 * noise)  # by itself
    moves[memory.wandering] = True
    is_smooth = moves | (spread > 20 * np.sqrt(mean[:, JUMP]))
    signals["misfit"] = _MISFIT * spread * min(clock["rate"] / TICK_RATE, 1.0) ** 0.5
    changes = memory.slopes[:, 0] / memory.gram[0, 0] * signals["interval"] / clock["tick"]
    signals["stir"] = np.where(is_free, 2 * np.sqrt(np.maximum(mean[:, JUMP], changes)), np.inf)

    # One that hardly ever changes is read in coarse steps, and may take two of them.
    steps = 2 * highest[:, JUMP] * (is_free & (mean[:, HOLD] > 20**2))
    least = np.maximum(np.maximum(_TOLERANCE * spread, steps)[:, None], noise[:, None] * _NOISES)
    is_noise = (mean[:, 2] < 0.1 * mean[:, 0]) & (highest[:, 0] ** 2 < 25 * mean[:, 0])
    is_erratic = is_free & (~is_noise | moves.any())
    has_twin = mean[:, GIVEN_PEERS + 2] < 0.3 * mean[:, GIVEN_PEERS]
    has_twin &= mean[:, GIVEN_PEERS] < (_TOLERANCE * spread) ** 2
    widths = np.ones_like(least)
    widths[:, JUMP] = np.where(is_free, 1.0, np.inf)  # or else jumps are the commands' doing
    if not clock["frozen"]:
        widths *= np.take(_UNSEEN, is_erratic)[:, None]
        widths[has_twin, GIVEN_PEERS:JUMP] = _UNSEEN[0]
    for view in (GIVEN_COMMANDS, GIVEN_PEERS):
        slow = np.minimum(mean[:, view + 2] / mean[:, view], 1)
        tolerated = ~is_free * (2 * _TOLERANCE * spread) ** 2
        wanders = mean[:, view + 3] > _WANDERS[1] * (mean[:, view] + tolerated)
        wanders |= moves & (slow > _WANDERS[0])
        slow = np.where(has_twin, slow, np.maximum(slow, np.minimum(mean[:, 2] / mean[:, 0], 1)))
        wider = np.where(wanders, np.inf, 1 + _SLOWNESS * is_free * slow)
        widths[:, view : view + len(SPANS)] *= wider[:, None]
    widths[memory.wandering, :JUMP] = np.inf
    seconds = signals["experience"] / clock["rate"]
    if not clock["frozen"]:
        widths *= 1 + (np.take(_WARM_UP, is_smooth) / (seconds + 1e-9))[:, None] ** 2
        widths[spread == 0] = np.inf  # such as a flag that has not been raised yet
    errors = np.maximum(_error_limits(tables, memory), least[:, None] + NEGLIGIBLE)
    tables.limits[:, :, :HOLD] = errors * widths[:, None]
    _update_waits(tables, memory, is_smooth)
    if not clock["frozen"]:
        tables.limits[seconds < _WARM_UP[0], :, :GAP] = np.inf


def _error_limits(tables: Tables, memory: Memory) -> Floats:
    clock, (count, squares, peak) = tables.clock[0], memory.usual[..., :HOLD]
    sigma = np.sqrt(squares) + NEGLIGIBLE
    sigmas = np.maximum(_SIGMAS, _EXPLAINED_SIGMAS * tables.signals["is_explained"][:, None, None])
    limits = sigmas * np.maximum(sigma, _MARGIN * peak * np.clip(peak / (4 * sigma), 1, 2))
    ticks = count * np.minimum(tables.signals["interval"] / clock["tick"], 1)[:, None, None]
    few = _FEW_SPANS if clock["frozen"] else _FEW_SPANS_UNFROZEN
    # A livelier regime is allowed no less than a calmer one, which goes by it while little known.
    limits = np.maximum.accumulate(limits, axis=1) * (1 + few * _SPAN_OF / (ticks + 1e-9))
    limits[count < 16] = np.inf
    return np.minimum.accumulate(limits[:, ::-1], axis=1)[:, ::-1]


def _update_waits(tables: Tables, memory: Memory, is_smooth: Array) -> None:
    """For how long a value may repeat, and no reading come."""
    rate, interval = tables.clock["rate"], tables.signals["interval"][:, None]
    count, _, peak = memory.usual[..., HOLD:]
    hold, gap = np.where(count < 100, np.inf, peak).transpose(2, 0, 1)
    tables.limits[:, :, HOLD] = np.maximum(8 + 3 * hold + hold**2, 0.5 * rate / interval)
    tables.signals["may_repeat"] = tables.signals["is_explained"] & (peak[:, 1, 0] > 1)
    tables.limits[is_smooth | (tables.signals["spread"] == 0), 0, HOLD] = np.inf  # it may rest
    tables.limits[:, :, GAP] = np.maximum(3 * gap + 5 * interval, rate)


def accept_motion(tables: Tables, memory: Memory) -> None:
    """If a signal that no command explains has set off, the robot was only at rest so far."""
    signals = tables.signals
    if ((signals["own_score"] > 1) & (signals["motion"] > MOVING)).any() and not tables.clock[
        "frozen"
    ][0]:
        free = ~signals["is_explained"] & (signals["kind"] < STUCK)
        for name in ("alarm", "score", "own_score", "tainted", "distrust", "experience", "motion"):
            signals[name][free] = 0
        memory.usual[:, free, :, :HOLD] = 0.0
        tables.limits[free, :, :HOLD] = np.inf
