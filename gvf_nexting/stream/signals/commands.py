"""Which commands are inputs when none are named. The node and `evaluate` both ask here."""

import re
from collections.abc import Mapping

from gvf_nexting.stream.signals.topics import is_bulk, is_command, is_plumbing

MAX_DEFAULT_INPUTS = 16  # more take in more commands, and each is then learned more slowly

_DRIVES = re.compile(
    r"cmd|command|set_?point|desired|reference|ackermann_msgs/|actuator_(controls|motors|servos)"
    r"|/fmu/in/|(^|/)actions?(?![a-z])|(?<![a-z])(servo|move)_[cj][pvf](?![a-z])"
)
# A goal, a path or a joystick moves a robot only through other commands, and a report not at all.
_INDIRECT = re.compile(
    r"goal|trajectory_msgs/|/joy( |$)|status|state |feedback|_ack|vehicle_command"
)
_VELOCITY = re.compile(r"cmd_vel(_stamped|_unstamped)?$")


def drives(name: str, type_name: str = "") -> bool:
    """Whether this topic, or this column of a table, is a command that a machine follows."""
    if type_name and (is_bulk(type_name) or is_plumbing(name, type_name)):
        return False
    if type_name and not is_command(name, type_name):
        return False
    words = f"{name} {type_name}".lower()
    return bool(_DRIVES.search(words)) and not _INDIRECT.search(words)


def default_inputs(widths: Mapping[str, int]) -> list[str]:
    """Of the commands that drive, each with so many numbers, those to take.

    Nav2's `cmd_vel_nav` and the like only feed `cmd_vel`. As inputs they would share the credit
    for its effects, and a plan for `cmd_vel` alone would be forecast to do too little.
    """
    has_final = any(_VELOCITY.search(name) and width for name, width in widths.items())
    taken, room = [], MAX_DEFAULT_INPUTS
    for name in sorted(widths, key=lambda name: (not _VELOCITY.search(name), name)):
        is_upstream = has_final and "cmd_vel" in name and not _VELOCITY.search(name)
        if 0 < widths[name] <= room and not is_upstream:
            taken.append(name)
            room -= widths[name]
    return taken
