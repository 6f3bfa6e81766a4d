"""Each place keeps its own learning, in one file."""

from pathlib import Path

import numpy as np
import pytest

from gvf_nexting import OccupancyMap, PlannerSettings
from gvf_nexting.common import storage
from gvf_nexting.planning.driving.learning.attempts import Attempt
from gvf_nexting.planning.driving.learning.memory import MAX_PLACES, Memory
from gvf_nexting.planning.driving.learning.place import Place
from gvf_nexting.planning.driving.learning.regions import RegionGraph

STORED = Path(__file__).parents[1] / "stored"
HALL = RegionGraph(
    OccupancyMap(np.zeros((8, 200), np.int8), 0.25, (0, -1, 0)), np.ones((8, 200), bool)
)


def floor(number):
    return Place.of_points(np.random.default_rng(number).uniform(0, 30, (200, 2)))


def opened(path):
    return Memory(PlannerSettings(model_file=str(path)))


def stall(memory, place, *xs):
    memory.enter(place)
    memory.experience.bind(HALL)
    for x in xs:
        memory.experience.learn(Attempt(x + 0.1, x + 1.1, 20.0, 5.0, 0.0), set())


def stalls(memory, place):
    """Where stalls are known, to the nearest 10 m."""
    memory.enter(place)
    memory.experience.bind(HALL)
    return set(np.round(memory.hindrances().starts[:, 0], -1).tolist())


@pytest.mark.parametrize("restarts", [False, True])
def test_two_floors_by_turns(tmp_path, restarts):
    memory = opened(tmp_path / "model.npz")
    for number, x in (1, 10), (2, 20), (1, 30), (2, 40):
        stall(memory, floor(number), x)
        if restarts:
            memory.save()
            memory = opened(tmp_path / "model.npz")
    assert [stalls(memory, floor(n)) for n in (1, 2, 3)] == [{10, 30}, {20, 40}, set()]


def test_past_the_limit_the_place_where_least_was_learned_goes_with_a_warning(tmp_path):
    memory = opened(tmp_path / "model.npz")
    for number in range(MAX_PLACES + 1):
        assert not memory.warning
        stall(memory, floor(number), *([10] if number == 5 else [10, 20]))
    assert "forgotten" in memory.warning
    memory.save()
    known = [n for n in range(MAX_PLACES + 1) if stalls(opened(tmp_path / "model.npz"), floor(n))]
    assert set(range(MAX_PLACES + 1)) - set(known) == {5}


def test_a_truncated_file_gives_way_to_the_one_before_it(tmp_path):
    memory = opened(path := tmp_path / "model.npz")
    stall(memory, floor(1), 10)
    memory.save()
    storage.back_up(path)
    path.write_bytes(path.read_bytes()[:300])
    memory = opened(path)
    assert "model.npz.previous" in memory.warning
    assert stalls(memory, floor(1)) == {10}


def test_the_second_format_opens():
    memory = opened(STORED / "planner-model-2.npz")
    assert [stalls(memory, floor(number)) for number in (1, 2)] == [{10}, {20}]
