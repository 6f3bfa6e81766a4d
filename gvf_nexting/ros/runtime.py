"""What every node needs around it: settings, an executor and an orderly exit."""

import contextlib
import signal
from collections.abc import Callable
from types import FrameType

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from gvf_nexting import parameters
from gvf_nexting.parameters import Settings


def declare_settings(node: Node, cls: type[Settings]) -> Settings:
    """Build the settings from the node's parameter overrides, and declare each of them."""
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    settings = parameters.build(cls, given)
    for name, value in parameters.flatten(settings).items():
        descriptor = ParameterDescriptor(dynamic_typing=True)  # `rate: 50` is as good as 50.0
        node.declare_parameter(name, value if value != [] else None, descriptor)
    return settings


def run_node(factory: Callable[[], Node]) -> int:
    """Spin a node until SIGINT or SIGTERM, then call its `close` while it can still publish."""
    stopping = False

    def stop(_number: int, _frame: FrameType | None) -> None:
        nonlocal stopping
        stopping = True

    # rclpy's own handler would shut the context down before a last message could go out.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(rclpy.try_shutdown)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        node = factory()
        cleanup.callback(node.destroy_node)
        executor = _fastest_executor()
        cleanup.callback(executor.shutdown)
        cleanup.callback(getattr(node, "close", lambda: None))
        executor.add_node(node)
        while not stopping:
            executor.spin_once(timeout_sec=0.1)
    return 0


def _fastest_executor() -> Executor:
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:  # Humble
        return SingleThreadedExecutor()
    return EventsExecutor()
