"""Seeded recordings of made-up robots, each (steps, signals), for the accuracy benchmark."""

import numpy as np

STEPS = 8000


def drift(rng, columns, memory, steps=STEPS):
    """Smooth noise of unit variance that forgets in about `memory` steps."""
    window = np.hanning(2 * memory + 1)
    window /= np.linalg.norm(window)
    noise = rng.normal(size=(columns, steps + 2 * memory))
    return np.array([np.convolve(row, window, "valid") for row in noise]).T


def commands(rng, columns, mean_hold):
    """Values in ±1, each held for a random time."""
    segment = np.cumsum(rng.random((STEPS, columns)) < 1 / mean_hold, axis=0)
    return np.take_along_axis(rng.uniform(-1, 1, (STEPS, columns)), segment, axis=0)


def noisy(rng, clean, level):
    return clean + level * clean.std(axis=0) * rng.normal(size=clean.shape)


def gait():
    """Hip, knee and foot force of two legs, with a stride of about 45 steps."""
    rng = np.random.default_rng(1)
    phase = np.cumsum(2 * np.pi / 45 * (1 + 0.03 * drift(rng, 1, 300)))[:, None] + [0, np.pi]
    knee = np.maximum(np.sin(phase + 1), 0) ** 2
    force = np.maximum(-np.sin(phase), 0) * (1 + 0.4 * np.cos(3 * phase))
    return noisy(rng, np.hstack([np.sin(phase) + 0.2 * np.sin(2 * phase), knee, force]), 0.03)


def rotor():
    """Three accelerometer axes shaken by two rotors, with periods of about 9 and 23 steps."""
    rng = np.random.default_rng(2)
    phase = np.cumsum(2 * np.pi / np.array([9.3, 23.0]) * (1 + 0.01 * drift(rng, 2, 400)), axis=0)
    shake = np.hstack([np.sin(phase), np.cos(phase)]) @ rng.normal(size=(4, 3))
    return noisy(rng, shake + 0.5 * drift(rng, 3, 200), 0.1)


def delay():
    """A command, and the speeds of two motors that follow it 8 and 25 steps late."""
    rng = np.random.default_rng(3)
    command = commands(rng, 1, 60)[:, 0]
    lag = 0.2 * 0.8 ** np.arange(60)
    speeds = [np.convolve(command, np.pad(lag, (late, 0)))[:STEPS] for late in (8, 25)]
    return np.column_stack([command, noisy(rng, np.column_stack(speeds), 0.02)])


def chaos():
    """The Mackey-Glass series with a delay of 17 steps, and 1% noise."""
    series = np.full(10 * STEPS + 5000, 1.2)
    for t in range(170, len(series) - 1):
        late = series[t - 170]
        series[t + 1] = series[t] + 0.1 * (0.2 * late / (1 + late**10) - 0.1 * series[t])
    return noisy(np.random.default_rng(4), series[5000::10, None], 0.01)


def arm():
    """Position, velocity and effort of six joints that move between poses and pause, at 100 Hz."""
    rng = np.random.default_rng(5)
    moves, pose = [], np.zeros(6)
    while sum(map(len, moves)) < STEPS:
        u = np.minimum(np.arange(rng.integers(120, 300)) / rng.integers(70, 120), 1)[:, None]
        goal = rng.uniform(-1.5, 1.5, 6)
        moves.append(pose + (goal - pose) * u**3 * (10 - 15 * u + 6 * u**2))
        pose = goal
    position = np.vstack(moves)[:STEPS]
    velocity = 100 * np.gradient(position, axis=0)
    inertia = 0.3 * np.eye(6) + 0.05 * rng.normal(size=(6, 6))
    effort = 100 * np.gradient(velocity, axis=0) @ inertia + np.tanh(20 * velocity)
    effort += 3 * np.cos(np.cumsum(position, axis=1))
    return np.hstack([position.round(4), noisy(rng, velocity, 0.01), noisy(rng, effort, 0.03)])


def drone():
    """Attitude, gyro, accelerometer and motors in gusts; it lands after 60% of the recording."""
    rng = np.random.default_rng(6)
    flying = (np.arange(STEPS) < 0.6 * STEPS)[:, None]
    target, gust = 0.3 * commands(rng, 3, 250) * flying, 2 * drift(rng, 3, 15) * flying
    angle, spin, torque = np.zeros((3, STEPS, 3))
    for t in range(1, STEPS):
        wanted = 60 * (target[t] - angle[t - 1]) - 11 * spin[t - 1]
        torque[t] = torque[t - 1] + 0.25 * (wanted - torque[t - 1])
        spin[t] = spin[t - 1] + 0.01 * (torque[t] + gust[t])
        angle[t] = angle[t - 1] + 0.01 * spin[t]
    motors = flying + 0.01 * torque @ [[1, -1, -1, 1], [1, -1, 1, -1], [1, 1, -1, -1]]
    shake = flying * np.sin(np.cumsum(1.1 * motors[:, :3], axis=0))
    inertial = np.hstack([spin + 0.02 * shake, 3 * angle + 0.5 * shake])
    return np.hstack([noisy(rng, angle, 0.005), noisy(rng, inertial, 0.02), motors.round(3)])


def legged():
    """Eight joints, four foot contacts and the body's heave, in a trot that starts and stops."""
    rng = np.random.default_rng(7)
    pace = np.convolve(np.maximum(commands(rng, 1, 700)[:, 0] + 0.7, 0), np.ones(50) / 50)[:STEPS]
    stride = np.minimum(3 * pace, 1)[:, None]
    phase = np.cumsum(2 * np.pi * (0.012 + 0.006 * pace))[:, None] + np.pi * np.array([0, 1, 1, 0])
    joints = stride * np.hstack([np.cos(phase), np.maximum(np.sin(phase), 0) ** 1.5])
    contact = stride * np.sin(phase) < 0.1
    heave = stride * np.exp(3 * np.cos(2 * phase[:, :1]))
    return np.hstack([noisy(rng, joints, 0.01), contact, noisy(rng, heave, 0.2)])


def sonar_ring():
    """Sixteen sonars, with lost echoes, on a robot that laps an oblong room."""
    rng = np.random.default_rng(8)
    lap = np.cumsum(2 * np.pi / 400 * (1 + 0.2 * drift(rng, 1, 60)))
    place = np.column_stack([3 * np.cos(lap), 1.5 * np.sin(lap)]) + 0.1 * drift(rng, 2, 80)
    bearing = (lap + 0.1 * drift(rng, 1, 20)[:, 0])[:, None] + np.arange(16) * np.pi / 8
    ray = np.stack([np.cos(bearing), np.sin(bearing)], axis=-1)
    ranges = ((np.sign(ray) * [4, 2.5] - place[:, None]) / ray).min(axis=-1)
    ranges += 0.01 * rng.normal(size=ranges.shape)
    return np.where(rng.random(ranges.shape) < 0.03, 5, np.minimum(ranges, 5))


def multirate(rows):
    """The same robot as the node sees it: columns at 1, 1/2 and 1/5 of the rate, with jitter."""
    rng = np.random.default_rng(9)
    period = np.resize([1, 1, 2, 5], rows.shape[1])
    heard = (np.arange(len(rows))[:, None] % period == 0) & (rng.random(rows.shape) > 0.05)
    return np.where(heard, rows, np.nan)


TUNED = {"gait": gait, "rotor": rotor, "delay": delay, "chaos": chaos}
HELD_OUT = {"arm": arm, "drone": drone, "legged": legged, "sonar ring": sonar_ring}
