"""Chooses the centres of the regions.

A region is what a flood from its centre reaches within a box one tile wide. So no wall runs
through a region, and each side of a door has one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.planning.grid.all_goals import BLOCK
from gvf_nexting.planning.grid.cost_field import with_room
from gvf_nexting.planning.grid.moves import Cells, Moves, neighbour


def choose_centres(moves: Moves, limit: int) -> tuple[Cells, int]:
    """At most `limit` centres, and their tile's width in cells, which is as small as can be."""
    tile = max(math.ceil(math.sqrt(np.count_nonzero(moves.weights) / limit)), 1)
    while len(centres := _place_centres(moves, tile)) > limit:
        tile = max(tile + 1, int(tile * math.sqrt(len(centres) / limit)))
    return _in_compact_blocks(centres, moves.stride), tile


def _in_compact_blocks(cells: Cells, stride: int) -> Cells:
    """Halve along the longer side until each half is one block of the all-goals table."""
    if len(cells) <= BLOCK:
        return cells
    cells = cells[np.argsort(max(np.divmod(cells, stride), key=np.ptp), kind="stable")]
    halves = np.split(cells, [math.ceil(len(cells) / BLOCK) // 2 * BLOCK])
    return np.concatenate([_in_compact_blocks(half, stride) for half in halves])


@kernel
def _place_centres(moves: Moves, tile: int) -> Cells:
    """The middles of the tiles, and then the cells nearest them that are still in no region."""
    weights, stride = moves.weights, moves.stride
    height, half = len(weights) // stride, tile // 2
    flooded_from = np.zeros(len(weights), np.int32)
    stack = np.empty(min((2 * half + 1) ** 2, len(weights)), np.int64)
    centres, count = np.empty(1024, np.int64), np.int64(0)
    for rings in 0, half:
        for middle_row in range(1 + half, height + half, tile):
            for middle_col in range(1 + half, stride + half, tile):
                for ring in range(rings + 1):
                    for row in range(middle_row - ring, min(middle_row + ring + 1, height)):
                        step = 1 if abs(row - middle_row) == ring else 2 * ring
                        for col in range(
                            middle_col - ring, min(middle_col + ring + 1, stride), step
                        ):
                            cell = row * stride + col
                            if not weights[cell] or flooded_from[cell]:
                                continue
                            if _flood(moves, cell, half, flooded_from, stack):
                                centres = with_room(centres, count + 1)
                                centres[count] = cell
                                count += 1
    return centres[:count]


@lean_kernel
def _flood(
    moves: Moves, centre: int, half: int, flooded_from: NDArray[np.int32], stack: Cells
) -> bool:
    """Mark a region. False for a pocket with no way out of its box, which needs no centre."""
    stride = moves.stride
    centre_row, centre_col = divmod(centre, stride)
    stack[0], flooded_from[centre], size, opens = centre, centre, 1, False
    while size:
        size -= 1
        cell = stack[size]
        row, col = divmod(cell, stride)
        # With no corner cut, a diagonal move joins nothing that two straight ones do not.
        for direction in range(0, 8, 2):
            beside = neighbour(cell, direction, stride)
            if not moves.weights[beside] or flooded_from[beside] == centre:
                continue
            offset = row - centre_row if direction & 2 else col - centre_col
            if offset == (half if direction < 4 else -half):
                opens = True
            else:
                stack[size], flooded_from[beside] = beside, centre
                size += 1
    return opens
