"""The robot's outline, seen from above. Points are x + iy, in the robot's frame."""

import math
from typing import NamedTuple

import numpy as np
import yaml

from gvf_nexting.common.arrays import Floats, Points
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import inline_kernel, kernel

MAX_CORNERS = 64
MAX_RADIUS = 5.0  # metres; anything larger was surely given in other units
EXAMPLE = "[[0.45, 0.25], [0.45, -0.25], [-0.45, -0.25], [-0.45, 0.25]]"


class Footprint(NamedTuple):
    """All that lies within `padding` of a polygon. A circle's polygon is its centre alone."""

    corners: Points
    padding: float
    radius: float  # of the circle that it sweeps when it turns on the spot
    half_width: float  # of the lane that it sweeps when it drives straight

    @classmethod
    def circle(cls, radius: float) -> "Footprint":
        return cls(np.zeros(1, complex), float(radius), float(radius), float(radius))

    @classmethod
    def parse(cls, text: str) -> "Footprint":
        """From Nav2's string."""
        corners = _corners(text)
        radius = float(abs(corners).max(initial=0.0))
        if not 3 <= len(corners) <= MAX_CORNERS:
            problem = f"it has {len(corners)} corners, and needs from 3 to {MAX_CORNERS}"
        elif not radius <= MAX_RADIUS:
            problem = f"its corners must be in metres, and within {MAX_RADIUS:g} m of (0, 0)"
        elif _crosses_itself(corners):
            problem = "its sides cross; list the corners in order around the robot"
        elif not gaps(corners, 0.0, np.zeros(1, complex))[0] < 0:
            problem = "it must surround (0, 0), the point that the robot turns about"
        else:
            return cls(corners, 0.0, radius, float(abs(corners.imag).max()))
        raise NextingError(f"footprint is {text}; {problem}")

    @property
    def is_round(self) -> bool:
        return len(self.corners) == 1

    def outline(self, spacing: float) -> Points:
        """The corners, and points along the sides that are at most this far apart."""
        sides = zip(self.corners, np.roll(self.corners, -1), strict=True)
        return np.concatenate(
            [np.linspace(a, b, max(math.ceil(abs(b - a) / spacing), 1), False) for a, b in sides]
        )


@inline_kernel
def gap_to(corners: Points, point: complex) -> float:
    """The distance from a polygon to a point, which is negative inside it."""
    least, inside, start = np.inf, False, corners[-1]
    for end in corners:
        side, offset = end - start, point - start
        share = (offset * side.conjugate()).real / (side.real**2 + side.imag**2 + 1e-18)
        miss = offset - min(max(share, 0.0), 1.0) * side
        least = min(least, miss.real**2 + miss.imag**2)
        if (start.imag > point.imag) != (end.imag > point.imag):
            inside ^= (offset * side.conjugate()).imag * side.imag > 0
        start = end
    return -math.sqrt(least) if inside else math.sqrt(least)


@kernel
def gaps(corners: Points, padding: float, points: Points) -> Floats:
    """The distance from a footprint to each point, which is negative inside it."""
    found = np.empty(len(points))
    for i in range(len(points)):
        found[i] = gap_to(corners, points[i]) - padding
    return found


def _corners(text: str) -> Points:
    try:
        pairs = [complex(float(x), float(y)) for x, y in yaml.safe_load(text)]
    except (TypeError, ValueError, yaml.YAMLError):
        raise NextingError(
            f'footprint is {text}; it must be a list of corners [x, y], such as "{EXAMPLE}"'
        ) from None
    return np.array(list(dict.fromkeys(pairs)), complex)  # some repeat the first one at the end


def _crosses_itself(corners: Points) -> bool:
    sides = (np.roll(corners, -1) - corners)[:, None]
    left = ((corners - corners[:, None]) * sides.conj()).imag  # of each side, for each corner
    straddles = left * np.roll(left, -1, axis=1) < -1e-12
    return bool((straddles & straddles.T).any())
