# Parameters of the nexting node, at their defaults. `gvf-nexting evaluate --config` reads the
# same file. Times are in seconds. A list holds one type only: write [0.5, 1.0], not [0.5, 1].
# A misspelt name stops the node at start-up.
/**/nexting:
  ros__parameters:
    # What to forecast. Each entry is a whole topic (/imu), a part of one (/imu.angular_velocity)
    # or one number (/imu.angular_velocity.z, /scan.ranges[0], /scan.nearest.front,
    # /joint_states.position[elbow]). Without the leading slash, a topic is in the node's namespace.
    # Default [""]: every standard sensor topic in the node's namespace, including late ones.
    signals: [""]

    # Signals that help the forecasts without being forecast, written the same way. [none] takes none.
    # Default [""]: the commands in the node's namespace, such as cmd_vel, including late ones.
    inputs: [""]

    # Steps per second, which stay the same if a sensor's rate changes.
    # Default 0.0: measure the trigger, or else the fastest topic, and keep in step with it.
    rate: 0.0

    # A topic, on each of whose messages the node forecasts at once, without waiting for the others.
    # Forecasts then carry that message's stamp plus the horizon. Default "": none.
    trigger: ""

    # How far ahead to forecast. 0.5 gives ~/forecast/h500ms and ~/expected_error/h500ms.
    # `ros2 param set` changes it while the node runs, and a new horizon is answered at once.
    horizons: [0.1, 0.5, 1.0]

    # The longest horizon that can ever be asked of what is learned.
    # Default 0.0: the longest of 10 s, 300 steps and twice the longest of `horizons`.
    max_horizon: 0.0

    # Time scales of discounted predictions of every signal: the sum over j of γ^j · y[t + 1 + j],
    # with γ = 1 − 1 / (time scale · rate). 2.0 gives ~/prediction/t2000ms. It can be changed while
    # the node runs. Default [0.0]: none.
    time_scales: [0.0]

    # Questions, each answered on ~/prediction/NAME and ~/expected_error/NAME. Default: none.
    # A wait of t seconds is answered as T · (1 − exp(−t / T)) at a time scale of T, so choose a
    # time scale well above the usual wait to get plain seconds.
    # questions:
    #   time_to_wall:
    #     cumulant: time               # the signal to add up; "time", the default, counts seconds
    #     time_scale: 10.0             # how far ahead it looks
    #     until: /scan.nearest.front   # optional: stop adding when this signal...
    #     below: 0.3                   # ...is below this, or is `above:` another threshold
    #     any_of:                      # optional: more conditions, any of which stops it
    #       tilted: {signal: /imu.linear_acceleration.z, below: 8.0}
    #     kind: sum                    # or the cumulant's "mean", or the "chance" of stopping
    #     holding: [/cmd_vel.linear.x] # optional: as if these commands stayed as they are

    # What the questions learn from. "dense" is linear and quick to learn; "tiles", tile coding,
    # can also learn what is not linear. Forecasts do not depend on it.
    features: dense

    # false keeps forecasting from what has been learned, and learns no more. It can be changed
    # while the node runs.
    learning: true

    # A file to resume from if it exists, and to save to: periodically, on ~/save and on shutdown.
    # `gvf-nexting evaluate --save` writes one too. Default "": start afresh, and save only on
    # ~/save, to a new file under $ROS_HOME/gvf_nexting.
    checkpoint: ""

    # Seconds between saves of the checkpoint.
    checkpoint_period: 60.0
