"""Refuses, before any work is done, output files of `evaluate` that would cost the user data."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from gvf_nexting.cli.writable import require_writable
from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.evaluation.predictions import holds_predictions
from gvf_nexting.recordings.recording import Recording
from gvf_nexting.stream.model import Model

_SUFFIXES = {"report": (".html", ".htm"), "predictions": (".csv", ".mcap")}


def check_outputs(args: argparse.Namespace, recordings: Sequence[Recording]) -> None:
    inputs = [file for recording in recordings for file in recording.files]
    inputs += [args.config] if args.config else []
    folders = [Path(recording.path).resolve() for recording in recordings]
    taken: set[Path] = set()
    for flag in ("report", "predictions", "save"):
        if (given := vars(args)[flag]) is None:
            continue
        path = given.expanduser().resolve()
        require_writable(f"--{flag}", given)
        storage.refuse_if_claimed(path)
        if os.path.exists(path) and any(map(path.samefile, inputs)):  # noqa: PTH110 (never raises)
            problem = "is one of the inputs"
        elif path.suffix.lower() == ".mcap" and path.parent in folders:
            problem = "would become part of the recording"
        elif path in taken:
            problem = "is also another output"
        elif flag in _SUFFIXES and path.suffix.lower() not in _SUFFIXES[flag]:
            problem = f"does not end in {' or '.join(_SUFFIXES[flag])}"
        elif path.exists() and path.stat().st_size and not _is_earlier_output(flag, path):
            problem = "exists, and is not an earlier output of this kind"
        else:
            taken.add(path)
            continue
        raise NextingError(f"--{flag} {given} {problem}; name another file")


def _is_earlier_output(flag: str, path: Path) -> bool:
    """A slip on the command line must not put predictions or a model over some other recording."""
    try:
        if flag == "save":
            Model.load(path)
        return flag != "predictions" or holds_predictions(path)
    except (NextingError, OSError):
        return False
