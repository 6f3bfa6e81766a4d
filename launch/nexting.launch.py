"""Start the nexting node, and with planner:=true the planner node too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    config = PathJoinSubstitution([FindPackageShare("gvf_nexting"), "config", "nexting.yaml"])
    common = {
        "package": "gvf_nexting",
        "namespace": LaunchConfiguration("namespace"),
        "parameters": [
            LaunchConfiguration("params_file"),
            {"use_sim_time": LaunchConfiguration("use_sim_time")},
        ],
        "output": "screen",
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=config, description="Parameters"),
            DeclareLaunchArgument("namespace", default_value="", description="Robot's namespace"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Use /clock"),
            DeclareLaunchArgument("planner", default_value="false", description="Plan and drive"),
            Node(executable="nexting_node", name="nexting", **common),
            Node(
                executable="planner_node",
                name="planner",
                condition=IfCondition(LaunchConfiguration("planner")),
                **common,
            ),
        ]
    )
