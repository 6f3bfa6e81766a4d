"""A ROS domain that no real robot hears, for the demo, the tests and the benchmarks."""

import contextlib
import os
import random
import socket
from collections.abc import Iterator

from gvf_nexting.common.errors import NextingError

# Their ports lie above Linux's ephemeral range, and robots rarely go past domain 101.
_DOMAINS = range(215, 232), range(60, 102)
# Each of these could lead discovery off this computer.
_PEER_SETTINGS = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


@contextlib.contextmanager
def private_domain() -> Iterator[dict[str, str]]:
    """Yield this process's environment, confined to localhost and to a domain that is unused."""
    environment = {name: value for name, value in os.environ.items() if name not in _PEER_SETTINGS}
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":  # later distributions warn of this name
        environment["ROS_LOCALHOST_ONLY"] = "1"
    for domain in (d for group in _DOMAINS for d in random.sample(group, len(group))):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        first_port = 7400 + 250 * domain  # of the 250 that DDS gives each domain
        with _bound(first_port + 249) as reserved:
            with _bound(first_port) as no_multicast, _bound(first_port + 10) as no_participant:
                unused = reserved and no_multicast and no_participant
            if unused:
                yield {**environment, "ROS_DOMAIN_ID": str(domain)}
                return
    raise NextingError("no ROS domain is free on this computer; stop some ROS processes")


@contextlib.contextmanager
def _bound(port: int) -> Iterator[bool]:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        try:
            holder.bind(("127.0.0.1", port))
            free = True
        except OSError:
            free = False
        yield free
