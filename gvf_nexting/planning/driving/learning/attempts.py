"""What happens on a trip that there is something to learn from. Points are x + iy on the map."""

from typing import NamedTuple

from gvf_nexting.planning.driving.learning.regions import WIDTH
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.route import SPACING, Route
from gvf_nexting.planning.driving.settings import PlannerSettings

RUN_UP = 0.25  # metres, beside those for speeding up, that a start or a stop is given


class Attempt(NamedTuple):
    """A region's width of progress along a route, with whatever waiting and dodging it took."""

    start: complex
    end: complex
    seconds: float
    expected: float  # seconds, on open floor
    time: float  # when it ended


class Overdue(NamedTuple):
    """The attempt in hand has already taken twice as long as it should."""

    position: complex
    time: float


class Stall(NamedTuple):
    contact: complex  # where the robot's front was
    heading: complex
    time: float


class TripEnd(NamedTuple):
    position: complex
    time: float


Event = Attempt | Overdue | Stall | TripEnd


class AttemptRecorder:
    """Leaves out setting off and arriving, which are slow anywhere, and jumps in the pose."""

    def __init__(self, settings: PlannerSettings) -> None:
        self._run_up = RUN_UP + settings.max_speed**2 / (2 * settings.max_acceleration)
        self._patience = 2 * WIDTH / settings.max_speed
        self._start: Sample | None = None
        self._under_way = self._overdue = False
        self._route: Route | None = None
        self._index, self._expected = 0, 0.0

    def discard(self) -> None:
        """Drop the attempt in hand, which something other than the place has spoiled."""
        self._start = None

    def record(self, sample: Sample, route: Route) -> Attempt | Overdue | None:
        if route is not self._route:
            self._advance(sample)
            if self._route is None or self._route.parts_from(route):
                self.discard()
            self._route, self._index = route, route.nearest(sample.position)
        start = self._start
        if start is None or start.jumps != sample.jumps:
            self._start, self._under_way = sample, False
            return None
        seconds = sample.time - start.time
        if abs(sample.position - start.position) < (WIDTH if self._under_way else self._run_up):
            if not self._under_way or self._overdue or seconds < self._patience:
                return None
            self._advance(sample)
            self._overdue = seconds > 2 * self._expected
            return Overdue(sample.position, sample.time) if self._overdue else None
        self._advance(sample)
        attempt = Attempt(start.position, sample.position, seconds, self._expected, sample.time)
        arriving = (len(route.points) - self._index) * SPACING < self._run_up
        counts = self._under_way and not arriving and self._expected > 0
        self._start, self._under_way, self._overdue, self._expected = sample, True, False, 0.0
        return attempt if counts else None

    def _advance(self, sample: Sample) -> None:
        if self._route:
            plain, index = self._route.plain_times, self._route.nearest(sample.position)
            self._expected += plain[index] - plain[self._index]
            self._index = index
