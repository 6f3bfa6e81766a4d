"""Numba loads beside the libraries that ROS brings, and leaves them usable."""

import os
import re
import subprocess
import sys

import pytest

from gvf_nexting.common.jit import PACKAGE

IMPORT_NUMBA = [
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
    for file in sorted(PACKAGE.rglob("*.py"))
    if re.search(r"^(import|from) numba", file.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("module", IMPORT_NUMBA)
def test_an_old_coverage_does_no_harm(module, tmp_path):
    (tmp_path / "coverage.py").write_text("__version__ = '7.4.4'")  # it has no types.Tracer
    path = os.pathsep.join([str(tmp_path), *sys.path])
    script = f"import {module}, coverage; assert coverage.__version__ == '7.4.4'"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True
    )


def test_a_node_loads_scipys_algebra_only_if_it_asks():
    script = """if True:
        import sys
        from gvf_nexting.common.startup import lean_process
        with lean_process():
            from gvf_nexting.common.jit import kernel
            assert kernel(lambda x: x + 1)(1) == 2
            assert "scipy.linalg" not in sys.modules
            import scipy.linalg"""
    subprocess.run([sys.executable, "-c", script], check=True)
