"""Keeping the robot's place on a route, and turning to the goal's heading at its end."""

import math

from gvf_nexting.planning.driving.control.lookahead import Lookahead
from gvf_nexting.planning.driving.control.rollouts import TURN_GAIN, TURN_ON_THE_SPOT, turn_towards
from gvf_nexting.planning.driving.geometry import Pose, wrap
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.route import Route
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import Command

NEARLY_THERE = 8  # route points


class Follower:
    def __init__(self, route: Route, settings: PlannerSettings, lookahead: Lookahead) -> None:
        self.route, self._settings, self._lookahead = route, settings, lookahead
        self.progress = 0  # index of the route's point nearest to the robot
        self.off_route = 0.0  # metres
        self.at_goal = False  # in position, if not yet in heading
        self._points = [complex(x, y) for x, y in route.points.tolist()]
        self._targets: list[int] = route.targets.tolist()

    @property
    def nearly_there(self) -> bool:
        """Whether it is steering straight for the goal, so that no new route could help."""
        return self.progress > 0 and len(self._points) - self.progress <= NEARLY_THERE

    def command(self, sample: Sample, blocked: bool) -> Command | None:
        """The velocity to aim for, or None on arrival."""
        settings, goal, pose = self._settings, self.route.goal, sample.pose
        self._advance(sample.position)
        target = self._points[self._targets[self.progress]]
        bearing = _bearing(pose, target)
        self._check_arrival(pose, stuck=blocked or abs(bearing) > TURN_ON_THE_SPOT / 2)
        if self.at_goal:
            error = 0.0 if goal.yaw is None else wrap(goal.yaw - pose.yaw)
            if abs(error) <= settings.heading_tolerance / 2:
                return None
            limits = float(settings.max_turn_rate), float(settings.max_turn_acceleration)
            return Command(0.0, turn_towards(error, *limits))
        return self._lookahead.command(sample, self.route, self.progress)

    def time_left(self, pose: Pose) -> float:
        """Seconds of driving, and of turning on the spot before and after it."""
        goal, points = self.route.goal, self._points
        if self.at_goal or len(points) < 2:
            return 0.0 if goal.yaw is None else self._turn_time(goal.yaw - pose.yaw)
        target = points[self._targets[self.progress]]
        # It sets off during the last of the turn, at two thirds of its speed on average.
        first_turn = max(abs(_bearing(pose, target)) - 2 / 3 * TURN_ON_THE_SPOT, 0.0)
        seconds = float(self.route.times[-1] - self.route.times[self.progress])
        seconds += first_turn / self._settings.max_turn_rate
        speed = self._settings.max_speed  # starting and stopping each lose half their duration
        seconds += speed / self._settings.max_acceleration * (1.0 if self.progress == 0 else 0.5)
        if goal.yaw is not None:
            approach = points[-1] - points[max(len(points) - NEARLY_THERE, 0)]
            seconds += self._turn_time(goal.yaw - math.atan2(approach.imag, approach.real))
        return seconds

    def _advance(self, position: complex) -> None:
        window = self._points[self.progress : self._targets[self.progress] + 1]
        distances = [abs(point - position) for point in window]
        self.off_route = min(distances)
        self.progress += distances.index(self.off_route)

    def _check_arrival(self, pose: Pose, stuck: bool) -> None:
        """Aim for half the tolerance, but settle for most of it rather than circle the goal."""
        left = math.hypot(self.route.goal.x - pose.x, self.route.goal.y - pose.y)
        # Turning on the spot does not move the robot, but a new localisation seems to.
        share = 2.0 if self.at_goal else 0.75 if stuck else 0.5
        self.at_goal = left <= share * self._settings.goal_tolerance

    def _turn_time(self, angle: float) -> float:
        return abs(wrap(angle)) / self._settings.max_turn_rate + 1 / TURN_GAIN


def _bearing(pose: Pose, target: complex) -> float:
    return wrap(math.atan2(target.imag - pose.y, target.real - pose.x) - pose.yaw)
