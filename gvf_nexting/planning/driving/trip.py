"""One goal, from when it is given until the robot arrives or gives up."""

import cmath
import math

from gvf_nexting.planning.driving.control.collision_monitor import CollisionMonitor
from gvf_nexting.planning.driving.control.follower import Follower
from gvf_nexting.planning.driving.control.lookahead import Lookahead
from gvf_nexting.planning.driving.control.recovery import Cause, Recovery
from gvf_nexting.planning.driving.control.velocity_limiter import VelocityLimiter
from gvf_nexting.planning.driving.learning.attempts import AttemptRecorder, Event, Overdue, Stall
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.perception.senses import Senses, Sighting
from gvf_nexting.planning.driving.perception.stalls import StallDetector
from gvf_nexting.planning.driving.route import Goal
from gvf_nexting.planning.driving.router import Answer, Request
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import (
    BLIND,
    BLOCKED,
    DRIFTING,
    DRIVING,
    HELD,
    STALLED,
    STOP,
    Command,
    State,
    Status,
)

OFF_ROUTE, LOST = 0.6, 1.2  # metres from the route at which it plans afresh, and stops to do so
PROGRESS = 0.3  # metres that count as getting somewhere
TOO_TIGHT = 6.0  # seconds of being held back by the collision monitor that count as a stall
MAX_STALLS = 20
SETTLE = 2.5  # seconds after a jump in which the pose is not trusted to end a trip
LOOK_RATE = 1.0  # rad/s, when it turns to test its lidar
STALL_REACH = 0.25  # metres ahead of the robot's centre at which a stall is recorded


