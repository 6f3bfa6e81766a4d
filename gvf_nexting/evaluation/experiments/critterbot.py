"""Nexting as first shown: every sensor of the Critterbot, tile-coded, at four time scales."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gvf_nexting.errors import NextingError
from gvf_nexting.evaluation.experiments.output import save_figure, table
from gvf_nexting.nexting.horde import Horde
from gvf_nexting.nexting.questions import discounted_returns
from gvf_nexting.nexting.tiles import TileCoder
from gvf_nexting.planning.dynamics import Floats
from gvf_nexting.recordings.recording import Recording, listed
from gvf_nexting.recordings.rows import RowStream

DISCOUNTS = np.array([0.0, 0.8, 0.95, 0.9875])
TRACE_DECAY, STEP_SIZE = 0.9, 0.1  # the step size is shared among the active features
PLOTTED, PLOTTED_STEPS = "Light3", 2000
MIN_STEPS, MAX_READINGS = 1000, 20_000_000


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
    chunks = np.array_split(np.arange(len(cumulants)), len(cumulants) // MIN_STEPS)
    predictions = np.vstack(
        [horde.run_sparse(coder.encode(log.rows[i]), cumulants[i]) for i in chunks]
    )
    returns = np.transpose([[discounted_returns(c, g) for c in cumulants.T] for g in DISCOUNTS])

    column = log.names.index(plotted)
    both = np.array([returns[:, column], predictions[:, column]])
    averages = low[column] + span[column] * (1 - DISCOUNTS) * both
    figure = _figure(plotted, log.rows[:, column], averages, log.rate)
    return "\n\n".join(
        [
            f"Nexting on {len(cumulants):,} steps at {log.rate:.3g} Hz: {len(low)} sensors, "
            f"{len(low) * len(DISCOUNTS)} GVFs, {coder.n_active} of {coder.n_features:,} binary "
            f"features active, TD({TRACE_DECAY})",
            _scores(cumulants[:, moves], predictions[:, moves], returns[:, moves], log.rate),
            f"Each figure is the online MSE against the true return in the second half of the log, "
            f"over the rival's: the median of the {len(names)} sensors that move. The best "
            "constant is chosen in hindsight; persistence expects the reading to stay as it is.",
            *log.notes,
            f"Figure: {save_figure(figure, folder / 'critterbot.png')}",
        ]
    )


def _read(recording: Recording) -> Log:
    """The rows end to end, with each sensor's last reading held where it has none."""
    stream, chunks, size = RowStream(recording), [], 0
    for chunk in stream:
        chunks.append(chunk.rows)
        if (size := size + chunk.rows.size) > MAX_READINGS:
            raise NextingError(
                f"{recording.path} has over {MAX_READINGS:,} readings, the limit of this "
                "experiment; cut it, or use `gvf-nexting evaluate`"
            )
    if (steps := sum(map(len, chunks))) < MIN_STEPS:
        raise NextingError(
            f"{recording.path} has {steps} steps; the longest time scale needs {MIN_STEPS:,}"
        )
    rows = np.vstack(chunks)
    read = np.isfinite(rows)
    latest = np.maximum.accumulate(np.where(read, np.arange(steps)[:, None], read.argmax(axis=0)))
    held = np.where(read.any(axis=0), np.take_along_axis(rows, latest, axis=0), 0)
    return Log(list(stream.signals), held, stream.rate, stream.notes)


def _scores(cumulants: Floats, predictions: Floats, returns: Floats, rate: float) -> str:
    late = slice(len(returns) // 2, None)
    persistence = cumulants[late, :, None] / (1 - DISCOUNTS)
    learned, *rivals = (
        np.nanmean(np.square(guess - returns[late]), axis=0) + 1e-30
        for guess in (predictions[late], np.nanmean(returns[late], axis=0), persistence)
    )
    ratios = np.median(learned / np.array(rivals), axis=1).T
    rows = [
        [f"{gamma:g}", f"{1 / (1 - gamma) / rate:.2g} s", *(f"{ratio:.2f}" for ratio in both)]
        for gamma, both in zip(DISCOUNTS, ratios, strict=True)
    ]
    return table(["discount", "time scale", "over the best constant", "over persistence"], rows)


def _figure(name: str, readings: Floats, averages: Floats, rate: float) -> Figure:
    """`averages` holds the true returns and the predictions, each times 1 − γ."""
    figure = Figure((9, 6), layout="constrained")
    shown = np.arange(len(readings))[-PLOTTED_STEPS:]
    panels = figure.subplots(len(DISCOUNTS), sharex=True, sharey=True)
    for axes, gamma, (true, predicted) in zip(
        panels, DISCOUNTS, averages.transpose(2, 0, 1), strict=True
    ):
        axes.plot(shown / rate, readings[shown], color="0.8", label="reading")
        axes.plot(shown / rate, true[shown], color="black", linewidth=1, label="true return")
        axes.plot(shown / rate, predicted[shown], color="C3", linewidth=1, label="prediction")
        axes.set_ylabel(f"γ = {gamma:g}")
    panels[0].set_title(name.replace("$", r"\$") + ": returns times 1 − γ", loc="left")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=3, frameon=False)
    panels[-1].set_xlabel("seconds")
    return figure
