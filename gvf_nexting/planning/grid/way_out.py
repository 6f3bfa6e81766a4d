"""The way from a cell that is too near an obstacle to the nearest one where the robot fits."""

import math

import numpy as np

from gvf_nexting.planning.grid.moves import PLAIN, Moves
from gvf_nexting.planning.grid.smoothing import Points, smooth
from gvf_nexting.planning.grid.sweeps import Column, descend
from gvf_nexting.planning.grid.terrain import Terrain, around


def way_out(terrain: Terrain, row: int, col: int, point: complex) -> tuple[Points, int] | None:
    """A line from `point`, in the free cell (row, col), and the flat cell where it ends.

    It never comes nearer an obstacle than it began. It is short and takes the nearest exit,
    whatever the goal, or else it could lead through a gap that is too narrow for the robot.
    """
    window = around(np.array(row), np.array(col), math.ceil(3 * terrain.radius) + 1)
    no_nearer = terrain.distance[window] >= terrain.distance[row, col]
    moves = Moves.on_plain_ground(no_nearer * np.uint8(PLAIN))
    top, left = window[0].start, window[1].start
    exit_rows, exit_cols = np.nonzero(terrain.weights[window])
    column = Column((exit_rows + 1) * moves.stride + exit_cols + 1, len(moves.weights))
    start = (row - top + 1) * moves.stride + col - left + 1
    if not column.settle(moves, start):
        return None
    route = descend(moves, column.costs, start)
    exit_row, exit_col = divmod(int(route[-1]), moves.stride)
    shift = complex(left, top)
    line = smooth(moves, route, point - shift, complex(exit_col, exit_row)) + shift
    return line, (exit_row + top) * terrain.moves.stride + exit_col + left
