"""Following things from scan to scan, and telling which of them move.

Places are x + iy in the odometry frame. Speed alone proves nothing, since the visible part of a
wall slides along it. A thing moves only once it has left or entered space that beams pass through.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Array, Floats, Indices, Record
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import Pose, wrap
from gvf_nexting.planning.driving.perception.detection import HIDDEN_NOISE, detect, sees_through
from gvf_nexting.planning.driving.scan import Scan

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("position", complex),
        ("velocity", complex),
        ("recent", complex),  # running means of the velocity
        ("usual", complex),
        ("pp", float),  # the Kalman filter's covariances along any one axis
        ("pv", float),
        ("vv", float),
        ("radius", float),
        ("age", float),  # seconds
        ("unseen", float),
        ("moving", float),  # seconds for which it will still count as moving
        ("mark", complex),  # where its surface was a moment ago
        ("mark_age", float),
        ("shown", np.bool_),  # whether the last scan showed it moving; it takes two to prove it
        ("whole", np.bool_),  # and showed all of it, as it never does a piece of wall
    ],
    align=True,
)
AGILITY = 0.15  # m²/s³ of random acceleration; more follows a turn sooner, and is noisier
NEW_SPEED = 1.2  # m/s, the standard deviation of a velocity yet to be measured
WILD = 2.5  # standard deviations beyond which a miss is more likely a mix-up than a swerve
SUSPECT = 1.0  # and by which a newcomer must seem to move; fewer takes more posts for people
SLOW = 0.18  # m/s below which a thing stands still
LINGER = 1.0  # seconds of standing still after which it is an obstacle like any other
PAUSE = 5.0  # and after which it is no longer forecast, though it might yet walk on
COAST, BRIEFLY = 2.5, 0.25  # seconds for which a track outlives its returns: if hidden, and if not
BASELINE = 0.45  # seconds, at least, between two scans that are compared
# The error in a bearing, plus a share of any turn, as no scan is timed exactly. More finds
# distant people later; less takes distant posts for people.
AIM, TIMING = 0.01, 0.15
COMPANY = 20.0  # seconds after anything moved for which nothing of its size is a landmark


class _View(NamedTuple):
    time: float
    beams: Floats
    lidar: complex
    first: float
    step: float
    reach: float


class Tracker:
    def __init__(self) -> None:
        self._next_id = 0
        self.forget()

    def forget(self) -> None:
        self.time, self._tracks = -math.inf, np.zeros(0, TRACK)
        self.movers = self._tracks
        self._views: deque[_View] = deque()
        self._last_mover = -math.inf

    def see(self, time: float, scan: Scan, odometry: Pose) -> tuple[NDArray[np.bool_], ...]:
        """Which beams hit something that moves, and which hit something that may."""
        if not -BRIEFLY < time - self.time < LINGER:
            self.forget()
        x, y, first, step = scan.fan(odometry)
        view = _View(time, scan.beams, complex(x, y), first, step, scan.reach)
        self._views.append(view)
        while len(self._views) > 1 and time - self._views[1].time >= BASELINE:
            self._views.popleft()
        earlier, elapsed = self._views[0], min(max(time - self.time, 0.0), COAST)
        discs, labels = detect(scan.beams, first, step)
        aim = AIM + TIMING * abs(wrap(first - earlier.first))
        if _walls_have_moved(view, earlier, labels):  # so the pose is wrong, and proves nothing
            aim = 1e3
        self._tracks, moving = _follow(
            self._tracks, discs, view, earlier, elapsed, aim, self._next_id
        )
        self._next_id, self.time = self._next_id + len(discs), time
        self.movers = _movers(self._tracks)
        if len(self.movers):
            self._last_mover = time
        return moving[labels], (labels >= 0) & (time - self._last_mover < COMPANY)


def _movers(tracks: Array) -> Array:
    """Those proven to move, and among them any who seem to, as there is no time for proof."""
    proven = tracks["moving"] > 0
    if not proven.any():
        return tracks[:0]
    brisk = abs(tracks["velocity"]) > SLOW + SUSPECT * np.sqrt(tracks["vv"])
    newcomers = brisk & tracks["whole"] & (tracks["age"] < 1.0)
    return np.asarray(tracks[proven | tracks["shown"] | newcomers])


@kernel
def _follow(
    tracks: Array, discs: Array, view: _View, earlier: _View, elapsed: float, aim: float, fresh: int
) -> tuple[Array, NDArray[np.bool_]]:
    """The tracks after a scan, and whether each disc moves, with a last False for no disc."""
    for disc in discs:
        disc.centre, disc.surface = disc.centre + view.lidar, disc.surface + view.lidar
    for track in tracks:
        _predict(track, elapsed)
    owners = _pair(tracks, discs)
    after: Array = np.zeros(len(tracks) + len(discs), TRACK)
    moving = np.zeros(len(discs) + 1, np.bool_)
    for i in range(len(tracks)):
        after[i] = tracks[i]
    for i, disc in enumerate(discs):
        track = after[owners[i] if owners[i] >= 0 else len(tracks) + i]
        if owners[i] < 0:
            track.id, track.position, track.mark = fresh + i, disc.centre, disc.surface
            track.pp, track.vv, track.radius = disc.doubt**2, NEW_SPEED**2, disc.radius
        else:
            _correct(track, disc, elapsed)
        entered = _is_open(earlier, disc.surface)
        blur = aim * abs(disc.surface - view.lidar) / BASELINE + math.sqrt(track.vv)
        speed = abs(track.velocity)
        shown = speed > max(SLOW, blur * (track.age < 2), blur - 0.3) and (
            entered or _is_open(view, track.mark)
        )
        if (shown and track.shown) or (track.moving > 0 and speed > SLOW):
            track.moving = PAUSE
        track.shown, track.whole = shown, disc.doubt < HIDDEN_NOISE
        if track.mark_age > 2.0:
            track.mark, track.mark_age = disc.surface, 0.0
        moving[i] = track.moving > PAUSE - LINGER
    count = 0
    for track in after:
        hidden = track.moving > 0 and track.unseen < COAST and not _is_open(view, track.position)
        if track.pp > 0 and (hidden or track.unseen < BRIEFLY):
            after[count], count = track, count + 1
    return after[:count], moving


@kernel
def _walls_have_moved(view: _View, earlier: _View, labels: Indices) -> bool:
    walls = moved = 0
    for i in range(0, len(labels), 1 + len(labels) // 180):
        if labels[i] < 0 and abs(view.beams[i]) < np.inf:
            point = view.lidar + cmath.rect(view.beams[i], view.first + i * view.step)
            walls, moved = walls + 1, moved + int(_is_open(earlier, point))
    return moved > 4 + 0.1 * walls


@kernel
def _is_open(view: _View, point: complex) -> bool:
    offset = point - view.lidar
    return abs(offset) < view.reach - 0.3 and sees_through(
        view.beams, view.first, view.step, offset
    )


@kernel
def _predict(track: Record, dt: float) -> None:
    track.position += track.velocity * dt
    track.pp += dt * (2 * track.pv + dt * (track.vv + AGILITY * dt / 3))
    track.pv += dt * (track.vv + AGILITY * dt / 2)
    track.vv += AGILITY * dt
    track.age, track.unseen, track.mark_age = track.age + dt, track.unseen + dt, track.mark_age + dt


@kernel
def _correct(track: Record, disc: Record, dt: float) -> None:
    doubt = disc.doubt + abs(disc.radius - track.radius)  # it may be two, that have merged
    miss, variance = disc.centre - track.position, track.pp + doubt**2
    variance = max(variance, abs(miss) ** 2 / WILD**2)
    track.position += miss * track.pp / variance
    track.velocity += miss * track.pv / variance
    track.vv -= track.pv**2 / variance
    track.pv *= 1 - track.pp / variance
    track.pp *= 1 - track.pp / variance
    track.radius += (disc.radius - track.radius) * dt / (dt + 0.3)
    track.recent += (track.velocity - track.recent) * dt / (min(track.age, 0.5) + 1e-9)
    track.usual += (track.velocity - track.usual) * dt / (min(track.age, 2.0) + 1e-9)
    track.moving, track.unseen = track.moving - dt, 0.0


@kernel
def _pair(tracks: Array, discs: Array) -> Indices:
    """For each disc its track, or −1. The likeliest pairs are made first."""
    costs = np.full((len(discs), len(tracks) + 1), np.inf)
    for i, disc in enumerate(discs):
        for k, track in enumerate(tracks):
            miss, variance = disc.centre - track.position, track.pp + disc.doubt**2 + 0.05**2
            squared = miss.real**2 + miss.imag**2
            if squared < min(14 * variance, 1.2):
                costs[i, k] = squared / variance + 2 * math.log(variance)
    owners = np.full(len(discs), -1)
    for _ in range(3):  # each round pairs those that are each other's best
        for i in range(len(discs)):
            k = costs[i].argmin()
            if costs[i, k] < np.inf and costs[:, k].argmin() == i:
                owners[i], costs[i], costs[:, k] = k, np.inf, np.inf
    return owners
