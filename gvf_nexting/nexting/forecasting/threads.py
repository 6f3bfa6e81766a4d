"""Many rows at once, on several cores, with the same result to the last bit.

The joint learner needs nothing from the signals' own learners, and they need only its predictions.
So it runs ahead, and behind it each few signals take a block of rows while they are in the cache.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import CORES
from gvf_nexting.nexting.forecasting.engine import Engine, ThreadShare, bind
from gvf_nexting.nexting.readings import chunks
from gvf_nexting.nexting.td.simd import aligned_zeros

WORTHWHILE_ROWS = 256  # fewer are not worth starting threads; higher leaves more runs on one core
_BLOCK = 512  # rows; higher hands over less often, and makes the other threads start later
_SIGNAL_BLOCKS = 500  # by which the joint learner may run ahead; higher takes more memory
_SIGNALS_PER_SHARE = 5  # higher has less overhead, and spreads less evenly over the cores


def run(engine: Engine, rows: Array, first_step: int, ahead: Array, *outputs: Array) -> None:
    """`engine.run`, shared among threads."""
    blocks, (_, n_signals, told) = chunks(len(rows), _BLOCK), engine.cross_signal_predictions.shape
    at_once = max(_SIGNAL_BLOCKS // n_signals, 2)
    ring = np.empty((min(len(rows), _BLOCK * at_once), n_signals, told))
    leader = engine._replace(share=ThreadShare(True, 0, 0), cross_signal_predictions=ring)
    # Each share reads its columns again, into a copy. The joint learner's reading is kept.
    followers = [
        leader._replace(
            share=ThreadShare(False, signals.start, min(signals.stop, n_signals)),
            readout=engine.readout._replace(
                columns=engine.readout.columns.copy(), novelty=np.zeros(2)
            ),
            novelty=engine.novelty.copy(),
            ticks=engine.ticks.copy(),
            work=aligned_zeros(engine.work.shape, engine.work.dtype),
        )
        for signals in chunks(n_signals, _SIGNALS_PER_SHARE)
    ]

    def take(share: Engine, at: slice) -> None:
        bind(share)[0](rows[at], first_step + at.start, ahead, *(out[at] for out in outputs))

    def follow(share: Engine) -> None:
        for block, joint_step in led:
            joint_step.result()
            take(share, block)

    with ThreadPoolExecutor(1) as lead, ThreadPoolExecutor(CORES) as pool:
        for some in chunks(len(blocks), at_once):
            led = [(block, lead.submit(take, leader, block)) for block in blocks[some]]
            list((pool if CORES > 1 else lead).map(follow, followers))
