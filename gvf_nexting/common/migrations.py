"""Every change in the format of what users have stored, so that each old file still opens whole.

To change a format, raise its version where it is saved, add the step from the old version to
STEPS, and add a file of the new version to test/stored. A step works on the plain state and
imports nothing from the classes that it is about, because those go on changing.
"""

from collections.abc import Callable
from typing import Any

from gvf_nexting.common.errors import NextingError

State = dict[str, Any]  # arrays and JSON values, nested in dicts and lists


def migrate(state: State, kind: str, found: int, version: int, source: object) -> State:
    """Bring a state of version `found` up to `version`. Errors name it as `source`."""
    if found > version:
        raise NextingError(
            f"{source} has format version {found} and this release reads up to {version}; "
            "upgrade gvf_nexting"
        )
    for old in range(found, version):
        state = STEPS[kind, old](state)
    return state


# (kind, version) -> a function from a state of that version to a new state of the next.
STEPS: dict[tuple[str, int], Callable[[State], State]] = {
    ("planner model", 1): lambda state: {"places": [state]},  # it held one place
}
