"""The shipped planner config agrees with the settings."""

import re
from pathlib import Path

from gvf_nexting.common import parameters
from gvf_nexting.planning.driving.settings import PlannerSettings

CONFIG = Path(__file__).parents[3] / "config"


def test_the_config_holds_every_default():
    values = parameters.read_file(CONFIG / "planner.yaml", "planner")
    assert values == parameters.flatten(PlannerSettings())


def test_the_config_explains_every_parameter():
    explained = re.findall(r"^    # .+\n    (\w+):", (CONFIG / "planner.yaml").read_text(), re.M)
    assert set(explained) == set(parameters.flatten(PlannerSettings()))
