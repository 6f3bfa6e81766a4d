"""What the robot was asked to do, beside what it did."""

import bisect
import math
import statistics
from collections import deque
from typing import NamedTuple

from gvf_nexting.planning.driving.geometry import Pose, wrap
from gvf_nexting.planning.driving.perception.commands import CommandLog
from gvf_nexting.planning.driving.status import STOP, Command

HISTORY = 4.0  # seconds
SPACING = 0.02  # seconds between the samples kept
JUMP = 0.3  # metres or radians at once: a relocalisation or a reset, and not motion
VELOCITY_WINDOW = 0.1
JITTER_SAMPLES = 40
BEYOND_JITTER = 5.0  # standard deviations


class Sample(NamedTuple):
    time: float
    wheels: Pose  # odometry as it was reported
    odometry: Pose  # and with the slip that the lidar has shown
    correction: Pose
    pose: Pose  # in the map
    asked: complex  # sum of all commanded displacements, as x + iy in the map
    asked_turn: float
    jumps: int  # two samples can be compared only if this is the same in both

    @property
    def position(self) -> complex:
        return self.pose.position


class Motion:
    """The last moments of odometry and commands."""

    def __init__(self, braking: float) -> None:
        self.latest: Sample | None = None
        self.command, self.commands = STOP, CommandLog(braking)
        self.jumped = self.odometry_since = -math.inf  # when the pose, and odometry, last jumped
        self.jitter = 0.0  # metres: the standard deviation of white noise on odometry's position
        self._sidesteps: deque[float] = deque(maxlen=JITTER_SAMPLES)
        self._history: deque[Sample] = deque()
        self._asked, self._asked_turn, self._summed_until = 0j, 0.0, math.inf

    def velocity(self, sample: Sample) -> complex:
        """What odometry has just measured (m/s): forward + i·leftward."""
        start = self.before(sample.time - VELOCITY_WINDOW)
        if start is None or start.jumps != sample.jumps:
            return 0j
        x, y, _ = sample.odometry.inverse().compose(start.odometry)
        if math.hypot(x, y) < BEYOND_JITTER * math.sqrt(2) * self.jitter:
            return 0j
        return -complex(x, y) / (sample.time - start.time)

    def ask(self, now: float, command: Command) -> None:
        self._sum_commands(now)
        self.command = command
        self.commands.add(now, command)

    def measure(self, now: float, wheels: Pose, odometry: Pose, correction: Pose) -> Sample:
        self._sum_commands(now)
        last, pose = self.latest, correction.compose(odometry)
        jumps = last.jumps if last else 0
        sample = Sample(
            now, wheels, odometry, correction, pose, self._asked, self._asked_turn, jumps
        )
        if reset := last and is_jump(last, sample, last.odometry, odometry):
            self.odometry_since = now
        if last and (reset or is_jump(last, sample, last.pose, pose)):
            sample, self.jumped = sample._replace(jumps=jumps + 1), now
        if last and now < last.time:
            self._history.clear()
        self.latest = sample
        if not self._history or now - self._history[-1].time >= SPACING:
            self._history.append(sample)
            while now - self._history[0].time > HISTORY:
                self._history.popleft()
            self._track_jitter()
        return sample

    def before(self, time: float) -> Sample | None:
        """The last sample from that time or earlier."""
        index = bisect.bisect_right(self._history, time + 1e-6, key=lambda sample: sample.time)
        return self._history[index - 1] if index else None

    def at(self, time: float) -> Sample | None:
        """The sample nearest in time, of those since the odometry last jumped."""
        nearest = self.latest
        for sample in reversed(self._history):
            if nearest is None or sample.time < self.odometry_since:
                break
            if abs(sample.time - time) > abs(nearest.time - time):
                break
            nearest = sample
        return nearest

    def _sum_commands(self, now: float) -> None:
        elapsed, self._summed_until = max(now - self._summed_until, 0.0), now
        if self.latest:
            yaw = self.latest.pose.yaw
            self._asked += self.command.speed * elapsed * complex(math.cos(yaw), math.sin(yaw))
            self._asked_turn += self.command.turn_rate * elapsed

    def _track_jitter(self) -> None:
        """Wheels cannot zigzag sideways from one sample to the next, however those are timed."""
        if len(self._history) >= 3:
            first, middle, last = (self._history[i].wheels for i in (-3, -2, -1))
            here = middle.inverse()
            self._sidesteps.append(abs(here.compose(first).y + here.compose(last).y))
            self.jitter = statistics.median(self._sidesteps) / (0.6745 * math.sqrt(6))


def is_jump(last: Sample, sample: Sample, before: Pose, after: Pose) -> bool:
    """Whether a pose changed by more, from one sample to the next, than driving explains."""
    return (
        sample.time < last.time
        or before.distance(after) > JUMP + abs(sample.asked - last.asked)
        or abs(wrap(after.yaw - before.yaw)) > JUMP + abs(sample.asked_turn - last.asked_turn)
    )
