"""A table as a recording. It is parsed once, into a temporary file of numbers."""

import csv
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted, listed
from gvf_nexting.nexting.forecaster import MAX_SIGNALS
from gvf_nexting.recordings.events import Batch, Events
from gvf_nexting.recordings.formats import extra, format_of
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import NothingToForecast, Recording, Topic
from gvf_nexting.recordings.tables.cells import is_number
from gvf_nexting.recordings.tables.clock import NoTimeColumn, find_clock, is_time_name
from gvf_nexting.recordings.tables.derived import Derived, find_derived
from gvf_nexting.recordings.tables.layout import Layout, read_layout
from gvf_nexting.recordings.tables.lines import TextRows
from gvf_nexting.recordings.tables.parsing import RowSource, TableParser
from gvf_nexting.recordings.tables.series import Split
from gvf_nexting.recordings.tables.store import ColumnStore, Rows
from gvf_nexting.stream.columns import Selection
from gvf_nexting.stream.signals.commands import default_inputs, drives
from gvf_nexting.stream.signals.expansion import Signal, choose
from gvf_nexting.stream.timing import Pace, topic_rate

_BOOKKEEPING = re.compile(
    r"(\b|_)(header[./]|(time)?stamp(\b|_)|seq$|n(ano)?secs?$|covariance)"
    r"|^(episode|task|frame)_index$",
    re.IGNORECASE,
)
_COUNTER = re.compile(
    r"(row|sample|frame|packet|step|episode|trial|)[ _]?(index|idx|id|n|no\.?|num|number|#|)"
    r"|column1|unnamed: 0",
    re.IGNORECASE,
)
_ANGLE = re.compile(r"yaw|roll|heading|theta|psi|phi|angle|bearing|azimuth", re.IGNORECASE)
_RATE_SAMPLE = 1 << 16  # readings


