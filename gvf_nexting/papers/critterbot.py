"""Nexting as first shown: every sensor of the Critterbot, tile-coded, at four time scales."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.nexting.forecaster import Forecaster
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.nexting.questions import discounted_returns
from gvf_nexting.nexting.readings import chunks, held
from gvf_nexting.nexting.tiles import TileCoder
from gvf_nexting.papers.output import save_figure, table
from gvf_nexting.recordings.recording import Recording
from gvf_nexting.stream.replay import RowStream

DISCOUNTS = np.array([0.0, 0.8, 0.95, 0.9875])
TRACE_DECAY, STEP_SIZE = 0.9, 0.1  # the step size is shared among the active features
PLOTTED, PLOTTED_STEPS = "Light3", 2500
MIN_STEPS, MAX_READINGS = 1000, 5_000_000
_TRUE = "true return"


class Log(NamedTuple):
    names: list[str]
    rows: Floats
    rate: float
    notes: list[str]


def reproduce(folder: Path, recording: Recording, plotted: str | None = None) -> str:
    log = _read(recording)
    low, high = np.percentile(log.rows, [0.5, 99.5], axis=0)  # in place of the sensors' ranges
    moves = high > low
    names = [name for name, moving in zip(log.names, moves, strict=True) if moving]
    if not names:
        raise NextingError(f"no sensor in {recording.path} moves; name another log")
    plotted = plotted or (PLOTTED if PLOTTED in names else names[0])
    if plotted not in names:
        raise NextingError(f'no sensor "{plotted}" moves in this log; choose from {listed(names)}')

    span = np.where(moves, high - low, 1)
    cumulants = (log.rows - low) / span
    coder = TileCoder(low, high)
    horde = Horde(coder.n_features, len(low), DISCOUNTS, TRACE_DECAY, STEP_SIZE / coder.n_active)
    parts = chunks(len(cumulants), MIN_STEPS)
    learned = np.vstack([horde.run_sparse(coder.encode(log.rows[i]), cumulants[i]) for i in parts])
    forecaster = Forecaster(log.names, rate=1.0, horizons=[1], max_horizon=5 / (1 - DISCOUNTS[-1]))
    inferred = forecaster.outlook(cumulants, DISCOUNTS).values.transpose(0, 2, 1)
    returns = np.transpose([[discounted_returns(c, g) for c in cumulants.T] for g in DISCOUNTS])

    averages = {  # times 1 − γ, which puts every time scale in the sensor's own unit
        name: (low[:, None] + span[:, None] * (1 - DISCOUNTS) * sums)[:, moves]
        for name, sums in {_TRUE: returns, "Horde": learned, "Forecaster": inferred}.items()
    }
    readings, column = log.rows[:, moves], names.index(plotted)
    lines = {name: values[:, column] for name, values in averages.items()}
    figure = _figure(plotted, readings[:, column], lines, log.rate)
    return "\n\n".join(
        [
            f"Nexting on {len(cumulants):,} steps at {log.rate:.3g} Hz: {len(low)} sensors, "
            f"{len(low) * len(DISCOUNTS)} GVFs, {coder.n_active} of {coder.n_features:,} binary "
            f"features active, TD({TRACE_DECAY})",
            _scores(readings, averages, log.rate),
            "Each figure is the online MSE against the true return in the second half of the log, "
            "over that of persistence, which expects the reading to stay as it is: the median of "
            f"the {len(names)} sensors that move. Horde is the tile-coded learner, Forecaster is "
            "this package's default, and the constant is the best one in hindsight.",
            *log.notes,
            f"Figure: {save_figure(figure, folder / 'critterbot.png')}",
        ]
    )


def _read(recording: Recording) -> Log:
    """The longest stretch with no gap, with each sensor's last reading held where it has none."""
    stream, size = RowStream(recording), 0
    stretches: list[list[Floats]] = [[]]
    for chunk in stream:
        if chunk.after_break and stretches[-1]:
            stretches.append([])
        stretches[-1].append(chunk.rows)
        if (size := size + chunk.rows.size) > MAX_READINGS:
            raise NextingError(
                f"{recording.path} has over {MAX_READINGS:,} readings, the limit of this "
                "experiment; cut it, or use `gvf-nexting evaluate`"
            )
    lengths = [sum(map(len, stretch)) for stretch in stretches]
    if (steps := max(lengths)) < MIN_STEPS:
        raise NextingError(
            f"{recording.path} has {steps} steps in a row; the longest time scale needs "
            f"{MIN_STEPS:,}, so name a longer log"
        )
    rows, notes = np.vstack(stretches[lengths.index(steps)]), stream.notes
    if len(stretches) > 1:
        notes.append(f"Only the longest of the log's {len(stretches)} stretches is used.")
    readings = np.nan_to_num(held(held(rows)[::-1])[::-1])  # before the first, take the first
    return Log(list(stream.signals), readings, stream.rate, notes)


def _scores(readings: Floats, averages: dict[str, Floats], rate: float) -> str:
    late = slice(len(readings) // 2, None)
    truth = averages[_TRUE][late]
    answers = {name: values[late] for name, values in averages.items() if name != _TRUE}
    answers["constant"] = np.nanmean(truth, axis=0)
    persistence, *errors = (
        np.nanmean(np.square(answer - truth), axis=0) + 1e-30
        for answer in (readings[late, :, None], *answers.values())
    )
    ratios = np.median(np.array(errors) / persistence, axis=1).T
    rows = [
        [f"{gamma:g}", f"{1 / (1 - gamma) / rate:.2g} s", *(f"{ratio:.2f}" for ratio in row)]
        for gamma, row in zip(DISCOUNTS, ratios, strict=True)
    ]
    return table(["discount", "time scale", *answers], rows)


def _figure(name: str, readings: Floats, lines: dict[str, Floats], rate: float) -> Figure:
    figure = Figure((10, 6), layout="constrained")
    shown = np.arange(len(readings))[-PLOTTED_STEPS:]
    panels = figure.subplots(len(DISCOUNTS), sharex=True, sharey=True)
    for i, axes in enumerate(panels):
        axes.plot(shown / rate, readings[shown], color="0.8", label="reading")
        for (label, values), colour in zip(lines.items(), ["black", "C3", "C2"], strict=True):
            axes.plot(shown / rate, values[shown, i], color=colour, linewidth=1, label=label)
        axes.set_ylabel(f"γ = {DISCOUNTS[i]:g}")
    panels[0].set_title(name.replace("$", r"\$") + ": returns times 1 − γ", loc="left")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=4, frameon=False)
    panels[-1].set_xlabel("seconds")
    return figure
