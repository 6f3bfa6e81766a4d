"""Cutting a drive into the moves that it learns from."""

from gvf_nexting.planning.driving.geometry import wrap
from gvf_nexting.planning.driving.learning.experience import TILE, Move
from gvf_nexting.planning.driving.perception.motion import Sample

CRUISING = 0.8  # the share of full speed from which driving counts as steady
SETTLING = 0.3  # seconds for the wheels to catch up with that speed
DISOBEYED = 0.3  # radians between the commanded turn and the real one


class MoveRecorder:
    """Keeps only steady driving in which the robot steered as told and its pose did not jump."""

    def __init__(self, max_speed: float) -> None:
        self._cruising = CRUISING * max_speed
        self._steady_since: float | None = None
        self._start: Sample | None = None
        self._unconfirmed: Move | None = None

    def discard(self) -> None:
        """Drop the last moments, which a stall or an override has spoiled."""
        self._steady_since = self._start = self._unconfirmed = None

    def record(self, sample: Sample, speed: float) -> Move | None:
        """A move, once the next one has shown that it did not end in a stall."""
        if speed < self._cruising:
            self._steady_since = self._start = None
            return None
        if self._steady_since is None:
            self._steady_since = sample.time
        start = self._start
        if start is None or start.jumps != sample.jumps:
            self._start = sample if sample.time - self._steady_since >= SETTLING else None
            return None
        asked = sample.asked - start.asked
        if abs(asked) < TILE:
            return None
        turned = sample.pose.yaw - start.pose.yaw
        if abs(wrap(turned - (sample.asked_turn - start.asked_turn))) > DISOBEYED:
            self.discard()
            return None
        moved, seconds = sample.position - start.position, sample.time - start.time
        confirmed, self._start = self._unconfirmed, sample
        self._unconfirmed = Move(start.position + moved / 2, asked, moved, seconds)
        return confirmed
