"""Puts a page's data, style and scripts into one file."""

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
_SHARED_PLOTLY = "plotly.js"
_SCRIPTS = {"report": ("text", "bins", "plots", "opening", "report"), "fleet": ("text", "fleet")}


def report(
    evaluation: Evaluation, excerpts: Excerpts, summary: dict[str, Any], standalone: bool
) -> str:
    """A page that is not `standalone` finds Plotly beside it, where `write_fleet` puts it."""
    totals = evaluation.scorer.totals
    parts = Totals(*(total[:, evaluation.asked] for total in evaluation.scorer.by_part))
    learning = _with_overall(parts.relative(parts.squared_error)).T
    if parts.scored[0].size > MOST_CURVES:
        learning = learning[:1]
    notes = [] if evaluation.has_rival else [f"Direct RLS is left out past {MAX_COLUMNS} signals."]
    alarms, close_ups = _placed_alarms(evaluation, excerpts, summary)
    data = summary | {
        "notes": [*summary["notes"], *notes],
        "all_horizons": evaluation.horizons,
        "explained": evaluation.scorer.explained.T,
        "errors": _with_overall(totals.relative(totals.squared_error)).T,
        "rival": _with_overall(totals.relative(totals.rival)).T,
        "learning": learning,
        "events": alarms,
        "bins": list(excerpts.encoded(close_ups)),
        "end": excerpts.seconds(evaluation.spool.steps),
        "close_up": CLOSE_UP_STEPS / evaluation.rate,
    }
    plotly = f">{get_plotlyjs()}" if standalone else f' src="{_SHARED_PLOTLY}">'
    return _assemble("report", data, f"<script{plotly}</script>")


def write_fleet(path: Path, pages: Path, rows: list[dict[str, Any]]) -> None:
    """The page that ranks a fleet, and the one copy of Plotly that its recordings' pages share."""
    write(pages / _SHARED_PLOTLY, get_plotlyjs())
    write(path, _assemble("fleet", {"folder": pages.name, "recordings": rows}))


def write(path: Path, text: str) -> None:
    with storage.replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _assemble(name: str, data: dict[str, Any], library: str = "") -> str:
    def read(file: str) -> str:
        return (resources.files(__package__) / file).read_text("utf-8")

    return Template(read("page.html")).substitute(
        title=f"{'Fleet' if name == 'fleet' else 'Forecast'} report",
        style=read("page.css"),
        body=read(f"{name}.html"),
        # With no "<" in it, no name from a recording can end the script that holds the data.
        data=json.dumps(plain(data), separators=(",", ":")).replace("<", "\\u003c"),
        library=library,
        script="\n".join(read(f"{script}.js") for script in _SCRIPTS[name]),
    )


def _placed_alarms(
    evaluation: Evaluation, excerpts: Excerpts, summary: dict[str, Any]
) -> tuple[list[dict[str, Any]], list[tuple[int, int]]]:
    """Each with its `span` on the plots; and the close-ups of their edges, the largest first."""
    alarms, close_ups = [], []
    for told, (onset, event) in zip(
        summary["events"], evaluation.alarms.events.items(), strict=True
    ):
        steps = [onset.step, evaluation.spool.steps]
        if event.end is not None:
            steps[1] = onset.step + round((event.end - event.start) * evaluation.rate)
        alarms.append(told | {"span": [excerpts.seconds(step) for step in steps]})
        signals = map(evaluation.signals.index, told["signals"])
        close_ups += [(k, -event.size, s, step) for k, s in enumerate(signals) for step in steps]
    return alarms, [(signal, step) for *_, signal, step in sorted(close_ups)]


def _with_overall(relative: Floats) -> Floats:
    """Put the mean over signals ahead of them on the last axis, and keep three digits."""
    table = np.concatenate([geometric_mean(relative)[..., None], relative], axis=-1)
    return np.char.mod("%.3g", table).astype(np.float64)
