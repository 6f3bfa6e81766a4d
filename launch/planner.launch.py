"""Start the planner node."""

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from gvf_nexting.ros.launching import ARGUMENTS, nodes_to_launch


def start(context):
    share = get_package_share_directory("gvf_nexting")
    return [Node(**n) for n in nodes_to_launch("planner", context.launch_configurations, share)]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=meaning)
        for name, meaning in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
