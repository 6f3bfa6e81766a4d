"""Returns from the robot's own body, such as the posts beside its lidar."""

from dataclasses import replace

import numpy as np

from gvf_nexting.planning.driving.footprint import Footprint, gaps
from gvf_nexting.planning.driving.geometry import Pose, as_complex, wrap
from gvf_nexting.planning.driving.scan import DEGREES, Scan

DISTANCE, TURN = 0.3, 1.0  # metres or radians of motion that a return must follow to be the body's
NEIGHBOURS = np.arange(-2, 3)  # degrees by which a post's edge flickers


class SelfFilter:
    """Hides returns inside the footprint that have stayed put while the robot moved."""

    def __init__(self, body: Footprint) -> None:
        self.unsure = False  # whether it sees such returns, and has yet to move far enough to tell
        self._body, self._travelled = body, 0.0
        self._evidence = np.zeros(DEGREES)
        self._odometry: Pose | None = None

    def hide(self, scan: Scan, odometry: Pose, is_moving: bool) -> Scan:
        last, self._odometry = self._odometry or odometry, odometry
        motion = last.distance(odometry) / DISTANCE + abs(wrap(odometry.yaw - last.yaw)) / TURN
        motion = min(motion, 0.25) * is_moving
        self._travelled += motion
        inside, degrees = scan.beams == -np.inf, scan.degrees
        inside[np.isfinite(scan.beams)] = gaps(*self._body[:2], as_complex(scan.returns)) < 0
        self._evidence[degrees[~inside & ~np.isnan(scan.beams)]] *= 0.5
        self._evidence[degrees[inside]] += motion * (1 - self._evidence[degrees[inside]])
        own = inside.copy()
        own[inside] = self._evidence[(degrees[inside, None] + NEIGHBOURS) % DEGREES].max(1) > 0.5
        self.unsure = self._travelled < 2 and bool((inside & ~own).any())
        return replace(scan, ranges=np.where(own, np.nan, scan.beams)) if own.any() else scan
