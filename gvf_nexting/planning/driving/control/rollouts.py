"""Trying out manoeuvres, and costing each in seconds. Places are x + iy, in the robot's frame.

A manoeuvre's cost is the time that it takes, plus what it risks near obstacles and people, plus the
time to go from its end, which the world value function has laid along the route.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats, Indices, Points
from gvf_nexting.common.jit import inline_kernel, kernel
from gvf_nexting.nexting.readings import clip
from gvf_nexting.planning.driving.control.collision_monitor import DOUBT, stoppable
from gvf_nexting.planning.driving.footprint import Footprint, gap_to
from gvf_nexting.planning.driving.perception.commands import ROLLING
from gvf_nexting.planning.driving.route import SPACING
from gvf_nexting.planning.maps import FREE, UNKNOWN

TIMES = np.cumsum([0.0] + [0.1] * 10 + [0.2] * 15)  # seconds at which a rollout's steps begin
TURN_GAIN = 2.5  # rad/s for each radian of error
TURN_ON_THE_SPOT = 1.0  # radians off the route's bearing at which the robot stops to turn
GENTLE = 0.6  # the share of the braking limits that is planned on, which leaves room for lag
MAX_CRAB = 0.95  # the share of its speed that the robot will spend against a drift
CELL = 0.05  # metres, of the table of nearest obstacles
TOUCH, NOSE = 0.03, 0.05  # metres beside, and also ahead, at which the collision monitor steps in
COMFORT = 0.09  # metres beside the robot that are worth a detour
LEEWAY = 0.3  # and that are worth a small one, as a sudden drift takes this much to counter
STAY = 1.2  # seconds after arriving for which the goal should be free of people
ON_ROUTE = 0.15  # metres from the route within which it is known to be allowed
LANE = 0.08  # metres beside the robot in which a person may make the collision monitor brake

# Prices, in seconds. To raise any of them is to keep further away, and to take longer.
NARROW = 0.35  # for each second's drive with no leeway
HASTE = 0.5  # for each metre that is driven too fast beside something,
CAREFUL, PER_GAP = 0.5, 4.0  # which is above this speed, plus this much for each metre of gap
HALT = 3.0  # for each m/s at which the collision monitor would halt it at once
BRAKE = 0.7  # for each m/s that the monitor would take off
HEADING = 0.5  # for each second of turning that is left at the end
DEPTH = 0.3  # for a radius of overlap with a person, as a share of the price of a touch
LINGERING = 0.45  # m/s added to the speed at which a person passes, as even a still one may step
LEAD = 0.25  # seconds of a person's approach added to the margin: it is safer to pass behind
FADE = 1.1  # seconds ahead at which a risk counts half, since later steps may yet avoid it


class Drive(NamedTuple):
    """What the robot can do, and is doing."""

    max_speed: float
    max_turn_rate: float
    max_acceleration: float
    max_turn_acceleration: float
    speed: float
    turn_rate: float
    drift: complex
    delay: float  # seconds that the collision monitor allows before braking begins


class Way(NamedTuple):
    """The route, from the robot onwards."""

    points: Points
    to_go: Floats  # seconds
    targets: Indices
    speeds: Floats
    goal: complex
    tolerance: float
    soonest: float  # seconds that no manoeuvre can beat; costs count from here, to prune early


class Obstacles(NamedTuple):
    points: Points
    nearest: NDArray[np.int32]  # [row, col] about the robot: the index of a point, or −1
    probes: Points  # on the footprint; the points nearest to these are the ones that matter
    cells: NDArray[np.int8]  # the map's
    origin: complex  # the robot's place in those cells,
    scale: complex  # and what a metre straight ahead adds to it
    allow_unknown: bool


class People(NamedTuple):
    """Each array is (steps, people), at the end of each step of a rollout."""

    places: Points
    velocities: Points
    radii: Floats
    margins: Floats  # the gap below which a person begins to cost
    price: float  # seconds for each metre that it passes a person at a touch


@kernel
def nearest_table(points: Points, reach: float, radius: float) -> NDArray[np.int32]:
    """For each cell within `reach` of the robot, the nearest point within `radius`."""
    half, spread = math.ceil(reach / CELL), math.ceil(radius / CELL)
    nearest = np.full((2 * half, 2 * half), -1, np.int32)
    least = np.full((2 * half, 2 * half), np.float32(spread**2))
    last = complex(np.inf, 0.0)
    for i, point in enumerate(points):
        if abs(point - last) < CELL / 2:
            continue
        last, x, y = point, point.real / CELL + half - 0.5, point.imag / CELL + half - 0.5
        for row in range(max(int(y) - spread, 0), min(int(y) + spread + 2, 2 * half)):
            for col in range(max(int(x) - spread, 0), min(int(x) + spread + 2, 2 * half)):
                squared = (col - x) ** 2 + (row - y) ** 2
                if squared < least[row, col]:
                    least[row, col], nearest[row, col] = squared, i
    return nearest


@kernel
def search(
    manoeuvres: Floats,
    handicaps: Floats,
    drive: Drive,
    body: Footprint,
    way: Way,
    obstacles: Obstacles,
    people: People,
) -> tuple[int, float, float, float]:
    """The best manoeuvre's index, the speed and turn rate that begin it, and how far it gets.

    Put the likeliest first, as each is given up once it cannot beat the best so far.
    """
    best, least, command = 0, np.inf, (0.0, 0.0, 0.0)
    for i in range(len(manoeuvres)):
        bound = least - handicaps[i]
        cost, _, first = _roll_out(manoeuvres[i], drive, body, way, obstacles, people, bound)
        if cost < bound:
            best, least, command = i, cost + handicaps[i], first
    return best, command[0], command[1], command[2]


@inline_kernel
def _roll_out(
    manoeuvre: Floats,
    drive: Drive,
    body: Footprint,
    way: Way,
    obstacles: Obstacles,
    people: People,
    bound: float,
) -> tuple[float, float, tuple[float, float, float]]:
    """The cost, the risk within it, and the first command. It gives up at a cost of `bound`."""
    top, points, last, steps = drive.max_speed, way.points, len(way.points) - 1, len(people.places)
    place, yaw, facing, speed, turn_rate = 0j, 0.0, 1 + 0j, drive.speed, drive.turn_rate
    progress, leg, risk, first, halted = 0, 0, 0.0, (0.0, 0.0), False
    push, arrival = abs(drive.drift), np.inf
    first_gap, touch = _gap(obstacles, body, place, facing), TOUCH + DOUBT * push
    for step in range(steps + 1):
        seconds = TIMES[step]
        while progress < last and _norm(points[progress + 1] - place) < _norm(
            points[progress] - place
        ):
            progress += 1
        off_route = math.sqrt(_norm(points[progress] - place))
        target = points[
            min(way.targets[progress] + int(3 * max(off_route - 0.1, 0.0) / SPACING), last)
        ]
        left = math.sqrt(_norm(way.goal - place))
        if step and left < 1.5 * way.tolerance and speed < 0.5:
            arrival, speed, halted = min(arrival, seconds), 0.0, True
        if step == steps or seconds >= arrival + STAY * (people.places.size > 0):
            break
        dt = TIMES[step + 1] - seconds
        if not halted:
            while leg < len(manoeuvre) and (
                seconds >= manoeuvre[leg, 0]
                or (  # it has turned, and there is nothing to wait for
                    manoeuvre[leg, 1] == 0 == people.places.size
                    and abs(_wrap(manoeuvre[leg, 2] - yaw)) < 0.1
                )
            ):
                leg += 1
            if leg < len(manoeuvre):
                wanted, error = manoeuvre[leg, 1] * top, _wrap(manoeuvre[leg, 2] - yaw)
            else:
                braking = math.sqrt(2 * GENTLE * drive.max_acceleration * left)
                wanted = min(way.speeds[progress], braking)
                wanted, error = _pursue(drive, wanted, speed, _phase(target - place), yaw)
            turning = turn_towards(error, drive.max_turn_rate, drive.max_turn_acceleration)
            if step == 0:
                first = wanted, turning
            faster = clip(wanted - speed, drive.max_acceleration * dt)
            sharper = clip(turning - turn_rate, drive.max_turn_acceleration * dt)
            mean, half = speed + 0.7 * faster, (turn_rate + 0.7 * sharper) * dt / 2
            speed, turn_rate = speed + faster, turn_rate + sharper
            turn = complex(1 - half * half / 2, half - half**3 / 6)
            move = (mean * facing * turn + drive.drift * min(abs(mean) / ROLLING, 1.0)) * dt
            ahead, length = facing * turn * turn, math.sqrt(_norm(move))
            gap = _gap(obstacles, body, place + move * (1 + NOSE / (length + 1e-9)), ahead)
            # From too close already, it may turn on the spot or draw away.
            closest = min(touch, first_gap + (0.012 if length else -0.002))
            if gap < closest or (
                off_route > ON_ROUTE and _is_barred(obstacles, body, place + move, ahead)
            ):
                risk += HALT * (0.2 + abs(speed)) * (1 - seconds / TIMES[steps]) ** 2 + 1e-3
                speed, halted = 0.0, True
            else:
                place, facing, yaw = place + move, ahead, yaw + 2 * half
                crowding = max(1 - gap / COMFORT, 0.0) + NARROW * (1 - gap / LEEWAY) ** 2
                haste = max(speed - CAREFUL - PER_GAP * gap, 0.0) * (gap < LEEWAY)
                risk += crowding * length / top + HASTE * haste * dt
        bend, weight = turn_rate / max(speed, top / 2), 1 / (1 + (seconds / FADE) ** 2)
        intrusion, room = _intrusion(people, step, body, place, facing, speed, bend)
        risk += weight * people.price * intrusion * dt
        if speed > 0.5 and seconds < 1.5:
            room = min(room, _room_ahead(obstacles, body, place, facing, drive, speed))
        if room < np.inf:  # the collision monitor brakes for what is straight ahead, as it stands
            allowed = stoppable(room - NOSE, drive.max_acceleration, drive.delay)
            allowed = max(allowed - drive.max_acceleration * dt, 0.0)
            risk += weight * BRAKE * max(speed - allowed, 0.0)
            speed = min(speed, allowed)
        if risk >= bound:
            return np.inf, risk, (0.0, 0.0, 0.0)
    if arrival < np.inf:
        seconds = arrival
    else:
        detour = math.sqrt(_norm(target - place)) - math.sqrt(_norm(target - points[progress]))
        seconds += way.to_go[progress] + (detour + 3 * off_route * min(push / top, 1.0)) / top
        seconds += HEADING * abs(_wrap(_phase(target - place) - yaw)) / drive.max_turn_rate
    return (
        max(seconds - way.soonest, 0.0) + risk,
        risk,
        (first[0], first[1], abs(place) if arrival == np.inf else np.inf),
    )


@inline_kernel
def _pursue(
    drive: Drive, wanted: float, speed: float, course: float, yaw: float
) -> tuple[float, float]:
    """The wheels' speed, and the error in the heading, for making good a speed on a course."""
    if drive.drift == 0:
        error = _wrap(course - yaw)
        return wanted * max(1 - (error / TURN_ON_THE_SPOT) ** 2, 0.0), error
    top, drift = drive.max_speed, drive.drift * complex(math.cos(course), -math.sin(course))
    aside = clip(-drift.imag, MAX_CRAB * top)
    most = math.sqrt(top**2 - aside**2)
    soon = min(wanted, speed + 0.15)
    error = _wrap(course + math.atan2(aside, min(max(soon - drift.real, soon / 2), most)) - yaw)
    wheels = math.hypot(min(max(wanted - drift.real, wanted / 2), most), aside) * (wanted > 0)
    if abs(drift) > wheels / 2:  # to slow down here is to be carried off
        return wheels * (abs(error) < TURN_ON_THE_SPOT / 2), error
    return wheels * max(1 - (error / TURN_ON_THE_SPOT) ** 2, 0.0), error


