"""Driving to goals, and learning from the drive, with no ROS."""
