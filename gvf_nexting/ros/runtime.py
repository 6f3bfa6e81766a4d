"""What every node needs around it: settings, an executor and an orderly exit."""

import contextlib
import gc
import signal
import sys
from collections.abc import Callable
from itertools import pairwise
from types import FrameType

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from gvf_nexting.common import parameters
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.parameters import Settings


def declare_settings(node: Node, cls: type[Settings]) -> Settings:
    """Build the settings from the node's parameter overrides, and declare each of them."""
    for flag, path in pairwise(sys.argv):
        if flag == "--params-file":
            parameters.refuse_misaddressed(path, node.get_fully_qualified_name(), cls)
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    settings = parameters.build(cls, given)
    for name, value in parameters.flatten(settings).items():
        descriptor = ParameterDescriptor(dynamic_typing=True)  # `rate: 50` is as good as 50.0
        node.declare_parameter(name, value if value != [] else None, descriptor)
    return settings


def steady_clock() -> Clock:
    """For timers that must keep running while /clock stands still."""
    return Clock(clock_type=ClockType.STEADY_TIME)


def run_node(factory: Callable[[], Node]) -> int:
    """Spin a node until it is told to stop, then call its `close` while it can still publish.

    A callback ends the run with an error by setting the node's `failure` to it. Raising would
    make the executor print a traceback.
    """
    stopping = False
    node: Node | None = None

    def stop(_number: int, _frame: FrameType | None) -> None:
        nonlocal stopping
        is_first, stopping = not stopping, True
        if is_first and node is None:  # it may be waiting for its kernels
            raise KeyboardInterrupt

    # rclpy's own handler would shut the context down before a last message could go out.
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise NextingError(
            f"ROS refused the arguments: {error}\nA list must hold one type only, as [0.5, 1.0] "
            "does, and a file's parameters go under the node's name and \"ros__parameters:\""
        ) from error
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(rclpy.try_shutdown)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, stop)
        node = factory()
        cleanup.callback(node.destroy_node)
        # EventsExecutor fails on a coroutine in Jazzy, and spins on one in Kilted.
        plain = getattr(node, "uses_coroutines", False)
        executor = SingleThreadedExecutor() if plain else fastest_executor()
        cleanup.callback(executor.shutdown)
        cleanup.callback(getattr(node, "close", lambda: None))
        executor.add_node(node)
        gc.freeze()  # or each full collection would walk all of Numba, for tens of milliseconds
        gc.set_threshold(2000)  # from here on, short pauses matter more than few
        sys.setswitchinterval(0.0002)  # the longest that a background thread delays a callback
        while not stopping:
            executor.spin_once(timeout_sec=0.1)
            if failure := getattr(node, "failure", None):
                raise failure
    return 0


def fastest_executor() -> Executor:
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:  # Humble
        return SingleThreadedExecutor()
    return EventsExecutor()
