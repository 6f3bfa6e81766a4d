"""The look-ahead's search in plain NumPy, with every manoeuvre advanced at once."""

import numpy as np

from gvf_nexting.planning.driving.control import rollouts as r
from gvf_nexting.planning.maps import FREE, UNKNOWN


def costs(manoeuvres, handicaps, drive, body, way, obstacles, people):
    """Each manoeuvre's cost with its handicap, its risk, and its first speed and turn rate."""
    count, steps, top = len(manoeuvres), len(people.places), drive.max_speed
    last, push, rows = len(way.points) - 1, abs(drive.drift), np.arange(count)
    place, facing = np.zeros(count, complex), np.ones(count, complex)
    speed, turn_rate = np.full(count, drive.speed), np.full(count, drive.turn_rate)
    (yaw, risk), (progress, leg) = np.zeros((2, count)), np.zeros((2, count), int)
    arrival, moving = np.full(count, np.inf), np.ones(count, bool)
    legs = np.concatenate([manoeuvres, np.full((count, 1, 3), (np.inf, 1.0, 0.0))], axis=1)
    first_gap = gap_to_obstacles(obstacles, body, place[:1], facing[:1])
    for step, seconds in enumerate(r.TIMES[: steps + 1]):
        progress = advance(way.points, progress, place)
        off_route, left = abs(way.points[progress] - place), abs(way.goal - place)
        further = (3 * np.maximum(off_route - 0.1, 0) / r.SPACING).astype(int)
        target = way.points[np.minimum(way.targets[progress] + further, last)]
        there = (step > 0) & (left < 1.5 * way.tolerance) & (speed < 0.5)
        arrival, moving = np.minimum(arrival, np.where(there, seconds, np.inf)), moving & ~there
        if step == steps:
            break
        dt = r.TIMES[step + 1] - seconds

        while True:
            until, share, heading = legs[rows, leg].T
            over, error = seconds >= until, wrap(heading - yaw)
            if not people.places.size:
                over |= (share == 0) & (abs(error) < 0.1)
            if not over.any():
                break
            leg += over
        braking = np.sqrt(2 * r.GENTLE * drive.max_acceleration * left)
        usual = np.minimum(way.speeds[progress], braking)
        pursuit = pursue(drive, usual, speed, np.angle(target - place), yaw)
        wanted, error = np.where(until < np.inf, (share * top, error), pursuit)
        gentle = np.sqrt(2 * r.GENTLE * drive.max_turn_acceleration * abs(error))
        turning = np.minimum(np.minimum(drive.max_turn_rate, r.TURN_GAIN * abs(error)), gentle)
        turning = np.copysign(turning, error)
        if step == 0:
            first = wanted, turning

        faster = clip(wanted - speed, drive.max_acceleration * dt)
        sharper = clip(turning - turn_rate, drive.max_turn_acceleration * dt) * moving
        mean, half = speed + 0.7 * faster, (turn_rate + 0.7 * sharper) * dt / 2
        speed, turn_rate = speed + faster, turn_rate + sharper
        turn = 1 - half**2 / 2 + 1j * (half - half**3 / 6)
        move = (mean * facing * turn + drive.drift * np.minimum(abs(mean) / r.ROLLING, 1)) * dt
        ahead, length = facing * turn * turn, abs(move)
        nose = place + move * (1 + r.NOSE / (length + 1e-9))
        gap = gap_to_obstacles(obstacles, body, nose, ahead)
        closest = first_gap + np.where(length > 0, 0.012, -0.002)
        stopped = gap < np.minimum(r.TOUCH + r.DOUBT * push, closest)
        stopped |= (off_route > r.ON_ROUTE) & is_barred(obstacles, body, place + move, ahead)
        halt = r.HALT * (0.2 + abs(speed)) * (1 - seconds / r.TIMES[steps]) ** 2 + 1e-3
        risk += halt * (moving & stopped)
        moving &= ~stopped
        place, yaw, speed = place + move * moving, yaw + 2 * half * moving, speed * moving
        facing = np.where(moving, ahead, facing)
        crowding = np.maximum(1 - gap / r.COMFORT, 0) + r.NARROW * (1 - gap / r.LEEWAY) ** 2
        haste = np.maximum(speed - r.CAREFUL - r.PER_GAP * gap, 0) * (gap < r.LEEWAY)
        risk += (crowding * length / top + r.HASTE * haste * dt) * moving

        bend = turn_rate / np.maximum(speed, top / 2)
        total, room = intrusion(people, step, body, place, facing, speed, bend)
        if seconds < 1.5 and len(obstacles.points):
            room = np.minimum(room, room_ahead(obstacles, body, place, facing, drive, speed))
        lost, twice = drive.max_acceleration * drive.delay, 2 * drive.max_acceleration
        allowed = np.sqrt(lost**2 + twice * np.maximum(room - r.NOSE, 0)) - lost
        excess = np.maximum(speed - np.maximum(allowed - drive.max_acceleration * dt, 0), 0)
        weight = (seconds < arrival + r.STAY) / (1 + (seconds / r.FADE) ** 2)
        risk += weight * (people.price * total * dt + r.BRAKE * excess)
        speed = speed - excess

    detour = abs(target - place) - abs(target - way.points[progress])
    total = seconds + way.to_go[progress] + (detour + 3 * off_route * min(push / top, 1)) / top
    total += r.HEADING * abs(wrap(np.angle(target - place) - yaw)) / drive.max_turn_rate
    total = np.where(arrival < np.inf, arrival, total)
    return np.maximum(total - way.soonest, 0) + risk + handicaps, risk, *first


