"""Drives a robot to goals, on plain values and an explicit clock."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.storage import PathLike
from gvf_nexting.planning.driving import keepout
from gvf_nexting.planning.driving.control.collision_monitor import CollisionMonitor
from gvf_nexting.planning.driving.control.rollouts import turn_towards
from gvf_nexting.planning.driving.footprint import gaps
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.driving.learning.attempts import TripEnd
from gvf_nexting.planning.driving.learning.experience import Hindrances
from gvf_nexting.planning.driving.learning.memory import Memory
from gvf_nexting.planning.driving.perception.forecasts import TrackForecaster, TrackForecasts
from gvf_nexting.planning.driving.perception.scan_matching import match, patches
from gvf_nexting.planning.driving.perception.senses import Senses
from gvf_nexting.planning.driving.route import Goal, Route
from gvf_nexting.planning.driving.router import Router
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP, Command, State, Status
from gvf_nexting.planning.driving.trip import Trip
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

PARTING_ZEROS = 5  # commands after a trip ends, in case one is lost; then silence
MAX_GOALS = 1000
HELD_UP = 0.5  # seconds without a command, after which many drivers stop the wheels


class Navigator:
    """Feed it a map, odometry, scans and goals, and send on what `command` returns.

    Planning happens only in `work`, which may have a thread of its own, with `plan` and
    `travel_times`. `save` and `hindrances` may be called from anywhere. Everything else belongs to
    one thread, and never waits.
    """

    def __init__(self, settings: PlannerSettings | None = None) -> None:
        self.settings = settings = settings or PlannerSettings()
        self._senses, self._monitor = Senses(settings), CollisionMonitor(settings)
        self._motion, self._memory = self._senses.motion, Memory(settings)
        self._router = Router(settings, self._motion, self._memory)
        self._map: OccupancyMap | None = None
        self._keepout: OccupancyMap | None = None
        self._trip: Trip | None = None
        self._ending, self._zeros_left = Status(State.IDLE), 0
        self._last_tick = math.inf
        self._crashed = ""  # set by the planning thread
        if settings.map_file:
            self.set_map(read_map(settings.map_file))

    @property
    def active(self) -> bool:
        return self._trip is not None

    @property
    def status(self) -> Status:
        trip = self._trip
        return trip.status if trip else self._ending

    @property
    def route(self) -> Route | None:
        follower = self._trip and self._trip.follower
        return follower.route if follower else None

    @property
    def eta(self) -> float:
        """Seconds until arrival; NaN with no route."""
        follower, sample = self._trip and self._trip.follower, self._motion.latest
        return follower.time_left(sample.pose) if follower and sample else math.nan

    @property
    def pose(self) -> Pose | None:
        """Where it takes the robot to be, in the map."""
        return self._motion.latest.pose if self._motion.latest else None

    @property
    def distance_left(self) -> float:
        """Metres along the route; NaN with none."""
        route, pose = self.route, self.pose
        if route is None or pose is None:
            return math.nan
        misses = np.hypot(*(route.points - pose[:2]).T)
        return float(misses.min() + np.hypot(*np.diff(route.points[misses.argmin() :].T)).sum())

    @property
    def forecasts(self) -> TrackForecasts | None:
        """What moves and where it is going, in the map, as of the last scan."""
        forecasts, sample = self._senses.forecasts, self._motion.latest
        if forecasts is None or sample is None:
            return None
        return forecasts._replace(places=sample.correction.inverse().local(forecasts.places))

    @property
    def warning(self) -> str:
        """What has been lost of the model file, if anything."""
        return self._memory.warning

    @property
    def can_save(self) -> bool:
        """Whether saving unasked is right: it has learned something, and knows where."""
        settled = self._router.map is not None or not self.settings.use_map
        return settled and self._memory.worth_saving

    def set_map(self, occupancy: OccupancyMap) -> None:
        if self.settings.use_map:
            self._map, mask = occupancy, self._keepout
            walled = keepout.walled_map(occupancy, mask) if mask else occupancy
            self._router.map = self._senses.map = walled

    def set_keepout(self, mask: OccupancyMap | None) -> None:
        """Stay out of the cells that this mask, in the map's frame, has as occupied."""
        self._keepout = mask
        if self._map:
            self.set_map(self._map)

    def go_without_map(self) -> None:
        """Build the world from the lidar until a map comes. Does nothing with no lidar."""
        self._router.mapless = self.settings.use_lidar

    def set_odometry(
        self, now: float, pose: Pose, correction: Pose | None = IDENTITY, age: float = 0.0
    ) -> None:
        """`pose` is in the odometry frame, and `correction` is that frame's pose in the map.

        `age` is how long ago the pose was measured.
        """
        pose = Pose(*map(float, pose))  # whole numbers would compile the kernels again
        if self._senses.take_odometry(now, pose, correction, max(age, 0.0)):
            self._monitor.forget()  # its points were in the frame that has just been reset

    def set_scan(self, now: float, scan: Scan, age: float = 0.0) -> None:
        """`age` is how long ago the scan was taken."""
        if sighting := self._senses.take_scan(now, scan, max(age, 0.0), self._map):
            if self._keepout:
                walled = keepout.walled_scan(sighting.scan, sighting.pose, self._keepout)
                moving = sighting.moving & (walled.beams == sighting.scan.beams)
                sighting = sighting._replace(scan=walled, moving=moving)
            self._monitor.see(sighting.time, sighting.scan, sighting.odometry, sighting.moving)
            self._router.sighting = sighting
            if self._trip:
                self._trip.see(sighting)

    def set_goal(self, now: float, x: float, y: float, yaw: float | None = None) -> None:
        """Go to this pose in the map. With no `yaw`, any heading will do."""
        self.set_goals(now, [(x, y, yaw)])

    def set_goals(self, now: float, poses: Iterable[tuple[float, float, float | None]]) -> None:
        """Go to whichever of these is soonest, by learned time. `route.goal` says which."""
        goals = tuple(Goal(*pose) for pose in poses)
        for x, y, yaw in goals:
            if not Pose(x, y, yaw or 0.0).is_finite():
                self.fail(f"the goal ({x}, {y}, {yaw}) is not finite")
                return
        if not 0 < len(goals) <= MAX_GOALS:
            self.fail(f"{len(goals)} goals were given; give from 1 to {MAX_GOALS}")
            return
        if (mask := self._keepout) and all(keepout.is_in(mask, x, y) for x, y, _ in goals):
            self.fail(f"the goal ({x:g}, {y:g}) is in a keep-out zone")
            return
        if self._trip:
            self._trip.redirect(now, goals)
        else:
            self._senses.try_again(now)
            self._trip = Trip(now, goals, self.settings, self._senses, self._monitor)
        self._crashed = ""

    def cancel(self) -> None:
        if self._trip:
            self._end(Status(State.CANCELLED))

    def fail(self, reason: str) -> None:
        self._end(Status(State.FAILED, reason))

    def command(self, now: float) -> Command | None:
        """What to send to the wheels now. None means send nothing, and leave them to others."""
        gap, self._last_tick = max(now - self._last_tick, 0.0), now
        if self._trip and self._crashed:
            self.fail(self._crashed)
        command = self._drive(self._trip, now, gap) if self._trip else STOP
        self._motion.ask(now, command)
        if self._trip is None:
            if not self._zeros_left:
                return None
            self._zeros_left -= 1
        return command

    def work(self) -> bool:
        """Do whatever mapping, learning and planning is due, and say whether there was any."""
        try:
            return self._router.work()
        except Exception as error:
            self._crashed = f"internal error while planning: {error!r}"
            self._router.request = None
            raise

    def travel_times(self) -> tuple[NDArray[np.float32], float, Pose] | None:
        """Seconds from each cell to the goal, with the grid's resolution and origin."""
        route = self.route
        return route and self._router.travel_times(route.goal)

    def plan(self, start: Pose, goal: Pose, tolerance: float = 0.0) -> Route:
        """The route between any two places, in learned time, without driving it; or NoPath."""
        return self._router.plan(start, Goal(*goal), tolerance)

    def hindrances(self) -> Hindrances:
        """What it has learned about this place that the map does not show."""
        return self._memory.hindrances()

    def pace_map(self) -> tuple[Floats, Floats]:
        """The places (n, 2) where travel takes other than the usual time, and by what factor."""
        starts, ends, slowdown, _ = self.hindrances()
        return (starts + ends) / 2, slowdown

    def save(self, path: PathLike | None = None) -> None:
        """Write what was learned, by default to `model_file`."""
        self._memory.save(path)

    def warm_up(self) -> None:
        """Compile every kernel, on a made-up trip, so that no real command waits for one."""
        cells = np.zeros((400, 400), np.int8)  # large enough for a change to be repaired
        cells[0] = OCCUPIED
        rehearsal = Navigator()
        rehearsal.set_map(OccupancyMap(cells, 0.05))
        rehearsal.set_goal(0.0, 2.5, 1.5)
        for tick in range(4):
            now, ahead = 0.4 * tick, np.full(41, 1.0 if tick == 2 else 4.5)
            ahead[:5] = math.nan  # silent beams have kernels of their own
            rehearsal.set_odometry(now, Pose(0.5, 0.2, 0.6))
            rehearsal.set_scan(now, Scan(ahead, -0.4, 0.02, 0.1, 5.0))
            rehearsal.command(now)
            rehearsal.work()
        rehearsal.travel_times()
        rehearsal._router.warm_up()
        wall = patches(Scan(2 / np.cos(np.linspace(-1, 1, 101)), -1.0, 0.02, 0.1, 5.0))
        match(wall, wall, IDENTITY)
        turn_towards(0.0, 1.0, 1.0)
        gaps(np.zeros(1, complex), 0.0, np.zeros(1, complex))
        TrackForecaster().warm_up()

    def _drive(self, trip: Trip, now: float, gap: float) -> Command:
        elapsed = min(gap, 2 / self.settings.control_rate)
        fault, sample = self._fault(now), self._motion.latest
        if gap > HELD_UP and not fault:  # wheels that stopped meanwhile have not stalled
            fault = "the control loop was held up"
        if fault or sample is None:
            command = trip.wait(elapsed, fault)
        else:
            command = trip.step(now, elapsed, sample, self._router.answer)
        self._router.events.extend(trip.events)
        trip.events.clear()
        if trip.status.state in (State.ARRIVED, State.FAILED):
            self._end(trip.status)
            return STOP
        self._router.request = None if fault else trip.request
        return command

    def _fault(self, now: float) -> str:
        if fault := self._senses.fault(now):
            return fault
        if self._keepout and (pose := self.pose) and keepout.is_in(self._keepout, pose.x, pose.y):
            return "the robot is in a keep-out zone; move it out, or change the mask"
        return "" if self._router.map or self._router.mapless else "no map has arrived"

    def _end(self, status: Status) -> None:
        if self._trip:
            self._zeros_left = PARTING_ZEROS
            if sample := self._motion.latest:
                self._router.events.append(TripEnd(sample.position, sample.time))
        self._trip = self._router.request = None
        self._ending = status
