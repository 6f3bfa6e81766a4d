"""What the sensors say about the robot and the space around it."""
