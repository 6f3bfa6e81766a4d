"""A robot that keeps exactly to its route and turns at once, with no controller to slow it.

It feeds the navigator's own learning and planning, and runs ten times as fast as the closed loop.
It cannot stall or dodge, so it is no use with glass or people.
"""

import cmath
import math

import numpy as np

from gvf_nexting import Pose
from gvf_nexting.planning.driving.geometry import IDENTITY
from gvf_nexting.planning.driving.learning.attempts import AttemptRecorder, TripEnd
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.perception.senses import Sighting
from gvf_nexting.planning.driving.route import Goal
from gvf_nexting.planning.driving.router import Request
from gvf_nexting.planning.driving.status import State, Status
from gvf_nexting.sim.trips import TripResult

STRIDE = 3  # route points at a step
SCAN_PERIOD = 1.5  # seconds


def glide(navigator, robot, goal, limit):
    """One trip, as `drive` makes it."""
    router, recorder = navigator._router, AttemptRecorder(navigator.settings)
    began, scanned, promised, route, track = robot.time, -math.inf, math.nan, None, []
    router.request, state = Request((Goal(*goal),), began), State.FAILED
    while robot.time < began + limit:
        now, pose = robot.time, robot.pose
        sample = navigator._motion.latest = Sample(now, pose, pose, IDENTITY, pose, 0j, 0.0, 0)
        track.append(pose[:2])
        if now > scanned + SCAN_PERIOD:
            scanned, still = now, np.zeros(robot.lidar.beams, bool)
            router.sighting = Sighting(now, robot.scan(), pose, pose, None, 0.0, still)
        if route and (event := recorder.record(sample, route)):
            router.events.append(event)
        router.work()
        if router.answer.route is None:
            break
        if router.answer.route is not route:
            route = router.answer.route
            ahead = route.line[::-STRIDE][:-1].tolist()
            promised = route.times[-1] if math.isnan(promised) else promised
        if not ahead:
            state = State.ARRIVED
            break
        _step(robot, ahead.pop(), navigator.settings.max_speed)
    router.request = None
    router.events.append(TripEnd(robot.pose.position, robot.time))
    router.work()
    return TripResult(Status(state), robot.time - began, promised, np.array(track))


def ground_speed(speed, drift):
    """Along a line, for a robot that steers into a drift, given as along + i·across."""
    return np.maximum(np.sqrt(np.maximum(speed**2 - drift.imag**2, 0.0)) + drift.real, 0.02)


def _step(robot, to, speed):
    (x, y, _), (metres, yaw) = robot.pose, cmath.polar(to - robot.pose.position)
    robot.pose = Pose(to.real, to.imag, yaw)
    drift = complex(*robot.world.drift(x, y)) / cmath.rect(1.0, yaw)
    robot.time += metres / float(ground_speed(speed * robot.world.speed_factor(x, y), drift))
