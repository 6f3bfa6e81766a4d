"""Typed settings from ROS parameters, YAML files or flags.

Settings are frozen dataclasses. Their fields are bool, int, float, str, a Literal, `X | None`,
`tuple[X, ...]`, another such dataclass or `dict[str, dataclass]`; ranges are checked in
`__post_init__`. Nested names are joined by dots, as in ROS.
"""

import dataclasses
import difflib
import fnmatch
import re
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from gvf_nexting.common.errors import NextingError

Settings = TypeVar("Settings")

# What rclpy declares on every node, so a parameter file may hold it too.
ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")
NODES = ("nexting", "planner", "sim")
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def build(cls: type[Settings], values: Mapping[str, Any], prefix: str = "") -> Settings:
    """Make settings from a nested or dotted mapping, refusing unknown names and wrong types."""
    kinds = get_type_hints(cls)
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    given = {name: value for name, value in _nest(values).items() if name not in ROS_OWN}
    for name in sorted(given.keys() - fields.keys()):
        guess = "".join(f"did you mean {c}? " for c in difflib.get_close_matches(name, fields, 1))
        raise NextingError(
            f'unknown parameter "{prefix}{name}"; {guess}valid ones are {", ".join(fields)}'
        )
    for name, field in fields.items():
        if name not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise NextingError(f"parameter {prefix}{name} is missing; it has no default")
    return cls(**{name: _convert(kinds[name], given[name], prefix + name) for name in given})


def flatten(settings: Any) -> dict[str, Any]:
    """The settings as ROS has them: dotted names, and lists for tuples."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in _dotted(dataclasses.asdict(settings)).items()
    }


def read_file(path: str | Path, node_name: str) -> dict[str, Any]:
    """The dotted parameters that a ROS parameter file gives this node, in any namespace."""
    sections = [
        values
        for pattern, values in read_sections(path).items()
        if fnmatch.fnmatchcase(node_name, pattern.rsplit("/", 1)[-1])
    ]
    if not sections:
        raise no_section(path, node_name)
    return {name: value for section in sections for name, value in section.items()}


def read_sections(path: str | Path) -> dict[str, dict[str, Any]]:
    """A ROS parameter file's dotted parameters, under patterns such as /**/planner."""
    import yaml

    class Loader(yaml.SafeLoader):
        """`ros2 launch` tags the lists in the files that it writes."""

    yaml.add_constructor("tag:yaml.org,2002:python/tuple", Loader.construct_yaml_seq, Loader)
    try:
        document = yaml.load(Path(path).expanduser().read_bytes(), Loader)
    except OSError as error:
        raise NextingError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise NextingError(f"{path} is not valid YAML: {error}") from error
    sections: dict[str, dict[str, Any]] = {}
    for pattern, values in _sections(document):
        sections.setdefault(pattern, {}).update(values)
    return sections


def reaches(pattern: str, node: str) -> bool:
    """Whether ROS gives a section's parameters to the node of this full name."""
    expression = re.escape(pattern).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    return bool(re.fullmatch(expression, node))


def no_section(path: str | Path, node: str) -> NextingError:
    return NextingError(
        f"{path} has no parameters for {node}, only for: {', '.join(read_sections(path)) or 'none'}"
        f'. They go under "/**/{node.rsplit("/")[-1]}:" and then "ros__parameters:"'
    )


def refuse_misaddressed(path: str | Path, node: str, cls: type) -> None:
    """Refuse a file that has this node's parameters only under a wrong name or namespace.

    ROS would drop them silently. A file that is only about other nodes is fine.
    """
    sections, name = read_sections(path), node.rsplit("/")[-1]
    if any(reaches(pattern, node) and not pattern.endswith("*") for pattern in sections):
        return
    for pattern, values in sections.items():
        other, given = pattern.rsplit("/")[-1], _nest(values).keys() - ROS_OWN
        looks_ours = given and given <= get_type_hints(cls).keys() and other not in NODES
        if (other == name or looks_ours) and not reaches(pattern, node):
            raise no_section(path, node)


def _sections(document: Any, pattern: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, inner in document.items() if isinstance(document, Mapping) else ():
        if name != "ros__parameters":
            yield from _sections(inner, f"{pattern}/{str(name).strip('/')}")
        elif isinstance(inner or {}, Mapping):
            yield pattern, _dotted(inner or {})


def _dotted(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat.update(_dotted(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Group dotted names by their first part."""
    nested: dict[str, Any] = {}
    for name, value in _dotted(values).items():
        head, dot, rest = name.partition(".")
        if head in nested and not (dot and isinstance(nested[head], dict)):
            raise NextingError(f"parameter {head} is both a value and a group; keep one")
        if dot:
            nested.setdefault(head, {})[rest] = value
        else:
            nested[head] = value
    return nested


def _convert(kind: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if value is None else _convert(arguments[0], value, name)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(_convert(arguments[0], item, name) for item in items)
    if origin is Literal:
        if value in arguments:
            return value
        expected = "one of " + ", ".join(map(str, arguments))
    elif origin is dict or dataclasses.is_dataclass(kind):
        if isinstance(value, Mapping) and origin is dict:
            return {k: _convert(arguments[1], v, f"{name}.{k}") for k, v in _nest(value).items()}
        if isinstance(value, Mapping):
            return build(kind, value, f"{name}.")
        expected = "a group of parameters"
    else:
        if type(value) is kind:
            return value
        if kind in (int, float) and not isinstance(value, bool):
            # People write `rate: 50` for a float, and PyYAML reads `1e-3` as text.
            try:
                if kind is float or float(value).is_integer():
                    return kind(float(value))
            except (TypeError, ValueError):
                pass
        expected = _EXPECTED[kind]
    raise NextingError(f"parameter {name} is {value!r}; it must be {expected}")
