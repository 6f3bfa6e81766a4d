"""The world value function that driving teaches, and the dynamics that it implies.

States are square tiles of the map frame. An action is a move: a tile's length at full speed, on
one of 16 headings. Its reward is minus the time taken, counted in moves. Each tile has values
Q[action, goal] for the 25 goals around it, and nothing else is kept but the weight behind them:

    Q[s, a, g]  ←  Q[s, a, g] + α·(r + V(s′, g) − Q[s, a, g])

V is the value on open floor, which is what the map promises. Holding it fixed keeps the values
of a tile consistent with each other, so its Bellman equations have an exact solution; the
planner's sweeps then carry what was inferred to every goal on the map.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.storage import State

TILE = 0.25  # metres
ACTIONS = 16
HEADINGS = np.exp(1j * math.tau * np.arange(ACTIONS) / ACTIONS)
REACH = 2  # tiles, from a state to its farthest goals
_STEPS = np.arange(-REACH, REACH + 1)
GOALS = (_STEPS[:, None] + 1j * _STEPS).ravel()  # as x + iy, in tiles from the state
FLOOR_VALUES = -np.abs(GOALS[:, None] - GOALS)  # V[s′, g]

# Q[g] = Σ p(s′)·V(s′, g) + r for every g, with Σ p = 1: linear in p and r, and the same matrix
# for every state and action.
_ONES = np.ones((len(GOALS), 1))
_SOLVER = np.linalg.inv(np.block([[FLOOR_VALUES, _ONES], [_ONES.T, np.zeros((1, 1))]]))

RECENCY = 0.6  # the weight left to a tile's older evidence each time it is driven on
FORGOTTEN = 0.01  # a weight too small to keep
FIRST_DELAY = 3.0  # moves per tile: one stall is worth a detour of about 3 m
ESCALATION = 4.0  # each further stall in the same place multiplies the delay
MAX_DELAY = 180.0
STALL_RADIUS, SAME_BARRIER = 0.55, 1.5  # metres

Tiles = NDArray[np.int64]  # (n, 2): a tile's x and y, in tiles from the map frame's origin


class Move(NamedTuple):
    """A tile's length of steady driving. Points and vectors are x + iy, in the map frame."""

    middle: complex
    asked: complex
    moved: complex
    seconds: float


class Stall(NamedTuple):
    contact: complex  # where the robot's front was
    heading: complex


class InferredDynamics(NamedTuple):
    """What follows each action that has been tried."""

    rows: NDArray[np.intp]  # into Experience.tiles
    actions: NDArray[np.intp]
    weights: Floats
    transitions: Floats  # (n, goals): the probability of ending on each nearby tile
    delays: Floats  # moves lost to being stuck


