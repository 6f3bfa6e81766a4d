"""The signals that a bag would give, from the columns that its messages were flattened into."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.stream.signals.orientations import rolls_pitches_yaws
from gvf_nexting.stream.signals.scans import SECTORS, nearest_ranges

_ANGLES = ("roll", "pitch", "yaw")
_SCAN_FIELDS = ("angle_min", "angle_increment", "range_min", "range_max")
_SCAN_EXTRAS = r"angle_max|time_increment|scan_time|intensities\W*\d+\W*"


class Derived(NamedTuple):
    """`compute` takes the `sources` and gives the `outputs`, a row for each column."""

    sources: list[str]
    compute: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    outputs: list[str]
    extras: Sequence[str] = ()  # like the sources, these are then no default
    are_angles: bool = False


def find_derived(names: Sequence[str]) -> list[Derived]:
    names, known = list(dict.fromkeys(names)), set(names)
    return [
        found
        for found in (*_quaternions(names), *_scans(names))
        if known.issuperset(found.sources) and known.isdisjoint(found.outputs)
    ]


def _quaternions(names: Sequence[str]) -> Iterator[Derived]:
    for name in names:
        if match := re.fullmatch(r"(.*)([wW])([^A-Za-z]*)", name):
            stem, letter, end = match.groups()
            sources = [stem + part + end for part in ("xyzw" if letter == "w" else "XYZW")]
            stem += "_" * stem[-1:].isalnum()
            yield Derived(
                sources, _angles, [stem + angle + end for angle in _ANGLES], are_angles=True
            )
        elif names[0] == "timestamp" and name in ("q[0]", "q_d[0]"):  # PX4 puts w first
            sources = [f"{name[:-3]}[{part}]" for part in (1, 2, 3, 0)]
            yield Derived(
                sources, _angles, [f"{name[:-3]}.{angle}" for angle in _ANGLES], are_angles=True
            )


def _angles(xyzw: NDArray[np.float64]) -> NDArray[np.float64]:
    """Only a length of 1 shows that four columns are a quaternion."""
    is_unit = np.abs(np.hypot.reduce(xyzw) - 1) < 0.02
    return np.where(is_unit, rolls_pitches_yaws(*xyzw), np.nan)


def _scans(names: Sequence[str]) -> Iterator[Derived]:
    for stem in (name.removesuffix("angle_min") for name in names if name.endswith("angle_min")):
        beams, extras = (
            list(filter(re.compile(f"{re.escape(stem)}({fields})").fullmatch, names))
            for fields in (r"ranges\W*\d+\W*", _SCAN_EXTRAS)
        )
        beams.sort(key=lambda name: int(re.findall(r"\d+", name)[-1]))
        if beams:
            sources = [*(stem + field for field in _SCAN_FIELDS), *beams]
            yield Derived(sources, _sectors, [f"{stem}nearest.{s}" for s in SECTORS], extras)


def _sectors(scans: NDArray[np.float64]) -> NDArray[np.float64]:
    nearest = np.full((len(SECTORS), scans.shape[1]), np.nan)
    for row in np.flatnonzero(np.isfinite(scans[:2]).all(axis=0)):
        start, step, minimum, maximum = scans[:4, row].tolist()
        nearest[:, row] = nearest_ranges(start, step, minimum, maximum, scans[4:, row])
    return nearest
