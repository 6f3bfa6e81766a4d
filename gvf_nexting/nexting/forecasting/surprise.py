"""How unlike itself a signal has just been: far from its forecast, or too long unchanged."""

import numpy as np

from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.forecasting.parts import NEGLIGIBLE, Record

SURPRISE_ALARM = 6.0
MAX_SURPRISE = 100.0
_WARM_UP = 50  # readings
_FADE = 0.6  # per reading, so that a slow subscriber still sees a bump
_MEMORY, _PEAK_MEMORY = 50.0, 500.0
_RAREST = 60.0  # a peak this many times the variance belongs to another regime
_RECOVERY = 0.95
_PEAK_SIGMAS = 5.0  # where the largest recent error is taken to lie, if errors have heavy tails
_LONGEST_HOLD = 32  # readings; a value that is stuck for longer stops being news
_HOLD_MEMORY = 10_000.0
_NATS_PER_POINT = 3.0  # a hold is alarming at odds of e⁻¹⁸, much like an error of six sigma

WATCH = np.dtype(
    [
        ("surprise", np.float64),
        ("expected_change", np.float64),  # over the next tick
        ("count", np.float64),
        ("variance", np.float64),  # of the error over one tick
        ("peak", np.float64),  # the largest recent squared error
        ("hold", np.int64),  # how many readings in a row have repeated the one before
        ("stuck", np.float64),  # how unlikely that is, in nats
        ("jammed", np.int64),  # whether this hold has been alarming
        ("doubt", np.float64),  # 1 at a fault, fading as the features recover
        ("holds", np.float64, _LONGEST_HOLD + 1),  # how many past holds reached each length
    ]
)


@inline_kernel
def notice(watch: Record, change: float, ticks: float, suspect: bool) -> None:
    """Score a reading. A `suspect` one leaves only a small mark on what counts as usual."""
    square = (change - ticks * watch.expected_change) ** 2 / ticks
    usual = max(watch.variance, watch.peak / _PEAK_SIGMAS**2) + NEGLIGIBLE**2
    _follow_hold(watch, change != 0)
    watch.jammed |= watch.stuck > SURPRISE_ALARM * _NATS_PER_POINT
    watch.doubt = 1.0 if watch.jammed else max(_RECOVERY * watch.doubt - NEGLIGIBLE, 0.0)
    if watch.count >= _WARM_UP:
        fresh = min(max(np.sqrt(square / usual), watch.stuck / _NATS_PER_POINT), MAX_SURPRISE)
        watch.surprise = max(fresh, _FADE * watch.surprise - NEGLIGIBLE)
    if suspect:
        watch.peak = max(watch.peak, min(square, 4 * _PEAK_SIGMAS**2 * usual))
        return
    watch.count += 1
    watch.variance += (square + NEGLIGIBLE**2 - watch.variance) / min(watch.count, _MEMORY)
    if change:
        watch.peak = min(max(square, watch.peak * (1 - 1 / _PEAK_MEMORY)), _RAREST * watch.variance)


@inline_kernel
def notice_restart(watch: Record, rescaled: bool) -> None:
    watch.doubt = watch.count > _WARM_UP
    if rescaled:
        watch.count = watch.peak = 0.0


@inline_kernel
def _follow_hold(watch: Record, moved: bool) -> None:
    holds = watch.holds
    if moved:
        for length in range(min(watch.hold, _LONGEST_HOLD) + 1):
            holds[length] += 1
        if holds[0] > _HOLD_MEMORY:
            for length in range(len(holds)):
                holds[length] = np.floor(holds[length] * 0.75)
        watch.hold, watch.stuck, watch.jammed = 0, 0.0, False
        return
    watch.hold += 1
    if watch.hold > _LONGEST_HOLD or holds[0] < _WARM_UP:
        watch.stuck = max(0.9 * watch.stuck - NEGLIGIBLE, 0.0)
    else:  # beyond the longest hold yet seen, go by how often a first repeat comes
        guess = min((holds[1] + 1) / (holds[0] + 2), 0.3)
        watch.stuck -= np.log((holds[watch.hold] + guess) / (holds[watch.hold - 1] + 1))
