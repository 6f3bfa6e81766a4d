"""Horde: many general value functions, learned at once on the caller's features."""

import copy
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.checks import as_array, as_count, as_number
from gvf_nexting.nexting.saving import Saveable
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.loops import Transitions
from gvf_nexting.nexting.td.runner import Runner, run_shares

METHODS = {"td": dense.ACCUMULATING, "true_online": dense.TRUE_ONLINE, "gtd": dense.GRADIENT}
MAX_WEIGHTS = 2**31
_ARGUMENTS = ("n_features", "n_cumulants", "discounts", "trace_decay", "step_size", "method")


class Horde(Saveable):
    """Predicts the discounted sum of each cumulant at each discount, linearly in the features.

    `method` is "td" for TD(λ) with accumulating traces, "true_online" for true-online TD(λ), or
    "gtd" for GTD(λ), whose second weights learn at `second_step_size` (by default `step_size`).
    `trace_decay` is λ, for all discounts or for each. Discounts may be complex. `threads`
    share out the cumulants, for steps that take a millisecond or more.

    What comes with the features x[t] describes the transition into them from x[t-1]: the
    `cumulants`; whether it is `done`, which ends the returns of all cumulants or of each; and its
    own `discounts` and importance `ratios`, each one number or one per discount. Only a `gain`
    belongs to x[t] itself: it takes the place of x[t] as the direction of learning, as in
    recursive least squares.
    """

    KIND, VERSION = "Horde", 3

    def __init__(
        self,
        n_features: int,
        n_cumulants: int,
        discounts: ArrayLike,
        trace_decay: ArrayLike = 0.9,
        step_size: float = 0.01,
        *,
        method: str = "td",
        second_step_size: float | None = None,
        dtype: DTypeLike = np.float32,
        threads: int = 1,
    ) -> None:
        self.n_features = as_count("n_features", n_features)
        self.n_cumulants = as_count("n_cumulants", n_cumulants)
        self.discounts = _as_discounts(discounts)
        decay = as_array("trace_decay", trace_decay, np.float64, (), self.discounts.shape)
        if not np.all((decay >= 0) & (decay <= 1)):
            raise NextingError(f"trace_decay is {decay}; it must be from 0 to 1")
        if method not in METHODS:
            raise NextingError(f"method is {method!r}; it must be one of {', '.join(METHODS)}")
        if method == "gtd" and np.iscomplexobj(self.discounts):
            raise NextingError('method "gtd" needs real discounts; use "td" or "true_online"')
        if dtype not in (np.float32, np.float64, "float32", "float64", float):
            raise NextingError(f"dtype is {dtype!r}; it must be float32 or float64")
        self._shape = (self.n_cumulants, self.discounts.size)
        if (n_weights := self.n_features * max(math.prod(self._shape), 16)) > MAX_WEIGHTS:
            raise NextingError(
                f"this Horde needs {n_weights:,} weights and the limit is {MAX_WEIGHTS:,}; "
                "use fewer features, cumulants or discounts"
            )
        self.trace_decay, self.method, self.dtype = decay.copy(), method, np.dtype(dtype)
        self.threads = min(as_count("threads", threads), self.n_cumulants)
        self._edges = np.arange(self.threads + 1) * self.n_cumulants // self.threads
        allocate = partial(dense.allocate, method=METHODS[method], dtype=dtype)
        self._runners = [  # cumulants share one if they share a thread and their endings
            Runner(allocate(self.n_features, count, self.discounts, decay))
            for count in np.diff(self._edges).tolist()
        ]
        self._pool = ThreadPoolExecutor(self.threads) if self.threads > 1 else None
        self._learning = True
        self._second_step_size = (
            None if second_step_size is None else as_number("second_step_size", second_step_size)
        )
        self.step_size = step_size
        self._no_gains = np.zeros((0, self.n_features), dtype)
        self._own_discounts = self.discounts[None].astype(dense.number_type(self.discounts, dtype))
        self._on_policy = np.ones((1, self.discounts.size), dtype)

    def step(
        self,
        features: ArrayLike,
        cumulants: ArrayLike,
        *,
        done: ArrayLike | None = None,
        discounts: ArrayLike | None = None,
        ratios: ArrayLike | None = None,
        gain: ArrayLike | None = None,
    ) -> Array:
        """Learn from the last transition, then predict: (n_cumulants, discounts)."""
        if _is_false(done) and discounts is ratios is gain is None:
            predictions = self._runners[0].shortcut(False, features, cumulants)
            if predictions is not None:
                return predictions
        x = as_array("features", features, self.dtype, (self.n_features,))
        return self._advance(features, x[None], (), cumulants, done, discounts, ratios, gain)

    def run(
        self,
        features: ArrayLike,
        cumulants: ArrayLike,
        *,
        done: ArrayLike | None = None,
        discounts: ArrayLike | None = None,
        ratios: ArrayLike | None = None,
        gain: ArrayLike | None = None,
    ) -> Array:
        """The same as repeated `step`, with a leading steps axis on every input and the result."""
        x = as_array("features", features, self.dtype, ("steps", self.n_features))
        return self._advance(features, x, x.shape[:1], cumulants, done, discounts, ratios, gain)

    def step_sparse(
        self,
        active: ArrayLike,
        cumulants: ArrayLike,
        *,
        done: ArrayLike | None = None,
        discounts: ArrayLike | None = None,
        ratios: ArrayLike | None = None,
    ) -> Array:
        """`step` for binary features, given as the indices of the ones. A repeat counts once."""
        if _is_false(done) and discounts is ratios is None:
            predictions = self._runners[0].shortcut(True, active, cumulants)
            if predictions is not None:
                return predictions
        indices = as_array("active", active, np.int64, ("n_active",))
        return self._advance(active, indices[None], (), cumulants, done, discounts, ratios, None)

    def run_sparse(
        self,
        active: ArrayLike,
        cumulants: ArrayLike,
        *,
        done: ArrayLike | None = None,
        discounts: ArrayLike | None = None,
        ratios: ArrayLike | None = None,
    ) -> Array:
        """The same as repeated `step_sparse`."""
        indices = as_array("active", active, np.int64, ("steps", "n_active"))
        return self._advance(
            active, indices, indices.shape[:1], cumulants, done, discounts, ratios, None
        )

    @property
    def step_size(self) -> float:
        return self._step_size

    @step_size.setter
    def step_size(self, value: float) -> None:
        self._step_size = as_number("step_size", value)
        second = self._step_size if self._second_step_size is None else self._second_step_size
        for runner in self._runners:
            runner.bank.step_size[:] = (self._step_size, second) if self._learning else 0

    @property
    def learning(self) -> bool:
        """Set it to False to predict with the weights as they are."""
        return self._learning

    @learning.setter
    def learning(self, value: bool) -> None:
        if bool(value) != self._learning:
            self.interrupt()
            self._learning = bool(value)
            self.step_size = self._step_size

    @property
    def weights(self) -> Array:
        """A copy, (n_cumulants, discounts, n_features). Setting them also interrupts."""
        table = np.hstack([runner.weights() for runner in self._runners])
        return table.T.reshape(*self._shape, self.n_features)

    @weights.setter
    def weights(self, value: ArrayLike) -> None:
        shape = (*self._shape, self.n_features)
        weights = as_array("weights", value, self._own_discounts.dtype, shape)
        if not np.isfinite(weights).all():
            raise NextingError("weights holds NaN or infinity; they must all be finite")
        for runner, share in zip(self._runners, np.split(weights, self._edges[1:-1]), strict=True):
            runner.set_weights(share.reshape(-1, self.n_features).T)

    def interrupt(self) -> None:
        """Mark a gap: drop the traces, and learn nothing from the transition into the next step."""
        for runner in self._runners:
            runner.interrupt()

    def _state(self) -> State:
        arguments = {name: copy.copy(getattr(self, name)) for name in _ARGUMENTS}
        arguments |= {"second_step_size": self._second_step_size, "dtype": self.dtype.name}
        arguments["threads"] = self.threads
        runners = [runner.state() for runner in self._runners]
        shares = {"edges": self._edges.tolist(), "runners": runners}
        return {"arguments": arguments, "learning": self._learning, **shares}

    @classmethod
    def _restored(cls, state: State) -> "Horde":
        horde = cls(**state["arguments"])
        horde._split(np.array(state["edges"], int))
        horde._learning = bool(state["learning"])
        for runner, saved in zip(horde._runners, state["runners"], strict=True):
            runner.restore(saved)
        return horde

    def _advance(
        self,
        given: Any,
        x: Array,
        lead: tuple[int, ...],
        cumulants: Any,
        done: Any,
        discounts: Any,
        ratios: Any,
        gain: Any,
    ) -> Array:
        """Take a step per row of `x`, the features `given`. All else begins with axes `lead`."""
        count = len(x)
        c = as_array("cumulants", cumulants, self.dtype, (*lead, self.n_cumulants))
        if ratios is not None and self.method == "true_online":
            raise NextingError('method "true_online" is on-policy; use "gtd" to learn from ratios')
        if gain is not None and self.method == "gtd":
            raise NextingError('method "gtd" takes no gain; use "td" or "true_online"')
        if discounts is not None:
            self._refuse_done_as_discounts(discounts, lead)
        ends = _by_cumulant(done, lead, self.n_cumulants)
        steps = Transitions(
            x,
            self._no_gains
            if gain is None
            else as_array("gain", gain, self.dtype, (*lead, self.n_features)).reshape(x.shape),
            c.reshape(count, self.n_cumulants),
            _by_discount("discounts", discounts, lead, self._own_discounts),
            _by_discount("ratios", ratios, lead, self._on_policy),
            np.empty((count, math.prod(self._shape)), self._own_discounts.dtype),
        )
        if ends is not None:
            self._split(1 + np.flatnonzero((ends[:, 1:] != ends[:, :-1]).any(axis=0)))
        if len(self._runners) > 1:
            by_runner = np.zeros((1, len(self._runners)), bool)
            if ends is not None:
                by_runner = ends[:, self._edges[:-1] % ends.shape[1]]
            run_shares(self._pool, self._runners, steps, by_runner)
        elif ends is not None:
            self._runners[0].run(steps._replace(discounts=steps.discounts * ~ends[:, :1]))
        else:
            self._runners[0].run(steps)
            if not lead and discounts is ratios is gain is None:
                self._runners[0].prepare_shortcut(steps, given, cumulants)
        return steps.predictions.reshape(lead + self._shape)

    def _split(self, cuts: Array) -> None:
        """Cumulants that end apart need traces of their own: begin a runner at each of `cuts`."""
        if not cuts.size or np.isin(cuts, self._edges).all():
            return
        edges, runners = np.union1d(self._edges, cuts), []
        for first, stop in itertools.pairwise(edges.tolist()):
            old = int(np.searchsorted(self._edges, first, "right")) - 1
            runner, offset = self._runners[old], int(self._edges[old])
            is_whole = stop - first == runner.bank.n_cumulants
            runners.append(runner if is_whole else runner.share(first - offset, stop - offset))
        self._edges, self._runners = edges, runners

    def _refuse_done_as_discounts(self, given: Any, lead: tuple[int, ...]) -> None:
        values = as_array(
            "discounts", given, self._own_discounts.dtype, lead, (*lead, self._shape[1])
        )
        if values.shape == lead and (values == 1).any() and (self.discounts != 1).any():
            raise NextingError(
                f"discounts=1 would replace this Horde's own, {self.discounts}. To end an episode, "
                "pass done=True; to replace them, give a list with one for each"
            )


