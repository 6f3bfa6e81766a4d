"""The most surprising moments of a run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.evaluation.spool import Stretch
from gvf_nexting.nexting.forecaster import SURPRISE_ALARM

MOST_MOMENTS = 10
SAME_MOMENT = 1.0  # seconds within which alarms are taken for one event


class Moment(NamedTuple):
    surprise: float
    signal: int
    step: int
    recording: int
    stamp: int  # ns


class Moments:
    """Keeps the highest alarms, one for each event, and counts each signal's alarms."""

    def __init__(self, n_signals: int, rate: float) -> None:
        self.highest: list[Moment] = []
        self.peaks = np.zeros(n_signals)
        self.alarms = np.zeros(n_signals, np.int64)
        self._alarmed = np.zeros(n_signals, bool)
        self._apart = max(round(SAME_MOMENT * rate), 1)

    def add(self, stretch: Stretch, surprise: NDArray[np.float64]) -> None:
        surprise = np.fmax(surprise, 0.0)
        self.peaks = np.maximum(self.peaks, surprise.max(axis=0))
        alarmed = np.vstack([self._alarmed, surprise >= SURPRISE_ALARM])
        self.alarms += np.sum(alarmed[1:] & ~alarmed[:-1], axis=0)
        self._alarmed = alarmed[-1]

        worst = surprise.max(axis=1)
        candidates = list(self.highest)
        for _ in range(MOST_MOMENTS):
            t = int(worst.argmax())
            if worst[t] < SURPRISE_ALARM:
                break
            where = stretch.first_step + t, stretch.recording, int(stretch.stamps[t])
            candidates.append(Moment(float(worst[t]), int(surprise[t].argmax()), *where))
            worst[max(t - self._apart, 0) : t + self._apart + 1] = 0.0
        self.highest = []
        for moment in sorted(candidates, key=lambda moment: (-moment.surprise, moment.step)):
            if all(abs(moment.step - kept.step) > self._apart for kept in self.highest):
                self.highest.append(moment)
        del self.highest[MOST_MOMENTS:]
