"""A text table as a recording. It is parsed once, into a temporary file of numbers."""

import csv
import dataclasses
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.common.spool import Spool
from gvf_nexting.recordings.events import Batch, Events
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import NothingToForecast, Recording, Topic
from gvf_nexting.recordings.tables.clock import NoTimeColumn, find_clock, is_time_name
from gvf_nexting.recordings.tables.derived import Derived
from gvf_nexting.recordings.tables.layout import read_layout
from gvf_nexting.recordings.tables.parsing import TableParser
from gvf_nexting.recordings.tables.summary import ColumnSummary
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.signals.expansion import Signal, choose
from gvf_nexting.stream.timing import Pace, topic_rate

_BOOKKEEPING = re.compile(
    r"(\b|_)(header[./]|(time)?stamp(\b|_)|seq$|n(ano)?secs?$|covariance)", re.IGNORECASE
)
_COUNTER = re.compile(
    r"(row|sample|frame|packet|step|)[ _]?(index|idx|id|n|no\.?|num|number|#|)|column1|unnamed: 0",
    re.IGNORECASE,
)
_ANGLE = re.compile(r"yaw|roll|heading|theta|psi|phi|angle|bearing|azimuth", re.IGNORECASE)
_RATE_SAMPLE = 1 << 16  # readings


