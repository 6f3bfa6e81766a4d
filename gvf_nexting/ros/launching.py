"""What the launch files start. `ros2 launch` runs this in ROS's own Python, which has no Numba."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gvf_nexting.common import parameters
from gvf_nexting.common.errors import NextingError

ARGUMENTS = {
    "params_file": "A ROS parameter file; a node that it does not name also reads config/",
    "namespace": "The robot's namespace",
    "use_sim_time": "true to use /clock; unset leaves that to params_file",
}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def nodes_to_launch(first: str, given: Mapping[str, Any], share: str) -> list[dict[str, Any]]:
    """The keywords of a launch_ros Node for each node, from the launch arguments `given`.

    Mistakes that launch_ros would pass over, leaving a robot with default limits, are refused.
    """
    for name in [*ARGUMENTS, "planner"]:
        near = difflib.get_close_matches(name, [key for key in given if key != name], 1, 0.86)
        if near and not given.get(name):
            raise NextingError(f'unknown launch argument "{near[0]}"; did you mean {name}?')
    names = dict.fromkeys([first, "planner"] if _flag(given, "planner") else [first])
    own = given.get("namespace", "")
    pushed = "" if own.startswith("/") else given.get("ros_namespace") or ""  # by PushRosNamespace
    namespace = Path("/", pushed, own)

    overrides: list[Any] = []
    named = set()
    if file := given.get("params_file"):
        sections = parameters.read_sections(file)
        if not any(parameters.reaches(s, str(namespace / n)) for s in sections for n in names):
            raise parameters.no_section(file, str(namespace / first))
        named = {section.rsplit("/")[-1] for section in sections}
        overrides.append(str(Path(file).expanduser()))
    if given.get("use_sim_time"):
        overrides.append({"use_sim_time": _flag(given, "use_sim_time")})
    return [
        {
            "package": "gvf_nexting",
            "executable": f"{name}_node",
            "name": name,
            "namespace": str(namespace),
            # Sections apply in the order in which they first appear, in any file, so one in
            # config/ would put the user's own section before the user's /**.
            "parameters": [f"{share}/config/{name}.yaml"] * (name not in named) + overrides,
            "output": "screen",
        }
        for name in names
    ]


def _flag(given: Mapping[str, Any], name: str) -> bool:
    text = given.get(name) or "false"
    if text.lower() not in _FLAGS:
        raise NextingError(f'{name} is "{text}"; it must be true or false')
    return _FLAGS[text.lower()]
