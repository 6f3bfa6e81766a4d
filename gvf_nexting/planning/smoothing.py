"""Turns a route from cell to cell into a smooth line that is as safe and no longer.

Points are (col, row) on the bordered grid. A point is safe when the robot fits at all of the cell
centres around it, because no point between them is nearer an obstacle than the nearest of those.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.jit import kernel
from gvf_nexting.planning.moves import DIAGONAL, STRAIGHT, Cells, Moves

Points = NDArray[np.complex128]  # col + row·i, which makes a point one scalar to a kernel
EPSILON = 1e-9
ROUNDING_PASSES = 4
ROUNDING_PRICE = 1.02  # how much dearer than a sharp corner a round one may be
GENTLE_TURN = math.cos(math.radians(4))


@kernel
def smooth(moves: Moves, route: Cells, start: complex, goal: complex) -> Points:
    """The corners of a line from `start`, in the route's first cell, to `goal`, in its last."""
    points = np.empty(len(route) + 2, np.complex128)
    points[0], points[-1] = start, goal
    for index, cell in enumerate(route):
        points[index + 1] = complex(cell % moves.stride, cell // moves.stride)
    points = _pull_taut(moves, points)
    for _ in range(ROUNDING_PASSES):
        points = _round_corners(moves, points)
    return points


@kernel
def _pull_taut(moves: Moves, points: Points) -> Points:
    """Keep only the points at which a straight line from the last kept one has to end."""
    spent = np.empty(len(points))
    spent[0] = 0
    for index in range(1, len(points)):
        spent[index] = spent[index - 1] + _line(moves, points[index - 1], points[index])[0]
    last = len(points) - 1
    anchor, count = 0, 1
    while anchor < last:
        # Gallop until a shortcut fails, then bisect.
        good, bad = anchor + 1, last + 1
        while bad - good > 1:
            trial = min(anchor + 4 * (good - anchor), last) if bad > last else (good + bad) // 2
            cost, safe = _line(moves, points[anchor], points[trial])
            if safe and cost <= (spent[trial] - spent[anchor]) * (1 + EPSILON) + EPSILON:
                good = trial
            else:
                bad = trial
        anchor = good
        points[count] = points[anchor]
        count += 1
    return points[:count]


@kernel
def _round_corners(moves: Moves, points: Points) -> Points:
    """Cut each corner into two, as deeply as is safe (Chaikin's scheme, with a veto)."""
    rounded = np.empty(2 * len(points), np.complex128)
    rounded[0] = points[0]
    count = 1
    for index in range(1, len(points) - 1):
        corner = points[index]
        back, ahead = points[index - 1] - corner, points[index + 1] - corner
        sharp = -(back * ahead.conjugate()).real < GENTLE_TURN * _norm(back) * _norm(ahead)
        depth = 0.3 * max(_norm(back), _norm(ahead)) if sharp else 0.0
        rounded[count] = corner
        while depth > 0.1:
            entry = corner + back * min(depth / _norm(back), 0.3)
            leaving = corner + ahead * min(depth / _norm(ahead), 0.3)
            cost, safe = _line(moves, entry, leaving)
            if safe and cost <= ROUNDING_PRICE * (
                _line(moves, entry, corner)[0] + _line(moves, corner, leaving)[0]
            ):
                rounded[count], rounded[count + 1] = entry, leaving
                count += 1
                break
            depth /= 2
        count += 1
    rounded[count] = points[-1]
    return rounded[: count + 1]


@kernel
def _line(moves: Moves, start: complex, end: complex) -> tuple[float, bool]:
    """The cost of a straight line, and whether it is safe. Long unsafe lines are cut short."""
    weights, ground, steps, stride = moves
    length = _norm(end - start)
    if length < EPSILON:
        return 0.0, True
    straight, diagonal, straight_share, diagonal_share = _heading(end - start)
    # Walk along the longer axis, u, one strip between two lines of cell centres at a time.
    u0, v0, u1, v1, u_stride, v_stride = start.real, start.imag, end.real, end.imag, 1, stride
    if straight & 2:
        u0, v0, u1, v1, u_stride, v_stride = v0, u0, v1, u1, stride, 1
    if u1 < u0:
        u0, v0, u1, v1 = u1, v1, u0, v0
    slope = (v1 - v0) / (u1 - u0)
    at = np.uint64
    total, safe = 0.0, True
    for strip in range(int(u0), math.ceil(u1)):
        near, far = max(u0, strip), min(u1, strip + 1)
        v_near, v_far = v0 + (near - u0) * slope, v0 + (far - u0) * slope
        middle = (v_near + v_far) / 2
        lowest, highest = min(v_near, v_far) + EPSILON, max(v_near, v_far) - EPSILON
        for v in range(int(lowest), int(highest) + 2):
            nearness = max(1 - abs(v - middle), 0.0) * (far - near)
            for u in strip, strip + 1:
                cell = at(u * u_stride + v * v_stride)
                safe &= weights[cell] > 0
                rate = float(weights[cell])
                if len(steps) > 1:
                    row = at(ground[cell])
                    rate *= steps[row, straight] * straight_share + (
                        steps[row, diagonal] * diagonal_share
                    )
                total += nearness * rate
        if not safe and length > 2:
            break
    return total * length / (u1 - u0), safe


@kernel
def _heading(line: complex) -> tuple[int, int, float, float]:
    """The two directions on either side of a line, and what turns their steps into its pace."""
    across, along = abs(line.real), abs(line.imag)
    straight = (0 if line.real > 0 else 4) if across >= along else (2 if line.imag > 0 else 6)
    diagonal = (1 if line.real > 0 else 3) if line.imag > 0 else (7 if line.real > 0 else 5)
    straights, diagonals = abs(across - along), min(across, along)
    plain = straights * STRAIGHT + diagonals * DIAGONAL
    return straight, diagonal, straights / plain, diagonals / plain


@kernel
def _norm(line: complex) -> float:
    return math.sqrt(line.real * line.real + line.imag * line.imag)  # abs() is far slower


@kernel
def walk(moves: Moves, corners: Points) -> tuple[Points, NDArray[np.float64], float]:
    """Points at most a cell apart along a line, the time to each in plain cells, and its length."""
    size = 1
    for index in range(1, len(corners)):
        size += int(_norm(corners[index] - corners[index - 1])) + 1
    points, times = np.empty(size, np.complex128), np.empty(size)
    points[0], times[0] = corners[0], 0.0
    count, total = 1, 0.0
    for index in range(1, len(corners)):
        start, line = corners[index - 1], corners[index] - corners[index - 1]
        length = _norm(line)
        if length < EPSILON:
            continue
        total += length
        straight, diagonal, straight_share, diagonal_share = _heading(line)
        pieces = math.ceil(length - EPSILON / 2)
        for piece in range(pieces):
            middle = start + line * ((piece + 0.5) / pieces)
            cell = int(middle.imag + 0.5) * moves.stride + int(middle.real + 0.5)
            row = moves.ground[cell] if len(moves.steps) > 1 else 0
            pace = (
                moves.steps[row, straight] * straight_share
                + moves.steps[row, diagonal] * diagonal_share
            )
            points[count] = start + line * ((piece + 1) / pieces)
            times[count] = times[count - 1] + pace * length / pieces
            count += 1
    return points[:count], times[:count], total
