"""Turns a route from cell to cell into a smooth line that is as safe and no longer.

Points are (col, row) on the bordered grid. A point is safe when the robot fits at all of the cell
centres around it, because no point between them is nearer an obstacle than the nearest of those.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.planning.grid.moves import DIAGONAL, PLAIN, STRAIGHT, Cells, Moves

Points = NDArray[np.complex128]  # col + row·i, which makes a point one scalar to a kernel
EPSILON = 1e-9
WAYPOINTS_PER_LEG = 16  # where shortcuts may begin and end; more give shorter plans, more slowly
ROUNDING_PASSES = 5  # more give rounder corners, with more points
SLACK = 0.1  # the extra cost that one shortcut may add, so that a ragged wall does not veto it
GENTLE_TURN = math.cos(math.radians(4))


@kernel
def smooth(moves: Moves, route: Cells, start: complex, goal: complex) -> Points:
    """The corners of a line from `start`, in the route's first cell, to `goal`, in its last."""
    points = np.empty(len(route) + 2, np.complex128)
    points[0] = start
    count = 1
    for index in range(len(route) if len(route) > 1 else 0):
        cell = route[index]
        if (
            index == 0
            or index == len(route) - 1
            or route[index + 1] - cell != cell - route[index - 1]
        ):
            points[count] = complex(cell % moves.stride, cell // moves.stride)
            count += 1
    points[count] = goal
    points = points[: count + 1]
    # A shortcut overshoots each corner that it passes, and one from the other end takes that back.
    for turn in range(ROUNDING_PASSES):
        if turn < 2 and len(points) > 2:
            points = _shortcut(moves, points, turn == 0)
        count, points = len(points), _round_corners(moves, points)
        if turn and len(points) == count:
            break
    return points


@kernel
def _shortcut(moves: Moves, corners: Points, forwards: bool) -> Points:
    """From one end, go straight to the farthest point that is safe and no dearer, and repeat."""
    points, times, inflated = _waypoints(moves, corners)
    anchor, last, step = (0, len(points) - 1, 1) if forwards else (len(points) - 1, 0, -1)
    kept = anchor
    while anchor != last:
        # Try the whole way once. Then gallop until a shortcut fails, and bisect.
        remaining = abs(last - anchor)
        good, bad = 1, remaining + 1
        while bad - good > 1:
            whole_way = remaining == len(points) - 1 and bad > remaining
            trial = remaining if whole_way else min(4 * good, (good + bad) // 2)
            first, second = min(anchor, anchor + step * trial), max(anchor, anchor + step * trial)
            time, inflation_cost = (
                times[second] - times[first],
                inflated[second] - inflated[first],
            )
            if _improves(_line(moves, points[first], points[second]), time, inflation_cost):
                good = trial
            else:
                bad = trial
        anchor += step * good
        kept += step
        points[kept] = points[anchor]
    return points[: kept + 1] if forwards else points[kept:]


@kernel
def _waypoints(moves: Moves, corners: Points) -> tuple[Points, Floats, Floats]:
    """The corners with a few points between each two, and the cost from the start to each."""
    points = np.empty(WAYPOINTS_PER_LEG * len(corners), np.complex128)
    times, inflated = np.empty(len(points)), np.empty(len(points))
    points[0], times[0], inflated[0] = corners[0], 0.0, 0.0
    count = 1
    for index in range(1, len(corners)):
        start, leg = corners[index - 1], corners[index] - corners[index - 1]
        pieces = min(math.ceil(_span(leg) - EPSILON), WAYPOINTS_PER_LEG)
        for piece in range(1, pieces + 1):
            points[count] = start + leg * (piece / pieces)
            time, inflation_cost, _ = _line(moves, points[count - 1], points[count])
            times[count], inflated[count] = (
                times[count - 1] + time,
                inflated[count - 1] + inflation_cost,
            )
            count += 1
    return points[:count], times, inflated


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
            cut = _line(moves, entry, leaving)
            if cut[2]:
                before, after = _line(moves, entry, corner), _line(moves, corner, leaving)
                if _improves(cut, before[0] + after[0], before[1] + after[1]):
                    rounded[count], rounded[count + 1] = entry, leaving
                    count += 1
                    break
            depth /= 2
        count += 1
    rounded[count] = points[-1]
    return rounded[: count + 1]


@lean_kernel
def _line(moves: Moves, start: complex, end: complex) -> tuple[float, float, bool]:
    """A straight line's time, its extra cost for nearing obstacles, and whether it is safe.

    Both are in plain cells, and incomplete if a long line is unsafe.
    """
    weights, ground, steps, stride = moves
    length = _norm(end - start)
    if length < EPSILON:
        return 0.0, 0.0, True
    straight, diagonal, straight_share, diagonal_share = _heading(end - start)
    # Walk along the longer axis, u, one line of cell centres at a time.
    u0, v0, u1, v1, u_stride, v_stride = start.real, start.imag, end.real, end.imag, 1, stride
    if straight & 2:
        u0, v0, u1, v1, u_stride, v_stride = v0, u0, v1, u1, stride, 1
    if u1 < u0:
        u0, v0, u1, v1 = u1, v1, u0, v0
    slope = (v1 - v0) / (u1 - u0)
    spread, v_min, v_max = abs(slope), min(v0, v1), max(v0, v1)
    at = np.uint64
    time, inflation_cost, safe = 0.0, 0.0, True
    for u in range(int(u0 + EPSILON), int(u1 - EPSILON) + 2):
        v, base = v0 + (u - u0) * slope, u * u_stride
        # Between the lines before and after this one, it passes beside these one to four cells.
        low = base + int(max(v - spread, v_min) + EPSILON) * v_stride
        high = base + (int(min(v + spread, v_max) - EPSILON) + 1) * v_stride
        v = min(max(v, v_min), v_max)
        below = base + int(v + EPSILON) * v_stride
        above = min(below + v_stride, high)
        if min(weights[at(low)], weights[at(below)], weights[at(above)], weights[at(high)]) == 0:
            safe = False
            if length > 2:
                break
        share = max(min(u + 0.5, u1) - max(u - 0.5, u0), 0.0)
        if len(steps) == 1 and max(weights[at(below)], weights[at(above)]) == PLAIN:
            time += share
            continue
        upper = share * (v - int(v + EPSILON))
        for cell, part in (at(below), share - upper), (at(above), upper):
            row = at(ground[cell])
            pace = steps[row, straight] * straight_share + steps[row, diagonal] * diagonal_share
            time += part * pace
            inflation_cost += part * max(weights[cell] / PLAIN - 1, 0.0)
    stretch = length / (u1 - u0)
    return time * stretch, inflation_cost * stretch, safe


@kernel
def _improves(line: tuple[float, float, bool], time: float, inflation_cost: float) -> bool:
    """Whether a straight line is safe, and neither slower nor nearer obstacles than another way.

    The two are not traded, or a long shortcut would spend what it saves on brushing a wall.
    """
    new_time, new_inflation_cost, safe = line
    return safe and new_time <= time + EPSILON and new_inflation_cost <= inflation_cost + SLACK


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
def _span(line: complex) -> float:
    return max(abs(line.real), abs(line.imag))


@kernel
def walk(moves: Moves, corners: Points) -> tuple[Points, Floats, float]:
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
