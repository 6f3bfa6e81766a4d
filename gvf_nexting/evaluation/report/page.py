"""Puts the report's data, script and plotting library into one file."""

import json
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from gvf_nexting.common import storage
from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.statistics import geometric_mean
from gvf_nexting.evaluation.baselines import MAX_COLUMNS
from gvf_nexting.evaluation.evaluation import Evaluation
from gvf_nexting.evaluation.report.excerpts import CLOSE_UP_STEPS, Excerpts
from gvf_nexting.evaluation.scores import Totals
from gvf_nexting.evaluation.summary import plain

MOST_CURVES = 2000  # signals times horizons; past this, only the overall learning curves are drawn


def write_report(
    path: Path, evaluation: Evaluation, excerpts: Excerpts, summary: dict[str, Any]
) -> None:
    totals = evaluation.scorer.totals
    parts = Totals(*(total[:, evaluation.asked] for total in evaluation.scorer.by_part))
    learning = _with_overall(parts.relative(parts.squared_error)).T
    if parts.scored[0].size > MOST_CURVES:
        learning = learning[:1]
    notes = [] if evaluation.has_rival else [f"Direct RLS is left out past {MAX_COLUMNS} signals."]
    data = summary | {
        "notes": [*summary["notes"], *notes],
        "ladder": evaluation.horizons,
        "errors": _with_overall(totals.relative(totals.squared_error)).T,
        "rival": _with_overall(totals.relative(totals.rival)).T,
        "learning": learning,
        "excerpts": [excerpts.encoded(signal) for signal in range(len(evaluation.signals))],
        "strides": excerpts.strides.tolist(),
        "event_times": list(excerpts.event_times.values()),
        "close_up": CLOSE_UP_STEPS / evaluation.rate,
    }
    files = resources.files(__package__)
    page = Template((files / "report.html").read_text("utf-8")).substitute(
        # With no "<" in it, no name from a recording can end the script that holds the data.
        data=json.dumps(plain(data), separators=(",", ":")).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script=(files / "report.js").read_text("utf-8"),
    )
    with storage.replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _with_overall(relative: Floats) -> Floats:
    """Put the mean over signals ahead of them on the last axis, and keep three digits."""
    table = np.concatenate([geometric_mean(relative)[..., None], relative], axis=-1)
    return np.char.mod("%.3g", table).astype(np.float64)
