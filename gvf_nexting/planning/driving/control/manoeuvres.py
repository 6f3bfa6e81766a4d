"""The manoeuvres that are tried at each step.

A manoeuvre is a few legs, after which the robot rejoins the route. A leg is the time at which it
ends, a share of the top speed, and a heading in the robot's frame.
"""

import itertools

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.control.rollouts import TURN_ON_THE_SPOT

LEGS = 3
HANDICAP = 0.02  # seconds that a new manoeuvre must gain; more dithers less
LOOP = 1.0  # and more for each radian, to loop round when it could turn on the spot
VARIED, FRESH = 2000, 3000  # manoeuvres a second; more finds a way through a crowd sooner
_TURNS = 0.07, 0.18, 0.35, 0.6, 0.9, 1.3, 1.8, 2.5
_HEADINGS = 0.0, *(sign * turn for turn in _TURNS for sign in (1, -1))
_ROUTE = np.zeros((1, LEGS, 3))
_SWERVES = np.array(
    [
        [(seconds, speed, heading)] * LEGS
        for speed, heading, seconds in itertools.product(
            (1.0, 0.6, 0.3, 0.0), _HEADINGS, (0.45, 1.1, 2.1)
        )
    ]
)
_ALONE = np.concatenate([_ROUTE, _SWERVES])
_ALONE_HANDICAPS = np.append(0.0, HANDICAP * (1 + abs(_SWERVES[:, 0, 2])))
_SPEEDS = np.array([1.0, 1.0, 1.0, 1.0, 0.6, 0.3, 0.0, -0.5])


class Manoeuvres:
    """Offers manoeuvres with their handicaps. The first is always to follow the route."""

    def __init__(self, control_rate: float) -> None:
        self._varied, self._fresh = round(VARIED / control_rate), round(FRESH / control_rate)
        self._random = np.random.default_rng(0)
        self._origin, self._kept = np.zeros(3), _ROUTE[0] - (np.inf, 0.0, 0.0)

    def keep(self, chosen: Floats) -> None:
        self._kept = chosen + self._origin

    def alone(
        self, now: float, yaw: float, bearing: float, can_spin: bool
    ) -> tuple[Floats, Floats]:
        """One swerve to either side of the route's bearing is enough where nothing moves."""
        self._origin = np.array([now, 0.0, yaw])
        looping = LOOP * max(abs(bearing) - TURN_ON_THE_SPOT, 0.0) * (_ALONE[:, 0, 1] > 0)
        return _ALONE + np.array([0.0, 0.0, bearing]), _ALONE_HANDICAPS + can_spin * looping

    def in_company(
        self, now: float, yaw: float, bearing: float, reverse: bool
    ) -> tuple[Floats, Floats]:
        """The last choice, variations on it, and new ones: so a plan improves from step to step."""
        self._origin = np.array([now, 0.0, yaw])
        kept = self._kept - self._origin
        kept = kept[kept[:, 0] > 0]
        end = kept[-1, 0] if len(kept) else 0.0
        kept = np.vstack([kept, *[(end, 1.0, bearing)] * (LEGS - len(kept))])
        options = np.concatenate([_ROUTE, [kept], self._vary(kept), self._draw(bearing)])
        options[..., 1] = options[..., 1].clip(_SPEEDS.min() * reverse, 1.0)
        handicaps = np.full(len(options), 3 * HANDICAP)
        handicaps[:2] = 0.0
        return options, handicaps

    def _vary(self, kept: Floats) -> Floats:
        shape = self._varied, LEGS, 3
        sizes = self._random.uniform(0.1, 1.0, (self._varied, 1, 1)) * (0.6, 0.5, 0.7)
        changes = sizes * self._random.standard_normal(shape) * (self._random.random(shape) < 0.5)
        varied = kept + changes
        varied[..., 0] = np.maximum.accumulate(varied[..., 0], axis=1)
        return np.asarray(varied)

    def _draw(self, bearing: float) -> Floats:
        shape, random = (self._fresh, LEGS), self._random
        seconds = random.uniform(0.3, 2.0, shape) * (random.random(shape) < (1.0, 0.7, 0.4))
        headings = bearing + random.standard_normal(shape) * random.uniform(0.2, 1.5, (shape[0], 1))
        headings[::3] -= bearing  # some about the way that it faces
        return np.stack([seconds.cumsum(axis=1), random.choice(_SPEEDS, shape), headings], axis=2)
