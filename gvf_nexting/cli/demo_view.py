"""The demo's tables: live on a terminal, and once per trip in a file or a pipe."""

import math
from itertools import groupby

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from gvf_nexting.sim.demo_record import HORIZONS, SIGNALS, Record, TripRecord


class View:
    def __init__(self, trips: int, real_time_factor: float) -> None:
        self._console = Console(highlight=False, markup=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._trips, self._printed = trips, 0
        self._console.print(
            f"A simulated robot crosses two rooms at {real_time_factor:g} times real time. "
            "It knows the map, but not the carpet in the nearer doorway, nor that the farther one "
            "is sometimes shut. Ctrl-C stops it.\n"
        )

    def __enter__(self) -> "View":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, record: Record) -> None:
        while self._printed < sum(trip.finished for trip in record.trips):
            trip = record.trips[self._printed]
            self._printed += 1
            self._console.print(
                f"Trip {self._printed}: {trip.metres:.1f} m in {trip.seconds:.0f} s; "
                f"the planner predicted {trip.predicted:.0f} s"
            )
            if not self._console.is_interactive and self._printed < self._trips:
                self._console.print(_table(record))
        progress = f"Trip {len(record.trips)} of {self._trips}, " if record.trips else ""
        self._live.update(Group(_table(record), Text(progress + record.status)), refresh=True)

    def summarise(self, record: Record, shown: dict[str, TripRecord]) -> None:
        self._console.print(_table(record))
        first = shown["First route"]
        if trip := shown.get("Learned route"):
            self._console.print(
                f"The same crossing took {first.seconds:.0f} s at first, "
                f"and {trip.seconds:.0f} s at the end."
            )


def _table(record: Record) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        caption="error: recent mean squared, as a share of repeating the last reading's, "
        "over each group of signals",
    )
    table.add_column("signal", no_wrap=True)
    table.add_column("now", justify="right")
    for title in ("in", "error"):
        for horizon in HORIZONS:
            table.add_column(f"{title}\n{horizon:g} s", justify="right")
    for topic, group in groupby(enumerate(SIGNALS), lambda each: each[1].partition(".")[0]):
        errors = record.errors.get(topic, [])
        for index, signal in group:
            values = record.readings[index], *record.forecasts[:, index], *errors
            table.add_row(
                SIGNALS[signal], *(f"{v:5.2f}" if math.isfinite(v) else "" for v in values)
            )
            errors = []
        table.rows[-1].end_section = True
    return table
