"""The simulator node's settings."""

import math
from dataclasses import dataclass
from typing import Literal

from gvf_nexting.common.errors import NextingError
from gvf_nexting.sim.demo_world import DEMO_START


@dataclass(frozen=True)
class SimSettings:
    map_file: str = ""  # a map_server YAML file; empty is the demo's world
    start: tuple[float, ...] = tuple(DEMO_START)  # x, y and yaw on the map
    robot_radius: float = 0.2
    footprint: str = ""  # a polygon, as the planner takes it; overrides robot_radius
    people: str = ""  # who walk to and fro: "[[x0, y0, x1, y1, speed], ...]"
    seed: int = 0
    real_time_factor: float = 1.0
    cmd_vel_type: Literal["twist", "twist_stamped"] = "twist"

    def __post_init__(self) -> None:
        if len(self.start) != 3 or not all(map(math.isfinite, self.start)):
            raise NextingError(f"start is {list(self.start)}; it must be [x, y, yaw]")
        for name in ("robot_radius", "real_time_factor"):
            if not 0 < getattr(self, name) < math.inf:
                raise NextingError(f"{name} is {getattr(self, name)}; it must be above zero")
        if self.seed < 0:
            raise NextingError(f"seed is {self.seed}; it must be zero or more")
