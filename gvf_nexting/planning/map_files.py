"""Reads map_server maps (a YAML file and its image) and Moving AI Lab maps."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from gvf_nexting.planning.maps import (
    FREE,
    MAX_CELLS,
    OCCUPIED,
    UNKNOWN,
    MapError,
    OccupancyMap,
    check_size,
)

SAVED_UNKNOWN = 205  # the grey that map savers write, whatever thresholds they put beside it
MODES = ("trinary", "scale", "raw")
FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
MAX_YAML_BYTES = 1 << 16
MOVING_AI_GROUND, MOVING_AI_OBSTACLES = b".GS", b"@OTW"


def read_map(path: str | Path) -> OccupancyMap:
    """A Moving AI map if the name ends in `.map`, and otherwise a map_server YAML file."""
    path = Path(path).expanduser()
    try:
        return _read_moving_ai(path) if path.suffix.lower() == ".map" else _read_map_server(path)
    except OSError as error:
        raise MapError(f"cannot read the map {path}: {error.strerror}") from None
    except MapError as error:
        raise MapError(f"{path}: {error}") from None


def _read_map_server(path: Path) -> OccupancyMap:
    keys = _read_keys(path)
    resolution, origin = _number(keys, "resolution"), _origin(keys)
    states = _states_by_shade(keys)
    shades, transparent = _read_image(path.parent / Path(_text(keys, "image")).expanduser())
    cells = states[shades]
    cells[transparent] = UNKNOWN
    return OccupancyMap(np.ascontiguousarray(cells[::-1]), resolution, origin)


def _read_keys(path: Path) -> dict[str, Any]:
    expected = "expected a map_server YAML file, with keys such as image and resolution"
    if path.stat().st_size > MAX_YAML_BYTES:
        raise MapError(expected)
    try:
        # Scalars stay text, as for map_server: YAML 1.1 would misread 5e-2, -nan or 010.
        keys = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise MapError(f"{expected}, but at line {line} it is not YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise MapError(f"{expected}, in UTF-8") from None
    if not isinstance(keys, dict):
        raise MapError(expected)
    return keys


def _text(keys: dict[str, Any], key: str) -> str:
    if key not in keys:
        raise MapError(f'the key "{key}" is missing; the file has {", ".join(keys)}')
    value = keys[key]
    if not isinstance(value, str) or not value.strip():
        raise MapError(f"{key} must have one value")
    return value.strip()


def _number(keys: dict[str, Any], key: str) -> float:
    text = _text(keys, key)
    try:
        return float(text)
    except ValueError:
        raise MapError(f'{key} must be a number such as 0.25, not "{text}"') from None


def _origin(keys: dict[str, Any]) -> tuple[float, float, float]:
    match keys.get("origin"):
        case [str(x), str(y), str(yaw)]:
            if yaw.lower().lstrip("+-.") == "nan":  # what some savers write for no rotation
                yaw = "0"
            first, second, third = (_number({"origin": text}, "origin") for text in (x, y, yaw))
            return first, second, third
    raise MapError("origin must be a list of three numbers, [x, y, yaw]")


def _states_by_shade(keys: dict[str, Any]) -> NDArray[np.int8]:
    """The state of a pixel, indexed by the sum of its red, green and blue."""
    mode = _text(keys, "mode").lower() if "mode" in keys else "trinary"
    if mode not in MODES:
        raise MapError(f'mode must be one of {", ".join(MODES)}, not "{mode}"')
    negate = FLAGS.get(_text(keys, "negate").lower())
    if negate is None:
        raise MapError(f'negate must be 0 or 1, not "{keys["negate"]}"')
    free, occupied = _number(keys, "free_thresh"), _number(keys, "occupied_thresh")
    for key, value in ("free_thresh", free), ("occupied_thresh", occupied):
        if not 0 <= value <= 1:
            raise MapError(f"{key} must be from 0 to 1, not {value:g}")
    if free > occupied:
        raise MapError(f"free_thresh ({free:g}) must not be above occupied_thresh ({occupied:g})")

    grey = np.arange(3 * 255 + 1) / 3
    if mode == "raw":
        occupancy = np.where(grey.round() <= 100, grey.round() / 100, math.nan)
    else:
        occupancy = grey / 255 if negate else 1 - grey / 255
    states = np.full(len(grey), UNKNOWN, np.int8)
    states[(occupancy < free) | (occupancy == 0)] = FREE
    states[(occupancy > occupied) | (occupancy == 1)] = OCCUPIED
    if mode == "trinary" and states[3 * SAVED_UNKNOWN] == FREE:
        states[3 * SAVED_UNKNOWN] = UNKNOWN
    return states


def _read_image(path: Path) -> tuple[NDArray[np.uint16], NDArray[np.bool_]]:
    """Each pixel's red plus green plus blue, and whether it is at all transparent."""
    try:
        # Pillow warns of sizes that check_size is about to refuse.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(path)
        with image:
            check_size(image.height, image.width)
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip instead of scale
                grey = np.round(np.asarray(image).clip(0, 65535) / np.float32(257))
                return 3 * grey.astype(np.uint16), np.zeros(grey.shape, np.bool_)
            *colours, alpha = map(np.asarray, image.convert("RGBA").split())
            return colours[0].astype(np.uint16) + colours[1] + colours[2], alpha < 255
    except Image.DecompressionBombError:
        raise MapError(f"image {path} has over {MAX_CELLS:,} cells; crop it") from None
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MapError(f"image {path} cannot be read: {reason}") from None


def _read_moving_ai(path: Path) -> OccupancyMap:
    """Cells are 1 m wide and the first line is row 0, so that x and y are the scenario files'."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header: dict[str, str] = {}
        for line in file:
            key, *values = line.lower().split() or [""]
            if key == "map" or len(header) > 8:
                break
            header[key] = "".join(values)
        for key in "height", "width":
            if not header.get(key, "").isdecimal():
                raise MapError(f'a Moving AI map needs a line such as "{key} 64" before "map"')
        height, width = int(header["height"]), int(header["width"])
        check_size(height, width)
        rows = file.read().split()
    if len(rows) != height:
        raise MapError(f"height is {height}, but the map has {len(rows)} rows")
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise MapError(f"width is {width}, but row {number} has {len(row)} cells")
    letters = "".join(rows).encode("ascii", "replace")
    if strange := letters.translate(None, MOVING_AI_GROUND + MOVING_AI_OBSTACLES):
        number = letters.index(strange[0]) // width + 1
        raise MapError(f'row {number} has "{chr(strange[0])}", which is none of . G S @ O T W')
    states = np.full(128, OCCUPIED, np.int8)
    states[list(MOVING_AI_GROUND)] = FREE
    return OccupancyMap(states[np.frombuffer(letters, np.uint8)].reshape(height, width), 1.0)
