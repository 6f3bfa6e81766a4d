"""Zones that the robot must stay out of, though nothing is there: it takes them for walls."""

import math
from dataclasses import replace

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

REACH = 6.0  # metres within which a zone shows in a scan


def is_in(mask: OccupancyMap, x: float, y: float) -> bool:
    row, col = mask.cell_of((x, y))
    return bool(mask.contains(row, col) and mask.cells[row, col] == OCCUPIED)


def walled_map(occupancy: OccupancyMap, mask: OccupancyMap) -> OccupancyMap:
    """The map with the mask's zones as walls, whatever the mask's extent and resolution."""
    turned = mask.origin[2] != occupancy.origin[2]
    count = math.ceil(mask.resolution / occupancy.resolution * (1.5 if turned else 1.0) - 1e-6)
    steps = (np.arange(count) + 0.5) / count - 0.5  # close enough to land in every cell
    inside = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 1, 2)
    zones = np.argwhere(mask.cells == OCCUPIED)[:, ::-1]
    rows, cols = occupancy.cell_of(mask.to_world(zones + inside))
    cells, on_map = occupancy.cells.copy(), occupancy.contains(rows, cols)
    cells[rows[on_map], cols[on_map]] = OCCUPIED
    return replace(occupancy, cells=cells)


def walled_scan(scan: Scan, pose: Pose, mask: OccupancyMap) -> Scan:
    """The scan that the robot would take at this pose, if the zones were walls."""
    ranges = scan.expected(mask, pose, min(REACH, scan.reach))
    nearer = ranges < np.where(np.isnan(scan.beams), 0.0, scan.beams)  # a blind beam stays blind
    ranges = np.maximum(ranges, scan.range_min + 1e-3)
    return replace(scan, ranges=np.where(nearer, ranges, scan.beams))
