"""Start the nexting node, and with planner:=true the planner node too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    config, planner_config = (
        PathJoinSubstitution([FindPackageShare("gvf_nexting"), "config", name])
        for name in ("nexting.yaml", "planner.yaml")
    )
    parameters = [
        LaunchConfiguration("params_file"),
        {"use_sim_time": LaunchConfiguration("use_sim_time")},
    ]
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=config, description="Parameters"),
            DeclareLaunchArgument("namespace", default_value="", description="Robot's namespace"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Use /clock"),
            DeclareLaunchArgument("planner", default_value="false", description="Plan and drive"),
            Node(
                package="gvf_nexting",
                executable="nexting_node",
                name="nexting",
                namespace=LaunchConfiguration("namespace"),
                parameters=parameters,
                output="screen",
            ),
            Node(
                package="gvf_nexting",
                executable="planner_node",
                name="planner",
                namespace=LaunchConfiguration("namespace"),
                parameters=[planner_config, *parameters],
                output="screen",
                condition=IfCondition(LaunchConfiguration("planner")),
            ),
        ]
    )
