"""A planner's grid, built from the map, the lidar's obstacles and the tolls of what was learned."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.learning.regions import RegionGraph
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from gvf_nexting.planning.planner import Planner

MARGIN = 0.03  # metres that plans add to the radius, to stay outside the collision monitor
STALL_RADIUS, SAME_BARRIER = 0.55, 1.5  # metres
STALL_PACE = 3.0  # one stall is worth a detour of about 3 m
ESCALATION = 4.0  # each further stall in the same place multiplies that
MAPLESS_RESOLUTION = 0.05
MAPLESS_BORDER = 2.0  # metres of open floor around everything, so that there is a way round it


class Layers:
    """Keeps a Planner in step with what is laid over its map."""

    def __init__(
        self, base: OccupancyMap, settings: PlannerSettings, margin: float = MARGIN
    ) -> None:
        self.base, self._radius = base, settings.robot_radius + margin
        self._settings, self._margin = settings, margin
        self.planner = Planner(
            base,
            robot_radius=self._radius,
            clearance=settings.clearance,
            speed=settings.max_speed,
            allow_unknown=settings.allow_unknown,
        )
        self._changed: NDArray[np.intp] = np.empty(0, np.intp)  # flat cells that differ from base
        self._paced = False

    @classmethod
    def around(cls, points: Floats, settings: PlannerSettings) -> "Layers":
        """Open floor for a robot with no map, with room to spare so that it seldom has to grow."""
        border = 3 * MAPLESS_BORDER + 2 * settings.robot_radius
        low, high = np.floor(points.min(axis=0) - border), np.ceil(points.max(axis=0) + border)
        width, height = np.round((high - low) / MAPLESS_RESOLUTION).astype(int)
        cells = np.full((height, width), FREE, np.int8)
        floor = OccupancyMap(cells, MAPLESS_RESOLUTION, (low[0], low[1], 0.0))
        return cls(floor, settings, margin=0.0)  # a return fills its whole cell: margin enough

    @cached_property
    def tight(self) -> "Layers":
        """The same with no margin, for a gap that noise makes look narrower than it is."""
        return Layers(self.base, self._settings, margin=0.0) if self._margin else self

    def surrounds(self, points: Floats) -> bool:
        corners, border = self.base.corners(), MAPLESS_BORDER + 2 * self._radius
        return bool(((points > corners[0] + border) & (points < corners[2] - border)).all())

    def has_room(self, points: Floats, tolerance: float) -> NDArray[np.bool_]:
        """Whether the robot fits at each point, or about this near it."""
        around = tolerance * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
        rows, cols = self.base.cell_of(points[:, None] + around)
        inside = self.base.contains(rows, cols)
        return np.asarray(
            (self.planner.passable[rows * inside, cols * inside] & inside).any(axis=1)
        )

    def lay_obstacles(self, points: Floats, robot: Pose) -> None:
        """Replace the obstacles. Where the robot stands is free, unless it is a mapped wall."""
        occupied = self._flat(points)
        occupied = occupied[~np.isin(occupied, self._flat(np.array([robot[:2]])))]
        under = self._flat(self._disc(self._radius + self.base.resolution) + robot[:2])
        under = under[self.base.cells.flat[under] == UNKNOWN]

        cells = np.unique(np.concatenate([self._changed, under, occupied]))
        states = self.base.cells.flat[cells]
        states[np.searchsorted(cells, under)] = FREE
        states[np.searchsorted(cells, occupied)] = OCCUPIED
        rows, cols = np.unravel_index(cells, self.base.shape)
        self.planner.update(rows, cols, states)
        self._changed = np.concatenate([under, occupied])

    def lay_tolls(self, graph: RegionGraph, tolls: Floats, stalls: NDArray[np.complex128]) -> None:
        """Charge for actions, and for going near where the robot has stalled on this trip."""
        if not (self._paced or tolls.any() or len(stalls)):
            return
        parts = [graph.borders(tolls)]
        gaps = np.abs(stalls[:, None] - stalls)
        repeats = (gaps < STALL_RADIUS / 2).sum(axis=1) - 1
        for stall, near in zip(stalls, gaps < SAME_BARRIER, strict=True):
            cells = self._flat(self._disc(STALL_RADIUS) + np.array([stall.real, stall.imag]))
            pace = 1 + STALL_PACE * ESCALATION ** min(repeats[near].max(), 3)
            parts.append((*np.divmod(cells, self.base.shape[1]), np.full((len(cells), 8), pace)))
        rows, cols, paces = map(np.concatenate, zip(*parts, strict=True))
        self.planner.set_pace(rows, cols, paces)
        self._paced = len(rows) > 0

    def _disc(self, radius: float) -> Floats:
        """Points close enough together to land in every cell, however the map is turned."""
        steps = np.arange(-radius, radius, self.base.resolution / 2)
        square = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        return np.asarray(square[np.hypot(*square.T) <= radius])

    def _flat(self, points: Floats) -> NDArray[np.intp]:
        rows, cols = self.base.cell_of(points)
        return np.asarray((rows * self.base.shape[1] + cols)[self.base.contains(rows, cols)])
