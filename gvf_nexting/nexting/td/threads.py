"""A large Horde on several cores. Cumulants never interact, so each thread takes a share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.loops import BAD_CUMULANTS, Steps
from gvf_nexting.nexting.td.runner import Runner, no_shortcut, refusal


class ThreadedRunner:
    """Stands in for a Runner. `allocate` makes the bank for a number of cumulants."""

    def __init__(
        self, allocate: Callable[[int], dense.Bank], n_cumulants: int, threads: int
    ) -> None:
        edges = list(pairwise(n_cumulants * k // threads for k in range(threads + 1)))
        self._runners = [Runner(allocate(stop - start)) for start, stop in edges]
        n_discounts = self._runners[0].bank.n_discounts
        self._cumulants = [slice(start, stop) for start, stop in edges]
        self._gvfs = [slice(start * n_discounts, stop * n_discounts) for start, stop in edges]
        self._pool = ThreadPoolExecutor(threads)
        self.shortcut = no_shortcut

    def run(self, steps: Steps) -> None:
        if not np.isfinite(steps.cumulants).all():  # or the other threads would learn regardless
            raise refusal(BAD_CUMULANTS, steps, 0)

        def run_share(runner: Runner, cumulants: slice, gvfs: slice) -> None:
            out = np.empty(steps.predictions[:, gvfs].shape, steps.predictions.dtype)
            runner.run(
                steps._replace(cumulants=steps.cumulants[:, cumulants].copy(), predictions=out)
            )
            steps.predictions[:, gvfs] = out

        shares = zip(self._runners, self._cumulants, self._gvfs, strict=True)
        for finished in wait([self._pool.submit(run_share, *share) for share in shares]).done:
            finished.result()

    def prepare_shortcut(self, step: Steps, features: Any, cumulants: Any) -> None:
        """Waking threads costs far more than a shortcut would save."""

    def weights(self) -> Array:
        return np.hstack([runner.weights() for runner in self._runners])

    def set_weights(self, weights: Array) -> None:
        for runner, gvfs in zip(self._runners, self._gvfs, strict=True):
            runner.set_weights(weights[:, gvfs])

    def set_step_sizes(self, first: float, second: float) -> None:
        for runner in self._runners:
            runner.set_step_sizes(first, second)

    def interrupt(self) -> None:
        for runner in self._runners:
            runner.interrupt()

    def state(self) -> State:
        return {"shares": [runner.state() for runner in self._runners]}

    def restore(self, state: State) -> None:
        for runner, share in zip(self._runners, state["shares"], strict=True):
            runner.restore(share)
