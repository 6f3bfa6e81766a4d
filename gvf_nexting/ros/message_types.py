"""Message classes by the name of their type."""

import importlib
from typing import Any

from gvf_nexting.common.errors import NextingError


def message_class(type_name: str) -> Any:
    """The class of a type such as sensor_msgs/msg/Imu."""
    module, _, name = type_name.replace("/", ".").rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, TypeError, ValueError):
        raise NextingError(
            f"its type {type_name} is not installed; source the workspace that holds it"
        ) from None
