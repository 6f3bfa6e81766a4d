"""Seeded made-up machines that obey commands. Each gives (signals, commands), by step.

A row's commands act on later rows only. Every sensor has noise.
"""

import numpy as np
from synthetic_robots import STEPS, commands, drift, noisy


def simulate(rates, state, inputs, period, dead_steps=0, substeps=4):
    """The states of `state' = rates(state, input)`, with inputs that arrive late."""
    states, state = [], np.array(state, float)
    for late in np.pad(inputs, ((dead_steps, 0), (0, 0)))[: len(inputs)].tolist():
        states.append(state)
        for _ in range(substeps):
            half = state + period / substeps / 2 * np.array(rates(*state.tolist(), *late))
            state = state + period / substeps * np.array(rates(*half.tolist(), *late))
    return np.array(states)


def limited(value, limit):
    return min(max(value, -limit), limit)


def servo():
    """A position servo at 100 Hz with a torque limit, dry friction and 60 ms of dead time."""
    rng = np.random.default_rng(11)
    goal = commands(rng, 1, 70)

    def rates(angle, speed, goal):
        return speed, limited(90 * (goal - angle) - 12 * speed, 25) - 3 * np.tanh(20 * speed)

    return noisy(rng, simulate(rates, [0, 0], goal, 0.01, 6), 0.005), goal


def pendulum():
    """A pendulum at 50 Hz that a torque swings far from the vertical."""
    rng = np.random.default_rng(12)
    torque = 2.2 * commands(rng, 1, 20) + drift(rng, 1, 15)

    def rates(angle, speed, torque):
        return speed, 1.3 * torque - 12 * np.sin(angle) - 0.9 * speed

    return noisy(rng, simulate(rates, [0, 0], torque, 0.02), 0.01), torque


def rover():
    """Speed, yaw rate and sideways acceleration at 50 Hz, with limits and 240 ms of dead time."""
    rng = np.random.default_rng(13)
    twist = commands(rng, 2, 60)

    def rates(speed, turn, wanted_speed, wanted_turn):
        return limited(6 * (wanted_speed - speed), 1.5), 5 * (limited(wanted_turn, 0.7) - turn)

    states = simulate(rates, [0, 0], twist, 0.02, 12)
    return noisy(rng, np.column_stack([states, states.prod(axis=1)]), 0.02), twist


def spring():
    """A mass on a hardening spring, finely sampled, of which only the position is read."""
    rng = np.random.default_rng(14)
    force = drift(rng, 1, 12)

    def rates(place, speed, force):
        return speed, 400 * (force - place - 0.4 * place**3) - 5 * speed

    return noisy(rng, simulate(rates, [0, 0], force, 0.005)[:, :1], 0.005), force


def tanks():
    """Two tanks in a row that drain by the root of their levels, and a pump with a dead zone."""
    rng = np.random.default_rng(15)
    pump = 0.5 + 0.5 * commands(rng, 1, 80)

    def rates(upper, lower, pump):
        between = max(upper, 0) ** 0.5
        return 2 * max(pump - 0.2, 0) - between, between - max(lower, 0) ** 0.5

    return noisy(rng, simulate(rates, [0.3, 0.3], pump, 0.03), 0.01), pump


def car():
    """Speed, yaw rate and slip at 100 Hz, with tyres that saturate and a slow steering rack."""
    rng = np.random.default_rng(21)
    driver = np.column_stack([0.6 + 0.4 * commands(rng, 1, 200), 0.4 * commands(rng, 1, 50)])

    def rates(speed, turn, slip, rack, throttle, steer):
        front = 5 * np.tanh(4 * (rack - (slip + 0.2 * turn) / speed))
        rear = 5 * np.tanh(-5 * (slip - 0.2 * turn) / speed)
        forward = 4 * throttle - 0.3 * speed**2 - front * rack
        return (
            forward,
            5 * (front - rear),
            front + rear - speed * turn,
            limited(15 * (steer - rack), 3),
        )

    return noisy(rng, simulate(rates, [2, 0, 0, 0], driver, 0.01, 4)[:, :3], 0.01), driver