class Table(Recording):
    is_bag = False

    def _open(self, options: ReadOptions) -> None:
        file = self.files[0]
        try:
            layout = read_layout(file)
            layout = dataclasses.replace(layout, decimal=options.decimal or layout.decimal)
            clock = find_clock(layout, options)
            parser = TableParser(layout, clock)
            self._store(parser)
        except (csv.Error, pd.errors.ParserError) as error:
            raise NextingError(f"{file} is not a well-formed table: {error}") from None
        if clock.is_doubtful and min(self._time.rises, self._time.falls) > self._time.readings / 20:
            raise NoTimeColumn(layout)
        self.notes += filter(None, [clock.note])
        self.columns = [n for n, seen in self._summaries.items() if seen.readings > parser.texts[n]]
        self._report(parser)
        self._adopt(parser.derived.values())
        rate = self._pace(self.columns).rate if self.columns else None
        self.topics = [Topic(file.name, "table", self._time.readings, rate)]

    def signals_of(self, topic: Topic) -> list[str]:
        return self.columns

    def has(self, name: str) -> bool:
        return name in self.columns

    def select(
        self, signals: Sequence[str] = (), inputs: Sequence[str] = (), trigger: str | None = None
    ) -> Selection:
        if not self.columns:
            problem = f"{self.files[0]} holds no numbers to forecast"
            raise NothingToForecast("\n".join([problem, *self.notes]))
        notes = []
        if not signals:
            offered = [name for name in self.columns if name not in self._replaced]
            signals = [name for name in offered if not self._is_bookkeeping(name)] or offered
            if skipped := sorted(set(offered).difference(signals)):
                notes.append(f"Skipped {listed(skipped, 6)}: stamps, counters and covariances.")
        columns = choose(self._expand(signals), self._expand(inputs))
        pace = self._pace(self._matching(trigger) if trigger else columns.signals)
        return Selection(tuple(signals), columns, pace, notes=tuple(notes))

    def batches(self, selection: Selection) -> Iterator[Batch]:
        names = (*selection.columns.signals, *selection.columns.inputs)
        for done, (stamps, values) in enumerate(self._blocks([selection.pace.name, *names]), 1):
            chosen, paces = values[1:].T, ~np.isnan(values[0])
            events = Events(stamps, np.zeros(len(stamps), np.intp), paces, chosen)
            yield Batch(events[paces | ~np.isnan(chosen).all(axis=1)], done / len(self._spool))

    def _store(self, parser: TableParser) -> None:
        self._spool = Spool(self._cleanup.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        self._time = ColumnSummary()
        self._summaries: dict[str, ColumnSummary] = defaultdict(ColumnSummary)
        for stamps, columns in parser:
            self._spool.append(stamps, np.array(list(columns)), np.array(list(columns.values())))
            self._time.add(stamps)
            for name, cells in columns.items():
                self._summaries[name].add(cells)

    def _adopt(self, candidates: Iterable[Derived]) -> None:
        """Let derived columns stand for their sources, if most rows bore them out."""
        self._replaced: set[str] = set()
        self._angles: set[str] = set()
        for sources, _, outputs, extras, are_angles in candidates:
            if 2 * max(map(self._readings, outputs)) > self._readings(sources[0]):
                self._replaced.update(sources, extras)
                self._angles.update(outputs if are_angles else ())
            else:
                self.columns = [name for name in self.columns if name not in outputs]

    def _readings(self, name: str) -> int:
        return self._summaries[name].readings

    def _blocks(self, names: Sequence[str]) -> Iterator[tuple[Indices, Floats]]:
        """Stamps, and a row of values for each of these columns, from the oldest on."""
        order = -1 if self._time.falls > self._time.rises else 1
        for index in range(len(self._spool))[::order]:
            stamps, present, values = self._spool[index]
            columns = dict(zip(present.tolist(), values, strict=True))
            absent = np.full(len(stamps), np.nan)
            yield stamps[::order], np.array([columns.get(name, absent)[::order] for name in names])

    def _report(self, parser: TableParser) -> None:
        if self._time.falls > self._time.rises:
            self.note("The newest row comes first, so the table is read backwards.")
        times = self._time.rises + self._time.falls + 1
        if (sharing := max(map(self._readings, self.columns), default=0) / times) >= 2.5:
            self.note(
                f"About {sharing:.0f} rows share each time, and only the last is used. If the "
                "time is too coarse, give --row-rate; if the rows are of several sources, give "
                "each source its own columns."
            )
        if parser.lines.is_cut_short:
            self.note_damage("the last line is cut short, and was left out.")
        self.notes += parser.lines.omissions.notes()
        for name, (line, cell) in parser.first_text.items():
            if name in self.columns:
                self.note(
                    f"Took {counted(parser.texts[name], 'cell')} of text in {name} as missing, "
                    f'the first "{cell[:40]}" on line {line}.'
                )
        if text_columns := [name for name in parser.first_text if name not in self.columns]:
            self.note(f"Skipped {listed(text_columns)}: text.")

    def _is_bookkeeping(self, name: str) -> bool:
        counts = is_time_name(name) or _COUNTER.fullmatch(name)
        return bool(_BOOKKEEPING.search(name) or (counts and self._summaries[name].is_monotonic))

    def _expand(self, selectors: Sequence[str]) -> list[Signal]:
        names = [name for selector in selectors for name in self._matching(selector)]
        return [Signal(name, self._is_angle(name)) for name in names]

    def _is_angle(self, name: str) -> bool:
        wraps = bool(_ANGLE.search(name)) and self._summaries[name].wraps
        return wraps or name in self._angles

    def _matching(self, selector: str) -> list[str]:
        """The column of that name, or else those under it: gyro gives gyro[0] and gyro_x."""
        if selector in self.columns:
            return [selector]
        # PlotJuggler writes /imu/angular_velocity/z for /imu.angular_velocity.z.
        under = re.compile(re.escape(selector.replace(".", "/")) + "(?![A-Za-z])")
        found = [name for name in self.columns if under.match(name.replace(".", "/"))]
        if not found or not selector:
            raise NextingError(
                f'no column of numbers is called "{selector}"; there is {listed(self.columns, 80)}'
            )
        return [name for name in found if name not in self._replaced] or found

    def _pace(self, names: Sequence[str]) -> Pace:
        """That of the column with the most readings."""
        name = max(names, key=self._readings)
        sample = np.empty(0, np.int64)
        for stamps, values in self._blocks([name]):
            sample = np.append(sample, stamps[~np.isnan(values[0])])
            if len(sample) >= _RATE_SAMPLE:
                break
        times = (sample - sample[0]) / 1e9
        return Pace(name, topic_rate(times))
