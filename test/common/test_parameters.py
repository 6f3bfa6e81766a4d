from dataclasses import dataclass, field
from typing import Literal

import pytest

from gvf_nexting import NextingError
from gvf_nexting.common import parameters


@dataclass(frozen=True)
class Part:
    signal: str
    count: int = 1


@dataclass(frozen=True)
class Example:
    rate: float | None = None
    horizons: tuple[float, ...] = (1.0,)
    mode: Literal["dense", "tiles"] = "dense"
    parts: dict[str, Part] = field(default_factory=dict)


def test_values_are_read_as_people_write_them():
    given = {"rate": 50, "horizons": "1e-3", "parts.a.signal": "x", "use_sim_time": True}
    settings = parameters.build(Example, given)
    assert settings == Example(50.0, (0.001,), parts={"a": Part("x")})
    assert parameters.build(Example, parameters.flatten(settings)) == settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"horizon": 1}, "did you mean horizons"),
        ({"rate": "fast"}, "must be a number"),
        ({"rate": True}, "must be a number"),
        ({"mode": "sparse"}, "one of dense, tiles"),
        ({"parts.a.count": 2}, "parts.a.signal is missing"),
        ({"parts.a.signal": "x", "parts.a.count": 1.5}, "whole number"),
        ({"parts": 3}, "group"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(NextingError, match=message):
        parameters.build(Example, given)


def test_a_file_gives_each_node_its_own_sections(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        "/**: {ros__parameters: {rate: 1}}\n"
        "robot: {nexting: {ros__parameters: {parts: {a: {signal: x}}}}}\n"
        "planner: {ros__parameters: {rate: 2}}\n"
    )
    assert parameters.read_file(path, "nexting") == {"rate": 1, "parts.a.signal": "x"}
    path.write_text("rate: 1")
    with pytest.raises(NextingError, match="ros__parameters"):
        parameters.read_file(path, "nexting")
