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
            from gvf_nexting.nexting.answering.returns import discounted_returns
            discounted_returns([1.0, 2.0], 0.0)
            assert "numba.np.arraymath" in sys.modules and "scipy.linalg" not in sys.modules
            import scipy.linalg"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_released_memory_comes_back_when_it_is_needed():
    script = """if True:
        from gvf_nexting.common.jit import kernel
        from gvf_nexting.common.startup import release_memory
        resident = lambda: int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0])
        assert kernel(lambda x: x + 1)(1) == 2
        before = resident()
        release_memory()
        assert resident() < before - 20_000
        assert kernel(lambda x: x + 2)(1) == 3"""
    subprocess.run([sys.executable, "-c", script], check=True)
