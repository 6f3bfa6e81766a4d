"""Start the planner node."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    config = PathJoinSubstitution([FindPackageShare("gvf_nexting"), "config", "planner.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=config, description="Parameters"),
            DeclareLaunchArgument("namespace", default_value="", description="Robot's namespace"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Use /clock"),
            Node(
                package="gvf_nexting",
                executable="planner_node",
                name="planner",
                namespace=LaunchConfiguration("namespace"),
                parameters=[
                    LaunchConfiguration("params_file"),
                    {"use_sim_time": LaunchConfiguration("use_sim_time")},
                ],
                output="screen",
            ),
        ]
    )
