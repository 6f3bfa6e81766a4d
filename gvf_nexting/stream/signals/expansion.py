"""From a selector to the signals that it names."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream.signals.derived import ATTITUDE, derived_paths
from gvf_nexting.stream.signals.messages import (
    Message,
    fields_of,
    is_array,
    is_number,
    position_of,
    type_of,
    usable_keys,
)
from gvf_nexting.stream.signals.scans import SECTORS, sector_of_beams
from gvf_nexting.stream.signals.selectors import Selector, is_key

MAX_EXPANSION = 4096  # signals from one selector

# The fields that a whole message stands for. Other types give all but their bookkeeping.
_USEFUL_FIELDS = {
    "nav_msgs/Odometry": ("twist", "pose"),
    "sensor_msgs/BatteryState": ("voltage", "current", "percentage", "charge", "temperature"),
    "sensor_msgs/Imu": ("angular_velocity", "linear_acceleration", "orientation"),
    "sensor_msgs/LaserScan": ("nearest",),
    "sensor_msgs/NavSatFix": ("latitude", "longitude", "altitude"),
    "sensor_msgs/Range": ("range",),
    "geometry_msgs/Quaternion": ("roll", "pitch", "yaw"),
}
_BOOKKEEPING_TYPES = {
    "builtin_interfaces/Duration",
    "builtin_interfaces/Time",
    "std_msgs/Header",
    "std_msgs/MultiArrayLayout",
}
_BOOKKEEPING_FIELD = re.compile(
    r"timestamp|(variance|device_id|integral_dt|reset_counter|calibration_count)$"
)
_ATTITUDE_ANGLES = tuple(name for (name,) in ATTITUDE.outputs)
_ANGLES = {
    "geometry_msgs/Quaternion": ("roll", "pitch", "yaw"),
    "geometry_msgs/Pose2D": ("theta",),
    "turtlesim/Pose": ("theta",),
    "turtlesim_msgs/Pose": ("theta",),
}


class Signal(NamedTuple):
    name: str
    is_angle: bool = False


class Columns(NamedTuple):
    """The names in a row: the signals, then the inputs. Angles are some of either."""

    signals: tuple[str, ...]
    inputs: tuple[str, ...]
    angles: tuple[str, ...]


class NoNumbers(NextingError):
    """The selector is valid, but these messages hold nothing to forecast under it."""


def check(selector: Selector, blank: Message) -> None:
    """Refuse a selector that no message of this type could satisfy."""
    try:
        value, _ = _follow(selector, blank)
    except NoNumbers:
        return  # an array that a real message may fill
    if not _could_hold_numbers(value):
        raise _no_numbers(selector, blank)


def expand(selector: Selector, messages: Sequence[Message]) -> list[Signal]:
    """The signals under a selector in any of these messages. Each name is itself a selector."""
    signals: dict[Signal, None] = {}
    problem = _no_numbers(selector, messages[0])
    for message in messages:
        try:
            value, is_angle = _follow(selector, message)
        except NoNumbers as missing:
            problem = missing
            continue
        found = itertools.islice(_signals(selector, value, is_angle), MAX_EXPANSION + 1)
        signals.update(dict.fromkeys(found))
        if len(signals) > MAX_EXPANSION:
            raise NextingError(
                f"{selector} holds more than {MAX_EXPANSION:,} numbers; select the ones you need"
            )
    if not signals:
        raise problem
    return list(signals)


def choose(signals: Iterable[Signal], inputs: Iterable[Signal] = ()) -> Columns:
    """Lay out a row. A name that is given as both is an input, unless that leaves no signal."""
    given = dict.fromkeys(inputs)
    forecast = dict.fromkeys(signal for signal in signals if signal not in given)
    if given and not forecast:
        raise NextingError("every signal is also an input, so nothing is left to forecast")
    return Columns(
        tuple(signal.name for signal in forecast),
        tuple(signal.name for signal in given),
        tuple(signal.name for signal in (*forecast, *given) if signal.is_angle),
    )


def _follow(selector: Selector, message: Message) -> tuple[Any, bool]:
    """The value that a selector points at, and whether it is an angle."""
    here, owner, value = Selector(selector.topic), None, message
    for step in selector.path:
        if is_key(step):
            child = _element(here, owner, value, step[1:-1])
        elif step in (children := _children(value)):
            child = children[step]
        elif is_array(value):
            raise NextingError(f"{here} is an array; name an element, as in {here}[0].{step}")
        else:
            choices = ", ".join(sorted(children)) or "no fields"
            raise NextingError(f'{here} has no field "{step}"; it has {choices}')
        here, owner, value = here.then(step), value, child
    if is_array(value):
        return _elements(owner, value), False
    return value, bool(selector.path) and selector.path[-1] in _angles(owner)


def _element(here: Selector, owner: Message, elements: Any, key: str) -> Any:
    if not is_array(elements):
        raise NextingError(f"{here} is not an array, so it has no [{key}]")
    keys = usable_keys(owner, elements)
    position = position_of(key, keys, len(elements))
    if position is None:
        choices = ", ".join(keys) or f"{len(elements)} elements"
        raise NoNumbers(f"{here} has no [{key}]; it has {choices}")
    return elements[position]


def _children(value: Any) -> dict[str, Any]:
    """A message's fields, with a placeholder for each derived one."""
    if isinstance(value, dict):
        return value
    if not type_of(value):
        return {}
    children = {field: getattr(value, field) for field in fields_of(value)}
    for first, *rest in derived_paths(value):
        if rest:
            children.setdefault(first, {})[rest[0]] = 0.0
        else:
            children[first] = 0.0
    return children