class Table(Recording):
    is_bag = False

    def _open(self, options: ReadOptions) -> None:
        file = self.files[0]
        self._replaced: set[str] = set()
        self._angles: set[str] = set()
        try:
            source = _rows_of(self.files, options)
            if options.needs_defaults:
                _check_defaults(source.layout)
            clock = find_clock(source.layout, options)
            parser = TableParser(source, clock)
            self._store = self._stored(parser)
        except (csv.Error, pd.errors.ParserError) as error:
            raise NextingError(f"{file} is not a well-formed table: {error}") from None
        time, summaries = self._store.time, self._store.summaries
        self.notes += filter(None, [clock.note])
        self.columns = [n for n in parser.names if summaries[n].readings > parser.texts[n]]
        self._numeric = set(self.columns)
        self._adopt(parser.derived.values())
        keys = self._split(parser, options.split_by)
        if clock.is_doubtful and not keys and min(time.rises, time.falls) > time.readings / 20:
            raise NoTimeColumn(source.layout)
        self._known = set(self.columns)
        self._report(parser, keys)
        rate = self._pace(self.columns).rate if self.columns else None
        self.topics = [Topic(file.name, "table", time.readings, rate)]

    def signals_of(self, topic: Topic) -> list[str]:
        return self.columns

    def has(self, name: str) -> bool:
        return name in self._known

    def select(
        self, signals: Sequence[str] = (), inputs: Sequence[str] = (), trigger: str | None = None
    ) -> Selection:
        if not self.columns:
            problem = f"{self.files[0]} holds no numbers to forecast"
            raise NothingToForecast("\n".join([problem, *self.notes]))
        notes: list[str] = []
        given = self._expand(inputs)
        if not signals:
            signals, notes = self._defaults({signal.name for signal in given})
        columns = choose(self._expand(signals), given)
        orders = {name for name in self.columns if drives(name) and not self._is_bookkeeping(name)}
        taken = default_inputs(dict.fromkeys(orders - {*columns.signals, *self._replaced}, 1))
        commands = tuple(name for name in self.columns if name in taken)
        pace = self._pace(self._matching(trigger) if trigger else columns.signals)
        return Selection(tuple(signals), columns, pace, {}, commands, tuple(notes))

    def batches(self, selection: Selection) -> Iterator[Batch]:
        names = (*selection.columns.signals, *selection.columns.inputs)
        blocks = self._store.blocks([selection.pace.name, *names])
        for done, (stamps, values) in enumerate(blocks, 1):
            chosen, paces = values[1:].T, ~np.isnan(values[0])
            events = Events(stamps, np.zeros(len(stamps), np.intp), paces, chosen)
            yield Batch(events[paces | ~np.isnan(chosen).all(axis=1)], done / len(self._store))

    def _defaults(self, inputs: set[str]) -> tuple[list[str], list[str]]:
        """The signals, and notes on what was left out."""
        offered = [name for name in self.columns if name not in self._replaced]
        numbers = [name for name in offered if not self._is_bookkeeping(name)] or offered
        signals = [name for name in numbers if not drives(name)] or numbers
        notes = []
        if skipped := sorted(set(offered).difference(numbers)):
            notes += [f"Skipped {listed(skipped, 6)}: stamps, counters and covariances."]
        if skipped := sorted(set(numbers).difference(signals, inputs)):
            notes += [f"Skipped {listed(skipped, 6)}: commands, which are the default --inputs."]
        return signals, notes

    def _stored(self, blocks: Iterable[Rows]) -> ColumnStore:
        return ColumnStore(self._cleanup.enter_context(tempfile.TemporaryFile()), blocks)

    def _split(self, parser: TableParser, asked: Sequence[str] | None) -> list[str]:
        """Give each series of a table in long format its own columns, and return the keys."""
        values = [name for name in self.columns if not self._is_bookkeeping(name)]
        labels = {name: list(codes) for name, codes in parser.labels.items()}
        split = Split(self._store, self.columns, values, labels, asked)
        if split.keys:
            self._store = self._stored(split.blocks())
            self._replaced, self._angles = map(split.names_of, (self._replaced, self._angles))
            self.columns = [name for name in split.columns if self._readings(name)]
            self.note(
                f"Took each {' and '.join(split.keys)} as a series of its own; if that is wrong, "
                "use --split-by."
            )
        if split.repeats:
            self.note(
                f"Left out {counted(split.repeats, 'row')} for a later one with the same time in "
                "the same series; if they differ in another column, add it to --split-by."
            )
        return split.keys

    def _adopt(self, candidates: Iterable[Derived]) -> None:
        """Let derived columns stand for their sources, if most rows bore them out."""
        for sources, _, outputs, extras, are_angles in candidates:
            if 2 * max(map(self._readings, outputs)) > self._readings(sources[0]):
                self._replaced.update(sources, extras)
                self._angles.update(outputs if are_angles else ())
            else:
                self.columns = [name for name in self.columns if name not in outputs]

    def _readings(self, name: str) -> int:
        return self._store.summaries[name].readings

    def _report(self, parser: TableParser, keys: Sequence[str]) -> None:
        if self._store.is_backwards:
            self.note("The newest row comes first, so the table is read backwards.")
        times = self._store.time.rises + self._store.time.falls + 1
        if (sharing := max(map(self._readings, self.columns), default=0) / times) >= 1.5:
            self.note(
                f"About {sharing:.0f} rows share each time, and only the last is used. If the "
                "time is too coarse, give --row-rate; if the rows are of several sources, name "
                "the column that says which with --split-by."
            )
        if parser.source.is_cut_short:
            self.note_damage("the last line is cut short, and was left out.")
        self.notes += parser.source.notes()
        skipped = [n for n in parser.first_text if n not in self._numeric and n not in keys]
        for name, (line, cell) in parser.first_text.items():
            if name not in skipped and name not in keys:
                self.note(
                    f"Took {counted(parser.texts[name], 'cell')} of text in {name} as missing, "
                    f'the first "{cell[:40]}" on line {line}.'
                )
        if skipped:
            self.note(f"Skipped {listed(skipped)}: text.")
        blank = [n for n in parser.names if n not in self._numeric and n not in parser.texts]
        if items := [name for name in blank if name.endswith("]")]:
            self.note(f"Skipped {listed(items, 6)}: never a finite number.")

    def _is_bookkeeping(self, name: str) -> bool:
        counts = is_time_name(name) or _COUNTER.fullmatch(name)
        return bool(
            _BOOKKEEPING.search(name) or (counts and self._store.summaries[name].is_monotonic)
        )

    def _expand(self, selectors: Sequence[str]) -> list[Signal]:
        names = [name for selector in selectors for name in self._matching(selector)]
        return [Signal(name, self._is_angle(name)) for name in names]

    def _is_angle(self, name: str) -> bool:
        wraps = bool(_ANGLE.search(name)) and self._store.summaries[name].wraps
        return wraps or name in self._angles

    def _matching(self, selector: str) -> list[str]:
        """The column of that name, or else those under it: gyro gives gyro[0] and gyro_x."""
        if selector in self._known:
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
        for stamps, values in self._store.blocks([name]):
            sample = np.append(sample, stamps[~np.isnan(values[0])])
            if len(sample) >= _RATE_SAMPLE:
                break
        times = (sample - sample[0]) / 1e9
        return Pace(name, topic_rate(times))


def _rows_of(files: Sequence[Path], options: ReadOptions) -> RowSource:
    if format_of(files[0]) == "table":
        return TextRows(read_layout(files[0], options.decimal))
    with extra("parquet", "pyarrow"):
        from gvf_nexting.recordings.tables.parquet import ParquetRows
    return ParquetRows(files)


def _check_defaults(layout: Layout) -> None:
    """Refuse too many signals now, and not after reading them all."""
    firsts = zip(layout.names, layout.head, strict=True)
    names = {name for name, cells in firsts if any(map(is_number, cells[:3]))}
    for derived in find_derived(layout.names):
        names -= {*derived.sources, *derived.extras}
    count = sum(not (_BOOKKEEPING.search(name) or is_time_name(name)) for name in names)
    if count > MAX_SIGNALS + 1:  # one may be the time
        raise NextingError(
            f"{layout.path} has {count:,} columns of numbers, and at most {MAX_SIGNALS:,} signals "
            "can be forecast; choose some with --signals"
        )
