"""Things of about a person's size in a scan, as discs. Places are x + iy, from the lidar."""

import math

import numpy as np

from gvf_nexting.common.arrays import Array, Floats, Indices, Points
from gvf_nexting.common.jit import kernel

DISC = np.dtype(
    [("centre", complex), ("surface", complex), ("radius", float), ("doubt", float)], align=True
)
BREAK = (
    0.15  # metres between returns, beyond what the beams' spacing explains, that part two things
)
NOTCH = 0.09  # metres of hollow that part two people; less also cuts up noisy walls
MAX_WIDTH = 1.1  # metres; anything wider is taken to stand still
PERSON = 0.25  # the radius of something that is partly hidden
LEG, STRIDE = 0.2, 0.6  # metres: two things this narrow and this close together are one
NOISE, HIDDEN_NOISE = 0.025, 0.07  # metres by which a centre may be off


@kernel
def detect(beams: Floats, first: float, step: float) -> tuple[Array, Indices]:
    """The discs, and for each beam the disc that it hit, or −1."""
    hits = np.flatnonzero(np.abs(beams) < np.inf)
    points: Points = np.asarray(beams[hits] * np.exp(1j * (first + step * hits)))
    count = len(hits)
    parted, adjoins = np.ones(count + 1, np.bool_), np.zeros(count + 1, np.bool_)
    for i in range(count):  # each against the return before it, around the circle
        apart = round((step * (hits[i] - hits[i - 1])) % math.copysign(math.tau, step) / step)
        adjoins[i] = 0 < apart < 5 and beams[hits[i] - 1] != np.inf
        allowed = BREAK + 1.5 * beams[hits[i]] * abs(step) * apart
        parted[i] = not adjoins[i] or abs(points[i] - points[i - 1]) > allowed
    order = (np.arange(count + 1) + parted.argmax()) % max(
        count, 1
    )  # so that no thing is cut in two
    if count:
        hits, points, parted, adjoins = hits[order], points[order], parted[order], adjoins[order]
    parted[0] = parted[-1] = True
    _part_at_notches(points, parted, step)

    discs, labels, found = np.zeros(count, DISC), np.full(len(beams), -1), 0
    edges = np.flatnonzero(parted)
    is_leg, is_hidden = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for start, end in zip(edges[:-1], edges[1:]):  # noqa: B905, RUF007
        piece = points[start:end]
        spacing = abs(piece[0] * step)
        width = abs(piece[-1] - piece[0]) + spacing
        if width > MAX_WIDTH:
            continue
        cut_first = adjoins[start] and abs(points[(start - 1) % count]) < abs(piece[0]) + NOTCH
        cut_last = adjoins[end] and abs(points[end]) < abs(piece[-1]) + NOTCH
        hidden = cut_first or cut_last
        inner = piece[max(len(piece) // 2 - 1, 0) : len(piece) // 2 + 2]
        surface, label = complex(inner.sum()) / len(inner), found
        for other in range(found if width < LEG else 0):
            # Two slivers that wider things hide are more likely two people than two legs.
            slivers = hidden and is_hidden[other] and not (other == found - 1 and adjoins[start])
            if is_leg[other] and not slivers and abs(discs[other].surface - surface) < STRIDE:
                label = other
        disc = discs[label]
        if label < found:
            middle = (disc.surface + surface) / 2
            disc.centre, disc.radius = middle * (1 + LEG / 4 / abs(middle)), PERSON
            disc.doubt, is_leg[label] = HIDDEN_NOISE, False
        else:
            seen = width / 2 / math.cos(min(len(piece) * abs(step) / 2, 0.7))  # less, from near
            disc.radius = max(seen, PERSON * hidden)
            aside = (int(cut_last) - int(cut_first)) * math.copysign(disc.radius - seen, step)
            disc.centre, disc.surface = _centre(piece, disc.radius, aside), surface
            disc.doubt = (HIDDEN_NOISE if hidden else NOISE) + spacing / 4
            is_leg[label], is_hidden[label], found = width < LEG, hidden, found + 1
        for i in range(start, end):
            labels[hits[i]] = label
    return discs[:found], labels


@kernel
def _part_at_notches(points: Points, parted: Array, step: float) -> None:
    """Cut each piece at the deepest point of every hollow behind its convex hull."""
    smooth, hull, size = points.copy(), np.empty(len(points), np.int64), 0
    for i in range(1, len(points) - 1):
        if not (parted[i] or parted[i + 1]):
            smooth[i] = (points[i - 1] + points[i] + points[i + 1]) / 3
    for i in range(len(points)):
        if parted[i]:
            for k in range(size - 1):
                start, end, deepest, most = smooth[hull[k]], smooth[hull[k + 1]], 0, NOTCH
                for j in range(hull[k] + 1, hull[k + 1]):
                    depth = _behind(start, end, smooth[j], step)
                    if depth > most:
                        deepest, most = j, depth
                parted[deepest] = True
            size = 0
        while (
            size > 1
            and _behind(smooth[hull[size - 2]], smooth[i], smooth[hull[size - 1]], step) > 0
        ):
            size -= 1
        hull[size], size = i, size + 1


@kernel
def _behind(start: complex, end: complex, point: complex, step: float) -> float:
    side = (end - start) / (abs(end - start) + 1e-9)
    return -math.copysign(1.0, step) * ((point - start) * side.conjugate()).imag


@kernel
def _centre(points: Points, radius: float, aside: float) -> complex:
    """Of the circle of this radius that fits the points best, from behind them."""
    middle = points.sum() / len(points)
    centre: complex = middle * (
        1 + complex(0.8 * (radius - abs(aside)), aside) / (abs(middle) + 1e-9)
    )
    for _ in range(12):
        pull = 0j
        for point in points:
            pull += (point - centre) * (1 - radius / (abs(point - centre) + 1e-9))
        centre += 1.5 * pull / len(points)
    return centre


@kernel
def sees_through(beams: Floats, first: float, step: float, point: complex) -> bool:
    """Whether the beams reach well past a point, and past a little to either side of it."""
    distance, turn = abs(point) + 1e-9, math.tau / abs(step)
    middle = (math.atan2(point.imag, point.real) - first) / step
    spread, passed = math.ceil(min(0.09 / distance, 1.0) / abs(step) + 0.5), 0
    for k in range(-spread, spread + 1):
        index = int((middle + k + 0.5) % turn)
        if index >= len(beams) or beams[index] < distance + 0.08:
            return False
        passed += int(not np.isnan(beams[index]))
    return passed > spread
