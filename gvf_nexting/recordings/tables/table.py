"""A text table as a recording. It is parsed once, into a temporary file of numbers."""

import csv
import dataclasses
import re
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.recordings.events import Batch, Events
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import NothingToForecast, Pace, Recording, Selection, Topic
from gvf_nexting.recordings.tables.clock import NoClock, find_clock, is_time_name
from gvf_nexting.recordings.tables.derived import Derived
from gvf_nexting.recordings.tables.layout import read_layout
from gvf_nexting.recordings.tables.parsing import Parser
from gvf_nexting.recordings.tables.summary import Summary
from gvf_nexting.stream.signals.expansion import Signal, choose
from gvf_nexting.stream.timing import is_steady, topic_rate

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
            parser = Parser(file, layout, clock)
            self._store(parser)
        except csv.Error as error:
            raise NextingError(f"{file} is not a well-formed table: {error}") from None
        if clock.is_doubtful and not self._summary.goes_one_way:
            raise NoClock(layout)
        self._names = parser.names
        self.notes += filter(None, [clock.note])
        self._report(parser)
        is_numeric = self._summary.readings > parser.texts
        self.columns = [name for name, ok in zip(self._names, is_numeric, strict=True) if ok]
        self._adopt(parser.derived)
        rate = self._pace(self.columns).rate if self.columns else None
        self.topics = [Topic(file.name, "table", self._summary.rows, rate)]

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
        readings = dict(zip(self._names, self._summary.readings.tolist(), strict=True))
        span = readings[pace.name] / pace.rate if pace.rate else 0.0
        periods = tuple(span / readings[name] for name in (*columns.signals, *columns.inputs))
        return Selection(tuple(signals), columns, periods, pace, notes=tuple(notes))

    def batches(self, selection: Selection) -> Iterator[Batch]:
        names = (*selection.columns.signals, *selection.columns.inputs)
        columns = [self._names.index(name) for name in names]
        pacer = self._names.index(selection.pace.name)
        for done, (stamps, values) in enumerate(self._blocks(), 1):
            chosen, paces = values[columns].T, ~np.isnan(values[pacer])
            events = Events(stamps, np.zeros(len(stamps), np.intp), paces, chosen)
            yield Batch(events[paces | ~np.isnan(chosen).all(axis=1)], done / len(self._offsets))

    def _store(self, parser: Parser) -> None:
        self._spool = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._offsets: list[int] = []
        self._summary = Summary(len(parser.names))
        for stamps, values in parser:
            self._offsets.append(self._spool.tell())
            np.save(self._spool, stamps)
            np.save(self._spool, values)
            self._summary.add(stamps, values)

    def _adopt(self, candidates: Sequence[Derived]) -> None:
        """Let derived columns stand for their sources, if most rows bore them out."""
        readings = dict(zip(self._names, self._summary.readings.tolist(), strict=True))
        self._replaced: set[str] = set()
        self._angles = {name for d in candidates if d.are_angles for name in d.outputs}
        for sources, _, outputs, extras, _ in candidates:
            if 2 * max(readings[name] for name in outputs) > readings[sources[0]]:
                self._replaced.update(sources, extras)
            else:
                self.columns = [name for name in self.columns if name not in outputs]

    def _blocks(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        order = -1 if self._summary.is_newest_first else 1
        for offset in self._offsets[::order]:
            self._spool.seek(offset)
            yield np.load(self._spool)[::order], np.load(self._spool)[:, ::order]

    def _report(self, parser: Parser) -> None:
        if self._summary.is_newest_first:
            self.note("The newest row comes first, so the table is read backwards.")
        if (sharing := self._summary.readings_per_time) >= 2.5:
            self.note(
                f"About {sharing:.0f} rows share each time, and only the last is used. If the "
                "time is too coarse, give --row-rate; if the rows are of several sources, give "
                "each source its own columns."
            )
        if parser.is_cut_short:
            self.note_damage("the last line is cut short, and was left out.")
        if parser.timeless:
            rows = counted(len(parser.timeless), "row")
            self.note(
                f"Skipped {rows} with no valid time, the first on line {parser.timeless[0]}; see "
                "--time-column, --time-unit and --time-format."
            )
        text_columns = []
        for column, (line, cell) in sorted(parser.first_text.items()):
            if self._summary.readings[column] > parser.texts[column]:
                self.note(
                    f"Took {counted(int(parser.texts[column]), 'cell')} of text in "
                    f'{self._names[column]} as missing, the first "{cell[:40]}" on line {line}.'
                )
            else:
                text_columns.append(self._names[column])
        if text_columns:
            self.note(f"Skipped {listed(text_columns)}: text.")

    def _is_bookkeeping(self, name: str) -> bool:
        counts = is_time_name(name) or _COUNTER.fullmatch(name)
        only_rises = self._summary.is_monotonic(self._names.index(name))
        return bool(_BOOKKEEPING.search(name) or (counts and only_rises))

    def _expand(self, selectors: Sequence[str]) -> list[Signal]:
        names = [name for selector in selectors for name in self._matching(selector)]
        return [Signal(name, self._is_angle(name)) for name in names]

    def _is_angle(self, name: str) -> bool:
        wraps = bool(_ANGLE.search(name)) and self._summary.wraps(self._names.index(name))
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
        column = max(map(self._names.index, names), key=self._summary.readings.__getitem__)
        sample = np.empty(0, np.int64)
        for stamps, values in self._blocks():
            sample = np.append(sample, stamps[~np.isnan(values[column])])
            if len(sample) >= _RATE_SAMPLE:
                break
        times = (sample - sample[0]) / 1e9
        return Pace(self._names[column], topic_rate(times), is_steady(times))
