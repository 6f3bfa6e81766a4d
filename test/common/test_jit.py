import os
import shutil
import subprocess
import sys

import pytest

from gvf_nexting.common.jit import PACKAGE

KERNEL = """
from gvf_nexting.common.jit import inner_kernel, kernel
from gvf_nexting.nexting.constant import VALUE

@inner_kernel
def value():
    return VALUE

@kernel
def answer():
    return value()
"""
ASK = "from gvf_nexting.sim.answer import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """In a copy of the package: a kernel's answer, and whether the kernel came from the cache."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    copy = tmp_path / "gvf_nexting"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "sim" / "answer.py").write_text(KERNEL)

    def ask(value):
        (copy / "nexting" / "constant.py").write_text(f"VALUE = {value}")
        return subprocess.check_output([sys.executable, "-c", ASK], cwd=tmp_path, text=True).split()

    return ask


def test_a_kernel_is_cached_until_a_constant_in_another_folder_changes(ask, tmp_path):
    assert [ask(1), ask(1), ask(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_damaged_cache_is_compiled_again(ask, tmp_path):
    ask(1)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert [ask(1), ask(1)] == [["1", "0"], ["1", "1"]]


def test_an_image_that_changes_the_dates_and_is_read_only_keeps_its_cache(ask, tmp_path):
    ask(1)
    os.utime(tmp_path / "gvf_nexting/sim/answer.py", (0, 0))
    # Root may write anywhere, so the folder is refused in another way.
    script = f"import tempfile; tempfile.TemporaryFile = lambda dir: open('', 'w'); {ASK}"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"1 1\n"


def test_an_install_that_cannot_be_written_to_uses_the_users_cache(ask, tmp_path):
    (tmp_path / "gvf_nexting/sim/__pycache__").touch()
    assert [ask(1), ask(1)] == [["1", "0"], ["1", "1"]]
    assert list(tmp_path.glob("home/**/*.nbc"))
