"""Hands recordings to the workers, keeps what comes back, and ranks it."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gvf_nexting.common import storage
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.statistics import geometric_mean
from gvf_nexting.evaluation.fleet.cluster import Client, run_all
from gvf_nexting.evaluation.fleet.journal import Journal, digest, fingerprint
from gvf_nexting.evaluation.summary import plain

Scored = tuple[dict[str, Any], str | None]  # a summary, and its page if one was asked for


class Job(NamedTuple):
    """What is done to every recording."""

    score: Callable[[str], Scored]
    settings: str  # all that the result depends on, apart from files
    files: Sequence[Path]  # those that it reads beside the recording
    folder: Path  # that paths are relative to


class Standing(NamedTuple):
    """A recording's row. One that could not be scored has only its `problem`."""

    recording: str
    problem: str | None = None
    seconds: float | None = None
    relative_error: float | None = None  # the geometric mean over its horizons
    alarms: int | None = None
    largest_alarm: dict[str, Any] | None = None
    partial: bool = False
    page: str | None = None  # its file's name


class _Task(NamedTuple):
    recording: str
    finished_as: str | None  # the fingerprint that it had when it was last scored


class _Outcome(NamedTuple):
    fingerprint: str = ""
    scored: Scored | None = None  # None too if nothing has changed
    problem: str | None = None


class Fleet:
    """Iterate over `run` to fill in `ranking`. Pages are written to the folder `pages`."""

    def __init__(self, recordings: Sequence[str], job: Job, pages: Path | None) -> None:
        self.recordings = list(dict.fromkeys(recordings))
        self.reused = 0
        self._job, self._pages, self._journal = job, pages, Journal(job.settings)
        self._standings: list[Standing] = []

    @property
    def ranking(self) -> list[Standing]:
        """The most alarms first, and among equals the highest error. Problems come last."""
        return sorted(
            self._standings,
            key=lambda s: (bool(s.problem), -(s.alarms or 0), -(s.relative_error or 0), s[0]),
        )

    def summary(self, standing: Standing) -> dict[str, Any] | None:
        """What `evaluate` says of that recording alone."""
        return None if standing.problem else self._journal.read(standing.recording).get("summary")

    def run(self, client: Client, fresh: bool = False) -> Iterator[Standing]:
        tasks = [_Task(r, None if fresh else self._finished_as(r)) for r in self.recordings]
        for task, outcome in run_all(client, functools.partial(_work, self._job), tasks):
            outcome = outcome or _Outcome(
                problem="every worker that took it died, as happens when memory runs out; "
                "evaluate it alone, or choose fewer --signals"
            )
            self._standings.append(self._keep(task.recording, outcome))
            yield self._standings[-1]

    def _finished_as(self, recording: str) -> str | None:
        entry = self._journal.read(recording)
        page = self._page(recording)
        if page and not (page.is_file() and digest(page.read_text("latin-1")) == entry.get("page")):
            return None
        return entry.get("fingerprint")

    def _keep(self, recording: str, outcome: _Outcome) -> Standing:
        if outcome.problem:
            return Standing(recording, outcome.problem)
        page = self._page(recording)
        if outcome.scored:
            summary, html = outcome.scored
            entry = {"fingerprint": outcome.fingerprint, "summary": summary}
            if page and html:
                with storage.replacing(page) as draft:
                    draft.write_text(html, encoding="utf-8")
                entry["page"] = digest(page.read_text("latin-1"))
            self._journal.write(recording, entry)
        else:
            summary = self._journal.read(recording)["summary"]
            self.reused += 1
        errors = [math.nan if error is None else error for error in summary["relative_error"]]
        alarms = summary["events"]
        return Standing(
            recording,
            seconds=summary["steps"] / summary["rate"],
            relative_error=plain(float(geometric_mean(errors))),
            alarms=len(alarms),
            largest_alarm=max(alarms, key=lambda alarm: alarm["size"], default=None),
            partial=summary["partial"],
            page=page.name if page else None,
        )

    def _page(self, recording: str) -> Path | None:
        name = re.sub(r"[^A-Za-z0-9]+", "_", Path(recording).stem)[:40]
        return self._pages and self._pages / f"{name}-{digest(recording)[:12]}.html"


def _work(job: Job, task: _Task) -> _Outcome:
    """On a worker, which may be the only one to see the files."""
    try:
        found = fingerprint(job.folder / path for path in (Path(task.recording), *job.files))
        return _Outcome(found, None if found == task.finished_as else job.score(task.recording))
    except NextingError as error:
        return _Outcome(problem=str(error))
    except Exception as error:  # not even a bug may cost the other recordings their results
        return _Outcome(problem=f"{error!r}; evaluate it alone to see where that arises")
