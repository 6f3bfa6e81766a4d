"""The recent rows, with nothing missing, in a ring. Row t lies at `t % length`."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import lean_kernel
from gvf_nexting.nexting.readings import clip, wrapped

WINDOWS = (4.0, 12.0, 40.0)  # of each column's moving averages, in steps
# What is kept of each column: the sum of its changes, its level, its deviations from the averages.
POSITION, LEVEL, TRENDS = range(3)
LARGEST = 1e15  # of anything kept, so that float32 holds it
_JUMP = 30.0  # times a signal's range so far is no movement; higher learns from wilder glitches

TRACKER = np.dtype(
    [
        ("last", np.float64),  # the latest estimate or command
        ("low", np.float64),  # of the position
        ("high", np.float64),
        ("changes", np.float64, 2),  # the sizes of the last two
    ]
)


class History(NamedTuple):
    tracks: Array  # (rows, what is kept, columns)
    usual: Array  # (rows, horizon bins, signals): the changes that `step` forecast
    episodes: Array  # (rows,): rows of one episode follow from each other
    trackers: Array  # (columns,)
    clock: Array  # the number of rows, the present episode, and the last row with a new command


def new_history(length: int, n_signals: int, n_columns: int, n_bins: int) -> History:
    trackers = np.zeros(n_columns, TRACKER)
    trackers["last"] = np.nan
    return History(
        np.zeros((length, TRENDS + len(WINDOWS), n_columns)),
        np.zeros((length, n_bins, n_signals), np.float32),
        np.zeros(length, np.int64),
        trackers,
        np.array([0, 1, 0]),
    )


@lean_kernel
def record(history: History, rows: Array, forecasts: Array, turns: Array) -> None:
    """Add rows. The last of each row's forecasts are for the present and for each horizon bin.

    Signals are taken from the forecast for the present, which fills in for missing readings.
    """
    tracks, usual, episodes, trackers, clock = history
    _, n_bins, n_signals = usual.shape
    for t in range(len(rows)):
        now, present = clock[0] % len(tracks), forecasts.shape[1] - n_bins - 1
        is_new = episodes[now - 1] != clock[1]
        for c in range(len(trackers)):
            tracker = trackers[c]
            value = forecasts[t, present, c] if c < n_signals else rows[t, c]
            if not abs(value) < np.inf:
                value = tracker.last if c < n_signals or clock[0] else 0.0
            change = clip(wrapped(value - tracker.last, turns[c]), LARGEST)
            change, tracker.last = 0.0 if np.isnan(value - tracker.last) else change, value
            if c < n_signals:
                for b in range(n_bins):
                    ahead = wrapped(forecasts[t, present + 1 + b, c] - value, turns[c])
                    usual[now, b, c] = 0.0 if np.isnan(ahead) else clip(ahead, LARGEST)
                # A third large change in a row is the signal's new way of moving.
                span, size, sizes = tracker.high - tracker.low, abs(change), tracker.changes
                if size > max(_JUMP * span, 4 * min(sizes[0], sizes[1])) and (span or clock[0] < 3):
                    change = 0.0
                sizes[0], sizes[1] = size, sizes[0]
            elif change:
                clock[2] = clock[0]
            position = clip(tracks[now - 1, POSITION, c] + change, LARGEST)
            tracker.low, tracker.high = min(tracker.low, position), max(tracker.high, position)
            tracks[now, POSITION, c] = position
            is_angle = turns[c] and not np.isnan(value)
            tracks[now, LEVEL, c] = wrapped(value, turns[c]) if is_angle else position
            for k in range(len(WINDOWS)):
                trend = (tracks[now - 1, TRENDS + k, c] + change) * (1 - 1 / WINDOWS[k])
                tracks[now, TRENDS + k, c] = 0.0 if is_new or abs(trend) < 1e-20 else trend
        episodes[now] = clock[1]
        clock[0] += 1


def positions(history: History, rows: Array, columns: Array) -> Array:
    """(*rows.shape, columns)"""
    found: Array = history.tracks[rows[..., None] % len(history.tracks), POSITION, columns]
    return found
