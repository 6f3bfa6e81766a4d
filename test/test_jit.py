import subprocess
import sys

KERNEL = "from gvf_nexting.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_cached_kernel_follows_a_change_in_a_constant_of_a_kernel_that_it_calls(tmp_path):
    (tmp_path / "outer.py").write_text(
        KERNEL.format("from below.inner import inner", "outer", "inner()")
    )
    (tmp_path / "below").mkdir()
    inner = KERNEL.format("from below.constant import VALUE", "inner", "VALUE")
    (tmp_path / "below" / "inner.py").write_text(inner)
    for value in (1, 22):
        (tmp_path / "below" / "constant.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "-c", "from outer import outer; print(outer())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == value
