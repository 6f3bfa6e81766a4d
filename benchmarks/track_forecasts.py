"""How well people are forecast from a parked lidar, beside constant velocity on the same tracks.

python benchmarks/track_forecasts.py [DATA]
"""

import argparse
from pathlib import Path

import numpy as np
from people import DENSE, LENGTH, middle_of, recorded, set_off

from gvf_nexting.planning.driving.perception.forecasts import STEP, TrackForecaster
from gvf_nexting.planning.driving.perception.tracking import Tracker
from gvf_nexting.sim.people import Crowd

AHEAD = np.array([0.4, 1.0, 2.0, 3.0])  # seconds


def errors(crowd, place, seconds):
    """Root mean squares at each horizon: learned, constant velocity's, and the expected one."""
    robot, tracker, forecaster = set_off(crowd, place, 0.0).robot, Tracker(), TrackForecaster()
    robot.carry_to(robot.pose._replace(x=place.real))
    columns, rows = np.rint(AHEAD / STEP).astype(int), []
    for robot.time in np.arange(0.0, seconds, 0.1):
        tracker.see(robot.time, robot.scan(), robot.pose)
        if len(tracks := tracker.movers):
            forecasts = forecaster.see(robot.time, tracks)
            distances = np.nan_to_num(
                abs(tracks["position"][:, None] - crowd.at(robot.time)), nan=9
            )
            truth = np.transpose(
                [crowd.at(robot.time + h)[distances.argmin(axis=1)] for h in AHEAD]
            )
            constant = tracks["position"][:, None] + tracks["velocity"][:, None] * AHEAD
            learned, expected = forecasts.places[:, columns], forecasts.errors[:, columns]
            row = np.stack(
                [abs(learned - truth), abs(constant - truth), expected + 0 * abs(truth)], 1
            )
            rows.append(row[distances.min(axis=1) < 2 * crowd.radius])
    return np.sqrt(np.nanmean(np.concatenate(rows) ** 2, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="has worlds/pedestrians/*.txt")
    data = parser.parse_args().data
    paths = sorted(data.glob("worlds/pedestrians/*.txt")) if data else []
    crowds = {path.stem: recorded(path) for path in paths}
    crowds["simulated crowd"] = Crowd.crossing(0j, LENGTH, DENSE, 150.0, 0)
    print("| people | error, m | " + " | ".join(f"{h:g} s" for h in AHEAD) + " |")
    print("|---|---|" + "---|" * len(AHEAD))
    for name, crowd in crowds.items():
        table = errors(
            crowd, middle_of(crowd) - 3 - 3j, len(crowd.places) * crowd.period - AHEAD[-1]
        )
        for label, row in zip(("learned", "constant velocity", "expected"), table, strict=True):
            print(f"| {name} | {label} | " + " | ".join(f"{x:.3f}" for x in row) + " |", flush=True)


if __name__ == "__main__":
    main()
