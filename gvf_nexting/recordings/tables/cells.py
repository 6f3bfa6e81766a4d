"""Cells as numbers. `float` reads them, and only what it refuses is looked at more closely.

A CSV library has to be told the decimal mark, and reads 1,234 without a word if told wrongly.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError

_MISSING = ("", "-", "--", "?", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)", "nan(ind)")
_WORDS = {**dict.fromkeys(_MISSING, math.nan), "true": 1.0, "false": 0.0}
_TIDY = str.maketrans({"−": "-", "–": "-", "’": "'"})
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # (1.5) and 1.5- are negative
_LIST = re.compile(r"\(([-+\deinfa.]+,(?: [-+\deinfa., ]+)?)\)|\[([-+\deinfa.,\s]+)\]")
# For each decimal mark, a number written with it, and with or without marks between thousands.
_FORMS = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)(\{mark}\d+)?(?<=\d)([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class AmbiguousNumber(NextingError):
    def __init__(self, cell: str) -> None:
        super().__init__(
            f'"{cell}" may have a decimal comma or a comma between thousands; say which mark is '
            "the decimal one with --decimal , or --decimal ."
        )


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING or cell.strip().lower() == "nan"


def is_number(cell: str) -> bool:
    return not is_missing(cell) and parse_number(cell, ".") is not None


def list_items(cell: str) -> list[str]:
    """The items of a list of numbers in one cell, as Python prints it: (1.0, 2.0) or [1. 2.]."""
    match = _LIST.fullmatch(cell.strip())
    items = (match[1] or match[2]).replace(",", " ").split() if match else []
    return items if any(map(is_number, items)) else []  # [-] is a unit


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells prove to be the decimal one, if they agree on it."""
    proven = {marks[0] for cell in set(cells) if len(marks := _marks(_tidy(cell))) == 1}
    return proven.pop() if len(proven) == 1 else None


def parse_number(cell: str, decimal: str | None) -> float | None:
    """NaN for a missing value, and None for text."""
    text = _tidy(cell)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    marks = _marks(text)
    if len(marks) == 2 and "," in text and decimal is None:
        raise AmbiguousNumber(cell)
    if marks:
        mark = decimal if decimal in marks else marks[0]
        text = re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return None


def parse_column(
    cells: Sequence[str], decimal: str | None
) -> tuple[NDArray[np.float64], list[int]]:
    """The numbers, with NaN where there is none, and the positions of the cells that are text."""
    plain: Sequence[str] = cells
    if decimal == ",":  # a point is then for the slow path to judge
        plain = "\0".join(cells).replace(".", "!").replace(",", ".").split("\0")
    try:
        if "" in plain:
            plain = [cell or "nan" for cell in plain]
        return np.fromiter(map(float, plain), np.float64, len(cells)), []
    except ValueError:
        parsed = {cell: parse_number(cell, decimal) for cell in set(cells)}
    numbers = [parsed[cell] for cell in cells]
    return np.array(numbers, np.float64), [i for i, number in enumerate(numbers) if number is None]


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(_TIDY).strip().lstrip("'")
    negative = _ACCOUNTING.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _marks(text: str) -> list[str]:
    """The decimal marks with which the text is a number."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
