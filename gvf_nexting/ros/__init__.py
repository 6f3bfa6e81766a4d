"""The nodes: thin, and the only importers of rclpy."""
