"""Every change in the format of what users have stored, so that each old file still opens whole.

To change a format, raise its version where it is saved, add the step from the old version to
STEPS, and add a file of the new version to test/stored. A step works on the plain state and
imports nothing from the classes that it is about, because those go on changing. The state of a
Forecaster, a Horde or Questions names its own version, so a file that embeds one needs no step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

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


def _forecaster_3(state: State) -> State:
    """The blend gained four candidates, which start out of favour; angles gained other ranges."""
    learned = dict(state["learned"])
    columns, bins = _fields(learned["columns"]), _fields(learned["horizon_bins"])
    turn = 2 * np.pi * columns.pop("wraps")
    angles = {"turn": turn, "start": 0 * turn - 0.5, "past_radians": np.zeros(len(turn), np.int32)}
    learned["columns"] = _records(angles | columns)

    loss, recent_loss, _ = (bins.pop(name) for name in ("loss", "recent_loss", "pending"))
    bins["record"] = np.stack([loss[..., -1], bins["blended_loss"]], axis=-1)
    bins["limit"] = np.full(loss.shape[:2], np.inf)
    for name in ("weights", "nearby_weights"):
        bins[name] = np.pad(bins.pop(name), ((0, 0), (0, 0), (0, 5)))
    bins["nearby_weights"][..., -1] = np.maximum(1 - bins["nearby_weights"].sum(axis=-1), 0)
    loss, bins["recent_loss"] = (
        np.insert(each, [3] * 4, 4 * each[..., -1:], -1) for each in (loss, recent_loss)
    )
    bins["line"], sizes = 0 * loss[:, :, None], np.sqrt(loss)
    bins["products"] = sizes[..., None] * sizes[..., None, :] * (1 + np.eye(8)) / 2
    bins["pending"] = np.full((*loss.shape[:2], 20, 10), np.nan)
    learned["horizon_bins"] = _records(bins)

    for name, added in (("values", 16), ("units", 1)):
        learned[name] = np.pad(learned[name], ((0, 0), (0, added)))
    new = [f"analogues.{name}" for name in ("past", "newest", "distances", "lags", "nearness")]
    new += [
        f"joint.basis.{name}" for name in ("weights", "traces", "gain", "by_gvf", "by_discount")
    ]
    learned |= dict.fromkeys([*new, "inputs", "novelty"])
    return {**state, "version": 4, "learned": learned, "what_if": None}


def _forecaster_4(state: State) -> State:
    """The blend gained a measure of distrust, and large models the features of small ones."""
    learned = dict(state["learned"])
    old = _fields(learned["horizon_bins"])
    ones, loss = np.ones_like(old["limit"]), np.diagonal(old["products"], axis1=-2, axis2=-1)
    learned["horizon_bins"] = _records(
        dict(list(old.items())[: list(old).index("weights")])
        | {"recent": np.zeros((*ones.shape, 3)), "distrust": 0 * ones, "doubtful": 0 * ones}
        | {"unreviewed": np.full(ones.shape, 8), "confidence": ones, "generality": ones}
        | {"weights": old["weights"], "nearby_weights": old["nearby_weights"], "loss": loss}
        | {"recent_loss": old["recent_loss"], "shift": np.ones_like(loss)}
        | {"products": old["products"], "pending": np.full((*ones.shape, 20, 12), np.nan)}
    )
    learned["analogues.misfits"] = None
    if learned["learners0.gain"].shape[1] == 16:
        learned |= _with_all_features(learned)
    return {**state, "version": 5, "learned": learned}


def _with_all_features(learned: State) -> State:
    """Past 256 signals the first learner had 16 of its 48 features. The others join it gently."""
    tables = {name: learned[f"learners0.{name}"] for name in ("weights", "traces", "gain")}
    grown = {name: np.insert(table, [16] * 32, 0, axis=1) for name, table in tables.items()}
    covariances = np.tile(np.eye(49, 48, dtype=np.float32) / 4000, (len(grown["gain"]), 1, 1))
    covariances[:, :16, :16] = learned["learners0.covariances"][:, :16]
    squares = learned["learners0.squares"]
    alike = [5, 5, 0, 3, 0, 3, 4, 0, *[4] * 4, *[3] * 8, *[0] * 12]  # in size, to each new feature
    sizes = np.maximum(squares[:, alike], learned["features"][:, 16:] ** 2)
    grown |= {"covariances": covariances, "squares": np.hstack([squares, sizes])}
    return {f"learners0.{name}": table for name, table in grown.items()}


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


def _planner_model_2(state: State) -> State:
    """Values on tiles become tries, which are learned from once the place's map is known."""
    none = np.empty(0)
    names = "weight tried_at hindered_at hindered surprise first_hand felt n_goals reward q v"
    blank: State = dict.fromkeys(names.split(), none) | {"places": none.astype(complex)}
    blank |= {"clock": 0.0, "retry_after": 0.0}
    return {
        "places": [
            {"walls": place["walls"], "experience": blank | _tries_of_tiles(**place["experience"])}
            for place in state["places"]
        ]
    }


