"""Services whose reply waits for another thread, while the node goes on."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from rclpy.node import Node


def serve_later(node: Node, kind: Any, name: str, begin: Callable[[Any, Any], Future[Any]]) -> None:
    """`begin(request, response)` returns a future, by whose end the response is filled in.

    A coroutine could reply later too, but EventsExecutor fails on one in Jazzy and spins in Kilted.
    """
    begun: list[Future[Any]] = []

    def accept(request: Any, response: Any) -> Any:
        begun.append(begin(request, response))
        return response

    def reply_when_done(response: Any, header: Any) -> None:
        begun.pop().add_done_callback(lambda _: reply(response, header))

    service: Any = node.create_service(kind, name, accept)
    reply, service.send_response = service.send_response, reply_when_done
