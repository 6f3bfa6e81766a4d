"""The kernel that cuts readings into steps. docs/methods/stream.md gives its rules.

Times are nanoseconds on an axis that runs with the pacer's stamps: the time of receipt less
`shift`, which follows every change in the pacer's offset. Its own steps thus depend on its stamps
alone. After the columns comes one more, in which each message of the pacer has a reading.
"""

from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.stream import clocks
from gvf_nexting.stream.timing import NO_STAMP, STALE_AFTER, STALE_PERIODS

PACED, TRIGGERED, EVERY_MESSAGE = (
    0,
    1,
    2,
)  # when to step; the last two are bits, and may be combined
TICK, FINISH = -1, -2  # in place of a topic: time has passed, or the readings end here

_NEVER = NO_STAMP
_BROKEN = -2  # as a column's clock: it has had no reading since the last break
_SECOND = 10**9
_STALE_AFTER = round(STALE_AFTER * _SECOND)
_SAME_CLOCK = _SECOND  # stamps that are nearer than this to their receipt are kept in the outputs
_DISORDER = _SECOND // 4  # a stamp may go back by this much, or three periods, and be sorted in
# Periods by which the pacer may be off the grid. Above a half, so that jitter across the middle
# loses no reading; at 1, a lost message would go unnoticed.
_SLACK = 0.75
# The same for a pacer at the steps' own rate, as long as each interval is near a period. More loses
# fewer readings of an unsteady sensor, and lets the steps run further off the grid.
_FOLLOWING_SLACK = 2.5
_UNSTAMPED_SLACK = 10.0  # for a trigger with no stamps: the longest clump that is stepped whole
_PULL = 0.03  # how far a step may stretch to stay in phase; more lets horizons stretch as far
# Periods by which a reading may follow its step: at first, and once one has. The margin keeps a
# topic at the pacer's rate from flipping between two steps. More adds latency.
_REACH = (0.1, 0.35)
_PACER_WAIT = _SECOND // 4  # more rides out longer hiccups, and holds up the other topics for them
_PERIOD_MEMORY = 20  # readings


def _record(names: str) -> "np.dtype[Any]":
    return np.dtype([(name, np.int64) for name in names.split()])


STATE = _record(
    "mode period now shift to_stamp due stepped newest is_locked is_breaking after_break "
    "head queued reaches emitted missed"
)
# Of a column: its topic if that is placed by its stamps, or else negative; the times of its newest
# reading and of the newest in a step; its mean interval, its last, and the lesser of the last two.
TRACK = _record("clock heard taken period interval spacing count")
MESSAGE = _record("topic paces stamp receipt")
STEP = _record("stamp after_break is_beat has_stale")


@lean_kernel
def run(
    messages: Array,
    values: Floats,
    states: Array,
    topics: Array,
    tracks: Array,
    times: Array,
    queue: Floats,
    steps: Array,
    rows: Floats,
    stale: Array,
) -> int:
    """Take in messages until they end or the steps are full, and say how many were taken.

    `queue` and `times` are a ring of the readings that wait for their step, in order of time. The
    last of `rows` gathers the next step.
    """
    state, pacer = states[0], tracks[-1]
    state.emitted = index = 0
    while True:
        # Messages that come at the same instant count together.
        has_more = index < len(messages) and messages[index].receipt == state.now
        is_ready = state.mode != PACED or not has_more
        is_full = state.queued == len(times)
        while state.due != _NEVER and (is_ready or is_full or state.is_breaking):
            if state.emitted == len(steps):
                return index
            hurries = is_full or state.is_breaking != 0
            if not _step(state, topics, tracks, times, queue, steps, rows, stale, hurries):
                break
            is_full = False
        if state.is_breaking:
            _restart(state, tracks, times, queue, rows[-1])
        if state.queued == len(times):
            _gather(state, tracks, times, queue, rows[-1])
        if index == len(messages):
            return index

        message = messages[index]
        if message.topic == TICK:
            state.now, index = max(state.now, message.receipt), index + 1
            continue
        if message.topic == FINISH or message.receipt < state.now:
            for clock in topics:
                clocks.forget(clock)
            state.is_breaking, state.now = 1, _NEVER
            index += message.topic == FINISH
            continue
        state.now = message.receipt
        time, is_stamped = _place(state, message, topics[message.topic], topics, pacer)
        if _breaks(state, message, pacer, time):
            state.is_breaking = 1
            continue  # it is placed again after the break
        _enqueue(state, message, values[index], time, is_stamped, tracks, times, queue)
        index += 1


