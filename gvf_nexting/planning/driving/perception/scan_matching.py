"""The robot's motion from one scan to the next, by point-to-line ICP (Censi, 2008)."""

import math
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import Scan

PATCH = 0.1  # metres of surface whose returns are averaged into one point
MAX_PATCHES = 250
FLAT = 0.03  # metres by which a patch may stand out from the line between its neighbours
# Metres from its surface at which a patch counts half, at each iteration: wide, and then strict.
TOLERANCES = (0.4, 0.2, 0.1, 0.05, 0.03, 0.03, 0.03)
WITNESSES = 7.0  # patches that must face a direction to show motion along it; a person has fewer
FEW_WITNESSES = 1.8  # which will do in a bare place, though the thing in view may itself be moving
BARE = 25  # patches
AGREEING = 0.6  # the share of the patches that must fit


class Match(NamedTuple):
    moved: Pose  # as guessed along any direction that the scene does not show, such as a corridor
    shows_progress: bool  # whether it shows motion along the robot's heading
    is_firm: bool  # whether more than a person's worth of surface bears it out


def patches(scan: Scan) -> Floats:
    """The flat pieces of what a scan sees (n, 4): x, y and unit normal, in the robot's frame."""
    ranges = scan.beams[np.isfinite(scan.beams)]
    if len(ranges) < WITNESSES or ranges.max() < 1.1 * ranges.min():  # it is the same all round
        return np.empty((0, 4))
    found = _patches(scan.returns)
    return np.ascontiguousarray(found[:: 1 + len(found) // MAX_PATCHES])


def match(before: Floats, after: Floats, guess: Pose) -> Match | None:
    """The later pose in the frame of the earlier, or None if the views disagree or show nothing."""
    for witnesses in WITNESSES, FEW_WITNESSES:
        if min(len(before), len(after)) > witnesses:
            x, y, yaw, agreeing, ahead = _align(before, after, *guess, witnesses)
            if agreeing > AGREEING:
                return Match(Pose(x, y, yaw), ahead > WITNESSES, witnesses == WITNESSES)
        if len(after) > BARE:
            break
    return None


@kernel
def _patches(points: Floats) -> Floats:
    centres, count, first = np.empty(len(points), np.complex128), 0, 0
    total = 0j
    for i in range(len(points)):
        total += complex(points[i, 0], points[i, 1])
        following = min(i + 1, len(points) - 1)
        dx, dy = points[following, 0] - points[first, 0], points[following, 1] - points[first, 1]
        if following == i or math.hypot(dx, dy) > PATCH:
            centres[count], count = total / (i + 1 - first), count + 1
            first, total = i + 1, 0j
    found, flat = np.empty((count, 4)), 0
    for i in range(1, count - 1):
        chord = centres[i + 1] - centres[i - 1]
        normal = 1j * chord / max(abs(chord), 1e-9)
        bulge = ((centres[i] - centres[i - 1]) * normal.conjugate()).real
        if abs(chord) < 8 * PATCH and abs(bulge) < FLAT:
            found[flat, 0], found[flat, 1] = centres[i].real, centres[i].imag
            found[flat, 2], found[flat, 3] = normal.real, normal.imag
            flat += 1
    return found[:flat]


@kernel
def _align(
    before: Floats, after: Floats, x: float, y: float, yaw: float, witnesses: float
) -> tuple[float, float, float, float, float]:
    """The pose, the share of patches that fit it, and how many of those face forward."""
    sums, row, agreeing, ahead = np.zeros((3, 4)), np.empty(4), 0.0, 0.0
    guess_x, guess_y, guess_yaw, shown = x, y, yaw, False
    for tolerance in TOLERANCES:
        cos, sin = math.cos(yaw), math.sin(yaw)
        sums[:], agreeing = 0.0, 0.0
        for i in range(len(after)):
            px, py = cos * after[i, 0] - sin * after[i, 1], sin * after[i, 0] + cos * after[i, 1]
            nearest, least = 0, np.inf
            for j in range(len(before)):
                gap = (px + x - before[j, 0]) ** 2 + (py + y - before[j, 1]) ** 2
                if gap < least:
                    nearest, least = j, gap
            nx, ny = before[nearest, 2], before[nearest, 3]
            alike = nx * (cos * after[i, 2] - sin * after[i, 3])
            alike += ny * (sin * after[i, 2] + cos * after[i, 3])
            if least < (3 * PATCH + tolerance) ** 2 and alike > 0.9:
                row[0], row[1], row[2] = nx, ny, px * ny - py * nx
                row[3] = nx * (before[nearest, 0] - px - x) + ny * (before[nearest, 1] - py - y)
                weight = 1 / (1 + (row[3] / tolerance) ** 4)
                agreeing += weight / len(after)
                for a in range(3):
                    for b in range(4):
                        sums[a, b] += weight * row[a] * row[b]
        # Least squares: eliminate the yaw, then solve along each eigenvector of what is left.
        sums[2, 2], sums[2, 3] = sums[2, 2] + 1.0, sums[2, 3] + guess_yaw - yaw  # a weak prior
        for a in range(2):
            share = sums[a, 2] / sums[2, 2]
            for b in range(4):
                sums[a, b] -= share * sums[2, b]
        angle = math.atan2(2 * sums[0, 1], sums[0, 0] - sums[1, 1]) / 2
        dx, dy, ahead, shown = 0.0, 0.0, 0.0, False
        for ex, ey in (math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle)):
            facing = ex * ex * sums[0, 0] + 2 * ex * ey * sums[0, 1] + ey * ey * sums[1, 1]
            step = ex * (guess_x - x) + ey * (guess_y - y)
            if facing > witnesses:
                step = (ex * sums[0, 3] + ey * sums[1, 3]) / facing
                ahead, shown = ahead + facing * (abs(ex) > 0.7), True
            dx, dy = dx + step * ex, dy + step * ey
        x, y = x + dx, y + dy
        yaw += (sums[2, 3] - sums[2, 0] * dx - sums[2, 1] * dy) / sums[2, 2]
    return x, y, yaw, agreeing * shown, ahead
