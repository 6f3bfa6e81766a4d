"""The demo's first route beside the one that it learned."""

from itertools import pairwise
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gvf_nexting.sim.demo_record import TripRecord
from gvf_nexting.sim.demo_world import BIN_AREA, CARPET_AREA, HEIGHT, WIDTH, demo_world

SPEEDS = LinearSegmentedColormap.from_list("speeds", ["#c1121f", "#7b4fa3", "#0077b6"])


def draw_trips(trips: dict[str, TripRecord], file: BinaryIO) -> None:
    """One panel for each titled trip, as a PNG."""
    figure = Figure(figsize=(5 * len(trips), 3.4), dpi=100, layout="constrained")
    top_speed = max(speed for trip in trips.values() for *_, speed in trip.track)
    for index, (title, trip) in enumerate(trips.items()):
        axes = figure.add_subplot(1, len(trips), index + 1)
        axes.set_title(f"{title}: {trip.metres:.1f} m in {trip.seconds:.0f} s")
        _draw_world(axes)
        line = _draw_track(axes, trip, top_speed)
    figure.colorbar(line, ax=figure.axes, label="speed, m/s", shrink=0.8)
    figure.savefig(file, format="png")


def _draw_world(axes: Axes) -> None:
    world = demo_world()
    cells = 2 * world.occupied + world.cells(BIN_AREA)
    colours = ListedColormap(["white", "#a8adb3", "#3b4046"])
    axes.imshow(cells, colours, origin="lower", extent=(0, WIDTH, 0, HEIGHT), interpolation="none")
    box = CARPET_AREA
    axes.add_patch(Rectangle((box.x0, box.y0), box.x1 - box.x0, box.y1 - box.y0, color="#f6d9b0"))
    axes.text(
        (box.x0 + box.x1) / 2, box.y0 + 0.05, "unmapped carpet", ha="center", va="bottom", size=9
    )
    axes.text(BIN_AREA.x, BIN_AREA.y + 0.25, "unmapped bin", ha="center", size=9)
    axes.set_axis_off()


def _draw_track(axes: Axes, trip: TripRecord, top_speed: float) -> LineCollection:
    _, x, y, speed = np.transpose(trip.track)
    for name, end in (("start", 0), ("goal", -1)):
        axes.text(x[end], y[end] - 0.15, name, ha="center", va="top")
    points = list(zip(x, y, strict=True))
    line = LineCollection(list(pairwise(points)), linewidths=3, capstyle="round", cmap=SPEEDS)
    line.set_array(speed[1:])
    line.set_clim(0, top_speed)
    axes.add_collection(line)
    return line
