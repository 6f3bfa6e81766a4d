"""Q-learning for many goals at once: the only place where a real next state is used."""

from gvf_nexting.common.arrays import Floats


def learn(q: Floats, mean_reward: float, reward: float, next_values: Floats, tries: float) -> float:
    """Move one action's `q[g]` towards r + V(s′, g), in place, and return its new mean reward.

    The step size is 1 / `tries`, which counts this try. Values and reward take the same step, so
    Q = R + Σ p V stays true of the frequencies p, and p can be inferred from it.
    """
    if tries == 1:
        q[:] = reward + next_values
        return reward
    q += (reward + next_values - q) / tries
    return mean_reward + (reward - mean_reward) / tries
