"""Readings to the changes that learners may trust, on each column's own clock.

A column ticks once for each reading, and once more for each reading that it seems to have lost.
So a slow topic is learned at its own rate, not as a staircase. A reading far beyond any recent
change is held back until the next one shows whether it was a glitch or a new level.
"""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import LARGEST_READING, clip, wrapped

_GATE = 8.0  # times the largest recent change is an outlier; higher lets more glitches through
_GATE_MEMORY = 2000.0  # readings over which the gate narrows; higher keeps it wide after a jolt
_CLOCK_MEMORY = 200.0  # readings in the mean interval; higher follows a new rate more slowly
_LONGEST_BRIDGE = 8  # lost readings in a row that are interpolated; higher makes up more data
_SCALE_DROP = 3e-4  # changes below this share of the gate suggest new units; higher resets sooner
_SCALE_DROP_READINGS = 300  # of those in a row confirm it; higher mistakes fewer rests for it

COLUMN = np.dtype(
    [
        ("turn", np.float64),  # after which an angle wraps, or 0
        ("start", np.float64),  # of an angle's range, in turns: 0 or −0.5
        ("past_radians", np.int32),  # readings in a row that are too large for radians
        ("suspect", np.bool_),  # the last reading is being held back
        ("interrupted", np.bool_),  # the next reading does not continue the last
        ("rescaled", np.bool_),  # it has just changed scale
        ("small_changes", np.int32),  # in a row
        ("reading", np.float64),  # the last one, trusted or not
        ("level", np.float64),  # the last trusted one
        ("change", np.float64),  # of the level in this step, or the jump at a restart
        ("gate", np.float64),
        ("suspects", np.float64),
        ("glitches", np.float64),  # suspects from which the signal came straight back
        ("age", np.float64),  # steps since the level was read
        ("intervals", np.float64),  # how many the two averages below have seen
        ("interval", np.float64),  # steps between readings
        ("ticks", np.float64),  # per reading
    ]
)
HELD, RESTART = 0, -1  # what `filter_reading` returns in place of a number of ticks


def new_columns(wraps: Array) -> Array:
    columns = np.zeros(len(wraps), COLUMN)
    columns["turn"], columns["start"] = 2 * np.pi * wraps, -0.5
    columns["reading"] = columns["level"] = np.nan
    columns["interval"] = columns["ticks"] = 1.0
    return columns


@inline_kernel
def filter_reading(column: Record, reading: float) -> int:
    """Take one step. Returns the ticks that `column.change` took, HELD or RESTART."""
    column.age += 1
    column.change, column.rescaled = 0.0, False
    if not abs(reading) < np.inf:
        return HELD
    reading = clip(reading, LARGEST_READING)
    if column.turn:
        _follow_convention(column, reading)
    change, latest = offset(column, reading, column.level), offset(column, reading, column.reading)
    is_first, is_outlier = np.isnan(change), abs(change) > column.gate
    column.reading = reading
    if is_outlier and not column.suspect and not column.interrupted:
        column.suspect = True
        return HELD

    ticks = RESTART if is_first or column.interrupted else _count_ticks(column)
    if column.suspect:
        column.suspects = 0.9 * column.suspects + 1
        column.glitches = 0.9 * column.glitches + (abs(change) < 0.25 * abs(latest))
    if is_outlier:
        _widen_gate(column, abs(change), abs(latest) if column.suspect else 0.0)
        if abs(change) <= _GATE * column.gate:  # or else it is a new offset, not a movement
            column.change = change
        ticks = RESTART
    elif not is_first and change:
        column.change = change
        _follow_scale(column, abs(change))
        ticks = RESTART if column.rescaled else ticks
    column.level, column.age, column.suspect, column.interrupted = reading, 0.0, False, False
    return ticks


@inline_kernel
def present_level(column: Record) -> float:
    """The last reading, less as much of a suspect one as has tended to be a glitch."""
    level: float = column.reading
    if column.suspect:
        glitch_rate = column.glitches / (column.suspects + 0.25)
        level -= glitch_rate * offset(column, column.reading, column.level)
    return level


@inline_kernel
def offset(column: Record, to: float, origin: float) -> float:
    """`to − origin`, the short way round if the column is an angle."""
    return wrapped(to - origin, column.turn)


@inline_kernel
def in_range(column: Record, value: float) -> float:
    """An angle in the range of its readings; any other value as it is."""
    middle: float = (column.start + 0.5) * column.turn
    return middle + wrapped(value - middle, column.turn)


@inline_kernel
def _follow_convention(column: Record, reading: float) -> None:
    """An angle's readings show whether it is in degrees, and whether it runs up from 0."""
    is_past = 1.01 * 2 * np.pi < abs(reading) <= 1.01 * 360
    column.past_radians = min(column.past_radians + 1, 3) if is_past else 0
    if column.past_radians == 3 or (is_past and np.isnan(column.level)):
        column.turn = 360.0
    if reading < -0.01 * column.turn:
        column.start = -0.5
    elif 0.51 * column.turn < reading <= 1.01 * column.turn:
        column.start = 0.0


@inline_kernel
def _count_ticks(column: Record) -> int:
    """How many ticks a reading of this age stands for."""
    if column.intervals == 0 or (column.intervals < 4 and 3 * column.age < column.interval):
        column.intervals, column.interval = 0.0, column.age / (1 + column.suspect)
    ticks = max(1, int(column.age / column.interval + 0.35))
    column.intervals = min(column.intervals + 1, _CLOCK_MEMORY)
    counted = min(ticks, _LONGEST_BRIDGE)
    column.interval += (column.age * counted / ticks - column.interval) / column.intervals
    column.ticks += (counted - column.ticks) / column.intervals
    return ticks if ticks <= _LONGEST_BRIDGE else RESTART


@inline_kernel
def _widen_gate(column: Record, jump: float, then: float) -> None:
    """The signal has jumped, and `then` moved on from there."""
    column.rescaled = column.gate == 0 or then > _GATE * column.gate
    column.gate = _GATE * ((then or jump) if column.rescaled else column.gate)


@inline_kernel
def _follow_scale(column: Record, size: float) -> None:
    column.small_changes = column.small_changes + 1 if size < _SCALE_DROP * column.gate else 0
    if column.small_changes == _SCALE_DROP_READINGS:
        column.gate, column.small_changes, column.rescaled = _GATE**2 * size, 0, True
    column.gate = max(_GATE * size, column.gate * (1 - 1 / _GATE_MEMORY))
