"""Many rows at once, on several cores, with the same result to the last bit.

The joint learner needs nothing from the signals' own learners, and they need only its hints. So it
runs ahead, and behind it each few signals take a whole block of rows while they are in the cache.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.forecasting.engine import Engine, Share, bind
from gvf_nexting.nexting.td.simd import aligned_zeros

WORTHWHILE_ROWS = 256
_BLOCK, _BLOCKS_AT_ONCE = 512, 16  # rows; and blocks, which bounds the memory for hints
_SIGNALS_PER_SHARE = 5


def run(engine: Engine, rows: Array, first_step: int, ahead: Array, *outputs: Array) -> None:
    """`engine.run`, shared among threads."""
    n_signals, stretch = len(engine.features), _BLOCK * _BLOCKS_AT_ONCE
    hints = np.empty((min(len(rows), stretch), *engine.hints.shape[1:]))
    firsts = range(0, n_signals, _SIGNALS_PER_SHARE)
    # Each share reads its columns again, into a copy. The joint learner's reading is kept.
    followers = [
        engine._replace(
            share=Share(False, first, min(first + _SIGNALS_PER_SHARE, n_signals)),
            beliefs=engine.beliefs._replace(columns=engine.beliefs.columns.copy()),
            ticks=engine.ticks.copy(),
            hints=hints,
            work=aligned_zeros(engine.work.shape, engine.work.dtype),
        )
        for first in firsts
    ]
    leader = engine._replace(share=Share(True, 0, 0), hints=hints)

    def take(share: Engine, start: int) -> None:
        block = slice(start, start + _BLOCK)
        bind(share)[0](rows[block], first_step + start, ahead, *(out[block] for out in outputs))

    def follow(share: Engine) -> None:
        for start, hinted in blocks:
            hinted.result()
            take(share, start)

    with ThreadPoolExecutor(1) as lead, ThreadPoolExecutor(os.cpu_count()) as pool:
        for begin in range(0, len(rows), stretch):
            starts = range(begin, min(begin + stretch, len(rows)), _BLOCK)
            blocks = [(start, lead.submit(take, leader, start)) for start in starts]
            list(pool.map(follow, followers))
