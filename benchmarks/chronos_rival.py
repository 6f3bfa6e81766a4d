"""The Forecaster beside Chronos-2, a pretrained forecaster of 120 million weights, zero-shot.

    pip install chronos-forecasting
    python benchmarks/chronos_rival.py DATA [--keep FOLDER]

Both run on one core, and times are CPU times. The model comes from huggingface.co.
"""

import argparse
import functools
import time
from pathlib import Path

import numpy as np
from forecaster_cases import HORIZONS, RECORDINGS, chosen_rows, forecaster, show

from gvf_nexting.common.statistics import geometric_mean

CONTEXT = 1024  # rows that Chronos-2 is shown
SERIES = 400  # forecasts of one signal per recording; each takes a good part of a second
FEWEST, MOST = 16, 60  # moments per recording


@functools.cache
def pipeline():
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(rows, moments):
    """Its medians (moments, horizons, signals), from all signals jointly, and its time for each."""
    model, start, forecasts = pipeline(), time.process_time(), []
    for moment in moments:
        past = rows[max(moment + 1 - CONTEXT, 0) : moment + 1]
        centred = (past - rows[moment]).T.astype(np.float32)  # or offsets would cost precision
        _, (medians,) = model.predict_quantiles([centred], prediction_length=max(HORIZONS))
        forecasts.append(rows[moment] + medians.numpy().T[np.array(HORIZONS) - 1])
    return np.array(forecasts), (time.process_time() - start) / len(moments)


def kept_chronos(rows, moments, file):
    if file is None:
        return chronos(rows, moments)
    if not file.exists():
        np.savez(file, *chronos(rows, moments))
    with np.load(file) as kept:
        return kept["arr_0"], float(kept["arr_1"])


def ours(rows, moments):
    """The same, a step at a time, so that the time includes learning."""
    forecaster(rows.shape[1]).step(rows[0])
    model, start = forecaster(rows.shape[1]), time.process_time()
    forecasts = np.array([model.step(row) for row in rows])
    return forecasts[moments], (time.process_time() - start) / len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="reuse Chronos-2's forecasts from this folder")
    options, lines, ratios = parser.parse_args(), [], []
    for name in RECORDINGS:
        rows = chosen_rows(options.data, name)
        count = np.clip(SERIES // rows.shape[1], FEWEST, MOST)
        moments = np.linspace(len(rows) // 5, len(rows) - 1 - max(HORIZONS), count).astype(int)
        truth = rows[moments[:, None] + HORIZONS]
        rival, rival_time = kept_chronos(
            rows, moments, options.keep and options.keep / f"{name}.npz"
        )
        own, own_time = ours(rows, moments)
        errors = [
            np.nanmean(np.square(f - truth), axis=0) for f in (own, rival, rows[moments, None])
        ]
        ratios.append(geometric_mean(np.where(errors[2] > 0, errors[0] / errors[1], np.nan)))
        cells = [f"{value:.2f}" for value in (*ratios[-1], geometric_mean(ratios[-1]))]
        times = f"{own_time * 1e6:.0f} µs", f"{rival_time:.2g} s"
        lines.append([name, str(rows.shape[1]), str(count), *cells, *times])
    means = [*geometric_mean(np.transpose(ratios)), geometric_mean(np.ravel(ratios))]
    lines.append(["geometric mean", "", "", *(f"{value:.2f}" for value in means), "", ""])
    header = ["", "signals", "moments", *HORIZONS, "mean", "our time", "its time"]
    show("The Forecaster's error over Chronos-2's, by horizon in steps", header, lines)


if __name__ == "__main__":
    main()
