"""Cells as numbers. pandas reads the plain ones, and only what it leaves as text comes here."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.errors import NextingError

_MISSING = ("", "-", "--", "?", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)", "nan(ind)")
_WORDS = {**dict.fromkeys(_MISSING, math.nan), "true": 1.0, "false": 0.0}
_TIDY = str.maketrans({"−": "-", "–": "-", "’": "'"})
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # (1.5) and 1.5- are negative
_LIST = re.compile(
    r"\(([-+\deinfa.]+,(?: [-+\deinfa., ]+)?)\)|(?:array\((?:'\w', )?)?\[([-+\deinfa.,\s]+)\]\)?"
)
_THOUSANDS, _HUNDREDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+"), re.compile(r"[-+]?[1-9]\d\d")
# For each decimal mark, a number written with it, and with or without marks between thousands.
_FORMS = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)(\{mark}\d+)?(?<=\d)([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING or cell.strip().lower() == "nan"


def is_number(cell: str) -> bool:
    try:
        return not math.isnan(float(cell))
    except ValueError:
        return not is_missing(cell) and parse_number(cell, ".") is not None


def list_items(cell: str) -> list[str]:
    """The numbers of a list in one cell, as Python prints it: (1.0, 2.0), [1. 2.] or an array."""
    match = _LIST.fullmatch(cell.strip())
    items = (match[1] or match[2]).replace(",", " ").split() if match else []
    return items if any(map(is_number, items)) else []  # [-] is a unit


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells prove to be the decimal one, if they agree on it."""
    proven = {marks[0] for cell in set(cells) if len(marks := _marks(_tidy(cell))) == 1}
    return proven.pop() if len(proven) == 1 else None


def has_thousands_dots(columns: Iterable[Sequence[str]], is_likely: bool) -> bool:
    """Whether 1.020 is a thousand and twenty, as 980 in the same column would show.

    Without such proof, it is a decimal point unless `is_likely`.
    """
    example, is_proven = None, False
    for cells in columns:
        dotted = [cell.strip() for cell in cells if "." in cell and is_number(cell)]
        if not all(map(_THOUSANDS.fullmatch, dotted)):
            return False
        if dotted:
            example = dotted[0]
            is_proven |= any(map(_HUNDREDS.fullmatch, map(str.strip, cells)))
    if example and is_likely and not is_proven:
        raise _ambiguous(example, "point or a dot")
    return is_proven


def parse_number(cell: str, decimal: str | None) -> float | None:
    """NaN for a missing value, and None for text."""
    if decimal != ",":
        with contextlib.suppress(ValueError):
            return float(cell)
    text = _tidy(cell)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    marks = _marks(text)
    if len(marks) == 2 and "," in text and decimal is None:
        raise _ambiguous(cell, "comma or a comma")
    if marks:
        mark = decimal if decimal in marks else marks[0]
        text = re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return None


def parse_column(cells: Any, decimal: str | None) -> tuple[Floats, Array]:
    """The numbers, with NaN where there is none, and which cells are text."""
    if pd.api.types.is_numeric_dtype(cells := pd.Series(cells)):
        return cells.to_numpy(np.float64), np.zeros(len(cells), bool)
    places, distinct = pd.factorize(cells.fillna("").astype(str))
    parsed = [parse_number(cell, decimal) for cell in distinct.tolist()]
    is_text = np.array([number is None for number in parsed], bool)
    return np.array(parsed, np.float64)[places], is_text[places]


def _ambiguous(cell: str, marks: str) -> NextingError:
    return NextingError(
        f'"{cell}" may have a decimal {marks} between thousands; say which mark is the decimal '
        "one with --decimal , or --decimal ."
    )


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(_TIDY).strip().lstrip("'")
    text = text.removesuffix(" sec")  # as MATLAB writes a timetable
    negative = _ACCOUNTING.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _marks(text: str) -> list[str]:
    """The decimal marks with which the text is a number."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
