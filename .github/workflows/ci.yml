name: CI
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", pins: oldest }
          - { python: "3.12", pins: "numpy==1.26.4 ros-rclpy==7.1.6" }
          - { python: "3.13" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: ${{ !matrix.pins }}
        run: make test
      # NumPy's annotations differ by version, so lint and types are checked on the newest only.
      - if: ${{ matrix.pins }}
        env:
          PINS: ${{ matrix.pins }}
        run: |
          if [ "$PINS" = oldest ]; then PINS=$(sed -n 's/[, ].*//; s/>=/==/p' requirements.txt); fi
          python -m venv .venv
          .venv/bin/pip install -e ".[ros,test]" $PINS
          .venv/bin/python -m pytest

  launch:
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distro }}-ros-base
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      ROS_LOCALHOST_ONLY: 1
      ROS_DOMAIN_ID: 77
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/gvf_nexting
      - name: Build, by the README's workspace steps
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          apt-get update && apt-get install -y python3-venv && rosdep update
          rosdep install -y --from-paths src --ignore-src --skip-keys "python3-numba python3-rosbags-pip"
          python3 -m venv --system-site-packages .venv && source .venv/bin/activate
          pip install -r src/gvf_nexting/requirements.txt "numpy==$(python -c 'import numpy; print(numpy.__version__)')"
          python -m colcon build
      - name: Launch, and receive a forecast
        run: |
          source install/setup.bash
          ros2 run gvf_nexting sim_node &
          ros2 launch gvf_nexting nexting.launch.py planner:=true &
          timeout 120 ros2 topic echo --once /nexting/forecast/h500ms sensor_msgs/msg/JointState
          timeout 120 ros2 topic echo --once /planner/status diagnostic_msgs/msg/DiagnosticStatus
      - name: Refuse a missing parameter file
        run: |
          source install/setup.bash
          timeout 60 ros2 launch gvf_nexting planner.launch.py params_file:=none.yaml > out 2>&1 || true
          grep "cannot read none.yaml" out
