"""Slow and obvious versions of what the planner computes, to hold it to."""

import heapq
import math

import numpy as np

DIRECTIONS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]  # (row, col)


def random_grid(seed, largest=40):
    """Specks, boxes or thin walls with doors, by turns."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(largest // 4, largest, 2)
    free = rng.random((height, width)) > (rng.uniform(0.02, 0.35) if seed % 3 == 0 else 0)
    for _ in range(6 if seed % 3 else 0):
        row, col = rng.integers(height), rng.integers(width)
        if seed % 3 == 1:
            free[row : row + rng.integers(1, height // 3), col : col + rng.integers(1, 9)] = False
        else:
            wall = free[row] if rng.random() < 0.5 else free[:, col]
            wall[:] = rng.random(len(wall)) < 0.2
    return free, rng


def pick(rng, mask, count):
    """The rows, columns and centres (x, y) of random cells of `mask`, at a resolution of 1."""
    rows, cols = rng.choice(np.argwhere(mask), count).T
    return rows, cols, np.stack([cols, rows], axis=1) + 0.5


def shortest(free, goal, pace=None):
    """Dijkstra's lengths to the cell `goal`, over eight neighbours with no corner cut."""
    lengths = np.full(free.shape, math.inf)
    heap = [(0.0, *goal)]
    while heap:
        length, row, col = heapq.heappop(heap)
        if lengths[row, col] < math.inf:
            continue
        lengths[row, col] = length
        for direction, (up, right) in enumerate(DIRECTIONS):
            r, c = row - up, col - right
            inside = 0 <= r < free.shape[0] and 0 <= c < free.shape[1]
            if inside and free[r, c] and free[r, col] and free[row, c]:
                step = math.hypot(up, right) * (1 if pace is None else pace[r, c, direction])
                heapq.heappush(heap, (length + step, r, c))
    return lengths


def room_at(points, free):
    """The distance from each point to the nearest obstacle's square, at a resolution of 1."""
    centres = np.argwhere(~free)[:, ::-1] + 0.5
    gaps = np.maximum(np.abs(np.asarray(points)[:, None] - centres) - 0.5, 0)
    return np.linalg.norm(gaps, axis=2).min(axis=1, initial=math.inf)


def along(points):
    """Ten points on each segment."""
    shares = np.linspace(0, 1, 10)[:, None, None]
    inner = points[:-1] + shares * np.diff(points, axis=0)
    return np.concatenate([points[:1], inner.swapaxes(0, 1).reshape(-1, 2)])
