"""What the launch files start, and the parameter files that they and the nodes refuse."""

import pytest

from gvf_nexting import NextingError, PlannerSettings
from gvf_nexting.common.parameters import refuse_misaddressed
from gvf_nexting.ros.launching import nodes_to_launch


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "slow.yaml").write_text("one: {planner: {ros__parameters: {max_speed: 0.1}}}")
    return tmp_path / "slow.yaml"


def test_the_users_file_replaces_the_shipped_one_and_only_an_argument_comes_after_it(file):
    given = {"params_file": "~/slow.yaml", "namespace": "one", "use_sim_time": ""}
    (node,) = nodes_to_launch("planner", given, "/share")
    assert node["parameters"] == [str(file)]
    nodes = nodes_to_launch("nexting", given | {"use_sim_time": "False", "planner": "true"}, "")
    assert [node["executable"] for node in nodes] == ["nexting_node", "planner_node"]
    assert nodes[0]["parameters"][:2] == ["/config/nexting.yaml", str(file)]
    assert all(node["parameters"][-1] == {"use_sim_time": False} for node in nodes)


@pytest.mark.parametrize(("own", "full"), [("", "/a"), ("b/", "/a/b"), ("/b", "/b")])
def test_a_namespace_goes_inside_that_of_an_including_file(own, full):
    (node,) = nodes_to_launch("planner", {"ros_namespace": "/a", "namespace": own}, "")
    assert node["namespace"] == full


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"params_file": "~/slwo.yaml"}, "cannot read ~/slwo.yaml"),
        ({"params_file": "~"}, "cannot read"),
        ({"params_file": "~/slow.yaml"}, "for /planner, only for: /one/planner"),
        ({"param_file": "~/slow.yaml", "params_file": ""}, "did you mean params_file"),
        ({"use_sim_time": "ture"}, "true or false"),
    ],
)
def test_a_mistake_stops_the_launch(file, given, words):
    with pytest.raises(NextingError, match=words):
        nodes_to_launch("planner", given, "")


@pytest.mark.parametrize("section", ["planner", "/two/planner", "/**/planer", "/one/planner_node"])
def test_a_node_refuses_its_parameters_under_another_name(file, section):
    file.write_text(
        f"/**: {{ros__parameters: {{use_sim_time: true}}}}\n"
        f"{section}: {{ros__parameters: {{max_speed: 0.1}}}}"
    )
    with pytest.raises(NextingError, match="no parameters for /one/planner"):
        refuse_misaddressed(file, "/one/planner", PlannerSettings)


@pytest.mark.parametrize(
    "text",
    [
        "/**: {ros__parameters: {max_speed: 0.1, list: !!python/tuple [1]}}",
        "/*/planner: {ros__parameters: {}}\n/two/planner: {ros__parameters: {max_speed: 0.1}}",
        "sim: {ros__parameters: {robot_radius: 0.1}}",
        "costmap: {ros__parameters: {robot_radius: 0.1, width: 3}}",
    ],
)
def test_other_nodes_may_share_the_file(file, text):
    file.write_text(text)
    refuse_misaddressed(file, "/one/planner", PlannerSettings)


def test_the_real_node_does_not_start_with_its_speed_limit_dropped(ros, file):
    process = ros.start("planner_node", "--ros-args", "--params-file", file)
    assert process.wait(timeout=120) == 1
    assert "only for: /one/planner" in process.output
