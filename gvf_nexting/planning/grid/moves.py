"""The moves on a grid and their costs, in the form that kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel, lean_kernel

# Costs are whole numbers, so that a repair and a fresh sweep agree to the last bit.
STRAIGHT, DIAGONAL = 169, 239  # their ratio is √2 to five digits
UNREACHED = 2**32 - 1
PLAIN = 16  # the weight of a cell that is neither blocked (0) nor inflated (more)

# Direction k is k * 45° from the columns' axis towards the rows'.
COL_STEP = (1, 1, 0, -1, -1, -1, 0, 1)
ROW_STEP = (0, 1, 1, 1, 0, -1, -1, -1)
PLAIN_STEPS = np.array([[STRAIGHT, DIAGONAL] * 4], np.int32)

Cells = NDArray[np.int64]
Costs = NDArray[np.uint32]


class Moves(NamedTuple):
    """Leaving a cell in direction k costs `steps[ground[cell], k] * weights[cell] / PLAIN`.

    A cell is a flat index into rows of `stride`, with a blocked border all round.
    """

    weights: NDArray[np.uint8]
    ground: NDArray[np.int32]
    steps: NDArray[np.int32]
    stride: int

    @classmethod
    def on_plain_ground(cls, weights: NDArray[np.uint8]) -> "Moves":
        """From 2-D weights that have no border yet."""
        height, width = weights.shape
        bordered = np.zeros((height + 2, width + 2), np.uint8)
        bordered[1:-1, 1:-1] = weights
        return cls(bordered.ravel(), np.zeros(bordered.size, np.int32), PLAIN_STEPS, width + 2)

    def timed(self) -> "Moves":
        """The same moves at the cost of their time alone, with no inflation cost."""
        return self._replace(weights=np.minimum(self.weights, PLAIN))


@kernel
def neighbour(cell: int, direction: int, stride: int) -> int:
    return cell + COL_STEP[direction] + ROW_STEP[direction] * stride


@lean_kernel
def cost_via(moves: Moves, costs: Costs, cell: int, direction: int) -> int:
    """The cost to the goal after one move: minus Q(cell, goal, direction). No corner is cut."""
    weights, ground, steps, stride = moves
    weight = np.int64(weights[cell])
    beside = min(weights[cell + COL_STEP[direction]], weights[cell + ROW_STEP[direction] * stride])
    successor = neighbour(cell, direction, stride)
    blocked = (weight == 0) | (beside == 0) | (weights[successor] == 0)
    cost = costs[successor] + steps[ground[cell], direction] * weight // PLAIN
    return 2 * UNREACHED if blocked else int(cost)
