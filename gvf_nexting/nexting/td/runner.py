"""Drives Horde's compiled loops: dense or sparse, with little overhead, undoing divergence."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import Executor, wait
from typing import Any

import numba
import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.saving import restore, snapshot
from gvf_nexting.nexting.td import batched, dense, loops, sparse
from gvf_nexting.nexting.td.loops import Transitions, copy_input

_USUAL = (np.float64, np.float32, np.int64, np.int32)
_DIVERGED = 1e4  # times the alarm's level; higher puts up with larger passing errors
_CALM_STEPS = 1000  # without an alarm, after which weights count as sound; higher undoes more


def no_shortcut(is_sparse: bool, features: Any, cumulants: Any) -> Array | None:
    """A shortcut takes a step and returns its predictions, or declines with None."""
    return None


class Runner:
    """A bank of one learner, its journal if it is large or sparse, and its bounds."""

    def __init__(self, bank: dense.Bank) -> None:
        self.bank = bank
        self._journal: sparse.Journal | batched.Batch | None = None
        self._is_large = batched.is_worthwhile(bank)
        self._bounds = np.zeros(loops.ALARM + 1)
        self._sound_weights, self._last_alarm = bank.weights, -math.inf
        self._compiled: dict[bool, Callable[..., int]] = {}
        self.shortcut: Callable[[bool, Any, Any], Array | None] = no_shortcut

    def run(self, steps: Transitions) -> None:
        """Fill in `steps.predictions`. Features of type int64 are indices."""
        self.shortcut, done, count = no_shortcut, 0, len(steps.features)
        if steps.is_sparse and not isinstance(self._journal, sparse.Journal) and count:
            self._close_journal()
            done = self._leave_dense(steps)
        while done < count:
            done = self._loop(steps)(done, count)
            if done < count:
                self._handle_stop(steps, done)
                done += 1

    def prepare_shortcut(self, step: Transitions, features: Any, cumulants: Any) -> None:
        """After a step on these arguments, make `shortcut` take more like them at little cost."""
        if not all(type(a) is np.ndarray and a.dtype in _USUAL for a in (features, cumulants)):
            return
        was_sparse, x_type, c_type = step.is_sparse, features.dtype, cumulants.dtype
        own_x, own_c = step.features[0].copy(), step.cumulants[0].copy()
        out = step.predictions.reshape(own_c.size, -1).copy()
        unchanged = step.discounts[:0], step.ratios[:0]
        own = Transitions(own_x[None], step.gains, own_c[None], *unchanged, out.reshape(1, -1))
        call = functools.partial(self._loop(own), 0, 1)
        copy_input(features, cumulants, own_x, own_c)  # compiles now, not in the next step

        def shortcut(is_sparse: bool, x: Any, c: Any) -> Array | None:
            if not (
                is_sparse is was_sparse
                and type(x) is type(c) is np.ndarray
                and x.dtype is x_type
                and c.dtype is c_type
                and copy_input(x, c, own_x, own_c)
            ):
                return None
            if (stop := call()) < 1:
                self._handle_stop(own, stop)
            return out.copy()

        self.shortcut = shortcut

    def weights(self) -> Array:
        """(features, GVFs). A journal is settled in a copy, so that looking changes nothing."""
        bank = self.bank
        if self._journal is not None:
            bank = bank._replace(**snapshot(bank))
            _settle(bank, self._journal._replace(**snapshot(self._journal)))
        weights: Array = dense.current_weights(bank)[0, :, : bank.n_cumulants * bank.n_discounts]
        return weights

    def set_weights(self, weights: Array) -> None:
        table = np.zeros_like(self.bank.weights)
        table[0, :, : weights.shape[1]] = weights
        self._restart(table)
        self._bounds[loops.FIRST_WEIGHTS] = np.abs(weights).sum(axis=0).max()

    def interrupt(self) -> None:
        self._close_journal()
        dense.interrupt(self.bank)

    def share(self, first: int, stop: int) -> "Runner":
        """A runner that carries on with these of its cumulants."""
        self._close_journal()
        runner = Runner(dense.share(self.bank, first, stop))
        runner._bounds[:] = self._bounds
        return runner

    def state(self) -> State:
        journal = None if self._journal is None else snapshot(self._journal)
        return {"bank": snapshot(self.bank), "journal": journal, "bounds": self._bounds.copy()}

    def restore(self, state: State) -> None:
        restore(self.bank, state["bank"])
        self._bounds[:] = state["bounds"]
        if state["journal"] is not None:
            reopen = batched.open_batch if "gains" in state["journal"] else sparse.open_journal
            self._journal = reopen(self.bank)
            restore(self._journal, state["journal"])

    def _loop(self, steps: Transitions) -> Callable[[int, int], int]:
        """The loop for these steps, as a function of where to start and stop.

        It skips Numba's check of argument types, which takes ten times a small learner's step.
        Horde gives every array the same type in every call.
        """
        is_sparse = steps.is_sparse
        if is_sparse != isinstance(self._journal, sparse.Journal):
            self._close_journal()
        if self._journal is None and (is_sparse or self._is_large):
            self._journal = (sparse.open_journal if is_sparse else batched.open_batch)(self.bank)
        journals = [] if self._journal is None else [self._journal]
        arguments = (self.bank, self._bounds, steps, *journals)
        if is_sparse not in self._compiled:
            run_dense: Any = loops.run_batched if self._is_large else loops.run_dense
            loop: Any = loops.run_sparse if is_sparse else run_dense
            self._compiled[is_sparse] = loop.compile(tuple(map(numba.typeof, (*arguments, 0, 0))))
        return functools.partial(self._compiled[is_sparse], *arguments)

    def _leave_dense(self, steps: Transitions) -> int:
        """A journal begins at binary features. After any others, take the first step densely."""
        if np.isin(self.bank.gain, (0, 1)).all():
            return 0
        fault = self._loop(steps)(0, 0)
        self._journal = None
        if fault:
            self._handle_stop(steps, fault)
        features = np.zeros_like(self.bank.gain)
        features[0, steps.features[0]] = 1
        self.run(Transitions(features, *(table[:1] for table in steps[1:])))
        return 1

    def _handle_stop(self, steps: Transitions, t: int) -> None:
        """Refuse bad input. At an alarm, note the weights; go back to them if it diverges."""
        if t < 0:
            raise _refusal(t, steps, self.bank.gain.size)
        if self._bounds[loops.STEPS] - self._last_alarm > _CALM_STEPS:
            self._close_journal()
            self._sound_weights = self.bank.weights.copy()  # the suspect change is not in yet
        self._last_alarm = self._bounds[loops.STEPS]
        peak, step_size = float(np.abs(steps.predictions[t]).max()), self.bank.step_size[0]
        if not peak <= (
            _DIVERGED * self._bounds[loops.ALARM] if step_size else np.finfo(float).max
        ):
            self._restart(self._sound_weights)
            raise NextingError(
                f"learning diverged at step {self._last_alarm:.0f}, so the weights are back as "
                f"they were before. Lower step_size from {step_size:g} towards 0.1 / (the sum of "
                'the squared features); off-policy, use method "gtd"'
            )

    def _close_journal(self) -> None:
        if self._journal is not None:
            _settle(self.bank, self._journal)
            self._journal, self.shortcut = None, no_shortcut

    def _restart(self, weights: Array) -> None:
        dense.restart(self.bank, weights)
        self._journal, self.shortcut = None, no_shortcut


def _settle(bank: dense.Bank, journal: sparse.Journal | batched.Batch) -> None:
    if isinstance(journal, batched.Batch):
        batched.settle(bank, journal)
    else:
        sparse.settle(bank, journal)


def run_shares(
    pool: Executor | None, runners: list[Runner], steps: Transitions, done: Array
) -> None:
    """`Runner.run` for runners that share out the cumulants, which never interact.

    `done` is (steps, runners), and ends the returns of each.
    """
    if not np.isfinite(steps.cumulants).all():  # or the other runners would learn regardless
        raise _refusal(loops.BAD_CUMULANTS, steps, 0)
    if not (np.abs(steps.discounts) <= 1 + 5e-7).all():  # which `done` could hide from some
        raise _refusal(loops.BAD_DISCOUNTS, steps, 0)
    edges = np.cumsum([runner.bank.n_cumulants for runner in runners[:-1]])
    outs = np.hsplit(steps.predictions, edges * runners[0].bank.n_discounts)

    def run(runner: Runner, cumulants: Array, out: Array, ends: Array) -> None:
        share = steps._replace(cumulants=cumulants.copy(), predictions=np.empty_like(out))
        runner.run(share._replace(discounts=steps.discounts * ~ends[:, None]))
        out[:] = share.predictions

    shares = zip(runners, np.hsplit(steps.cumulants, edges), outs, done.T, strict=True)
    if pool is None:
        for share in shares:
            run(*share)
    else:
        for finished in wait([pool.submit(run, *share) for share in shares]).done:
            finished.result()


def _refusal(fault: int, steps: Transitions, n_features: int) -> NextingError:
    """The error for what a loop found wrong with its input."""
    if fault == loops.BAD_FEATURES and steps.is_sparse:
        outside = steps.features[(steps.features < 0) | (steps.features >= n_features)]
        cause = f"active holds {outside[0]}; indices must be from 0 to {n_features - 1}"
    elif fault == loops.BAD_DISCOUNTS:
        cause = "discounts must be finite, and no larger than 1"
    elif fault == loops.BAD_RATIOS:
        cause = "ratios must be finite, and not negative"
    else:
        name, table = steps._fields[fault - loops.BAD_FEATURES], steps[fault - loops.BAD_FEATURES]
        t, column = np.argwhere(~np.isfinite(table))[0]
        cause = (
            f"{name}[{column}] is {table[t, column]} in step {t}; "
            f"every value must be finite as a {table.dtype}"
        )
    return NextingError(f"{cause}. Nothing was learned from this call")
