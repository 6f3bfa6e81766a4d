"""`gvf-nexting evaluate`: replay recordings through the node's model, and score it."""

import argparse
import contextlib
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gvf_nexting.cli.progress import ProgressBar, progress_bar
from gvf_nexting.cli.reading import add_reading_arguments, open_from_arguments
from gvf_nexting.common import parameters
from gvf_nexting.common.errors import NextingError

if TYPE_CHECKING:
    from gvf_nexting.evaluation.evaluation import Evaluation
    from gvf_nexting.stream.model import Model

# The node's parameters that are also flags: how many values, their placeholder, and the help.
_SETTINGS: dict[str, tuple[str | None, str, str]] = {
    "signals": ("+", "S", "topics, fields or columns to forecast (default: the sensors)"),
    "inputs": ("+", "S", "more that help without being forecast, or none (default: the commands)"),
    "rate": (None, "HZ", "steps per second (default: that of the fastest topic)"),
    "trigger": (None, "TOPIC", "step on each message of this topic"),
    "horizons": (
        "+",
        "S",
        "seconds to forecast ahead (default: 0.1 0.5 1, moved onto whole steps)",
    ),
    "max_horizon": (None, "S", "the longest horizon that the model can ever be asked for"),
    "time_scales": ("+", "S", "also predict discounted sums over these times"),
    "features": (None, "KIND", "what declared questions learn from: dense or tiles"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", metavar="RECORDING", help="bags or CSV logs")
    add = parser.add_argument_group("settings, as the node's parameters").add_argument
    add("--config", type=Path, metavar="FILE", help="a parameter file; flags override it")
    for name, (count, metavar, text) in _SETTINGS.items():
        add(f"--{name.replace('_', '-')}", nargs=count, metavar=metavar, help=text)
    add = parser.add_argument_group("model").add_argument
    add("--load", type=Path, metavar="FILE", help="start from a saved model or a checkpoint")
    add("--frozen", action="store_true", help="score the loaded model with learning off")
    add("--save", type=Path, metavar="FILE", help="save the model, for the node's checkpoint")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object in place of the table")
    add("--report", type=Path, metavar="FILE.html", help="write a page with plots")
    add("--predictions", type=Path, metavar="FILE", help="write every forecast, to .csv or .mcap")
    fleet = parser.add_argument_group("a fleet")
    fleet.add_argument("--each", action="store_true", help="score each recording by itself")
    fleet.add_argument("--fresh", action="store_true", help="reuse nothing from an earlier run")
    add = fleet.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="processes to start (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the files")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gvf_nexting.stream.model import Model
    from gvf_nexting.stream.settings import NextingSettings

    given = _given_settings(args, Model.load(args.load) if args.load else None)
    if not parameters.build(NextingSettings, given).learning and not args.load:
        raise NextingError("with learning off there is nothing to score; add --load FILE")
    if args.each:
        from gvf_nexting.cli.fleet import run_fleet

        return run_fleet(args, given)
    if args.workers is not None or args.scheduler or args.fresh:
        raise NextingError("--workers, --scheduler and --fresh are for a fleet; add --each")
    summary, html = score(args, given, progress_bar, Path())
    if html:
        from gvf_nexting.evaluation.report import page

        page.write(args.report, html)
    if args.json:
        print(json.dumps(summary, indent=2))
    else:
        from gvf_nexting.cli.score_table import print_scores

        print_scores(summary)


def score(
    args: argparse.Namespace, given: dict[str, Any], bar: ProgressBar, folder: Path
) -> tuple[dict[str, Any], str | None]:
    """Run one model over the recordings in `folder`: the summary, and the report if asked for."""
    from gvf_nexting.cli.outputs import check_outputs
    from gvf_nexting.evaluation import preparation
    from gvf_nexting.evaluation.evaluation import Evaluation
    from gvf_nexting.evaluation.what_if import asks_what_if
    from gvf_nexting.stream.model import Model
    from gvf_nexting.stream.settings import NextingSettings

    model = Model.load(args.load) if args.load else None
    settings = parameters.build(NextingSettings, given)
    args.rate = model.forecaster.rate if model else settings.rate  # for a table with no time
    with contextlib.ExitStack() as stack:
        paths = [folder / name for name in args.recordings]
        recordings = [stack.enter_context(open_from_arguments(path, args)) for path in paths]
        if not args.each:
            check_outputs(args, recordings)
        streams = []
        if model:
            preparation.resume(model, recordings[0], settings)
        else:
            model, first = preparation.new_model(recordings[0], settings, "horizons" in given)
            streams.append(first)
        streams += [preparation.rows_for(model, rest) for rest in recordings[len(streams) :]]
        with bar("Reading") as show:
            spool = preparation.record(streams, stack.enter_context(tempfile.TemporaryFile()), show)
        notes = [
            f"{name}: {note}" if len(streams) > 1 else note
            for name, stream in zip(args.recordings, streams, strict=True)
            for note in stream.notes
        ]
        if not args.save and not asks_what_if(model, spool):
            model.forecaster.defer_what_if()
        evaluation = Evaluation(model, spool, thorough=bool(args.report))
        partial = any(recording.partial for recording in recordings)
        summary, html = _evaluate(evaluation, args, notes, partial, bar)
    if args.save:
        model.save(args.save)
    return summary, html


def _given_settings(args: argparse.Namespace, loaded: "Model | None") -> dict[str, Any]:
    """Flags override the parameter file, which overrides what a loaded model was asked."""
    values = parameters.flatten(loaded.settings) if loaded else {}
    for name in ("signals", "inputs", "rate", "max_horizon", "learning"):
        values.pop(name, None)
    if args.config:
        values |= parameters.read_file(args.config, "nexting")
    values |= {name: vars(args)[name] for name in _SETTINGS if vars(args)[name] is not None}
    if args.frozen:
        values["learning"] = False
    return values


def _evaluate(
    evaluation: "Evaluation",
    args: argparse.Namespace,
    notes: list[str],
    partial: bool,
    bar: ProgressBar,
) -> tuple[dict[str, Any], str | None]:
    from gvf_nexting.evaluation.predictions import Write, writing_predictions
    from gvf_nexting.evaluation.report.excerpts import Excerpts
    from gvf_nexting.evaluation.summary import summarise

    with contextlib.ExitStack() as stack, bar("Forecasting") as show:
        takers: list[Write] = []
        if args.report:
            excerpts = Excerpts(evaluation, stack.enter_context(tempfile.TemporaryFile()))
            takers += [excerpts.add]
        if args.predictions:
            takers += [stack.enter_context(writing_predictions(args.predictions, evaluation.model))]
        for stretch, results in evaluation.run():
            for take in takers:
                take(stretch, results)
            show(stretch.first_step / evaluation.spool.steps)
        summary = summarise(evaluation, args.recordings, notes) | {"partial": partial}
        if not args.report:
            return summary, None
        from gvf_nexting.evaluation.report.page import report

        return summary, report(evaluation, excerpts, summary, standalone=not args.each)