def thrusters():
    """Climb and roll rates at 500 Hz, from two rotors that lag and push by their speed squared."""
    rng = np.random.default_rng(22)
    throttle = 0.55 + 0.3 * commands(rng, 2, 40) + 0.05 * drift(rng, 2, 10)

    def rates(climb, roll, left, right, wanted_left, wanted_right):
        lift, torque = 15 * (left**2 + right**2) - 9.8, 120 * (left**2 - right**2)
        drag = roll * (2 + 0.3 * abs(roll))
        return (
            lift - 2 * climb,
            torque - drag,
            30 * (wanted_left - left),
            30 * (wanted_right - right),
        )

    states = simulate(rates, [0, 0, 0.5, 0.5], throttle, 0.002, 3, substeps=1)
    return noisy(rng, states[:, :2], 0.01), throttle


def flexible_joint():
    """A motor that drives a load through a spring with backlash, at 200 Hz: both their speeds."""
    rng = np.random.default_rng(23)
    current = commands(rng, 1, 30)

    def rates(motor, load, twist, current):
        torque = 300 * (twist - limited(twist, 0.01))
        friction = 3 * motor + 2 * np.tanh(10 * motor)
        return 30 * limited(current, 0.8) - torque - friction, torque - 2 * load, motor - load

    return noisy(rng, simulate(rates, [0, 0, 0], current, 0.005, 2)[:, :2], 0.01), current


def cylinder():
    """A hydraulic cylinder's speed and pressure at 100 Hz, behind an overlapped, late valve."""
    rng = np.random.default_rng(24)
    valve = 0.7 * commands(rng, 1, 45) + 0.15 * drift(rng, 1, 25)

    def rates(speed, pressure, spool, valve):
        opening = spool - limited(spool, 0.12)
        flow = opening * max(1 - 0.5 * pressure * np.sign(opening), 0) ** 0.5
        force = pressure - 0.6 * speed - 0.1 * np.tanh(30 * speed)
        return 14 * force, 14 * (flow - speed), 25 * (valve - spool)

    return noisy(rng, simulate(rates, [0, 0, 0], valve, 0.01, 10)[:, :2], 0.01), valve


def two_links():
    """Angles and speeds of a hanging arm of two links at 100 Hz, driven by torques."""
    rng = np.random.default_rng(25)
    torques = [4, 1.5] * (commands(rng, 2, 40) + 0.3 * drift(rng, 2, 20))

    def rates(a, b, da, db, shoulder, elbow):
        coupling, swing, hang = 0.1 + 0.12 * np.cos(b), 0.12 * np.sin(b), 3 * np.sin(a + b)
        first = shoulder + swing * db * (2 * da + db) - 8 * np.sin(a) - hang - 0.8 * da
        second = elbow - swing * da**2 - hang - 0.3 * db
        inertia = 0.3 + 2 * coupling
        size = 0.15 * inertia - coupling**2
        dda, ddb = 0.15 * first - coupling * second, inertia * second - coupling * first
        return da, db, dda / size, ddb / size

    return noisy(rng, simulate(rates, [0, 0, 0, 0], torques, 0.01), 0.005), torques


def under_feedback(seed=0, dead_steps=3, steps=STEPS):
    """A disturbed motor that only ever obeyed a PI controller, and its true step response."""
    rng = np.random.default_rng(seed)
    goal, gust = commands(rng, 1, 100)[:, 0], 0.02 * rng.normal(size=STEPS)
    read, drive = np.zeros((2, steps, 1))
    speed = integral = 0.0
    for t in range(steps):
        read[t] = speed + 0.01 * rng.normal()
        integral += 0.05 * (goal[t] - read[t, 0])
        drive[t] = 0.8 * (goal[t] - read[t]) + integral
        speed += 0.1 * (drive[t - dead_steps, 0] - speed) + gust[t]
    return read, drive, 1 - 0.9 ** np.maximum(np.arange(200) - dead_steps, 0)


TUNED = {each.__name__: each for each in (servo, pendulum, rover, spring, tanks)}
HELD_OUT = {each.__name__: each for each in (car, thrusters, flexible_joint, cylinder, two_links)}
