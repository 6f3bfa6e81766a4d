"""Driving to goals, and learning on the way: all of the planner node that is not ROS."""
