"""The architecture: which folder may import which, and what the top level offers."""

import ast

import pytest

import gvf_nexting
from gvf_nexting.common.jit import PACKAGE

LAYERS = [
    {"common"},
    {"nexting"},
    {"planning"},
    {"stream"},
    {"recordings"},
    {"evaluation", "sim"},
    {"papers"},
    {"ros"},
    {"cli"},
]


def nodes(folder):
    for file in (PACKAGE / folder).rglob("*.py"):
        yield from ast.walk(ast.parse(file.read_text(encoding="utf-8")))


def imports(folder):
    for node in nodes(folder):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_every_folder_has_a_layer():
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set().union(*LAYERS)


@pytest.mark.parametrize("folder", sorted(set().union(*LAYERS)))
def test_imports_go_one_way(folder):
    level = next(level for level, layer in enumerate(LAYERS) if folder in layer)
    allowed = {folder, "__version__"}.union(*LAYERS[:level])
    assert {path[1] for path in imports(folder) if path[0] == "gvf_nexting"} <= allowed
    assert any(path[0] == "rclpy" for path in imports(folder)) == (folder == "ros")


def test_every_public_name_can_be_imported():
    assert all(getattr(gvf_nexting, name) is not None for name in gvf_nexting.__all__)
