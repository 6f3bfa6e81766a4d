"""The real node, watching the simulated robot one step at a time."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from probing import Health, connect, feed, sensor
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from gvf_nexting.ros.navigation_messages import LATCHED
from gvf_nexting.ros.sim.messages import odometry_message
from gvf_nexting.sim.demo_world import DEMO_START, demo_world
from gvf_nexting.sim.robot import Robot
from gvf_nexting.stream.model import Model

SPEED, FORECAST = "/odom.twist.twist.linear.x", "/nexting/forecast/h500ms"


def test_pushing_against_a_wall_is_an_alarm_until_the_robot_backs_off(ros, tmp_path):
    checkpoint = tmp_path / "model.npz"
    odometry, commands = sensor(ros, Odometry, "/odom"), sensor(ros, Twist, "/cmd_vel")
    clock = ros.node.create_publisher(Clock, "/clock", 10)
    columns = {"signals": [SPEED], "inputs": ["/cmd_vel.linear.x"], "trigger": "/odom"}
    node = ros.start(
        "nexting_node", use_sim_time=True, rate=20.0, checkpoint=str(checkpoint), **columns
    )
    forecasts, health = ros.listen(JointState, FORECAST), Health(ros)
    alarms = ros.listen(DiagnosticArray, "/nexting/alarms", LATCHED)
    for publisher in (clock, odometry, commands):
        connect(ros, publisher, FORECAST)
    assert not ros.call(Trigger, "/nexting/freeze").success
    robot = Robot(demo_world(), DEMO_START)

    def drive(speed, seconds):
        command = Twist()
        command.linear.x = speed
        for _ in range(round(20 * seconds)):
            robot.step(speed, 0.0, 0.05)
            stamp = Time(seconds=robot.time).to_msg()
            clock.publish(Clock(clock=stamp))
            commands.publish(command)
            ros.spin(0.002)
            feed(ros, odometry, [odometry_message(Header(stamp=stamp), robot)], forecasts)

    for _ in range(8):
        drive(0.3, 3.0)
        drive(-0.3, 3.0)
    assert not robot.contacts
    assert {status.level for message in alarms for status in message.status} == {
        DiagnosticStatus.OK
    }
    drive(-0.3, 6.0)
    assert robot.contact
    ros.wait_for(lambda: health["alarms"].level == DiagnosticStatus.ERROR, timeout=20)
    late = ros.listen(DiagnosticArray, "/nexting/alarms", LATCHED)
    summary, event = ros.wait_for(lambda: late)[0].status
    told = {pair.key: pair.value for pair in event.values}
    assert summary.level == event.level == DiagnosticStatus.ERROR
    assert (told["signals"], told["kind"], told["end"]) == (SPEED, "shift", "")
    assert 48 < float(told["start"]) < 52

    drive(0.3, 5.5)
    ros.wait_for(lambda: alarms[-1].status[0].level == DiagnosticStatus.OK, timeout=20)
    assert alarms[-1].status[1].message.startswith("ended: ")
    assert ros.call(Trigger, "/nexting/freeze").success
    assert node.stop() == 0
    monitor = Model.load(checkpoint).monitor
    assert monitor.frozen
    assert [event.signals for event in monitor.events] == [(SPEED,)]
