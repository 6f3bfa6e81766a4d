"""A world value function over a map: routes and travel times between any two places."""

import contextlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.errors import NextingError, NoPath
from gvf_nexting.planning.failures import Unreachable
from gvf_nexting.planning.grid.cost_field import CostField, descend
from gvf_nexting.planning.grid.costmap import Costmap
from gvf_nexting.planning.grid.endpoints import Endpoints
from gvf_nexting.planning.grid.moves import STRAIGHT, UNREACHED, Cells
from gvf_nexting.planning.grid.regions import MAX_REGIONS, Regions
from gvf_nexting.planning.grid.smoothing import smooth, walk
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE, OCCUPIED, UNKNOWN, MapError, OccupancyMap, check_size

CACHE_BYTES = 64 << 20  # for the cost fields of recent goals; the latest is kept whatever its size


@dataclass(frozen=True, eq=False)
class Plan:
    points: NDArray[np.float64]  # (n, 2) from the start to the goal, at most a cell apart
    times: NDArray[np.float64]  # (n,) seconds from the start to each point
    length: float  # metres

    @property
    def eta(self) -> float:
        """Seconds from the start to the goal."""
        return float(self.times[-1])


class Planner:
    """Plans for a round robot that drives at `speed`. Use it from one thread at a time.

    Routes keep `robot_radius` from obstacles, and `clearance` more where that costs little.
    Unknown space is an obstacle unless `allow_unknown` is set.
    """

    def __init__(
        self,
        occupancy: OccupancyMap,
        *,
        robot_radius: float = 0.2,
        clearance: float = 0.3,
        speed: float = 0.22,
        allow_unknown: bool = False,
        max_regions: int = 5000,
    ) -> None:
        for name, metres in ("robot_radius", robot_radius), ("clearance", clearance):
            if not 0 <= metres < math.inf:
                raise NextingError(f"{name} must be 0 or more metres, not {metres}")
        if not 0 < speed < math.inf:
            raise NextingError(f"speed must be above 0 metres a second, not {speed}")
        if not 1 <= max_regions <= MAX_REGIONS:
            raise NextingError(f"max_regions must be from 1 to {MAX_REGIONS:,}, not {max_regions}")
        self.map = replace(occupancy, cells=np.array(occupancy.cells, np.int8, order="C"))
        self.robot_radius, self.clearance, self.speed = robot_radius, clearance, speed
        self.allow_unknown = allow_unknown
        size = occupancy.resolution
        self._costmap = Costmap(
            self.map.cells, robot_radius / size, clearance / size, allow_unknown
        )
        self._ends = Endpoints(self.map, self._costmap)
        self._fields: dict[int, CostField] = {}  # by goal, the least recently used first
        self._max_regions = max_regions
        self._regions: Regions | None = None

    @classmethod
    def from_map(cls, path: str | Path, robot_radius: float = 0.2, **options: Any) -> "Planner":
        """From a map_server YAML file or a Moving AI `.map`."""
        return cls(read_map(path), robot_radius=robot_radius, **options)

    @classmethod
    def from_grid(
        cls,
        free: ArrayLike,
        resolution: float = 1.0,
        robot_radius: float = 0.0,
        clearance: float = 0.0,
        *,
        origin: tuple[float, float, float] = (0.0, 0.0, 0.0),
        **options: Any,
    ) -> "Planner":
        """From a boolean array that is True where a cell is free."""
        free = np.asarray(free)
        if free.ndim == 2:
            check_size(*free.shape)
        if free.dtype != np.bool_ and not np.isin(free, (0, 1)).all():
            raise MapError("free must be boolean: True for a free cell, False for an obstacle")
        cells = np.where(free, np.int8(FREE), np.int8(OCCUPIED))
        occupancy = OccupancyMap(cells, resolution, origin)
        return cls(occupancy, robot_radius=robot_radius, clearance=clearance, **options)

    @property
    def passable(self) -> NDArray[np.bool_]:
        """Whether the robot fits at each cell's centre."""
        return self._costmap.weights > 0

    @property
    def obstacle_distance(self) -> NDArray[np.float32]:
        """Metres from each cell's centre to an obstacle, capped just past radius plus clearance."""
        return self._costmap.distance * np.float32(self.map.resolution)

    @property
    def regions(self) -> Regions:
        """The coarse graph behind `eta`, built or repaired on first use."""
        if self._regions is None or self._regions.changed_tiles.any():
            self._regions = Regions(self._costmap.moves.timed(), self._max_regions, self._regions)
        return self._regions

    def plan(self, start: ArrayLike, goal: ArrayLike, *, tolerance: float = 0.0) -> Plan:
        """The best route, or NoPath. A goal with no room may move by up to `tolerance` metres."""
        source = self._ends.locate(start, "start")
        escape, cell = self._ends.leave(source)
        target = self._ends.arrive(goal, tolerance)
        moves, field = self._costmap.moves, self._field(target.cell)
        if not field.settle(moves, cell):
            unknown = "" if self.allow_unknown else " through known space"
            raise Unreachable(
                f"no route{unknown} from {source} to {target} is wide enough for a robot of "
                f"radius {self.robot_radius:g} m"
            )
        route = descend(moves, field.costs, cell)
        corners = smooth(moves, route, complex(escape[-1]), target.point)
        points, times, length = walk(moves, np.concatenate([escape, corners]))
        world = self._ends.to_world(points)
        world[0], world[-1] = (source.x, source.y), (target.x, target.y)
        size = self.map.resolution
        return Plan(world, times * (size / self.speed), length * size)

    def eta(self, starts: ArrayLike, goals: ArrayLike) -> NDArray[np.float64]:
        """Seconds from each of (n, 2) starts to each of (m, 2) goals; inf where no plan exists."""
        starts, goals = _points(starts, "starts"), _points(goals, "goals")
        sources, targets = (
            self._ends.passable_cells(starts),
            self._ends.passable_cells(goals),
        )
        escapes = np.zeros(len(starts))
        for index in np.flatnonzero(sources == 0):
            with contextlib.suppress(NoPath):
                line, sources[index] = self._ends.leave(self._ends.locate(starts[index], "start"))
                escapes[index] = walk(self._costmap.moves, line)[1][-1]
        cells = np.full((len(starts), len(goals)), np.inf)
        costs = self.regions.between(sources[sources > 0], targets[targets > 0])
        cells[np.ix_(sources > 0, targets > 0)] = costs / STRAIGHT
        cells += escapes[:, None]
        cells *= self.map.resolution / self.speed
        return cells

    def best_goal(self, start: ArrayLike, goals: ArrayLike, rewards: ArrayLike = 0.0) -> int:
        """The index of the goal with the most reward, in seconds, less its travel time."""
        source = self._ends.locate(start, "start")
        self._ends.leave(source)
        goals, rewards = _points(goals, "goals"), np.asarray(rewards, np.float64)
        if rewards.shape not in ((), (len(goals),)) or not np.isfinite(rewards).all():
            raise NextingError(f"rewards must be {len(goals)} finite numbers, one for each goal")
        values = rewards - self.eta((source.x, source.y), goals)[0]
        if not np.isfinite(values).any():
            raise Unreachable(f"none of the {len(goals)} goals can be reached from {source}")
        return int(values.argmax())

    def travel_times(self, goal: ArrayLike) -> NDArray[np.float32]:
        """Seconds from every cell to `goal` by the fastest way; inf where there is none."""
        target = self._ends.arrive(goal)
        moves = self._costmap.moves.timed()
        field = CostField(np.array([target.cell]), len(moves.weights))
        field.settle(moves)
        costs = self._costmap.unflatten(field.costs)
        seconds = costs.astype(np.float32)
        seconds *= self.map.resolution / self.speed / STRAIGHT
        seconds[costs == UNREACHED] = np.inf
        return seconds

    def update(self, rows: ArrayLike, cols: ArrayLike, states: ArrayLike) -> None:
        """Set cells to FREE, OCCUPIED or UNKNOWN, or by a boolean that is True for occupied."""
        rows, cols = self._cells(rows, cols)
        states = np.asarray(states)
        if states.dtype == np.bool_:
            states = np.where(states, OCCUPIED, FREE)
        valid = (states == FREE) | (states == OCCUPIED) | (states == UNKNOWN)
        if states.size not in (1, len(rows)) or not valid.all():
            raise NextingError(
                f"states must be {FREE} (free), {OCCUPIED} (occupied) or {UNKNOWN} (unknown): "
                "one in all, or one for each cell"
            )
        self._repair(self._costmap.update(rows, cols, states.astype(np.int8).ravel()))

    def set_pace(self, rows: ArrayLike, cols: ArrayLike, pace: ArrayLike) -> None:
        """Multiply the time it takes to leave these cells, and reset every other cell's to 1.

        `pace` is one number, one for each cell, or (cells, 8) with one for each direction: k is
        k * 45° from the map's x axis. It is clipped to the range from 0.1 to 10,000.
        """
        rows, cols = self._cells(rows, cols)
        pace = np.asarray(pace, np.float64)
        if pace.shape not in ((), (len(rows),), (len(rows), 8)) or not (pace > 0).all():
            raise NextingError("pace must be above 0, and of shape (), (cells,) or (cells, 8)")
        pace = np.broadcast_to(pace if pace.ndim == 2 else pace[..., None], (len(rows), 8))
        self._repair(self._costmap.set_pace(rows, cols, pace))

    def _repair(self, changed: Cells) -> None:
        if len(changed):
            if self._regions is not None:
                self._regions.note_changes(changed)
            fields = self._fields.items()
            self._fields = {goal: each for goal, each in fields if each.note_changes(changed)}

    def _field(self, goal: int) -> CostField:
        field = self._fields.pop(goal, None)
        if field is None:
            size = len(self._costmap.moves.weights)
            while self._fields and 4 * size * (len(self._fields) + 1) > CACHE_BYTES:
                del self._fields[next(iter(self._fields))]
            field = CostField(np.array([goal]), size)
        self._fields[goal] = field
        return field

    def _cells(self, rows: ArrayLike, cols: ArrayLike) -> tuple[Cells, Cells]:
        rows, cols = np.ravel(rows), np.ravel(cols)
        whole = not len(rows) or {rows.dtype.kind, cols.dtype.kind} <= {"i", "u"}
        if len(rows) != len(cols) or not whole or not self.map.contains(rows, cols).all():
            raise NextingError(
                f"rows and cols must be equally many whole numbers, within {self.map.shape}"
            )
        return rows.astype(np.int64), cols.astype(np.int64)


def _points(values: ArrayLike, name: str) -> NDArray[np.float64]:
    with contextlib.suppress(TypeError, ValueError):
        points = np.asarray(values, np.float64)
        if points.ndim <= 2 and (points.shape[-1:] == (2,) or not points.size):
            if not np.isfinite(points).all():
                raise NextingError(f"{name} must be finite, but have NaN or infinity")
            return points.reshape(-1, 2)
    raise NextingError(f"{name} must be points (x, y), in an array of shape (n, 2)")
