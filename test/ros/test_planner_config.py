"""The shipped planner config and RViz view agree with the node."""

import re
from pathlib import Path

import yaml

from gvf_nexting import parameters
from gvf_nexting.planning.driving.settings import PlannerSettings

CONFIG = Path(__file__).parents[2] / "config"


def test_the_config_holds_every_default():
    values = parameters.read_file(CONFIG / "planner.yaml", "planner")
    assert values == parameters.flatten(PlannerSettings())


def test_the_config_explains_every_parameter():
    explained = re.findall(r"^    # .+\n    (\w+):", (CONFIG / "planner.yaml").read_text(), re.M)
    assert set(explained) == set(parameters.flatten(PlannerSettings()))


def test_rviz_uses_topics_that_the_node_has(ros):
    view = yaml.safe_load((CONFIG / "planner.rviz").read_text())["Visualization Manager"]
    items = view["Displays"] + view["Tools"]
    topics = {"/" + item["Topic"]["Value"] for item in items if "Topic" in item}
    topics.remove("/initialpose")  # the localiser's
    assert {"/goal_pose", "/plan", "/planner/travel_time"} <= topics
    ros.start("planner_node")
    ros.wait_for(lambda: topics <= dict(ros.node.get_topic_names_and_types()).keys())
