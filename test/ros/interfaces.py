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
PREFIX = Path(os.getenv("AMENT_PREFIX_PATH", "").split(":")[-1] or sys.prefix)
_CACHE = Path(sys.prefix) / "var" / "test_interfaces"
_DEPENDENCIES = ("builtin_interfaces", "std_msgs", "geometry_msgs")
_DEPENDENCIES += ("action_msgs", "service_msgs", "unique_identifier_msgs")  # of actions
_SUPPORTS = ("rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c")
_GENERATORS = {
    "rosidl_generator_c": "GenerateC",
    "rosidl_typesupport_fastrtps_c": "GenerateFastRTPSCTypesupport",
    "rosidl_typesupport_introspection_c": "GenerateIntrospectionCTypesupport",
    "rosidl_typesupport_c": "GenerateCTypesupport",
    "rosidl_generator_py": "GeneratePython",
}


def provide(package, messages):
    """Make the package importable here, and return a folder for other processes' PYTHONPATH."""
    folder = build(package, messages)
    if importlib.util.find_spec(package) is None:
        sys.path.append(str(folder))
        importlib.invalidate_caches()
    return folder


def build(package, messages):
    """`messages` maps each type's name to the text of its .msg or .action file."""
    recipe = repr((package, messages, importlib.metadata.version("rclpy"), np.__version__))
    digest = hashlib.sha256(recipe.encode() + Path(__file__).read_bytes()).hexdigest()[:12]
    folder = _CACHE / f"{package}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((folder / "built").exists() or (PREFIX / "share" / package).exists()):
            _generate(package, messages, folder)
            _compile(package, folder)
            (folder / "built").touch()
    return folder


def _generate(package, messages, folder):
    sources = folder / "definitions"
    output, files = folder / package, []

    # `rosidl generate` cannot be used: the wheels register each of its plug-ins twice.
    from rosidl_adapter import convert_to_idl

    for name, text in messages.items():
        kind = "action" if "---" in text else "msg"
        (sources / kind).mkdir(parents=True, exist_ok=True)
        (sources / kind / f"{name}.{kind}").write_text(text + "\n")
        convert_to_idl(sources, package, Path(kind, f"{name}.{kind}"), sources)
        files.append(f"{sources}:{kind}/{name}.idl")
    with mock.patch.dict(os.environ, AMENT_PREFIX_PATH=str(PREFIX)):
        from rosidl_generator_type_description.cli import HashTypeDescription

        includes = [str(PREFIX / "share")]
        hashes = HashTypeDescription("hash").generate_type_hashes(package, files, includes, output)
        for module, name in _GENERATORS.items():
            generator = getattr(importlib.import_module(f"{module}.cli"), name)(name)
            extra = [hashes] if module == "rosidl_generator_c" else []
            generator.generate(package, files, includes, output, *extra)
            for file in output.rglob("*__type_support.c"):  # two generators use this name
                file.rename(file.with_suffix(f".{name}.c"))
    (output / "__init__.py").touch()


def _compile(package, folder):
    output = folder / package
    includes = [folder, np.get_include(), sysconfig.get_path("include"), PREFIX / "include"]
    includes += sorted((PREFIX / "include").glob("[!f]*"))
    flags = ["-shared", "-fPIC", "-w", *(f"-I{path}" for path in includes)]
    flags += [f"-L{output}", f"-L{PREFIX / 'lib'}", "-Wl,-rpath,$ORIGIN,--no-as-needed"]
    libraries = [*_SUPPORTS, "rosidl_typesupport_c", "rosidl_typesupport_fastrtps_cpp"]
    libraries += ["rosidl_runtime_c", "rcutils", "fastcdr", "stdc++"]
    for dependency in _DEPENDENCIES:
        parts = [*_SUPPORTS, "rosidl_typesupport_c", "rosidl_generator_c", "rosidl_generator_py"]
        libraries += [f"{dependency}__{part}" for part in parts]

    # ROS looks each kind of support up by file name, so one library goes by both names.
    names = [f"{package}__{support}" for support in _SUPPORTS]
    sources = [*output.glob("*/**/*.c"), *output.glob("*/**/*.cpp")]
    _link(sources, flags, libraries, output / f"lib{names[0]}.so")
    alias = output / f"lib{names[1]}.so"
    alias.unlink(missing_ok=True)
    alias.symlink_to(f"lib{names[0]}.so")
    module = output / f"{package}_s__rosidl_typesupport_c.so"
    _link(output.glob("*.ep.rosidl_typesupport_c.c"), flags, names, module)


def _link(sources, flags, libraries, target):
    command = ["cc", *sources, *flags, *(f"-l{name}" for name in libraries), "-o", target]
    subprocess.run(command, check=True)