def _elements(owner: Message, elements: Any) -> dict[str, Any]:
    keys = usable_keys(owner, elements) or range(min(len(elements), MAX_EXPANSION + 1))
    return {f"[{key}]": element for key, element in zip(keys, elements, strict=False)}


def _signals(here: Selector, value: Any, is_angle: bool = False) -> Iterator[Signal]:
    if is_number(value):
        yield Signal(str(here), is_angle)
        return
    angles = _angles(value)
    for step, child in _useful_children(value).items():
        part = _elements(value, child) if is_array(child) else child
        yield from _signals(here.then(step), part, step in angles)


def _angles(message: Message) -> tuple[str, ...]:
    if type_of(message).startswith("px4_msgs/"):
        return *_ATTITUDE_ANGLES, "heading", "yaw"
    return _ANGLES.get(type_of(message), _ATTITUDE_ANGLES)


def _useful_children(value: Any) -> dict[str, Any]:
    children, kind = _children(value), type_of(value)
    if derived_paths(value) == ATTITUDE.outputs:  # but an arm's four joints are called q, too
        is_attitude = kind.startswith("px4_msgs/") or abs(math.hypot(*value.q) - 1) < 1e-3
        unused = ("q",) if is_attitude else _ATTITUDE_ANGLES
        children = {step: child for step, child in children.items() if step not in unused}
    if kind not in _USEFUL_FIELDS:
        return {
            step: child
            for step, child in children.items()
            if type_of(child) not in _BOOKKEEPING_TYPES and not _BOOKKEEPING_FIELD.search(step)
        }
    useful = {field: children[field] for field in _USEFUL_FIELDS[kind] if field in children}
    if kind == "sensor_msgs/Imu":  # a covariance of -1 marks what the device does not measure
        return {f: v for f, v in useful.items() if children[f"{f}_covariance"][0] != -1}
    if kind == "sensor_msgs/BatteryState":  # and here NaN does
        return {f: v for f, v in useful.items() if not math.isnan(v)}
    if kind == "sensor_msgs/LaserScan":
        seen = set(sector_of_beams(value.angle_min, value.angle_increment, len(value.ranges)))
        return {"nearest": {SECTORS[sector]: 0.0 for sector in sorted(seen)}}
    return useful


def _could_hold_numbers(value: Any) -> bool:
    if type_of(value):
        return any(map(_could_hold_numbers, _children(value).values()))
    return not isinstance(value, str)


def _no_numbers(selector: Selector, message: Message) -> NoNumbers:
    return NoNumbers(
        f"{selector} holds no numbers to forecast; {type_of(message)} has the fields "
        + (", ".join(sorted(_children(message))) or "(none)")
    )
