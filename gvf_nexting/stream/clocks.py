"""When a reading was taken, from its header stamp and its time of receipt, both in nanoseconds.

A topic's offset is its least recent delay. Adding it to a stamp gives the time at which the message
would have come had nothing held it up, whatever clock the stamp is from.
"""

from typing import Any

import numpy as np

from gvf_nexting.common.jit import inner_kernel
from gvf_nexting.stream.timing import NO_STAMP, PACE_TOLERANCE

# The least delay is that of the last two windows. Longer ones find it more exactly, and take
# longer to notice a clock of another pace.
_WINDOW, _WINDOW_MESSAGES = 500_000_000, 4
_FROZEN_AFTER = 100_000_000  # until then, a repeated stamp may be another publisher's
_JITTER_KEPT = 0.9  # per window; more keeps waiting for a link that has recovered
_MAX_JITTER = 1_000_000_000

CLOCK = np.dtype(
    [
        (name, np.int64)
        for name in (
            "stamp",  # the newest, or NO_STAMP
            "receipt",  # when that stamp was first seen
            "offset",
            "jitter",  # the most by which messages have lately been held up
            "reorders",  # whether a message has overtaken another
            "window_start",
            "window_messages",
            "least",  # delay, in this window
            "least_before",
            "drift",  # the windows in a row in which the delay rose (+) or fell (-)
            "doubted_until",
            "rewound_at",
            "is_command",
        )
    ]
)


@inner_kernel
def forget(clock: Any) -> None:
    clock.stamp = clock.doubted_until = clock.rewound_at = NO_STAMP
    clock.offset = clock.jitter = clock.reorders = 0


@inner_kernel
def observe(clock: Any, stamp: int, receipt: int, disorder: int, any_pace: bool) -> bool:
    """Take in a message, and say whether its stamp is sane.

    A stamp that is over `disorder` behind the newest means that the topic's clock was set back.
    """
    is_first = clock.stamp == NO_STAMP
    if stamp == NO_STAMP or (stamp == 0 and not is_first):  # a simulation may start at zero
        return False
    delay = receipt - stamp
    rewinds = stamp < clock.stamp - disorder
    freezes = stamp == clock.stamp and receipt > clock.receipt + _FROZEN_AFTER
    if freezes or (rewinds and receipt < clock.rewound_at + 2 * _WINDOW):
        clock.doubted_until = receipt + 2 * _WINDOW
    if rewinds:
        clock.rewound_at = receipt
    if is_first or rewinds:
        clock.offset = clock.least = clock.least_before = delay
        clock.window_start, clock.window_messages, clock.drift = receipt, 0, 0
    elif stamp < clock.stamp:
        clock.reorders = 1
    if stamp > clock.stamp or rewinds:
        clock.stamp, clock.receipt = stamp, receipt

    span = receipt - clock.window_start
    if span >= _WINDOW and clock.window_messages >= _WINDOW_MESSAGES:
        change = clock.least - clock.least_before
        way = (change > PACE_TOLERANCE * span) - (change < -PACE_TOLERANCE * span)
        clock.drift = clock.drift + way if way * clock.drift > 0 else way
        clock.offset = clock.least_before = clock.least
        clock.window_start, clock.window_messages, clock.least = receipt, 0, delay
        clock.jitter = int(_JITTER_KEPT * clock.jitter)
    clock.window_messages += 1
    clock.least = min(clock.least, delay)
    lateness = delay - clock.offset
    # A new least delay shows that the earlier messages were later than they seemed.
    clock.jitter = min(max(lateness, clock.jitter - min(lateness, 0)), _MAX_JITTER)
    clock.offset = min(clock.offset, delay)
    return bool(receipt >= clock.doubted_until and (any_pace or abs(clock.drift) < 2))
