"""ROS 1 and ROS 2 bags: their files, their message definitions and their messages."""
