"""The recordings that the Forecaster is measured on, and its scores on any rows."""

import numpy as np

from gvf_nexting import INTERVAL_90, Forecaster
from gvf_nexting.evaluation.baselines import DirectRLS
from gvf_nexting.evaluation.scores import Scorer
from gvf_nexting.nexting.readings import held
from gvf_nexting.papers.output import table
from gvf_nexting.recordings.opening import open_recording
from gvf_nexting.stream.replay import RowStream

HORIZONS = [1, 3, 10, 30, 100]
STEPS = 8000


def planar(twist):
    return [f"{twist}.linear.x", f"{twist}.angular.z"]


def driven(odometry):
    return [*planar(f"{odometry}.twist.twist"), f"{odometry}.pose.pose.position", "/scan"]


BAGS = {
    "husky_ros1": [
        "/imu/data.angular_velocity",
        "/imu/data.linear_acceleration",
        *planar("/husky_velocity_controller/odom.twist.twist"),
    ],
    "tb3_odom_db3": [*planar("/odom.twist.twist"), *planar("/cmd_vel")],
    "tb3_scan_db3": driven("/odom"),
    "neato_db3": driven("/odom"),
}
TABLES = {  # file, lines to skip, separator, columns
    "critterbot_wandering": ("wandering.crtrlog", 2, None, range(1, 57)),
    "pendulum_csv": ("data_measured.csv", 1, ",", (1, 2, 3)),
    "px4_sample": ("sample_sensor_combined_0.csv", 1, ",", (1, 2, 3, 6, 7, 8, 11, 12, 13)),
}
RECORDINGS = [*BAGS, *TABLES]


def chosen_rows(data, name):
    """The first rows of a recording's chosen signals, one for each reading of the fastest."""
    folder = data / "recordings" / name
    if name in TABLES:
        file, skipped, separator, columns = TABLES[name]
        options = {"skiprows": skipped, "delimiter": separator, "usecols": columns}
        return np.loadtxt(folder / file, max_rows=STEPS, **options)
    stream = RowStream(open_recording(folder), BAGS[name])
    return held(np.vstack([chunk.rows for chunk in stream]))[:STEPS]


def default_rows(data, name):
    """All rows of a recording as `evaluate` makes them, and which columns are angles."""
    stream = RowStream(open_recording(data / "recordings" / name))
    return np.vstack([chunk.rows for chunk in stream]), np.isin(stream.signals, stream.angles)


def forecaster(n_signals, horizons=HORIZONS, **options):
    """At one row a second, so that horizons count steps."""
    return Forecaster([str(s) for s in range(n_signals)], 1.0, horizons, **options)


def totals(rows, is_angle=None, rival=True, **options):
    """The scores of a new Forecaster, and of direct RLS, over the last 80% of the rows."""
    n = rows.shape[1]
    is_angle = np.zeros(n, bool) if is_angle is None else is_angle
    outlook = forecaster(n, angles=np.flatnonzero(is_angle).astype(str), **options).outlook(rows)
    scorer = Scorer(HORIZONS, is_angle, len(rows))
    direct = DirectRLS(n, HORIZONS).run(rows) if rival else outlook.forecasts
    scorer.add(rows, outlook.forecasts, INTERVAL_90 * outlook.expected_errors, direct)
    return scorer.totals


def show(title, header, rows):
    print(f"{title}\n\n{table([str(cell) for cell in header], rows)}\n")
