# The planner node's parameters, each at its default. Units are metres, radians and seconds.
# They are read once, at start. An unknown name or a bad value stops the start.
/**/planner:
  ros__parameters:
    # --- The robot

    # Radius of a circle about the turning centre that holds the whole robot.
    robot_radius: 0.2
    # A polygon in place of that circle, as in Nav2: corners in the base's frame, in quotes, such as
    # "[[0.45, 0.25], [0.45, -0.25], [-0.45, -0.25], [-0.45, 0.25]]".
    footprint: ""
    # Forward speed limit, m/s. The limits here suit a TurtleBot.
    max_speed: 0.22
    # Turning limit, rad/s.
    max_turn_rate: 1.0
    # m/s². Stopping distances count on this much braking, so never overstate it.
    max_acceleration: 0.5
    # rad/s².
    max_turn_acceleration: 2.0
    # What cmd_vel carries: twist, twist_stamped, or auto for whichever its subscriber takes.
    cmd_vel_type: auto

    # --- The map

    # A map_server YAML file. Empty takes the map from the `map` topic. If nothing publishes one
    # when a goal arrives, the world is built from the lidar, with unknown space open.
    map_file: ""
    # false ignores the `map` topic, and always builds the world from the lidar.
    use_map: true
    # The frame of map_file. A map from the topic names its own. With no map, plans are in this
    # frame if TF has it, and otherwise in odometry's.
    map_frame: map
    # true lets plans cross cells that the map marks as unknown, as while SLAM explores.
    allow_unknown: false

    # --- Driving

    # Room that plans prefer to leave beyond robot_radius. Narrower gaps stay open.
    clearance: 0.3
    # How near to the goal's position counts as there.
    goal_tolerance: 0.1
    # How near to the goal's heading counts as there.
    heading_tolerance: 0.1
    # Commands per second; at least 5.
    control_rate: 20.0
    # A goal fails after this long with no progress, whether blocked or waiting for a sensor.
    patience: 20.0

    # --- Stopping

    # false drives with no scan, trusting the map alone: it will hit whatever the map lacks.
    use_lidar: true
    # The robot stops when no odometry has arrived for this long, or it comes this late,
    odometry_timeout: 0.5
    # or no usable scan (raise it for a lidar slower than 4 Hz),
    scan_timeout: 0.6
    # or no update of a transform on /tf that it needs.
    transform_timeout: 1.0

    # --- Learning

    # Learn slow ground, ramps, crowds, doors and unseen barriers from driving.
    learning: true
    # false plans on the learned values without inferring dynamics from them, for comparison.
    inference: true
    # Seconds of driving in which evidence loses half its weight. After half of this, a hindrance
    # that has not been met since is worth a retry.
    memory: 1800.0
    # Where what it learned is saved, and loaded from at start. It keeps up to 32 places.
    # Empty is $ROS_HOME/gvf_nexting/NAMESPACE/planner-domainN.npz, where ROS_HOME defaults to
    # ~/.ros and N is the ROS domain.
    model_file: ""
    # Seconds between saves. It also saves on ~/save and at exit.
    save_period: 60.0