class Experience:
    """Local values, in map coordinates, whose weight halves in `half_life` seconds of driving."""

    def __init__(self, half_life: float) -> None:
        self._half_life = half_life
        self.tiles: Tiles = np.empty((0, 2), np.int64)
        self.values = np.empty((0, ACTIONS, len(GOALS)), np.float32)
        self.weights = np.empty((0, ACTIONS))

    def learn(self, events: list[Move | Stall]) -> None:
        seconds = sum(event.seconds for event in events if isinstance(event, Move))
        self.weights *= 0.5 ** (seconds / self._half_life)
        self.weights[self.weights < FORGOTTEN] = 0.0
        places = [_tiles_of(event) for event in events]
        rows = self._make_room([tile for tiles in places for tile in tiles])
        for event, tiles in zip(events, places, strict=True):
            if isinstance(event, Move):
                self._learn_move(rows[tiles[0]], event)
            else:
                self._learn_stall([rows[tile] for tile in tiles], event)

    def infer(self) -> InferredDynamics:
        """Solve the Bellman equations of every action tried, from the values alone."""
        rows, actions = np.nonzero(self.weights)
        transitions, delays = _solve(self.values[rows, actions])
        return InferredDynamics(rows, actions, self.weights[rows, actions], transitions, delays)

    def state(self) -> State:
        rows, actions = np.nonzero(self.weights)
        return {
            "tiles": self.tiles.copy(),
            "rows": rows,
            "actions": actions,
            "values": self.values[rows, actions],
            "weights": self.weights[rows, actions],
        }

    @classmethod
    def from_state(cls, state: State, half_life: float) -> "Experience":
        experience = cls(half_life)
        experience._make_room([(x, y) for x, y in state["tiles"].tolist()])
        experience.values[state["rows"], state["actions"]] = state["values"]
        experience.weights[state["rows"], state["actions"]] = state["weights"]
        return experience

    def _learn_move(self, row: int, move: Move) -> None:
        action = _nearest_action(move.asked)
        tried = np.flatnonzero(self.weights[row])
        if len(tried):  # driving over a tile disproves a stall on it
            _, delays = _solve(self.values[row, tried])
            self.weights[row, tried] *= np.where(delays > 0, 0.0, RECENCY)
        self.weights[row, action] += 1.0
        target = -1.0 + _floor_value(move.moved / move.asked * HEADINGS[action])
        values = self.values[row, action]
        values += (target - values) / self.weights[row, action]

    def _learn_stall(self, rows: list[int], stall: Stall) -> None:
        """A move that ends where it began, and costs more the more often it has happened there."""
        known = self.infer()
        centres = (self.tiles[known.rows] + 0.5) @ np.array([TILE, TILE * 1j])
        nearby = (known.delays > 0) & (np.abs(centres - stall.contact) < SAME_BARRIER)
        earlier = np.max(known.delays[nearby] * known.weights[nearby], initial=0.0)
        repeated = np.abs(centres[nearby] - stall.contact).min(initial=np.inf) < 0.75 * TILE
        delay = min(max(FIRST_DELAY, earlier * (ESCALATION if repeated else 1.0)), MAX_DELAY)
        self.weights[rows] = 0.0
        for where in (
            (known.rows[nearby], known.actions[nearby]),
            (rows, _nearest_action(stall.heading)),
        ):
            self.values[where] = -1.0 - delay + _floor_value(0j)
            self.weights[where] = 1.0

    def _make_room(self, wanted: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
        """Drop forgotten tiles and add the wanted ones. Returns each tile's row."""
        kept = self.weights.any(axis=1)
        rows = {(x, y): row for row, (x, y) in enumerate(self.tiles[kept].tolist())}
        for tile in wanted:
            rows.setdefault(tile, len(rows))
        added = (0, len(rows) - int(kept.sum()))
        self.tiles = np.array(list(rows), np.int64).reshape(-1, 2)
        self.values = np.pad(self.values[kept], (added, (0, 0), (0, 0)))
        self.weights = np.pad(self.weights[kept], (added, (0, 0)))
        return rows


def _solve(values: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Transition probabilities, and the time lost beyond the move itself."""
    solution = values.astype(np.float64) @ _SOLVER[:, :-1].T + _SOLVER[:, -1]
    delays = -1.0 - solution[:, -1]
    return solution[:, :-1], np.where(delays > 0.01, delays, 0.0)


def _floor_value(outcome: complex) -> Floats:
    """V(s′, ·) for a robot that ends between tiles: a mix of the four around it."""
    x, y = (min(max(axis, -REACH), REACH) for axis in (outcome.real, outcome.imag))
    shares = np.maximum(1 - np.abs(GOALS.real - x), 0) * np.maximum(1 - np.abs(GOALS.imag - y), 0)
    return np.asarray(shares @ FLOOR_VALUES)


def _nearest_action(direction: complex) -> int:
    return round(math.atan2(direction.imag, direction.real) / math.tau * ACTIONS) % ACTIONS


def _tiles_of(event: Move | Stall) -> list[tuple[int, int]]:
    centre = (event.middle if isinstance(event, Move) else event.contact) / TILE
    x, y = math.floor(centre.real), math.floor(centre.imag)
    if isinstance(event, Move):
        return [(x, y)]
    span = range(-math.ceil(STALL_RADIUS / TILE), math.ceil(STALL_RADIUS / TILE) + 1)
    return [
        (x + dx, y + dy)
        for dx in span
        for dy in span
        if abs(complex(x + dx + 0.5, y + dy + 0.5) - centre) <= STALL_RADIUS / TILE
    ]