@kernel
def turn_towards(error: float, max_rate: float, max_acceleration: float) -> float:
    braking = math.sqrt(2 * GENTLE * max_acceleration * abs(error))
    return math.copysign(min(max_rate, TURN_GAIN * abs(error), braking), error)


@inline_kernel
def _gap(obstacles: Obstacles, body: Footprint, place: complex, facing: complex) -> float:
    """From the footprint to the nearest obstacle, and at most LEEWAY."""
    least, last = LEEWAY, -1
    for probe in obstacles.probes:
        index = _nearest(obstacles, place + probe * facing)
        if last != index >= 0:
            last = index
            offset = (obstacles.points[last] - place) * facing.conjugate()
            least = min(least, gap_to(body.corners, offset) - body.padding)
    return least


@inline_kernel
def _room_ahead(
    obstacles: Obstacles,
    body: Footprint,
    place: complex,
    facing: complex,
    drive: Drive,
    speed: float,
) -> float:
    """Metres to the first obstacle in the robot's lane, if that is within its stopping distance."""
    needed = speed * (drive.delay + speed / (2 * drive.max_acceleration)) + body.radius
    for i in range(1, int(needed / 0.2) + 2):
        index = _nearest(obstacles, place + 0.2 * i * facing)
        offset = (obstacles.points[index] - place) * facing.conjugate() if index >= 0 else 0j
        if offset.real > 0 and abs(offset.imag) < body.half_width + TOUCH:
            return gap_to(body.corners, offset) - body.padding
    return np.inf


