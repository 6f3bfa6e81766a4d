"""Seeded made-up robots that are driven at random, and the seven faults that befall them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from gvf_nexting.common.jit import kernel

SUDDEN = ("collision", "stuck gyro", "gyro bias", "wheel slip", "motor loss")
SLOW = ("motor fade", "gyro drift")
LEARNING = 120.0  # seconds before anything is scored


class Run(NamedTuple):
    signals: list[str]
    inputs: list[str]
    rate: float
    rows: np.ndarray
    onset: int  # the fault's first row
    faulty: set[str]  # the signals that it shows in directly


class Trial:
    """The commands and the fault of one run. A fault begins while the robot is told to drive."""

    def __init__(self, seed, rate, seconds, ramped, fault):
        self.rng = rng = np.random.default_rng(seed)
        self.rate, self.fault, self.n = rate, fault, round(seconds * rate)
        n_legs = int(seconds)
        legs = np.searchsorted(np.cumsum(rng.uniform(1, 5, n_legs)), np.arange(self.n) / rate)
        goals = rng.uniform([-0.3, -1], [1, 1], (n_legs, 2))
        goals[rng.random(n_legs) < 0.3, 1] = 0
        goals[rng.random(n_legs) < 0.15] = 0
        self.commands = goals[legs]
        if ramped:
            self.commands = np.column_stack([follow(u, 1.0, 1 / rate) for u in self.commands.T])
        self.onset = self.n
        if fault:
            first, span = round((LEARNING + rng.uniform(0, 5)) * rate), round(1.5 * rate)
            driving = np.convolve(self.commands[first:, 0] > 0.4, np.ones(span), "valid")
            self.onset = first + int(np.argmax(driving == span))
        self.since = (np.arange(self.n) - self.onset) / rate

    def during(self, fault, seconds=np.inf):
        return (self.fault == fault) * (self.since >= 0) * (self.since < seconds)

    def growing(self, fault):
        return self.during(fault) * np.minimum(self.since / 60, 1)

    @property
    def power(self):
        return 1 - 0.3 * (self.during("motor loss") + self.growing("motor fade"))

    @property
    def grip(self):
        return 1 - 0.5 * self.during("wheel slip", 3.0)

    @property
    def free(self):
        return 1 - self.during("collision", 1.0)

    def drive(self, wanted, dead_time, lag, acceleration=np.inf):
        late = np.pad(wanted, (1 + round(dead_time * self.rate), 0))[: self.n]
        return follow(late, 1 - np.exp(-1 / (lag * self.rate)), acceleration / self.rate)

    def slope(self, values):
        return np.diff(values, prepend=values[0]) * self.rate

    def noise(self, size, seconds=0.0):
        keep = np.exp(-1 / (seconds * self.rate)) if seconds else 0.0
        return size * lfilter([np.sqrt(1 - keep**2)], [1, -keep], self.rng.normal(size=self.n))

    def gyro(self, turn, noise):
        read = turn + self.noise(noise) + self.noise(0.002, 100)
        read += 0.2 * (self.during("gyro bias") + self.growing("gyro drift"))
        return np.where(self.during("stuck gyro"), read[min(self.onset, self.n - 1)], read)

    def run(self, signals, inputs, wheels):
        """`wheels` names the signals that tell how the robot moves, beside its gyro."""
        moving = {*wheels, "gyro", "acc_x", "acc_y"}
        faulty = {"gyro"} if "gyro" in (self.fault or "") else moving
        rows = np.column_stack([*signals.values(), *inputs.values()])
        return Run(list(signals), list(inputs), self.rate, rows, self.onset, faulty)


@kernel
def follow(wanted, gain, most):
    """A first-order lag that moves by at most `most` in a step."""
    values, value = np.empty(len(wanted)), 0.0
    for t in range(len(wanted)):
        value += min(max(gain * (wanted[t] - value), -most), most)
        values[t] = value
    return values


def car(seed, *conditions):
    """Held out of tuning. A model car at 100 Hz that understeers, with odometry at 25 Hz."""
    trial = Trial([3, seed], 100.0, *conditions)
    throttle, steer = (trial.commands * [2.0, 0.35]).T
    wheel = trial.drive(throttle * trial.power, 0.05, 0.25, 3.0) * trial.free
    wheel *= 1 + trial.noise(0.01, 2)
    speed = follow(wheel * trial.grip, 0.3, np.inf)
    turn = speed * np.tan(trial.drive(steer, 0.03, 0.06, 2.5)) / (0.5 + 0.02 * speed**2)
    current = 2 * trial.slope(follow(wheel, 0.2, np.inf)) + 1.5 * wheel + trial.noise(0.2)
    shake = 0.05 + 0.15 * abs(speed)
    signals = {
        "speed": np.where(np.arange(trial.n) % 4, np.nan, (wheel + trial.noise(0.01)).round(2)),
        "gyro": trial.gyro(turn, 0.01),
        "acc_x": trial.slope(speed) + trial.noise(shake),
        "acc_y": speed * turn + trial.noise(shake),
        "current": current,
        "battery": 8.4 - np.cumsum(abs(current)) * 1e-6 - 0.02 * abs(current) + trial.noise(0.005),
    }
    return trial.run(signals, {"throttle": throttle, "steer": steer}, ["speed", "current"])


def indoor(seed, *conditions):
    """A small differential drive at 50 Hz, with its pose. Its encoders are quiet at rest."""
    trial = Trial([1, seed], 50.0, *conditions)
    v, w = (trial.commands * [0.5, 1.2]).T
    left = trial.drive((v - 0.15 * w) * trial.power, 0.04, 0.12) * trial.free
    right = trial.drive(v + 0.15 * w, 0.04, 0.12) * trial.free
    speed, turn = (left * trial.grip + right) / 2, (right - left * trial.grip) / 0.3
    rolls = abs(left) + abs(right) > 1e-3
    odom_v = rolls * ((left + right) / 2 + trial.noise(0.005))
    odom_w = rolls * ((right - left) / 0.3 + trial.noise(0.02))
    signals = {
        "odom_v": odom_v,
        "odom_w": odom_w,
        "gyro": trial.gyro(turn, 0.01),
        "acc_x": trial.slope(speed) + trial.noise(0.05),
        "acc_y": speed * turn + trial.noise(0.05),
        "x": np.cumsum(odom_v * np.cos(np.cumsum(odom_w) / trial.rate)) / trial.rate,
    }
    return trial.run(signals, {"cmd_v": v, "cmd_w": w}, ["odom_v", "odom_w"])


def skid_steer(seed, *conditions):
    """A heavy robot at 20 Hz on rough ground, with limited acceleration and a warming motor."""
    trial = Trial([2, seed], 20.0, *conditions)
    v, w = trial.commands.T
    left = trial.drive((v - 0.4 * w) * trial.power, 0.1, 0.15, 2.0) * trial.free
    right = trial.drive(v + 0.4 * w, 0.1, 0.15, 2.0) * trial.free
    speed = (left * trial.grip + right) / 2
    turn = (right - left * trial.grip) / 0.8 * (0.8 + trial.noise(0.02, 1))
    shake = 0.03 + 0.15 * (abs(left) + abs(right))
    signals = {
        "left": (left * (1 + trial.noise(0.015))).round(2),
        "right": (right * (1 + trial.noise(0.015))).round(2),
        "gyro": trial.gyro(turn, 0.05 * shake),
        "acc_x": trial.slope(speed) + trial.noise(shake) + trial.noise(0.1, 3),
        "acc_y": speed * turn + trial.noise(shake),
        "temperature": (25 + 40 * follow(left**2, 2e-4, np.inf) + trial.noise(0.05)).round(1),
    }
    return trial.run(signals, {"cmd_v": v, "cmd_w": w}, ["left", "right"])


TUNED = {"indoor": indoor, "skid steer": skid_steer}
HELD_OUT = {"car": car}
