"""The demo's first route beside later ones, with what it had learned by each."""

from itertools import pairwise
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gvf_nexting.sim.demo_record import TripRecord
from gvf_nexting.sim.demo_world import BIN_AREA, CARPET_AREA, DOOR, HEIGHT, WIDTH, demo_world

SPEEDS = LinearSegmentedColormap.from_list("speeds", ["#c1121f", "#7b4fa3", "#0077b6"])


def draw_trips(trips: dict[str, TripRecord], file: BinaryIO) -> None:
    """One panel for each titled trip, as a PNG."""
    figure = Figure(figsize=(4.0 * len(trips) + 1.2, 3.0), dpi=100, layout="constrained")
    top_speed = max(speed for trip in trips.values() for *_, speed in trip.track)
    for index, (title, trip) in enumerate(trips.items()):
        axes = figure.add_subplot(1, len(trips), index + 1)
        axes.set_title(f"{title}: {trip.metres:.1f} m in {trip.seconds:.0f} s")
        _draw_world(axes, shut=title == "Door shut")
        _draw_learning(axes, trip)
        line = _draw_track(axes, trip, top_speed)
    figure.colorbar(line, ax=figure.axes, label="speed, m/s", shrink=0.8)
    figure.savefig(file, format="png")


def _draw_world(axes: Axes, shut: bool) -> None:
    world = demo_world()
    cells = 2 * world.occupied + (world.cells(BIN_AREA) | (world.cells(DOOR.area) & shut))
    colours = ListedColormap(["white", "#a8adb3", "#3b4046"])
    axes.imshow(cells, colours, origin="lower", extent=(0, WIDTH, 0, HEIGHT), interpolation="none")
    box = CARPET_AREA
    axes.add_patch(Rectangle((box.x0, box.y0), box.x1 - box.x0, box.y1 - box.y0, color="#f6d9b0"))
    axes.text(
        (box.x0 + box.x1) / 2, box.y0 + 0.05, "unmapped carpet", ha="center", va="bottom", size=9
    )
    axes.text(BIN_AREA.x, BIN_AREA.y + 0.25, "unmapped bin", ha="center", size=9)
    axes.text(3.65, 3.4, "door", ha="right", size=9, color="white")
    axes.set_axis_off()


def _draw_learning(axes: Axes, trip: TripRecord) -> None:
    """An arrow for each slow step, darker as it is slower, and the door's odds."""
    ends = np.reshape(trip.arrows, (-1, 2, 3))
    colours = [(0.55, 0.3, 0.0, redness**1.5) for redness in ends[:, 0, 2]]
    axes.add_collection(LineCollection(list(ends[..., :2]), colors=colours, linewidths=0.7))
    for x, y, text in trip.labels:
        axes.text(x + 0.3, y + 0.3, f"learned: {text}", size=9, color="#8a5200")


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