def advance(points, progress, place):
    while True:
        later = np.minimum(progress + 1, len(points) - 1)
        nearer = abs(points[later] - place) < abs(points[progress] - place)
        if not nearer.any():
            return progress
        progress = progress + nearer


def pursue(drive, wanted, speed, course, yaw):
    if not drive.drift:
        error = wrap(course - yaw)
        return wanted * np.maximum(1 - (error / r.TURN_ON_THE_SPOT) ** 2, 0), error
    drift = drive.drift * np.exp(-1j * course)
    aside = clip(-drift.imag, r.MAX_CRAB * drive.max_speed)

    def along(over_ground):
        most = np.sqrt(drive.max_speed**2 - aside**2)
        return np.minimum(np.maximum(over_ground - drift.real, over_ground / 2), most)

    error = wrap(course + np.arctan2(aside, along(np.minimum(wanted, speed + 0.15))) - yaw)
    wheels, turn = np.hypot(along(wanted), aside) * (wanted > 0), error / r.TURN_ON_THE_SPOT
    share = np.where(abs(drift) > wheels / 2, abs(turn) < 0.5, np.maximum(1 - turn**2, 0))
    return wheels * share, error


def gap_to(body, points):
    if body.is_round:
        return abs(points) - body.padding
    sides = np.roll(body.corners, -1) - body.corners
    offsets = points[..., None] - body.corners
    shares = ((offsets * sides.conj()).real / abs(sides) ** 2).clip(0, 1)
    winding = np.angle((offsets - sides) * offsets.conj()).sum(axis=-1)
    return abs(offsets - shares * sides).min(axis=-1) * np.where(abs(winding) > 1, -1, 1)


def nearest(obstacles, places):
    size = len(obstacles.nearest)
    row, col = ((axis / r.CELL + size // 2).astype(int) for axis in (places.imag, places.real))
    inside = (row >= 0) & (row < size) & (col >= 0) & (col < size)
    return np.where(inside, obstacles.nearest[row * inside, col * inside], -1)


def gap_to_obstacles(obstacles, body, place, facing):
    if not len(obstacles.points):
        return np.full(len(place), r.LEEWAY)
    place, facing = place[:, None], facing[:, None]
    index = nearest(obstacles, place + obstacles.probes * facing)
    gaps = gap_to(body, (obstacles.points[index] - place) * facing.conj())
    return gaps.min(axis=1, where=index >= 0, initial=r.LEEWAY)


def room_ahead(obstacles, body, place, facing, drive, speed):
    needed = speed * (drive.delay + speed / (2 * drive.max_acceleration)) + body.radius
    counts = ((needed / 0.2).astype(int) + 1) * (speed > 0.5)
    looks, place, facing = np.arange(1, counts.max() + 2), place[:, None], facing[:, None]
    index = nearest(obstacles, place + 0.2 * looks * facing)
    offsets = (obstacles.points[index] - place) * facing.conj()
    found = (index >= 0) & (looks <= counts[:, None]) & (offsets.real > 0)
    found &= abs(offsets.imag) < body.half_width + r.TOUCH
    gaps = gap_to(body, offsets[np.arange(len(place)), found.argmax(axis=1)])
    return np.where(found.any(axis=1), gaps, np.inf)


def is_barred(obstacles, body, place, facing):
    height, width = obstacles.cells.shape
    if not height:
        return False
    sides = np.array([[1], [0.6 + 0.8j], [0.6 - 0.8j]])
    at = obstacles.origin + (place + sides * facing * body.half_width) * obstacles.scale
    inside = (at.imag >= 0) & (at.imag < height) & (at.real >= 0) & (at.real < width)
    cells = obstacles.cells[at.imag.astype(int) * inside, at.real.astype(int) * inside]
    return ~(inside & ((cells == FREE) | (cells == UNKNOWN) & obstacles.allow_unknown)).all(axis=0)


def intrusion(people, step, body, place, facing, speed, bend):
    """Only the pairs that are near are costed, which is quicker than costing all."""
    offsets = people.places[step] - place[:, None]
    reach = body.radius + people.radii[step] + people.margins[step] + 2 * r.LEAD
    i, k = np.nonzero(offsets.real**2 + offsets.imag**2 < reach**2)
    offset, velocity, radius = offsets[i, k], people.velocities[step, k], people.radii[step, k]
    approach = -(offset * velocity.conj()).real / abs(offset)
    margin = people.margins[step, k] + r.LEAD * approach.clip(0, 2)
    offset = offset * facing[i].conj()
    gap = gap_to(body, offset) - radius
    depth = (1 - gap / margin).clip(0, 1) ** 4 + r.DEPTH * np.maximum(-gap, 0) / radius
    passing = r.LINGERING + abs(velocity - speed[i] * facing[i])
    aside = np.minimum(abs(offset.imag), abs(offset.imag - bend[i] * abs(offset) ** 2 / 2))
    in_lane = (offset.real > 0) & (aside < body.half_width + radius + r.LANE)
    room = np.full(len(place), np.inf)
    np.minimum.at(room, i[in_lane], gap[in_lane])
    return np.bincount(i, depth * passing, len(place)), room


def wrap(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


def clip(value, limit):
    return np.minimum(np.maximum(value, -limit), limit)
