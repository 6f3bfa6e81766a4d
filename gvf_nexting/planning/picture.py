"""Draws a plan over the travel time to its goal from everywhere."""

import math
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.grid.costmap import around
from gvf_nexting.planning.maps import OCCUPIED, UNKNOWN
from gvf_nexting.planning.planner import Plan, Planner

MAX_PIXELS = 700  # along a side; drawing takes far more memory for each cell than planning


def draw_plan(planner: Planner, plan: Plan, path: str | Path, goals: ArrayLike = ()) -> None:
    """Write the picture, in the format that the name ends with. `goals` are marked as well."""
    occupancy = planner.map
    seconds = planner.travel_times(plan.points[-1])
    known = occupancy.cells != UNKNOWN
    known[occupancy.cell_of(plan.points)] = True
    window = around(np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0)), 3)
    cells = occupancy.cells[window]
    step = math.ceil(max(cells.shape) / MAX_PIXELS)
    rows, cols = (np.arange(0, size, step) for size in cells.shape)
    # The highest state in each block, so that a thin wall is not lost.
    cells = np.maximum.reduceat(np.maximum.reduceat(cells, rows, axis=0), cols, axis=1)
    seconds = seconds[window][::step, ::step].copy()

    corner = occupancy.to_world((window[1].start - 0.5, window[0].start - 0.5))
    pixels = Affine2D().translate(0.5, 0.5).scale(step * occupancy.resolution)
    pixels.rotate(occupancy.origin[2]).translate(*corner)
    outline = pixels.transform(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * cells.shape[::-1] - 0.5)
    (left, bottom), (right, top) = outline.min(axis=0), outline.max(axis=0)
    height = np.clip(7.3 * (top - bottom) / (right - left), 2, 5.5)
    figure = Figure((9, height + 1), dpi=100, constrained_layout=True)
    axes = figure.subplots()
    finite = np.isfinite(seconds)
    scale = ScalarMappable(Normalize(0, seconds.max(initial=1, where=finite)), "YlGnBu")
    colours = np.asarray(scale.to_rgba(seconds, bytes=True))[..., :3]
    colours[~finite], colours[cells == UNKNOWN], colours[cells == OCCUPIED] = 255, 205, 0
    axes.imshow(colours, origin="lower", transform=pixels + axes.transData, interpolation="nearest")
    figure.colorbar(scale, ax=axes, label="travel time to the goal (s)", shrink=0.8)
    x, y = plan.points.T
    axes.plot(x, y, "-o", color="crimson", markevery=[0], markeredgecolor="white")
    axes.plot(*np.reshape(goals, (-1, 2)).T, "*", color="white", mec="black", markersize=12)
    axes.plot(x[-1], y[-1], "*", color="crimson", markeredgecolor="white", markersize=16)
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    axes.set_title(f"{plan.length:.1f} m in {plan.eta:.0f} s")
    kind = Path(path).suffix[1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise NextingError(f"cannot write the picture {path}: end its name in .png, .svg or .pdf")
    with storage.replacing(path) as draft:
        figure.savefig(draft, format=kind, bbox_inches="tight")