@inner_kernel
def _place(state: Any, message: Any, clock: Any, topics: Array, pacer: Any) -> tuple[int, bool]:
    """When the reading was taken, and whether its stamp told that."""
    before, had_stamps = clock.offset, pacer.clock == message.topic
    disorder = max(_DISORDER, 3 * state.period)
    is_trigger = message.paces != 0 and state.mode & TRIGGERED != 0
    if not clocks.observe(clock, message.stamp, message.receipt, disorder, is_trigger):
        return message.receipt - state.shift, False
    offset = clock.offset
    if message.paces and had_stamps and state.mode != EVERY_MESSAGE:
        state.shift += offset - before
    elif not message.paces and pacer.clock >= 0:
        shared = topics[pacer.clock].offset
        if 2 * abs(offset - shared) <= max(state.period, clock.jitter):
            offset = shared  # the difference is noise, which must not move readings between steps
    return message.stamp + offset - state.shift, True


@inner_kernel
def _breaks(state: Any, message: Any, pacer: Any, time: int) -> bool:
    """Whether a gap or a rewind comes before this reading."""
    if state.due == _NEVER or (state.mode & TRIGGERED and not message.paces):
        return False
    last = pacer.heard if state.mode & TRIGGERED else state.newest
    rewinds = (
        message.paces
        and pacer.clock != _BROKEN
        and time < pacer.heard - max(_DISORDER, 3 * state.period)
    )
    return bool(rewinds or time > last + _longest_pause(state, pacer))


@inner_kernel
def _longest_pause(state: Any, pacer: Any) -> int:
    return int(max(_SECOND, 10 * max(state.period, min(pacer.spacing, 1000 * state.period))))


@inner_kernel
def _restart(state: Any, tracks: Array, times: Array, queue: Floats, row: Floats) -> None:
    state.after_break |= state.stepped != _NEVER
    state.due = state.stepped = state.newest = _NEVER
    state.is_breaking = state.is_locked = 0
    while state.queued:
        _gather(state, tracks, times, queue, row)
    if state.now == _NEVER:  # or else a trigger's first step takes what came just before it
        row[:] = np.nan
    for column in range(len(tracks)):
        tracks[column].taken = _NEVER if np.isnan(row[column]) else state.now
        tracks[column].clock = _BROKEN
        tracks[column].heard += state.shift if tracks[column].heard != _NEVER else 0
    state.shift = 0


@inner_kernel
def _enqueue(
    state: Any,
    message: Any,
    readings: Floats,
    time: int,
    is_stamped: bool,
    tracks: Array,
    times: Array,
    queue: Floats,
) -> None:
    size, place = len(times), state.head + state.queued
    while place > state.head and times[(place - 1) % size] > time:
        times[place % size] = times[(place - 1) % size]
        for column in range(len(tracks)):
            queue[place % size, column] = queue[(place - 1) % size, column]
        place -= 1
    times[place % size], entry = time, queue[place % size]
    for column in range(len(readings)):
        entry[column] = readings[column]
    entry[-1] = 1.0 if message.paces else np.nan
    for column in range(len(tracks)):
        if abs(entry[column]) < np.inf:
            _track(tracks[column], time, message.topic if is_stamped else -1)
    state.queued += 1
    state.newest = max(state.newest, time)
    if message.paces or not state.is_locked:
        is_kept = state.mode & TRIGGERED or abs(time + state.shift - message.stamp) < _SAME_CLOCK
        state.to_stamp = message.stamp - time if is_stamped and is_kept else state.shift
    if state.due == _NEVER and (message.paces or not state.mode & TRIGGERED):
        state.due = time


@inner_kernel
def _track(track: Any, time: int, clock: int) -> None:
    if track.heard != _NEVER and time > track.heard:
        interval = time - track.heard
        track.spacing = min(interval, track.interval) if track.count else interval
        track.interval = interval
        if track.count:  # a gap is no change of rate
            interval = track.period if track.clock == _BROKEN else min(interval, _patience(track))
        track.count = min(track.count + 1, _PERIOD_MEMORY)
        track.period += (interval - track.period) // track.count
    if time > track.heard or track.clock == _BROKEN:
        track.heard = time
    track.clock = clock


@inner_kernel
def _gather(state: Any, tracks: Array, times: Array, queue: Floats, row: Floats) -> None:
    """Move the oldest readings in the queue into the next step."""
    for column in range(len(row)):
        if abs(queue[state.head, column]) < np.inf:
            row[column], tracks[column].taken = queue[state.head, column], times[state.head]
    state.head, state.queued = (state.head + 1) % len(times), state.queued - 1


