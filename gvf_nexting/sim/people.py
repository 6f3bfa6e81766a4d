"""People who walk their own ways, and take no notice of the robot. Places are x + iy."""

import math
from dataclasses import dataclass

import numpy as np
import yaml

from gvf_nexting.common.arrays import Floats, Points
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import kernel

PERIOD = 0.2  # seconds between the places of a made-up walk
ROUND = 3600.0  # seconds after which people who pace are all back where they began


@dataclass(frozen=True, eq=False)
class Crowd:
    """`places[frame, person]` is NaN while that person is away. After the last frame it repeats."""

    places: Points
    period: float = PERIOD
    radius: float = 0.25

    @classmethod
    def walking(cls, corners: list[complex], speed: float) -> "Crowd":
        """One person, who goes round these corners again and again."""
        loop = np.array([*corners, corners[0]])
        times = np.append(0.0, abs(np.diff(loop)).cumsum()) / speed
        return cls(np.interp(np.arange(0.0, times[-1], PERIOD), times, loop)[:, None])

    @classmethod
    def pacing(cls, text: str) -> "Crowd":
        """People who walk to and fro, from "[[x0, y0, x1, y1, speed], ...]"."""
        try:
            x0, y0, x1, y1, speed = np.array(yaml.safe_load(text), float, ndmin=2).T
            if not (np.isfinite(x0 + y0 + x1 + y1 + speed) & (speed >= 0)).all():
                raise ValueError
        except (TypeError, ValueError, yaml.YAMLError):
            raise NextingError(
                f'people is {text}; it must be "[[x0, y0, x1, y1, speed], ...]", in m and m/s'
            ) from None
        start, way = x0 + 1j * y0, x1 - x0 + 1j * (y1 - y0)
        laps = np.rint(ROUND * speed / (2 * abs(way) + 1e-9))
        phases = np.outer(np.arange(0.0, ROUND, PERIOD) / ROUND, laps) % 1
        return cls(start + way * (1 - abs(2 * phases - 1)))

    @classmethod
    def crossing(
        cls, middle: complex, side: float, count: int, seconds: float, seed: int
    ) -> "Crowd":
        """People who cross a square from all sides, about `count` of them within it at a time.

        Each has a pace of their own, meanders, and may stop for a while.
        """
        rng, frames = np.random.default_rng(seed), round(seconds / PERIOD)
        inside, walks = 0.0, []
        while inside < count * frames:
            walk = _walk(rng, side)[:frames]
            inside += np.count_nonzero(np.maximum(abs(walk.real), abs(walk.imag)) < side / 2)
            away = np.full(frames - len(walk), np.nan)
            walks.append(np.roll(np.append(middle + walk, away), rng.integers(frames)))
        return cls(np.column_stack(walks))

    def at(self, time: float) -> Points:
        """Where everyone is."""
        frame, share = divmod(time / self.period, 1.0)
        before, after = (self.places[(int(frame) + k) % len(self.places)] for k in (0, 1))
        return np.asarray(before + share * (after - before))

    def ranges(self, time: float, sensor: complex, bearings: Floats) -> Floats:
        """Metres to the nearest person on each bearing, or inf."""
        places = self.at(time)
        return _ranges(places[~np.isnan(places)] - sensor, self.radius, bearings)


def _walk(rng: np.random.Generator, side: float) -> Points:
    """Through a square about zero, from well outside it."""
    heading, pace = rng.uniform(0, math.tau), np.clip(rng.normal(1.2, 0.25), 0.5, 1.8)
    count = round(1.9 * side / pace / PERIOD)
    times = np.arange(count) * PERIOD

    def wobble(size: float) -> Floats:
        waves = np.sin(np.outer(times, rng.uniform(0.3, 1.5, 3)) + rng.uniform(0, math.tau, 3))
        return np.asarray(size * waves.sum(axis=1) / math.sqrt(1.5))

    speeds = pace * (1 + wobble(0.08))
    if rng.random() < 0.15:
        speeds *= np.clip(abs(times - rng.uniform(0, times[-1])) - rng.uniform(0.5, 2.0), 0, 1)
    walk = np.cumsum(speeds * np.exp(1j * wobble(0.12))) * PERIOD
    walk += complex(-0.95 * side, rng.uniform(-0.7, 0.7) * side)
    return np.asarray(walk * np.exp(1j * heading))


@kernel
def _ranges(centres: Points, radius: float, bearings: Floats) -> Floats:
    ranges = np.full(len(bearings), np.inf)
    for i in range(len(bearings)):
        back = complex(math.cos(bearings[i]), -math.sin(bearings[i]))
        for centre in centres:
            seen = centre * back
            if abs(seen.imag) < radius and seen.real > 0:
                ranges[i] = min(ranges[i], max(seen.real - math.sqrt(radius**2 - seen.imag**2), 0))
    return ranges