class Trip:
    """Turns routes into commands. `request` is what it wants planned, `events` what it has met."""

    def __init__(
        self,
        now: float,
        goals: tuple[Goal, ...],
        settings: PlannerSettings,
        senses: Senses,
        monitor: CollisionMonitor,
    ) -> None:
        self.request = Request(goals, now)
        self.status = Status(State.PLANNING)
        self.follower: Follower | None = None
        self.events: list[Event] = []
        self._settings, self._senses = settings, senses
        self._lookahead = Lookahead(settings, senses, monitor)
        self._motion = motion = senses.motion
        self._recorder, self._detector = AttemptRecorder(settings), StallDetector(motion)
        self._recovery: Recovery | None = None
        self._answer: Answer | None = None
        self._limiter = VelocityLimiter(settings, senses, monitor)
        self._stalls = 0
        self._milestone: Sample | None = None
        self._time_since_milestone = self._time_blocked = 0.0
        self._turn_left = (
            math.tau
        )  # radians; spent on a look that proves nothing, earned by driving
        self._lateness, self._reason, self._was_stopped = senses.lateness, "", False

    def redirect(self, now: float, goals: tuple[Goal, ...]) -> None:
        """Change the goal. A stall carries over, or a stream of goals would hide it."""
        self.request = Request(goals, now)
        self.follower = self._answer = self._milestone = None
        self._stalls, self._time_since_milestone = 0, 0.0
        if self._recovery is None:
            self.status = Status(State.PLANNING)

    def see(self, sighting: Sighting) -> None:
        self._detector.see(sighting)

    def wait(self, elapsed: float, reason: str) -> Command:
        """Stop at once, because something that driving relies on is missing."""
        self._recorder.discard()
        self._detector.reset()
        if self._recovery:
            self._recovery.interrupt()
        self.status, self._was_stopped = Status(State.WAITING, reason), True
        self._lose_patience(elapsed)
        return STOP

    def step(self, now: float, elapsed: float, sample: Sample, answer: Answer | None) -> Command:
        if answer and answer is not self._answer and answer.request is self.request:
            self._answer = answer
            # A passer-by may close the way for a moment, and to stop is to be walked into.
            passing = not (answer.route or answer.final) and self._senses.forecasts
            if not (self.follower and (self.follower.nearly_there or passing)):
                self.follower = answer.route and Follower(
                    answer.route, self._settings, self._lookahead
                )
        if self._was_stopped and now < self._motion.commands.braking_until:
            return self.wait(elapsed, self.status.reason)  # it cannot tell yet where it has got to
        self._was_stopped = False
        if self._recovery is None and self._detector.stalled(now, sample):
            self._stall(sample)
            return STOP  # no ramp: the robot is standing still already
        wanted = self._recover(self._recovery, sample) if self._recovery else self._follow(sample)
        self._note_progress(sample)
        self._lose_patience(elapsed)
        self._time_blocked += elapsed * (self.status in (BLOCKED, DRIFTING))
        return self._limiter.limit(wanted, elapsed, sample, age=max(now - sample.time, 0.0))

    def _follow(self, sample: Sample) -> Command:
        if self.follower is None:
            if self._answer is None:
                self._recorder.discard()
                self.status = Status(State.PLANNING)
            else:
                state = State.FAILED if self._answer.final else State.WAITING
                self.status = Status(state, self._answer.problem)
                return self._look_around(self._senses.blindness.has_doubts) or STOP
            return STOP
        untested = self.status == BLIND and not self._senses.blindness.tested_ahead
        if look := self._look_around(untested or self._senses.body.unsure):
            return look
        wanted = self.follower.command(sample, self.status in (BLOCKED, BLIND, DRIFTING))
        if self._time_blocked > TOO_TIGHT:  # the plan sees a way that the monitor will not take
            self._replan(avoiding=sample)
            return STOP
        if self.follower.off_route > LOST:
            self._replan()
            return STOP
        if self.follower.off_route > OFF_ROUTE and self._answer:  # it may be dodging: drive on
            self.request, self._answer = Request(self.request.goals, self.request.since), None
        if self.status == BLIND or self.follower.at_goal:  # neither delay is the place's doing
            self._recorder.discard()
        elif event := self._recorder.record(sample, self.follower.route):
            self.events.append(event)
            if isinstance(event, Overdue) and self.status == DRIVING:
                self._milestone = None  # it may turn back, and on slow ground that takes long
        self.status = self._limiter.blocked or DRIVING
        if self._lookahead.hemmed_in and self.status == DRIVING and not self.follower.at_goal:
            self.status = DRIFTING if self._senses.drift else BLOCKED
        settled = not 0 <= sample.time - self._motion.jumped < SETTLE
        if wanted is None and self._motion.command == STOP and settled:
            self.status = Status(State.ARRIVED)
        return wanted or STOP

    def _look_around(self, unsure: bool) -> Command | None:
        """Turning shows whether silent beams work, and whether a near return is the robot's own."""
        if not unsure and self._turn_left > 0:
            self._turn_left = math.tau
        if not unsure or self.status.state is not State.WAITING or self._turn_left <= 0:
            return None
        rate = min(LOOK_RATE, self._settings.max_turn_rate)
        self._turn_left -= rate / self._settings.control_rate
        return Command(0.0, rate)

    def _note_progress(self, sample: Sample) -> None:
        """By odometry, since a pose that jumps about has got nowhere."""
        if self._milestone is None or sample.odometry.distance(self._milestone.odometry) > PROGRESS:
            self._milestone, self._time_since_milestone, self._time_blocked = sample, 0.0, 0.0
            self._reason, self._turn_left = "", min(self._turn_left + math.pi / 2, math.tau)

    def _stall(self, sample: Sample) -> None:
        self._recovery = Recovery(sample, self._motion.command.speed > 0, self._settings)
        self._recorder.discard()
        self._detector.reset()
        self._stalls, self._lateness = self._stalls + 1, self._senses.lateness
        self.status = STALLED
        if self._stalls > MAX_STALLS:
            self._give_up(f"the robot stalled {self._stalls} times on the way")

    def _recover(self, recovery: Recovery, sample: Sample) -> Command:
        if self._senses.lateness > self._lateness + 0.1:  # it had moved, but the news was late
            recovery.interrupt()
        wanted = recovery.command(sample, self._limiter.may_reverse(sample))
        self.status = HELD if recovery.held else STALLED
        if wanted is None:
            self._recovery = None
            self._replan(avoiding=recovery.stall if recovery.cause is Cause.BARRIER else None)
        return wanted or STOP

    def _replan(self, avoiding: Sample | None = None) -> None:
        if avoiding:
            heading = cmath.rect(1.0, avoiding.pose.yaw)
            contact = avoiding.position + STALL_REACH * heading
            self.events.append(Stall(contact, heading, avoiding.time))
        self._time_blocked = 0.0
        self.request = Request(self.request.goals, self.request.since)
        self.follower = self._answer = None

    def _lose_patience(self, elapsed: float) -> None:
        if self.status.state in (State.ARRIVED, State.FAILED):
            return
        self._time_since_milestone += elapsed
        self._reason = self.status.reason or self._reason
        settings = self._settings
        needed = PROGRESS / settings.max_speed + math.pi / settings.max_turn_rate
        if self._time_since_milestone > settings.patience + needed * (self.status == DRIVING):
            self._give_up(f"no progress for {settings.patience:g} s", self._reason)

    def _give_up(self, *reasons: str) -> None:
        reason, drift = ": ".join(filter(None, reasons)), abs(self._senses.drift)
        self.status = Status(State.FAILED, reason + f"; the drift is {drift:.2f} m/s" * bool(drift))