@inline_kernel
def _nearest(obstacles: Obstacles, place: complex) -> int:
    size = len(obstacles.nearest)
    row, col = int(place.imag / CELL + size // 2), int(place.real / CELL + size // 2)
    return int(obstacles.nearest[row, col]) if 0 <= row < size and 0 <= col < size else -1


@inline_kernel
def _is_barred(obstacles: Obstacles, body: Footprint, place: complex, facing: complex) -> bool:
    """Whether the map forbids a place, as it may where the lidar sees nothing: glass, or stairs."""
    height, width = obstacles.cells.shape
    for side in 1 + 0j, 0.6 + 0.8j, 0.6 - 0.8j:
        at = obstacles.origin + (place + side * facing * body.half_width) * obstacles.scale
        if height and not (0 <= at.imag < height and 0 <= at.real < width):
            return True
        cell = obstacles.cells[int(at.imag), int(at.real)] if height else FREE
        if cell != FREE and not (cell == UNKNOWN and obstacles.allow_unknown):
            return True
    return False


@inline_kernel
def _intrusion(
    people: People,
    step: int,
    body: Footprint,
    place: complex,
    facing: complex,
    speed: float,
    bend: float,
) -> tuple[float, float]:
    """Σ (1 − gap / margin)⁴ · passing speed, and the free metres straight on and along the bend."""
    total, room = 0.0, np.inf
    for k in range(people.places.shape[1]):
        offset, velocity = people.places[step, k] - place, people.velocities[step, k]
        radius, margin = people.radii[step, k], people.margins[step, k]
        if _norm(offset) < (body.radius + radius + margin + 2 * LEAD) ** 2:
            approach = -(offset * velocity.conjugate()).real / math.sqrt(_norm(offset) + 1e-9)
            margin += LEAD * min(max(approach, 0.0), 2.0)
            offset *= facing.conjugate()
            gap = gap_to(body.corners, offset) - body.padding - radius
            depth = min(max(1 - gap / margin, 0.0), 1.0) ** 4 + DEPTH * max(-gap, 0.0) / radius
            total += depth * (LINGERING + math.sqrt(_norm(velocity - speed * facing)))
            aside = min(abs(offset.imag), abs(offset.imag - bend * _norm(offset) / 2))
            if offset.real > 0 and aside < body.half_width + radius + LANE:
                room = min(room, gap)
    return total, room


@inline_kernel
def _norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inline_kernel
def _phase(z: complex) -> float:
    return math.atan2(z.imag, z.real)


@inline_kernel
def _wrap(angle: float) -> float:
    return angle - math.tau * math.floor(angle / math.tau + 0.5)
