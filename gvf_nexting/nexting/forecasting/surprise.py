"""How unlike itself a signal has just been: far from its forecast, or too long unchanged."""

import numpy as np

from gvf_nexting.nexting.forecasting.parts import NEGLIGIBLE, Record, part

SURPRISE_ALARM = 6.0
MAX_SURPRISE = 1000.0
_WARM_UP = 30  # readings
_FADE = 0.7  # per reading, so that a slow subscriber still sees a bump
_MEMORY, _RECENT_MEMORY = 500.0, 20.0
_HOLD_MEMORY = 2000.0
_HABIT = 50.0  # a stuck value stops being news after a few times this many usual holds

WATCH = np.dtype(
    [
        ("surprise", np.float64),
        ("expected_change", np.float64),  # over the next tick
        ("count", np.float64),
        ("variance", np.float64),  # of the error over one tick
        ("recent_variance", np.float64),
        ("hold", np.float64),  # how many readings in a row have been the same
        ("longest_hold", np.float64),  # recently
    ]
)


@part
def notice(watch: Record, change: float, ticks: int, trusted: bool) -> None:
    """Score a reading. One that is not `trusted` leaves no mark on what counts as usual."""
    square = (change - ticks * watch.expected_change) ** 2 / ticks
    usual = max(watch.variance, watch.recent_variance) + NEGLIGIBLE**2
    if change:
        longest = watch.longest_hold
        watch.longest_hold = max(longest * (1 - 1 / _HOLD_MEMORY), min(watch.hold, 2 * longest + 2))
        watch.hold = 0.0
    else:
        watch.hold += 1
    stuck = 0.0
    if watch.hold and watch.count - watch.hold > _WARM_UP:
        stuck = 1.5 * watch.hold / (1 + 2 * watch.longest_hold)
        stuck *= np.exp(-stuck / _HABIT)
    if watch.count >= _WARM_UP:
        fresh = min(max(np.sqrt(square / usual), stuck), MAX_SURPRISE)
        watch.surprise = max(fresh, _FADE * watch.surprise - NEGLIGIBLE)
    if trusted:
        watch.count += 1
        square += NEGLIGIBLE**2
        watch.variance += (square - watch.variance) / min(watch.count, _MEMORY)
        watch.recent_variance += (square - watch.recent_variance) / min(watch.count, _RECENT_MEMORY)
