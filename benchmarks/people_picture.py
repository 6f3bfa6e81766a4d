"""Draws docs/pictures/people.gif: a crossing among simulated people, with the robot's forecasts.

python benchmarks/people_picture.py [OUTPUT]
"""

import sys

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from people import LENGTH, set_off
from PIL import Image

from gvf_nexting.sim.people import Crowd

PEOPLE, SEED, START = 9, 2, 20.0
TICKS, SPEED_UP = 3, 1.5  # control steps in a frame, and how much faster than life it plays
SHOWN = 11  # horizons, which is 2 s
ROBOT, PERSON, FORECAST = "#0077b6", "#6c757d", "#e8710a"


def draw(axes, rig, track):
    robot, forecasts = rig.robot, rig.navigator.forecasts
    axes.clear()
    axes.set(xlim=(-6, 6), ylim=(-2.6, 2.6), aspect=1)
    axes.set_axis_off()
    axes.plot(LENGTH / 2, 0, "*", color=ROBOT, markersize=14)
    for places, errors in zip(forecasts.places, forecasts.errors, strict=True) if forecasts else ():
        axes.plot(places[:SHOWN].real, places[:SHOWN].imag, color=FORECAST, linewidth=1.5)
        for k in SHOWN // 2, SHOWN - 1:
            centre = places[k].real, places[k].imag
            axes.add_patch(Circle(centre, errors[k], color=FORECAST, alpha=0.18, linewidth=0))
    for place in robot.world.crowd.at(robot.time):
        axes.add_patch(Circle((place.real, place.imag), 0.25, color=PERSON, zorder=3))
    axes.plot(*np.transpose(track), color=ROBOT, linewidth=1.5)
    axes.add_patch(Circle(robot.pose[:2], 0.25, color=ROBOT, zorder=4))
    axes.plot(*robot.pose.apply(np.array([(0, 0), (0.22, 0)])).T, color="white", zorder=5)
    key = ("robot", ROBOT, 0.0), ("simulated people", PERSON, 0.08)
    for text, colour, x in (
        *key,
        ("forecasts, and their error at 1 and 2 s", FORECAST, 0.28),
    ):
        axes.text(x + 0.01, -0.06, text, color=colour, transform=axes.transAxes)


def main():
    rig = set_off(Crowd.crossing(0j, LENGTH, PEOPLE, 120.0, SEED), 0j, 0.0, START)
    canvas = FigureCanvasAgg(Figure(figsize=(7.2, 3.4), dpi=100))
    axes, track, frames = canvas.figure.add_axes((0, 0.08, 1, 0.92)), [], []
    while rig.navigator.active:
        rig.step()
        track.append(rig.robot.pose[:2])
        if rig.ticks % TICKS == 0:
            draw(axes, rig, track)
            canvas.draw()
            frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    palette = frames[len(frames) // 2].quantize(24, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    output = sys.argv[1] if len(sys.argv) > 1 else "docs/pictures/people.gif"
    duration = 1000 * TICKS * rig.period / SPEED_UP
    first.save(output, save_all=True, append_images=rest, duration=duration, loop=0)
    print(f"{rig.navigator.status.state.value}; contacts: {rig.robot.contacts.total()}")


if __name__ == "__main__":
    main()
