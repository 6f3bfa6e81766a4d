"""One PID controller on a late sensor, with four ways of estimating the present.

    python benchmarks/closed_loop.py [SEED] [DELAY_MS ...]

The forecast is what the node publishes on `~/now/joint_states`: the messages go through its own
stream, with default settings. It is in the loop from a cold start, and learns only from that loop.
"""

import heapq
import sys
from dataclasses import dataclass

import numpy as np
from present import EPOCH, Replay, header
from scipy.linalg import expm
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from gvf_nexting.stream.ahead.carriers import JointCarrier

RATE, WARM_UP, SCORED = 50, 60, 30  # Hz, seconds, seconds
JITTER = 0.04
NOISE = np.array([0.001, 0.01])  # of the position and the velocity
PUSHES = 0.05  # an unmeasured load on the command, which changes over about a second


@dataclass
class Plant:
    """acceleration = gain · command − stiffness · position − damping · velocity"""

    name: str
    gain: float
    stiffness: float
    damping: float
    limit: float  # of the command

    def __post_init__(self):
        step = expm(
            np.array([[0, 1, 0], [-self.stiffness, -self.damping, self.gain], [0, 0, 0]]) / RATE
        )
        self.transition, self.response = step[:2, :2], step[:2, 2]
        # With no delay, these put two of the loop's poles at -12 rad/s and the integral's at -1.
        self.pid = np.array([168 - self.stiffness, 144, 25 - self.damping]) / self.gain

    def after(self, state, command):
        return self.transition @ state + self.response * command


PLANTS = [Plant("heading", 5, 0, 5, limit=4), Plant("servo", 64, 64, 4, limit=3)]


class Late:
    """Uses the newest reading as it is."""

    def __init__(self, plant):
        self.plant, self.tick, self.reading = plant, -1, np.zeros(2)

    def hear(self, tick, reading, arrival):
        if tick > self.tick:
            self.tick, self.reading = tick, reading

    def command(self, tick, command):
        pass

    def estimate(self, tick):
        return self.reading


class Extrapolation(Late):
    def estimate(self, tick):
        return self.reading + np.array([self.reading[1] * (tick - self.tick) / RATE, 0])


class Smith(Late):
    """Adds what the true model has done since the reading's stamp, so jitter does not fool it."""

    def __init__(self, plant):
        super().__init__(plant)
        self.model = [np.zeros(2)]

    def command(self, tick, command):
        self.model.append(self.plant.after(self.model[-1], command))

    def estimate(self, tick):
        return self.reading + self.model[tick] - self.model[max(self.tick, 0)]


class Forecast(Late):
    def __init__(self, plant):
        super().__init__(plant)
        self.node, self.newest = Replay(), None

    def hear(self, tick, reading, arrival):
        position, velocity = reading.tolist()
        message = JointState(name=["axis"], position=[position], velocity=[velocity])
        message.header = header(EPOCH + tick / RATE)
        self.node.hear("/joint_states", message, EPOCH + arrival)
        if tick > self.tick:
            self.tick, self.newest = tick, message

    def command(self, tick, command):
        self.node.hear("/command", Float64(data=float(command)), EPOCH + tick / RATE + 5e-4)

    def estimate(self, tick):
        if not self.newest:
            return self.reading
        now = self.node.present(JointCarrier(), "/joint_states", self.newest, EPOCH + tick / RATE)
        return np.array([now.position[0], now.velocity[0]])


def run(plant, estimator, delay, jitter, gains, seed, detuning=1.0):
    """(gains, steps): the tracking errors at each gain in turn, after warming up at the first."""
    random, ticks = np.random.default_rng([seed, 0]), RATE * (WARM_UP + SCORED * len(gains))
    setpoints = np.repeat(np.random.default_rng([seed, 1]).uniform(-0.5, 0.5, ticks), 2 * RATE)
    state, integral, load, under_way, errors = np.zeros(2), 0.0, 0.0, [], []
    for tick in range(ticks):
        arrival = tick / RATE + delay + random.uniform(0, jitter) - 1e-6
        heapq.heappush(under_way, (arrival, tick, state + random.normal(0, NOISE)))
        while under_way and under_way[0][0] <= tick / RATE:
            arrival, stamp, reading = heapq.heappop(under_way)
            estimator.hear(stamp, reading, arrival)
        position, velocity = estimator.estimate(tick)
        error = setpoints[tick] - position
        wanted = detuning * plant.pid @ (error, integral, -velocity)
        command = min(max(wanted, -plant.limit), plant.limit)
        integral += error / RATE * (command == wanted)
        estimator.command(tick, command)
        load += random.normal(0, PUSHES * (2 / RATE) ** 0.5) - load / RATE
        gain = gains[max(tick // RATE - WARM_UP, 0) // SCORED]
        errors.append(setpoints[tick] - state[0])
        state = plant.after(state, gain * (command + load))
    return np.reshape(errors[RATE * WARM_UP :], (len(gains), -1))


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


def cases(plant, kind, delay, seed, detuning=1.0):
    """The errors once warm, from the moment that the gain doubles, after that, and with jitter."""
    steady = run(plant, kind(plant), delay, 0.0, [1, 2, 2], seed, detuning)
    return np.vstack(
        [steady, run(plant, kind(plant), delay, JITTER * (delay > 0), [1], seed, detuning)]
    )


def detuned(plant, kind, delay, seed):
    """With the gains scaled down as far as suits it best, once warm."""
    shares = 1, 0.5, 0.25, 0.12, 0.06
    best = min(shares, key=lambda s: rms(run(plant, kind(plant), delay, 0.0, [1], seed, s)[0]))
    return cases(plant, kind, delay, seed, best)


def main():
    seed, *delays = map(int, sys.argv[1:] or [0])
    print("RMS tracking error (and RMS distance from the loop with no delay).\n")
    print("| plant | ms | case | no delay | late | extrapolated | Smith | forecast | over Smith |")
    print("|---|---|---|---|---|---|---|---|---|")
    for plant in PLANTS:
        ideal = cases(plant, Late, 0.0, seed)
        for delay in delays or (60, 120, 200):
            errors = [detuned(plant, kind, delay / 1000, seed) for kind in (Late, Extrapolation)]
            errors += [cases(plant, kind, delay / 1000, seed) for kind in (Smith, Forecast)]
            for c, case in enumerate(["warm", "gain doubles", "30 s later", "jitter"]):
                whole, added = rms(np.array(errors)[:, c]), rms(np.array(errors)[:, c] - ideal[c])
                cells = [f"{error:.3f}" for error in (rms(ideal[c]), *whole[:2])]
                cells += [f"{whole[k]:.3f} ({added[k]:.3f})" for k in (2, 3)]
                cells += [f"{whole[3] / whole[2]:.2f} ({added[3] / added[2]:.2f})"]
                print("|", " | ".join([plant.name, str(delay), case, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
