"""The ground that a simulated robot drives on: a map, and what the map doesn't show."""

import cmath
import enum
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.arrays import Points
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.grid.rays import cast_rays
from gvf_nexting.sim.cells import HIDDEN, VISIBLE, touched
from gvf_nexting.sim.people import Crowd


@dataclass(frozen=True)
class Box:
    x0: float
    y0: float
    x1: float
    y1: float

    def contains(self, x: Any, y: Any) -> Any:
        return (self.x0 <= x) & (x <= self.x1) & (self.y0 <= y) & (y <= self.y1)


@dataclass(frozen=True)
class Disc:
    x: float
    y: float
    radius: float

    def contains(self, x: Any, y: Any) -> Any:
        return (x - self.x) ** 2 + (y - self.y) ** 2 <= self.radius**2


Area = Box | Disc


@dataclass(frozen=True)
class Obstacle:
    """Solid, and seen by the lidar."""

    area: Area


@dataclass(frozen=True)
class Barrier:
    """Solid, and not seen by the lidar: glass, or a kerb."""

    area: Area


@dataclass(frozen=True)
class SlowPatch:
    """Ground on which the robot makes `factor` times the speed that it is asked for."""

    area: Area
    factor: float


@dataclass(frozen=True)
class Drift:
    """Ground that adds `velocity` (m/s, in the map's frame) to a robot driving over it."""

    area: Area
    velocity: tuple[float, float]


Feature = Obstacle | Barrier | SlowPatch | Drift


class Contact(enum.IntEnum):
    NONE = 0
    HIDDEN = HIDDEN
    VISIBLE = VISIBLE
    PERSON = enum.auto()


class World:
    """An occupancy grid (row 0 at the bottom, solid beyond its edge) with features on it."""

    def __init__(self, occupied: ArrayLike, resolution: float, origin: Pose = IDENTITY) -> None:
        self.occupied = np.array(occupied, dtype=bool, order="C")
        self.resolution, self.origin = float(resolution), Pose(*origin)
        self.features: list[Feature] = []
        self.crowd: Crowd | None = None
        self._map_in_grid = self.origin.inverse()
        self._paint()

    def add(self, feature: Feature) -> None:
        self.features.append(feature)
        self._paint()

    def remove(self, feature: Feature) -> None:
        self.features.remove(feature)
        self._paint()

    def cells(self, area: Area) -> NDArray[np.bool_]:
        """Whether each cell's centre lies in the area."""
        rows, cols = self.occupied.shape
        across = (np.arange(cols) + 0.5) * self.resolution
        up = (np.arange(rows)[:, None] + 0.5) * self.resolution
        x, y, yaw = self.origin
        if yaw == 0.0:  # keeps the coordinates one-dimensional, which is far quicker
            return np.asarray(area.contains(x + across, y + up))
        cos, sin = math.cos(yaw), math.sin(yaw)
        return np.asarray(area.contains(x + cos * across - sin * up, y + sin * across + cos * up))

    def speed_factor(self, x: float, y: float) -> float:
        patches = (f for f in self.features if isinstance(f, SlowPatch) and f.area.contains(x, y))
        return min((patch.factor for patch in patches), default=1.0)

    def drift(self, x: float, y: float) -> tuple[float, float]:
        drifts = (f for f in self.features if isinstance(f, Drift) and f.area.contains(x, y))
        return next((drift.velocity for drift in drifts), (0.0, 0.0))

    def contact(self, points: Points, radius: float) -> Contact:
        """What is solid within this distance of any of the points."""
        x, y, yaw = self._map_in_grid
        cells = (complex(x, y) + points * cmath.rect(1.0, yaw)) / self.resolution
        return Contact(touched(self._solid, cells, radius / self.resolution))

    def ranges(
        self, sensor: Pose, directions: NDArray[np.float64], reach: float, time: float = 0.0
    ) -> NDArray[np.float64]:
        """Metres to the nearest visible thing along each of the sensor's unit vectors, or inf."""
        col, row, yaw = self._in_cells(sensor)
        angles, cell = np.arctan2(directions[:, 1], directions[:, 0]), self.resolution
        ranges = cell * cast_rays(self._solid, VISIBLE, col, row, yaw + angles, reach / cell, True)
        if self.crowd:
            people = self.crowd.ranges(time, sensor.position, sensor.yaw + angles)
            ranges = np.minimum(ranges, np.where(people < reach, people, np.inf))
        return ranges

    def _in_cells(self, pose: Pose) -> tuple[float, float, float]:
        x, y, yaw = self._map_in_grid.compose(pose)
        return x / self.resolution, y / self.resolution, yaw

    def _paint(self) -> None:
        self._solid = self.occupied * np.uint8(VISIBLE)
        for feature in self.features:
            if isinstance(feature, Obstacle | Barrier):
                kind = VISIBLE if isinstance(feature, Obstacle) else HIDDEN
                self._solid[self.cells(feature.area) & (self._solid < kind)] = kind
