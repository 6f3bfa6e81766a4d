"""The two ends of a trip: where they lie on the grid, and why the robot cannot be there."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.failures import GoalBlocked, GoalOffMap, StartBlocked, StartOffMap
from gvf_nexting.planning.grid.cost_field import CostField, descend
from gvf_nexting.planning.grid.costmap import Costmap, around
from gvf_nexting.planning.grid.moves import PLAIN, Cells, Moves
from gvf_nexting.planning.grid.smoothing import Points, smooth
from gvf_nexting.planning.maps import UNKNOWN, OccupancyMap


class Endpoint(NamedTuple):
    row: int
    col: int
    cell: int  # flat, as in Moves
    point: complex  # on the bordered grid, as in smoothing
    x: float
    y: float

    def __str__(self) -> str:
        return f"({self.x:g}, {self.y:g})"


class Endpoints:
    """Single points are plain complex numbers here, since NumPy would take longer than a plan."""

    def __init__(self, occupancy: OccupancyMap, costmap: Costmap) -> None:
        self._map, self._costmap = occupancy, costmap
        self._robot_radius = costmap.radius * occupancy.resolution
        self._origin = complex(*occupancy.origin[:2])
        self._cell_side = cmath.rect(occupancy.resolution, occupancy.origin[2])

    def passable_cells(self, points: NDArray[np.float64]) -> Cells:
        """The flat cell of each point, or 0 where the robot does not fit."""
        rows, cols = self._map.cell_of(points)
        cells = np.where(self._map.contains(rows, cols), self._costmap.flatten(rows, cols), 0)
        return np.where(self._costmap.moves.weights[cells], cells, 0)

    def locate(self, position: Any, role: str) -> Endpoint:
        try:
            x, y = map(float, position)
        except (TypeError, ValueError):
            raise NextingError(f"the {role} must be two numbers, x and y, not {position}") from None
        offset = (complex(x, y) - self._origin) / self._cell_side
        height, width = self._map.shape
        if not (0 <= offset.real < width and 0 <= offset.imag < height):
            (left, bottom), (right, top) = self._map.corners().min(0), self._map.corners().max(0)
            raise (StartOffMap if role == "start" else GoalOffMap)(
                f"the {role} ({x:g}, {y:g}) is off the map, which spans x from {left:g} to "
                f"{right:g} and y from {bottom:g} to {top:g}"
            )
        row, col = int(offset.imag), int(offset.real)
        return Endpoint(row, col, (row + 1) * (width + 2) + col + 1, offset + (0.5 + 0.5j), x, y)

    def to_world(self, points: Points) -> NDArray[np.float64]:
        world = (points - (0.5 + 0.5j)) * self._cell_side + self._origin
        return world.view(np.float64).reshape(-1, 2)

    def leave(self, start: Endpoint) -> tuple[Points, int]:
        """The line from the start to a cell where the robot fits, and that cell.

        It never comes nearer an obstacle than it began. It is short and takes the nearest exit,
        whatever the goal, or else it could lead through a gap that is too narrow for the robot.
        """
        costmap, row, col = self._costmap, start.row, start.col
        if costmap.moves.weights[start.cell]:
            return np.array([start.point]), start.cell
        if not costmap.distance[row, col]:
            raise StartBlocked(f"the start {start} is {self._obstacle_at(start)}")
        window = around(np.array(row), np.array(col), math.ceil(3 * costmap.radius) + 1)
        no_nearer = costmap.distance[window] >= costmap.distance[row, col]
        moves = Moves.on_plain_ground(no_nearer * np.uint8(PLAIN))
        top, left = window[0].start, window[1].start
        exit_rows, exit_cols = np.nonzero(costmap.weights[window])
        field = CostField((exit_rows + 1) * moves.stride + exit_cols + 1, len(moves.weights))
        first = (row - top + 1) * moves.stride + col - left + 1
        if not field.settle(moves, first):
            raise StartBlocked(
                f"there is no room near the start {start} for a robot of radius "
                f"{self._robot_radius:g} m"
            )
        route = descend(moves, field.costs, first)
        exit_row, exit_col = divmod(int(route[-1]), moves.stride)
        shift = complex(left, top)
        line = smooth(moves, route, start.point - shift, complex(exit_col, exit_row)) + shift
        return line, (exit_row + top) * costmap.moves.stride + exit_col + left

    def arrive(self, position: ArrayLike, tolerance: float = 0.0) -> Endpoint:
        """The goal if the robot fits there, or else the nearest cell within `tolerance`."""
        if not tolerance >= 0:
            raise NextingError(f"tolerance must be 0 or more metres, not {tolerance}")
        goal = self.locate(position, "goal")
        if self._costmap.moves.weights[goal.cell]:
            return goal
        margin = math.ceil(min(tolerance / self._map.resolution, sum(self._map.shape)))
        window = around(np.array(goal.row), np.array(goal.col), margin)
        rows, cols = np.nonzero(self._costmap.weights[window])
        centres = self._map.centre_of(rows + window[0].start, cols + window[1].start)
        offsets = np.linalg.norm(centres - (goal.x, goal.y), axis=1)
        if (offsets <= tolerance).any():
            return self.locate(centres[offsets.argmin()], "goal")
        if distance := self._costmap.distance[goal.row, goal.col] * self._map.resolution:
            unknown = "" if self._costmap.allow_unknown else " or unknown space"
            raise GoalBlocked(
                f"the goal {goal} is {distance:.2g} m from an obstacle{unknown}, too close for a "
                f"robot of radius {self._robot_radius:g} m"
            )
        raise GoalBlocked(f"the goal {goal} is {self._obstacle_at(goal)}")

    def _obstacle_at(self, end: Endpoint) -> str:
        if self._map.cells[end.row, end.col] == UNKNOWN:
            return "in unknown space, which is closed unless allow_unknown is set"
        return "in an obstacle"
