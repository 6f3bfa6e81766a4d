"""The results of `evaluate`, for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table
from rich.text import Text

from gvf_nexting.cli.console import plain_console
from gvf_nexting.common.phrases import listed

if TYPE_CHECKING:
    from gvf_nexting.evaluation.fleet.fleet import Standing

_EVENTS_SHOWN = 10


def print_scores(summary: dict[str, Any]) -> None:
    console = plain_console()
    console.print(
        f"{', '.join(summary['recordings'])}: {len(summary['signals'])} signals, "
        f"{summary['steps']:,} steps at {summary['rate']:g} Hz"
    )
    if (scores := _scores(summary)).row_count:
        console.print(scores)
    else:
        console.print("No signal moves in the scored part of the run.")
    for horizon, error in zip(summary["horizons"], summary["relative_error"], strict=True):
        if error is not None:
            console.print(f"At {horizon:g} s the error is {error:.2f} of persistence's.")
    console.print(
        "Persistence repeats the last reading. The last 80% of the run is scored.", style="dim"
    )
    if still := [row["signal"] for row in summary["outlook"] if not row["moves"]]:
        console.print(f"Constant or never scored: {', '.join(still)}")
    if what_if := summary["what_if"]:
        console.print(
            f"What if: the error when told what {listed(what_if['commands'], 6)} did next."
        )
        if len(what_if["signals"]) < len(summary["outlook"]):
            console.print(f"It is scored on {listed(what_if['signals'], 3)}.", style="dim")
        table = _table("horizon", "told", "not told", "ARX, told")
        errors = (what_if[key] for key in ("relative_error", "untold_error", "arx_error"))
        for horizon, *row in zip(summary["horizons"], *errors, strict=True):
            table.add_row(f"{horizon:g} s", *(_figure(error, ".3f") for error in row))
        console.print(table)
    if summary["questions"]:
        table = _table(
            "question", "answers scored", "MSE", "MSE of a constant", "expected error", "coverage"
        )
        for q in summary["questions"]:
            figures = (q[key] for key in ("mse", "constant_mse", "expected_error", "coverage"))
            table.add_row(q["name"], str(q["scored"]), *map(_figure, figures))
        console.print(table)
    events = summary["events"]
    console.print(_events(summary) if events else "No alarms.")
    if len(events) > _EVENTS_SHOWN:
        console.print(f"These are the largest of {len(events)} alarms; --json lists them all.")
    for note in summary["notes"]:
        console.print(note, style="yellow")


def print_ranking(ranking: Sequence["Standing"]) -> None:
    table = _table("recording", "seconds", "alarms", "error")
    table.add_column("", overflow="fold")
    for row in ranking:
        remarks = [f"Not scored: {row.problem}"] if row.problem else []
        if alarm := row.largest_alarm:
            remarks.append(
                f"Largest: {alarm['kind']} in {alarm['signals'][0]} at {alarm['start']:.1f} s."
            )
        table.add_row(
            row.recording,
            _figure(row.seconds, ",.0f"),
            _figure(row.alarms, ","),
            Text(_figure(row.relative_error, ".2f"), _colour(row.relative_error)),
            " ".join(remarks + ["Partial recording."] * row.partial),
        )
    console = plain_console()
    console.print(table)
    console.print(
        "The most alarms come first, then the highest error, as a share of persistence's.",
        style="dim",
    )


def _scores(summary: dict[str, Any]) -> Table:
    table = _table("signal", "horizon", "MSE", "persistence", "ratio", "in 90%")
    moving = {row["signal"] for row in summary["outlook"] if row["moves"]}
    for score in summary["scores"]:
        if score["signal"] not in moving:
            continue
        relative = score["relative_error"]
        table.add_row(
            score["signal"] if score["horizon"] == summary["horizons"][0] else "",
            f"{score['horizon']:g} s",
            _figure(score["mse"]),
            _figure(score["persistence_mse"]),
            Text(_figure(relative, ".2f"), _colour(relative)),
            _figure(score["coverage"], ".0%"),
        )
    return table


def _events(summary: dict[str, Any]) -> Table:
    events, table = summary["events"], _table("alarm on", "kind", "from", "to", "size")
    for index in sorted(
        sorted(range(len(events)), key=lambda i: -events[i]["size"])[:_EVENTS_SHOWN]
    ):
        event = events[index]
        where = f" in {event['recording']}" if len(summary["recordings"]) > 1 else ""
        table.add_row(
            listed(event["signals"], 3) + where,
            event["kind"],
            f"{event['start']:.2f} s",
            "the end" if event["end"] is None else f"{event['end']:.2f} s",
            _figure(event["size"]),
        )
    return table


def _colour(relative: float | None) -> str:
    if relative is None or 0.9 <= relative <= 1.05:
        return ""
    return "green" if relative < 1 else "red"


def _table(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for title in figures:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def _figure(value: float | None, style: str = ".3g") -> str:
    return "-" if value is None else format(value, style)