def _planner_model_3(state: State) -> State:
    """Evidence was an action's own, or came from beside it."""
    for place in state["places"]:
        place["experience"]["source"] = 2 + place["experience"].pop("first_hand").astype(int)
    return state


def _tries_of_tiles(tiles: Any, rows: Any, actions: Any, values: Any, weights: Any) -> State:
    """Tiles were 0.25 m wide, with 16 headings, and values for the 25 goals around on open floor.

    A move was put down to traction and drift, which held on every heading, and so it does here.
    """
    goals = (np.arange(-2, 3)[:, None] + 1j * np.arange(-2, 3)).ravel()
    ones = np.ones((25, 1))
    bellman = np.block([[-np.abs(goals[:, None] - goals), ones], [ones.T, np.zeros((1, 1))]])
    solved = np.linalg.solve(bellman, np.vstack([values.T, np.ones(len(values))]))
    angles, stall = actions * np.pi / 8, np.maximum(-1 - solved[-1], 0.0) * weights
    made_good = goals @ solved[:-1] / np.exp(1j * angles)
    usual = max(np.median(np.append(made_good.real[stall < 0.01], np.ones(40))), 0.05)
    traction, drift = made_good.real / usual, made_good.imag / usual
    centres, tries = (tiles[rows] + 0.5) * 0.25, []
    for turn, help_ in enumerate([0, 1, 0, -1]):
        crabbing = np.sqrt(np.maximum(traction**2 - drift**2, 0.0))
        speed = np.maximum(traction + help_ * drift if help_ else crabbing, 0.05)
        pace = np.where(stall < 0.01, 1 / speed, 1 + stall)
        rows = np.column_stack([centres, angles + turn * np.pi / 2, pace, np.minimum(weights, 1.0)])
        tries.append(rows[pace > 1.2])
    return {"imported": np.concatenate(tries), "paces": np.full(40, 1 / usual)}


def _renamed(state: State, **names: str) -> State:
    return {names.get(key, key): value for key, value in state.items()}


def _fields(table: Any) -> State:
    return {name: table[name] for name in table.dtype.names}


def _records(fields: State) -> Any:
    """A table of records in the shape of the first field."""
    shape = next(iter(fields.values())).shape
    kinds = [(name, each.dtype, each.shape[len(shape) :]) for name, each in fields.items()]
    table = np.empty(shape, kinds)
    for name, values in fields.items():
        table[name] = values
    return table


def _rename_fields(tables: State, key: str, **names: str) -> None:
    fields = tables[key].dtype.descr
    tables[key] = tables[key].view([(names.get(name, name), *rest) for name, *rest in fields])


# (kind, version) -> a function from a state of that version to a new state of the next.
STEPS: dict[tuple[str, int], Callable[[State], State]] = {
    ("planner model", 1): lambda state: {"places": [state]},  # it held one place
    ("planner model", 2): _planner_model_2,
    ("planner model", 3): _planner_model_3,
    ("forecaster", 1): _forecaster_1,
    ("forecaster", 2): _forecaster_2,
    ("forecaster", 3): _forecaster_3,
    ("forecaster", 4): _forecaster_4,
    ("Horde", 1): _horde_1,
    ("Horde", 2): _horde_2,
    ("questions", 1): _questions_1,
    ("questions", 2): _questions_2,
}