def _is_false(done: Any) -> bool:
    return done is None or done is False or done is np.False_


def _by_cumulant(done: Any, lead: tuple[int, ...], n_cumulants: int) -> Array | None:
    """A row per step, with one column or one per cumulant; None if nothing ends."""
    if done is None:
        return None
    flags = as_array("done", done, np.float64, lead, (*lead, n_cumulants))
    if not ((flags == 0) | (flags == 1)).all():
        raise NextingError("done must be true or false; for a partial ending, give discounts")
    return flags.astype(bool).reshape(math.prod(lead), -1) if flags.any() else None


def _as_discounts(discounts: Any) -> Array:
    values = as_array("discounts", discounts, np.complex128, ("n",)).copy()
    if not values.size or not np.all(np.abs(values) <= 1):
        raise NextingError(f"discounts is {discounts}; give one or more, none larger than 1")
    return values if np.iscomplexobj(discounts) else values.real.copy()


def _by_discount(name: str, given: Any, lead: tuple[int, ...], default: Array) -> Array:
    """A row per step, from one number or one per discount in each step."""
    if given is None:
        return default
    values = as_array(name, given, default.dtype, lead, (*lead, default.size))
    table = np.empty((math.prod(lead), default.size), default.dtype)
    table[:] = values if values.ndim == 2 or not lead else values[:, None]
    return table
