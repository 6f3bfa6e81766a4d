"""The cost of a control step among 30 people, and of its search beside the same one in NumPy.

python benchmarks/control_step.py
"""

import time

import numpy as np
import rollouts_numpy
from people import LENGTH, SETTINGS, crossings

from gvf_nexting import Navigator
from gvf_nexting.planning.driving.control import rollouts
from gvf_nexting.sim.people import Crowd

PEOPLE, TRIPS, STEPS = 30, 4, 400


def timed(function, log):
    def wrapper(*arguments, **options):
        start = time.thread_time()
        result = function(*arguments, **options)
        log.append((1000 * (time.thread_time() - start), arguments))
        return result

    return wrapper


def main():
    Navigator().warm_up()
    search, searches, steps, tracked = rollouts.search, [], [], []
    rollouts.search = timed(search, searches)
    for rig in crossings(Crowd.crossing(0j, LENGTH, PEOPLE, 200.0, 0), 0j, TRIPS, 0):
        navigator, calls = rig.navigator, []
        for name in "set_odometry", "set_scan", "command":
            setattr(navigator, name, timed(getattr(navigator, name), calls))
        while navigator.active and rig.ticks < STEPS:
            rig.step()
            steps.append(sum(cost for cost, _ in calls))
            tracked.append(len(navigator.forecasts.ids) if navigator.forecasts else 0)
            calls.clear()
    compiled, plain = [], []
    for _, problem in searches[20::10]:
        timed(search, compiled)(*problem)
        timed(rollouts_numpy.costs, plain)(*problem)
    compiled, plain = (np.mean([cost for cost, _ in log]) for log in (compiled, plain))
    median, tail = np.percentile(steps, [50, 99])
    print(f"{len(steps)} steps, with {np.mean(tracked):.0f} people tracked on average.")
    print(f"A step takes {median:.1f} ms, and {tail:.1f} ms at the 99th percentile, ", end="")
    print(f"which is {tail * SETTINGS.control_rate / 1000:.0%} of the period.")
    print(
        f"The search takes {compiled:.2f} ms, and {plain:.1f} ms in NumPy: {plain / compiled:.1f}x."
    )


if __name__ == "__main__":
    main()
