"""Choosing each command by looking a few seconds ahead, among obstacles and forecast people."""

import cmath
import math

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.control import rollouts
from gvf_nexting.planning.driving.control.collision_monitor import CollisionMonitor
from gvf_nexting.planning.driving.control.manoeuvres import Manoeuvres
from gvf_nexting.planning.driving.control.rollouts import (
    LEAD,
    LEEWAY,
    NOSE,
    TIMES,
    Drive,
    Obstacles,
    People,
    Way,
)
from gvf_nexting.planning.driving.footprint import Footprint
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose, as_complex
from gvf_nexting.planning.driving.perception.commands import MOTOR_LAG
from gvf_nexting.planning.driving.perception.forecasts import STEP
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.perception.senses import Senses
from gvf_nexting.planning.driving.route import SPACING, Route
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import Command
from gvf_nexting.planning.maps import OccupancyMap

Problem = tuple[Floats, Floats, Drive, Footprint, Way, Obstacles, People]
PERSON = 15.0  # the price of passing someone at a touch; more is safer, and slower
FEW = 5  # people, beyond whom the price rises, since a crowd leaves fewer ways out
ROOM, ERRORS = 0.3, 0.8  # a person's margin: these metres, plus this many expected errors
PROBE_SPACING = 0.2  # metres along a polygon's sides
SHORT = 20  # steps, which are enough where nothing moves
_TIMES = TIMES[1:]
_NOBODY = People(
    np.empty((SHORT, 0), complex),
    np.empty((SHORT, 0), complex),
    np.empty((SHORT, 0)),
    np.empty((SHORT, 0)),
    PERSON,
)
_NO_MAP = OccupancyMap(np.zeros((1, 1), np.int8), 1.0)


class Lookahead:
    def __init__(
        self, settings: PlannerSettings, senses: Senses, monitor: CollisionMonitor
    ) -> None:
        self._settings, self._senses, self._monitor = settings, senses, monitor
        self._manoeuvres = Manoeuvres(settings.control_rate)
        self.hemmed_in = False  # whether no manoeuvre gets anywhere, among things that stand still
        self._probes = settings.body.outline(PROBE_SPACING)

    def command(self, sample: Sample, route: Route, progress: int) -> Command:
        """The velocity to aim for, from this point of the route."""
        problem = self.problem(sample, route, progress)
        best, speed, turn_rate, distance = rollouts.search(*problem)
        self.hemmed_in = distance < rollouts.NOSE and not problem[6].places.size
        self._manoeuvres.keep(problem[0][best])
        return Command(speed, turn_rate)

    def problem(self, sample: Sample, route: Route, progress: int) -> Problem:
        """All that the search needs, as seen from where the robot will be when the command acts."""
        settings, body, motion = self._settings, self._settings.body, self._senses.motion
        pending = motion.commands.carry(IDENTITY, sample.time, sample.time + MOTOR_LAG)
        odometry, pose = sample.odometry.compose(pending), sample.pose.compose(pending)
        drive = Drive(
            float(min(settings.max_speed, self._senses.speed_limit)),
            float(settings.max_turn_rate),
            float(settings.max_acceleration),
            float(settings.max_turn_acceleration),
            float(motion.command.speed),
            float(motion.command.turn_rate),
            self._senses.drift * cmath.rect(1.0, -pose.yaw),
            self._monitor.delay,
        )
        fastest = drive.max_speed + abs(drive.drift)
        people = self._people(sample.time + MOTOR_LAG, odometry, fastest * TIMES[-1])
        seconds = TIMES[len(people.places)]
        way = self._way(route, progress, pose, seconds, fastest)
        obstacles = self._obstacles(odometry, pose, fastest * seconds)
        bearing = cmath.phase(way.points[way.targets[0]])
        if people.places.size:
            clear = self._monitor.speed_limit(sample.odometry, math.pi, 0.0, 0.0).speed > 0.2
            reverse = clear and not drive.drift
            options = self._manoeuvres.in_company(sample.time, odometry.yaw, bearing, reverse)
        else:
            can_spin = bool((abs(obstacles.points) > body.radius + LEEWAY / 2).all())
            options = self._manoeuvres.alone(sample.time, odometry.yaw, bearing, can_spin)
        return *options, drive, body, way, obstacles, people

    def _way(self, route: Route, progress: int, pose: Pose, seconds: float, fastest: float) -> Way:
        count = math.ceil(seconds * fastest / SPACING)
        ahead = slice(progress, progress + 2 * count + 40)
        points = pose.local(as_complex(route.points[ahead]))
        to_go = route.times[-1] - route.times[ahead]
        # Risks are priced in seconds at full speed, so slow ground must not make them seem cheap.
        count = min(count, len(points) - 1)
        pace = (
            (to_go[0] - to_go[count])
            * min(self._settings.max_speed, fastest)
            / (max(count, 1) * SPACING)
        )
        targets = np.minimum(route.targets[ahead] - progress, len(points) - 1)
        goal = complex(pose.local(as_complex(route.points[-1:]))[0])
        tolerance = self._settings.goal_tolerance / 2
        to_go = to_go / max(pace, min(fastest / self._settings.max_speed, 1.0))
        soonest = to_go[count] + count * SPACING / fastest - 0.3
        return Way(points, to_go, targets, route.speeds[ahead], goal, tolerance, soonest)

    def _obstacles(self, odometry: Pose, pose: Pose, reach: float) -> Obstacles:
        body, occupancy = self._settings.body, self._senses.map
        points = odometry.local(self._monitor.still_points)
        nearest = rollouts.nearest_table(
            points, reach + body.radius + NOSE, max(body.padding + LEEWAY, body.half_width + 0.1)
        )
        cells, (origin, scale) = _NO_MAP.cells[:0], (0j, 0j)
        if occupancy:
            x, y, yaw = Pose(*occupancy.origin).inverse().compose(pose)
            cells, size = np.ascontiguousarray(occupancy.cells, np.int8), occupancy.resolution
            origin, scale = complex(x, y) / size, cmath.rect(1 / size, yaw)
        unknown = self._settings.allow_unknown
        return Obstacles(points, nearest, self._probes, cells, origin, scale, unknown)

    def _people(self, start: float, odometry: Pose, reach: float) -> People:
        forecasts = self._senses.forecasts
        if forecasts is None:
            return _NOBODY
        at = np.maximum(start + _TIMES - forecasts.time, 0.0) / STEP
        before = np.minimum(at.astype(int), forecasts.places.shape[1] - 2)
        share = (at - before)[:, None]
        places, errors = (
            each.T[before] * (1 - share) + each.T[before + 1] * share
            for each in (odometry.local(forecasts.places), forecasts.errors)
        )
        ahead = _TIMES[:, None]  # the bounds keep a bad lesson from making it rash, or freezing it
        margins = ROOM + ERRORS * np.clip(errors, 0.1 * ahead, 0.1 + 0.3 * ahead)
        radii = np.broadcast_to(forecasts.radii, margins.shape)
        within = reach * ahead / _TIMES[-1] + self._settings.body.radius + radii + margins
        near = (abs(places) < within + LEAD).any(axis=0)
        if not near.any():
            return _NOBODY
        places, radii, margins = (each.compress(near, axis=1) for each in (places, radii, margins))
        velocities = np.ascontiguousarray(np.gradient(places, _TIMES, axis=0))
        return People(
            places, velocities, radii, margins, PERSON * max(len(radii.T) / FEW, 1.0) ** 0.8
        )
