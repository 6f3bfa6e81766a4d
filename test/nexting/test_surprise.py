import numpy as np
from scipy.signal import lfilter

from gvf_nexting import SURPRISE_ALARM, Forecaster


def test_the_response_to_a_command_is_no_surprise_but_a_jolt_is():
    rng = np.random.default_rng(0)
    command = np.repeat(rng.uniform(-1, 1, 40), 200)
    speed = lfilter([0, 0, 0, 0.3], [1, -0.7], command) + rng.normal(0, 0.002, len(command))
    speed[7950] += 0.3
    told = Forecaster(["speed"], 50.0, [0.1], inputs=["command"])
    surprise = told.outlook(np.column_stack([speed, command])).surprise[:, 0]
    untold = Forecaster(["speed"], 50.0, [0.1]).outlook(speed[:, None]).surprise[:, 0]
    assert untold[3000:7950].max() > SURPRISE_ALARM > surprise[3000:7950].max()
    assert surprise[7950] > SURPRISE_ALARM
