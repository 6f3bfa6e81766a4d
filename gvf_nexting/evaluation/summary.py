"""The results of an evaluation as plain data, which the JSON, the table and the report share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.statistics import geometric_mean
from gvf_nexting.evaluation.evaluation import Evaluation

# A signal is predictable as far ahead as forecasts explain this share of its variance. Beating
# persistence is not enough: on pure noise, forecasting the mean halves its error at any horizon.
PREDICTABLE = 0.5


def summarise(evaluation: Evaluation, names: Sequence[str], notes: Sequence[str]) -> dict[str, Any]:
    """`names` are the recordings'. What could not be measured is None."""
    scorer, signals, horizons = evaluation.scorer, evaluation.signals, evaluation.horizons
    totals, events = scorer.totals, evaluation.alarms.events
    figures = {
        "mse": totals.mean(totals.squared_error),
        "persistence_mse": totals.mean(totals.persistence),
        "relative_error": totals.relative(totals.squared_error),
        "coverage": totals.mean(totals.covered),
    }
    if evaluation.has_rival:
        figures["direct_rls_mse"] = totals.mean(totals.rival)
    explained = scorer.explained
    overall = geometric_mean(figures["relative_error"])
    summary = {
        "recordings": list(names),
        "signals": signals,
        "inputs": evaluation.model.forecaster.inputs,
        "rate": evaluation.rate,
        "steps": evaluation.spool.steps,
        "horizons": [horizons[h] for h in evaluation.asked],
        "relative_error": [overall[h] for h in evaluation.asked],
        "scores": [
            {"signal": signal, "horizon": horizons[h], "scored": int(totals.scored[h, s])}
            | {name: table[h, s] for name, table in figures.items()}
            for s, signal in enumerate(signals)
            for h in evaluation.asked
        ],
        "outlook": [
            {
                "signal": signal,
                "moves": bool(totals.persistence[:, s].any()),
                "predictable_for": _reach(horizons, explained[:, s]),
                "peak_surprise": evaluation.peak_surprise[s],
                "alarms": sum(signal in event.signals for event in events.values()),
            }
            for s, signal in enumerate(signals)
        ],
        "what_if": evaluation.what_if and evaluation.what_if.summary(),
        "questions": [
            {
                "name": name,
                "scored": q.scored,
                "mse": q.mse,
                "constant_mse": q.constant_mse,
                "expected_error": q.expected_error,
                "coverage": q.coverage,
            }
            for name, q in evaluation.questions.items()
        ],
        "events": [
            {
                "signals": event.signals,
                "kind": event.kind,
                "size": event.size,
                "recording": names[onset.recording],
                "time": onset.stamp / 1e9,
                "start": (start := (onset.stamp - evaluation.spool.starts[onset.recording]) / 1e9),
                "end": None if event.end is None else start + event.end - event.start,
            }
            for onset, event in events.items()
        ],
        "notes": [*notes, *_scoring_notes(evaluation)],
    }
    return dict(plain(summary))


def plain(value: Any) -> Any:
    """The same data in JSON's own types, which have no NaN or infinity."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def _reach(horizons: Sequence[float], explained: Floats) -> float:
    reach = 0.0
    for horizon, share in zip(horizons, explained, strict=True):
        if share < PREDICTABLE:
            break
        reach = reach if math.isnan(share) else horizon
    return reach


def _scoring_notes(evaluation: Evaluation) -> list[str]:
    notes, scored = [], evaluation.scorer.totals.scored
    for h in evaluation.asked:
        horizon, lag = evaluation.horizons[h], evaluation.scorer.lags[h]
        if not scored[h].any():
            notes.append(
                f"Nothing could be scored at {horizon:g} s: no readings lie that far apart. "
                "Use a longer recording or shorter --horizons."
            )
        elif abs(lag / evaluation.rate - horizon) > 0.1 * horizon:
            notes.append(
                f"At {evaluation.rate:g} Hz no step lies {horizon:g} s ahead, so that forecast is "
                f"scored against the reading after {lag / evaluation.rate:.3g} s."
            )
    return notes
