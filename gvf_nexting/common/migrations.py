"""Every change in the format of what users have stored, so that each old file still opens whole.

To change a format, raise its version where it is saved, add the step from the old version to
STEPS, and add a file of the new version to test/stored. A step works on the plain state and
imports nothing from the classes that it is about, because those go on changing. The state of a
Forecaster, a Horde or Questions names its own version, so a file that embeds one needs no step.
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


def _forecaster_1(state: State) -> State:
    """Tables and their fields were renamed."""
    learned = _renamed(state["learned"], rungs="horizon_bins", watches="surprise")
    _rename_fields(learned, "columns", broken="interrupted", hushed="small_changes")
    _rename_fields(learned, "histories", recent_echo="autocovariance")
    _rename_fields(learned, "horizon_bins", lent_weights="nearby_weights")
    _rename_fields(learned, "surprise", surprise="score", stuck="hold_nats")
    _rename_fields(learned, "surprise", jammed="is_stuck", doubt="fault")
    return {**state, "version": 2, "learned": learned}


def _forecaster_2(state: State) -> State:
    """It had learned nothing for what-if."""
    return {**state, "version": 3, "what_if": None}


def _horde_1(state: State) -> State:
    """A Horde on one thread had its runner's state at the top level."""
    shares = state.get("shares") or [{key: state[key] for key in ("bank", "journal", "watch")}]
    kept = {key: state[key] for key in ("arguments", "learning")}
    return {**kept, "version": 2, "runners": [_renamed(one, watch="bounds") for one in shares]}


def _horde_2(state: State) -> State:
    """Only threads shared out the cumulants, and evenly."""
    count, n = state["arguments"]["n_cumulants"], len(state["runners"])
    return {**state, "version": 3, "edges": [i * count // n for i in range(n + 1)]}


def _questions_1(state: State) -> State:
    return {**_renamed(state, situation="feature_state"), "version": 2}


def _questions_2(state: State) -> State:
    """Questions had one condition and one learner, and their table began with their terms."""
    asked = [[name, {**fields, "any_of": {}}] for name, fields in state["questions"]]
    added = {"baselines": state["table"][:, 6:], "tables": None}
    return {**state, **added, "version": 3, "questions": asked}


def _renamed(state: State, **names: str) -> State:
    return {names.get(key, key): value for key, value in state.items()}


def _rename_fields(tables: State, key: str, **names: str) -> None:
    fields = tables[key].dtype.descr
    tables[key] = tables[key].view([(names.get(name, name), *rest) for name, *rest in fields])


# (kind, version) -> a function from a state of that version to a new state of the next.
STEPS: dict[tuple[str, int], Callable[[State], State]] = {
    ("planner model", 1): lambda state: {"places": [state]},  # it held one place
    ("forecaster", 1): _forecaster_1,
    ("forecaster", 2): _forecaster_2,
    ("Horde", 1): _horde_1,
    ("Horde", 2): _horde_2,
    ("questions", 1): _questions_1,
    ("questions", 2): _questions_2,
}
