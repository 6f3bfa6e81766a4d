"""`gvf-nexting evaluate --each`: score every recording by itself, in parallel."""

import argparse
import functools
import gc
import json
import sys
import textwrap
from pathlib import Path
from typing import Any

from gvf_nexting.cli.evaluate import score
from gvf_nexting.cli.outputs import check_outputs
from gvf_nexting.cli.progress import no_progress_bar, progress_bar
from gvf_nexting.cli.score_table import print_ranking
from gvf_nexting.cli.writable import require_writable
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted
from gvf_nexting.evaluation.fleet import cluster, journal
from gvf_nexting.evaluation.fleet.fleet import Fleet, Job, Scored
from gvf_nexting.evaluation.report import page

_NOT_SETTINGS = ("recordings", "workers", "scheduler", "fresh", "json", "run")


def run_fleet(args: argparse.Namespace, given: dict[str, Any]) -> None:
    if args.save or args.predictions:
        raise NextingError("--save and --predictions name one file, so they cannot go with --each")
    if args.workers is not None and args.workers < 1:
        raise NextingError(f"--workers is {args.workers}; give 1 or more")
    check_outputs(args, [])
    require_writable("XDG_CACHE_HOME", journal.default_folder(), is_folder=True)
    report = args.report and args.report.expanduser()
    pages = report and report.with_name(f"{report.stem}_files")
    if pages:
        require_writable("--report", pages, is_folder=True)

    fleet = Fleet(args.recordings, _job(args, given), pages)
    total = len(fleet.recordings)
    workers = min(args.workers or cluster.CPU_COUNT, total)
    with (
        cluster.connect(args.scheduler) if args.scheduler else cluster.local_cluster(workers) as on,
        progress_bar(f"Scoring {counted(total, 'recording')}") as show,
    ):
        for done, _ in enumerate(fleet.run(on, args.fresh), 1):
            show(done / total)
            gc.collect(1)  # Dask leaves cycles, and this process seldom collects by itself
    if fleet.reused:
        print(f"{fleet.reused:,} of {total:,} were finished by an earlier run.", file=sys.stderr)

    if report:
        page.write_fleet(report, pages, [standing._asdict() for standing in fleet.ranking])
    if args.json:
        _print_json(fleet)
    else:
        print_ranking(fleet.ranking)
    if all(standing.problem for standing in fleet.ranking):
        raise NextingError("no recording could be scored")


def _job(args: argparse.Namespace, given: dict[str, Any]) -> Job:
    folder = Path.cwd() if args.scheduler else Path()  # a user's workers start somewhere else
    flags = {name: value for name, value in vars(args).items() if name not in _NOT_SETTINGS}
    flags["report"] = bool(args.report)
    settings = repr([flags, given])
    flags["msg"] = [folder / path for path in args.msg]
    flags["load"] = args.load and folder / args.load.expanduser()
    files = [*flags["msg"], *filter(None, [flags["load"]])]
    return Job(functools.partial(_score_alone, flags, given, folder), settings, files, folder)


def _score_alone(flags: dict[str, Any], given: dict[str, Any], folder: Path, name: str) -> Scored:
    args = argparse.Namespace(**flags, recordings=[name])
    return score(args, given, no_progress_bar, folder)


def _print_json(fleet: Fleet) -> None:
    """One object, printed a recording at a time."""
    print(f'{{\n  "reused": {fleet.reused},\n  "recordings": [')
    for rank, standing in enumerate(fleet.ranking, 1):
        row = {"rank": rank, **standing._asdict(), "summary": fleet.summary(standing)}
        comma = "," * (rank < len(fleet.recordings))
        print(textwrap.indent(json.dumps(row, indent=2), "    ") + comma)
    print("  ]\n}")
