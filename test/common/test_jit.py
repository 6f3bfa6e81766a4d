import shutil
import subprocess
import sys

import pytest

from gvf_nexting.common.jit import PACKAGE

KERNEL = """
from gvf_nexting.common.jit import kernel
from gvf_nexting.nexting.constant import VALUE

@kernel
def answer():
    return VALUE
"""
ASK = "from gvf_nexting.sim.answer import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """In a copy of the package: a kernel's answer, and whether the kernel came from the cache."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    copy = tmp_path / "gvf_nexting"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "sim" / "answer.py").write_text(KERNEL)

    def ask(value):
        (copy / "nexting" / "constant.py").write_text(f"VALUE = {value}")
        return subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, text=True).split()

    return ask


def test_a_kernel_is_cached_until_a_constant_in_another_folder_changes(ask, tmp_path):
    assert [ask(1), ask(1), ask(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]
    assert len(list(tmp_path.rglob("*.nbi"))) == 1
