"""The planner node's settings."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.footprint import Footprint

_POSITIVE = (
    "robot_radius",
    "max_speed",
    "max_turn_rate",
    "max_acceleration",
    "max_turn_acceleration",
    "goal_tolerance",
    "heading_tolerance",
    "control_rate",
    "odometry_timeout",
    "scan_timeout",
    "transform_timeout",
    "patience",
    "memory",
    "save_period",
)
MIN_CONTROL_RATE = 5.0  # Hz: any slower, and a stall could not be caught within a second


@dataclass(frozen=True)
class PlannerSettings:
    """Metres, radians and seconds. The defaults suit a TurtleBot."""

    map_file: str = ""  # a map_server YAML file; empty takes the map from its topic
    use_map: bool = True  # false builds the world from the lidar, with unknown space open
    allow_unknown: bool = False  # whether plans may cross what the map marks as unknown
    robot_radius: float = 0.2  # of a circle about the turning centre that holds the whole robot
    footprint: str = ""  # corners "[[x, y], ...]", as in Nav2; sets robot_radius to half its width
    clearance: float = 0.3  # room that plans prefer to leave beyond the radius
    use_lidar: bool = True  # false drives blind, trusting the map alone

    max_speed: float = 0.22
    max_turn_rate: float = 1.0
    max_acceleration: float = 0.5  # also the braking that the stopping distance counts on
    max_turn_acceleration: float = 2.0
    goal_tolerance: float = 0.1
    heading_tolerance: float = 0.1
    control_rate: float = 20.0  # Hz

    odometry_timeout: float = 0.5  # older odometry stops the robot
    scan_timeout: float = 0.6  # so does an older scan
    transform_timeout: float = 1.0  # and an older transform
    patience: float = 20.0  # a goal fails after this long with no progress

    learning: bool = True  # learn from driving what the map does not show
    inference: bool = True  # false plans on the learned values without inferring dynamics
    memory: float = 1800.0  # seconds of driving in which evidence loses half its weight
    model_file: str = ""  # where what was learned is saved, and loaded from at start
    save_period: float = 60.0

    map_frame: str = "map"
    cmd_vel_type: Literal["auto", "twist", "twist_stamped"] = "auto"

    @cached_property
    def body(self) -> Footprint:
        """The polygon, or else the circle. As in Nav2, "[]" is no polygon."""
        if self.footprint.strip() in ("", "[]"):
            return Footprint.circle(self.robot_radius)
        return Footprint.parse(self.footprint)

    def __post_init__(self) -> None:
        object.__setattr__(self, "robot_radius", self.body.half_width)  # which routes must clear
        for name in _POSITIVE:
            if not 0 < getattr(self, name) < math.inf:
                raise NextingError(f"{name} is {getattr(self, name)}; it must be above zero")
        if not 0 <= self.clearance < math.inf:
            raise NextingError(f"clearance is {self.clearance}; it must be zero or more")
        if self.control_rate < MIN_CONTROL_RATE:
            raise NextingError(
                f"control_rate is {self.control_rate}; "
                f"stopping in time needs at least {MIN_CONTROL_RATE:g} Hz"
            )
        if self.map_file and not self.use_map:
            raise NextingError("map_file is set and use_map is false; change one of them")
        if not (self.use_map or self.use_lidar):
            raise NextingError("use_map and use_lidar are both false; driving needs one of them")
