"""Times swifttd and alberta-framework for horde.py, which runs this in the peers' own Python.

Prints {peer: seconds per step} as JSON for the workload in each .npz file named. Neither peer is
exactly textbook TD(λ), so only their speed is compared.
"""

import json
import os
import sys
import time

import numpy as np

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX counts the cores


def time_swifttd(x, cumulants, discounts, trace_decay, step_size, sparse):
    """One learner per GVF, as its interface has it. Of many, 32 are timed and scaled up.

    So few stay in the cache, which favours swifttd.
    """
    import swifttd

    kind = swifttd.SwiftTDBinaryFeatures if sparse else swifttd.SwiftTDNonSparse
    gammas = np.resize(discounts, 32).tolist()
    learners = [
        kind(x.shape[1], trace_decay, step_size, gamma, 1e-5, 0.1, 0.999, 1e-3, 1e-10)
        for gamma in gammas
    ]
    inputs = [(np.flatnonzero(row) if sparse else row).tolist() for row in x]
    times = []
    for features, cumulant in zip(inputs, cumulants[:, 0].tolist(), strict=True):
        start = time.process_time()
        for learner in learners:
            learner.step(features, cumulant)
        times.append(time.process_time() - start)
    return float(np.median(times[len(times) // 2 :])) / 32 * cumulants.shape[1] * len(discounts)


def time_alberta(x, cumulants, discounts, trace_decay, step_size, sparse):
    """Its linear Horde with plain LMS steps, vmapped over GVFs and scanned inside one jit.

    One Horde with a head per GVF would unroll a loop over them. It has no sparse features.
    """
    import jax
    from alberta_framework import DemonType, GVFSpec, HordeLearner, create_horde_spec

    demon = GVFSpec(
        name="gvf",
        demon_type=DemonType.PREDICTION,
        gamma=float(max(discounts)),
        lamda=trace_decay,
        cumulant_index=0,
    )
    horde = HordeLearner(create_horde_spec([demon]), hidden_sizes=(), step_size=step_size)
    steps = 4 if sparse else len(x)
    x, cumulants = x[:steps], np.repeat(cumulants[:steps], len(discounts), axis=1)[..., None]
    keys = jax.random.split(jax.random.key(0), cumulants.shape[1])
    states = jax.vmap(lambda key: horde.init(x.shape[1], key))(keys)

    def step(states, transition):
        result = jax.vmap(horde.update, in_axes=(0, None, 0, None))(states, *transition)
        return result.state, result.predictions

    run = jax.jit(lambda states, *stream: jax.lax.scan(step, states, stream), donate_argnums=0)
    times = []
    for _ in range(4):
        start = time.process_time()
        states, _ = jax.block_until_ready(run(states, x[:-1], cumulants[1:], x[1:]))
        times.append(time.process_time() - start)
    return min(times) / (steps - 1)


if __name__ == "__main__":
    results = []
    for path in sys.argv[1:]:
        workload = {key: a if a.ndim else a.item() for key, a in np.load(path).items()}
        results.append(
            {"swifttd": time_swifttd(**workload), "alberta-framework": time_alberta(**workload)}
        )
    print(json.dumps(results))
