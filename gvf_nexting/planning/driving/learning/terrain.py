"""From learned values to the time that each way across each tile takes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import keys_of, squares_of
from gvf_nexting.planning.driving.learning.experience import (
    ACTIONS,
    FLOOR_VALUES,
    GOALS,
    HEADINGS,
    REACH,
    Experience,
    Tiles,
)

NOISE = 0.18  # a share of full speed; smaller departures from the usual are ignored
MIN_SPEED = 0.05  # likewise a share: a way that looks impossible is only very slow
SURE = 0.25  # the weight from which evidence counts in full
NEAR, FAR = 2.5, 4.5  # tiles: evidence holds in full up to the first, and not beyond the second
DRIFT_DOUBT = 0.05  # slowness on one heading is put down to the floor, not to a head-on drift
USUAL_PRIOR = 40  # imagined moves at full speed, so that a first slow patch is not taken as usual

_SPAN = np.arange(-int(FAR), int(FAR) + 1)
_OFFSETS = np.array([(x, y) for x in _SPAN for y in _SPAN if np.hypot(x, y) < FAR])


class Terrain(NamedTuple):
    """The tiles on which travel takes other than the usual time."""

    tiles: Tiles
    pace: Floats  # (tiles, ACTIONS): time to cross on each heading, over the usual time
    usual_speed: float = 1.0  # the share of its commanded speed that the robot makes elsewhere


OPEN_FLOOR = Terrain(np.empty((0, 2), np.int64), np.empty((0, ACTIONS)))


def pace_of(traction: Floats, drift: NDArray[np.complex128]) -> Floats:
    """The pace on each heading for a robot that steers into the drift to hold its course."""
    relative = drift[:, None] / HEADINGS
    spare = traction[:, None] ** 2 - relative.imag**2
    speed = np.where(spare > 0, relative.real + np.sqrt(np.abs(spare)), 0.0)
    return np.asarray(1 / np.clip(speed, MIN_SPEED, 2.0))


def infer_terrain(experience: Experience) -> Terrain:
    """Explain the inferred transitions by traction and drift, which hold for untried moves too."""
    rows, actions, weights, transitions, delays = experience.infer()
    free = delays == 0
    heading, outcome = HEADINGS[actions[free]], transitions[free] @ GOALS
    usual = _usual_speed((outcome / heading).real)
    outcome = outcome / usual
    noise = _noise(np.abs(outcome - heading))
    tiles, means, confidence = _pool(
        experience.tiles[rows[free]],
        weights[free],
        np.column_stack([heading, outcome, outcome / heading]),
        unusual=np.abs(outcome - heading) > noise,
    )
    # Least squares for outcome = traction·heading + drift, with a ridge on the drift.
    heading, outcome, ahead = means.T
    shrink = 1 / (1 + DRIFT_DOUBT)
    traction = (ahead - shrink * outcome * heading.conj()).real / (1 - shrink * abs(heading) ** 2)
    traction = np.clip(traction, MIN_SPEED, 1.0)
    drift = shrink * (outcome - traction * heading)
    confidence *= 1 - traction + np.abs(drift) > noise
    pace = pace_of(1 + confidence * (traction - 1), confidence * drift)
    stalls = np.outer((delays * weights)[~free], np.ones(ACTIONS))
    return _assemble(tiles, pace, experience.tiles[rows[~free]], stalls, usual)


def read_terrain(experience: Experience) -> Terrain:
    """With no inference: each value speaks only for the heading on which it was learned."""
    rows, actions = np.nonzero(experience.weights)
    weights = experience.weights[rows, actions]
    goals = np.abs(GOALS - REACH * HEADINGS[actions, None]).argmin(axis=1)
    standing_still = FLOOR_VALUES[len(GOALS) // 2, goals] - 1
    on_open_floor = -np.abs(GOALS[goals] - HEADINGS[actions]) - 1
    gain = experience.values[rows, actions, goals] - standing_still
    speed, free = gain / (on_open_floor - standing_still), gain > -1
    usual = _usual_speed(speed[free])
    alike = (HEADINGS[actions, None] / HEADINGS).real > 0.9  # the next heading on either side
    loss = 1 - speed[free] / usual
    noise = _noise(np.abs(loss))
    tiles, means, confidence = _pool(
        experience.tiles[rows[free]],
        weights[free],
        np.hstack([alike[free] * loss[:, None], alike[free]]),
        unusual=np.abs(loss) > noise,
    )
    losses = confidence[:, None] * means[:, :ACTIONS] / np.maximum(means[:, ACTIONS:], 1e-12)
    pace = 1 / np.clip(1 - losses * (np.abs(losses) > noise), MIN_SPEED, 2.0)
    stalls = alike[~free] * (-gain * weights)[~free, None]
    return _assemble(tiles, pace, experience.tiles[rows[~free]], stalls, usual)


def _usual_speed(speeds: Floats) -> float:
    """A robot that is slow everywhere must not take every floor it has yet to try for faster."""
    return max(float(np.median(np.concatenate([speeds, np.ones(USUAL_PRIOR)]))), MIN_SPEED)


def _noise(departures: Floats) -> float:
    """The departure from the usual that this robot's localisation could produce by itself."""
    return max(2.5 * float(np.median(np.concatenate([departures, np.zeros(USUAL_PRIOR)]))), NOISE)


def _pool(
    tiles: Tiles, weights: Floats, evidence: NDArray[np.inexact], unusual: NDArray[np.bool_]
) -> tuple[Tiles, NDArray[np.inexact], Floats]:
    """Around unusual evidence: the tiles, the mean of the evidence nearest each, and its trust."""
    sources, which = np.unique(keys_of(tiles), return_inverse=True)
    sums = np.zeros((len(sources), evidence.shape[1] + 1), evidence.dtype)
    np.add.at(sums, which, weights[:, None] * np.column_stack([evidence, np.ones(len(tiles))]))
    trust = np.minimum(sums[:, -1].real / SURE, 1.0)

    targets = np.unique(keys_of(tiles[unusual])[:, None] + keys_of(_OFFSETS))
    pooled, confidence = np.zeros((len(targets), sums.shape[1]), sums.dtype), np.zeros(len(targets))
    for offset, distance in zip(keys_of(_OFFSETS), np.hypot(*_OFFSETS.T), strict=True):
        source = np.searchsorted(sources, targets + offset) % max(len(sources), 1)
        found = np.flatnonzero(sources[source] == targets + offset)
        pooled[found] += np.exp(-(distance**2) / 2) * sums[source[found]]
        taper = min((FAR - distance) / (FAR - NEAR), 1.0)
        confidence[found] = np.maximum(confidence[found], taper * trust[source[found]])
    return squares_of(targets), pooled[:, :-1] / pooled[:, -1:], confidence


def _assemble(tiles: Tiles, pace: Floats, stalled: Tiles, delays: Floats, usual: float) -> Terrain:
    keys, which = np.unique(keys_of(np.concatenate([tiles, stalled])), return_inverse=True)
    total, worst = np.ones((len(keys), ACTIONS)), np.zeros((len(keys), ACTIONS))
    total[which[: len(tiles)]] = pace
    np.maximum.at(worst, which[len(tiles) :], delays)
    total += worst
    kept = np.abs(total - 1).max(axis=1, initial=0.0) > 0.02
    return Terrain(squares_of(keys[kept]), total[kept], usual)
