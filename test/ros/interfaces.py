"""Compiled type support for message packages that have no wheel, such as tf2_msgs.

rclpy can neither publish nor subscribe without it. The rosidl generators and the system's
C compiler make it once; later runs reuse the result.
"""

import fcntl
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import numpy as np

TF2_MSGS = {"TFMessage": "geometry_msgs/TransformStamped[] transforms"}

# A sourced ROS comes after the workspaces laid over it. The wheels are in the virtual environment.
_PREFIX = Path(os.getenv("AMENT_PREFIX_PATH", "").split(":")[-1] or sys.prefix)
_CACHE = Path(sys.prefix) / "var" / "test_interfaces"
_DEPENDENCIES = ("builtin_interfaces", "std_msgs", "geometry_msgs")
_SUPPORTS = ("rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c")
_GENERATORS = {
    "rosidl_generator_c": "GenerateC",
    "rosidl_typesupport_fastrtps_c": "GenerateFastRTPSCTypesupport",
    "rosidl_typesupport_introspection_c": "GenerateIntrospectionCTypesupport",
    "rosidl_typesupport_c": "GenerateCTypesupport",
    "rosidl_generator_py": "GeneratePython",
}


def provide(package, messages):
    """Make `package.msg` importable here, and return a folder for other processes' PYTHONPATH.

    `messages` maps each type's name to the text of its .msg file.
    """
    recipe = repr((package, messages, importlib.metadata.version("rclpy"), np.__version__))
    digest = hashlib.sha256(recipe.encode() + Path(__file__).read_bytes()).hexdigest()[:12]
    folder = _CACHE / f"{package}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    if str(folder) not in sys.path and importlib.util.find_spec(package) is None:
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "built").exists():
                _generate(package, messages, folder)
                _compile(package, folder)
                (folder / "built").touch()
        sys.path.append(str(folder))
        importlib.invalidate_caches()
    return folder


def _generate(package, messages, folder):
    sources = folder / "definitions"
    (sources / "msg").mkdir(parents=True, exist_ok=True)
    for name, text in messages.items():
        (sources / "msg" / f"{name}.msg").write_text(text + "\n")
    output = folder / package

    # `rosidl generate` cannot be used: the wheels register each of its plug-ins twice.
    from rosidl_adapter.msg import convert_msg_to_idl

    for name in messages:
        convert_msg_to_idl(sources, package, Path("msg", f"{name}.msg"), sources / "msg")
    files = [f"{sources}:msg/{name}.idl" for name in messages]
    with mock.patch.dict(os.environ, AMENT_PREFIX_PATH=str(_PREFIX)):
        from rosidl_generator_type_description.cli import HashTypeDescription

        includes = [str(_PREFIX / "share")]
        hashes = HashTypeDescription("hash").generate_type_hashes(package, files, includes, output)
        for module, name in _GENERATORS.items():
            generator = getattr(importlib.import_module(f"{module}.cli"), name)(name)
            extra = [hashes] if module == "rosidl_generator_c" else []
            generator.generate(package, files, includes, output, *extra)
    (output / "__init__.py").touch()


def _compile(package, folder):
    output = folder / package
    includes = [folder, np.get_include(), sysconfig.get_path("include"), _PREFIX / "include"]
    includes += sorted((_PREFIX / "include").glob("[!f]*"))
    flags = ["-shared", "-fPIC", "-w", *(f"-I{path}" for path in includes)]
    flags += [f"-L{output}", f"-L{_PREFIX / 'lib'}", "-Wl,-rpath,$ORIGIN,--no-as-needed"]
    libraries = [*_SUPPORTS, "rosidl_typesupport_c", "rosidl_typesupport_fastrtps_cpp"]
    libraries += ["rosidl_runtime_c", "rcutils", "fastcdr", "stdc++"]
    for dependency in _DEPENDENCIES:
        parts = [*_SUPPORTS, "rosidl_generator_c", "rosidl_generator_py"]
        libraries += [f"{dependency}__{part}" for part in parts]

    # ROS looks each kind of support up by file name, so one library goes by both names.
    names = [f"{package}__{support}" for support in _SUPPORTS]
    sources = [*(output / "msg").rglob("*.c"), *(output / "msg").rglob("*.cpp")]
    _link(sources, flags, libraries, output / f"lib{names[0]}.so")
    alias = output / f"lib{names[1]}.so"
    alias.unlink(missing_ok=True)
    alias.symlink_to(f"lib{names[0]}.so")
    module = output / f"{package}_s__rosidl_typesupport_c.so"
    _link(output.glob("*.ep.rosidl_typesupport_c.c"), flags, names, module)


def _link(sources, flags, libraries, target):
    command = ["cc", *sources, *flags, *(f"-l{name}" for name in libraries), "-o", target]
    subprocess.run(command, check=True)