@inner_kernel
def _step(
    state: Any,
    topics: Array,
    tracks: Array,
    times: Array,
    queue: Floats,
    steps: Array,
    rows: Floats,
    stale: Array,
    hurries: bool,
) -> bool:
    """Take the step that is due, unless it has to wait."""
    pacer, row, period = tracks[-1], rows[-1], state.period
    shorter = min(period, pacer.period) if pacer.count else period
    follows = abs(pacer.period - period) < period // 10
    earliest, latest = _window(state, pacer, shorter, follows)
    while state.queued and times[state.head] < earliest:
        _gather(state, tracks, times, queue, row)

    beat = _NEVER  # the time of the pacer's next reading
    for place in range(state.head, state.head + state.queued):
        if queue[place % len(times), -1] == 1.0:
            beat = times[place % len(times)]
            break
    is_beat = beat != _NEVER and beat < latest
    time = beat if is_beat else max(state.due, state.stepped)
    until = time + (int(shorter * _REACH[state.reaches]) if pacer.clock >= 0 else 0)
    if state.mode != PACED:
        if beat == _NEVER:
            return False
        until = max(until, state.newest) if is_beat else min(until, beat - 1)
    elif hurries:
        is_last = state.is_breaking and state.queued == 0 and not _holds_reading(row)
        if is_last or (not state.is_breaking and state.newest < time):
            return False
    elif _waits(state, topics, tracks, is_beat, time, until, latest):
        return False

    state.reaches = 0
    while state.queued and times[state.head] <= until:
        state.reaches |= times[state.head] > time
        _gather(state, tracks, times, queue, row)
    step = steps[state.emitted]
    step.stamp, step.after_break, step.is_beat = time + state.to_stamp, state.after_break, is_beat
    step.has_stale = 0
    for column in range(len(row) - 1):
        is_stale = time - _patience(tracks[column]) > tracks[column].taken
        rows[state.emitted, column], stale[state.emitted, column] = row[column], is_stale
        step.has_stale |= is_stale
        row[column] = np.nan
    state.emitted, state.after_break, state.stepped = state.emitted + 1, 0, time

    state.missed += not is_beat and min(pacer.period, pacer.spacing) < 1.1 * period
    if is_beat and (not state.is_locked or state.mode & EVERY_MESSAGE):
        state.due, state.is_locked = time, 1
    elif is_beat and follows:
        state.due += int(min(max((time - state.due) / 4, -_PULL * period), _PULL * period))
    state.due += period
    return True


@inner_kernel
def _window(state: Any, pacer: Any, shorter: int, follows: bool) -> tuple[int, int]:
    """The times between which a message of the pacer is the beat of the step that is due."""
    due, period = state.due, state.period
    if state.mode & EVERY_MESSAGE:
        return _NEVER, -_NEVER
    if state.mode & TRIGGERED and pacer.clock < 0:
        return due - int(_UNSTAMPED_SLACK * period), due + int(_UNSTAMPED_SLACK * period)
    if not follows:
        return due - int(_SLACK * shorter), due + int(_SLACK * period)
    slack = int(_FOLLOWING_SLACK * period)
    latest = min(max(due, state.stepped + period) + int(_SLACK * period), due + slack)
    return max(due - slack, state.stepped + period // 20), latest


@inner_kernel
def _waits(
    state: Any, topics: Array, tracks: Array, is_beat: bool, time: int, until: int, latest: int
) -> bool:
    """Whether a reading that belongs in this step may still come, or all have fallen silent."""
    now, pacer = state.now - state.shift, tracks[-1]
    is_alive = state.newest >= time
    if not is_beat and (now < time or time > state.newest + _longest_pause(state, pacer)):
        return True
    for column in range(len(tracks)):
        track, is_pacer = tracks[column], column == len(tracks) - 1
        if not track.count or track.clock == _BROKEN or (is_pacer and is_beat):
            continue
        expected = track.heard + track.spacing
        is_alive |= expected >= latest
        if not is_pacer and track.clock >= 0 and topics[track.clock].is_command:
            continue  # its sender may be waiting for this step
        wait = int(1.5 * topics[track.clock].jitter) if track.clock >= 0 else 0
        if track.clock >= 0 and topics[track.clock].reorders and now < until + wait:
            return True
        if is_pacer and track.heard < time and expected < latest:
            if now < expected + max(wait, _PACER_WAIT, state.period):
                return True
        elif track.clock >= 0 and expected <= until and now < expected + wait + state.period:
            return True
    return not is_alive


@inner_kernel
def _holds_reading(row: Floats) -> bool:
    for column in range(len(row) - 1):  # noqa: SIM110 (Numba has no generators)
        if not np.isnan(row[column]):
            return True
    return False


@inner_kernel
def _patience(track: Any) -> int:
    """The silence after which a column is stale."""
    return int(max(_STALE_AFTER, STALE_PERIODS * track.period))
