import contextlib
import subprocess
import sys

import numpy as np
import pytest

from gvf_nexting import NextingError
from gvf_nexting.common import storage

STATE = {"name": "π", "steps": 2**60, "parts": [{"weights": np.arange(6.0).reshape(2, 3) * 1j}]}


def test_nested_state_comes_back_exactly(tmp_path):
    storage.save(tmp_path / "new" / "file", "thing", 1, STATE)
    np.testing.assert_equal(storage.load(tmp_path / "new" / "file", "thing", 1), STATE)


@pytest.mark.parametrize(
    ("kind", "version", "message"), [("other", 2, "holds a saved thing"), ("thing", 1, "upgrade")]
)
def test_other_kinds_and_newer_versions_are_refused(tmp_path, kind, version, message):
    storage.save(tmp_path / "file", "thing", 2, STATE)
    with pytest.raises(NextingError, match=message):
        storage.load(tmp_path / "file", kind, version)


def test_a_flipped_bit_or_a_cut_is_damage_unless_it_changes_nothing(tmp_path):
    path, state = tmp_path / "file", {"longer than one read": np.arange(1000.0)}
    storage.save(path, "thing", 1, state)
    whole = path.read_bytes()
    for at in [*range(600), len(whole) // 2, *range(len(whole) - 200, len(whole))]:
        path.write_bytes(whole[:at])
        with pytest.raises(storage.DamagedFile):
            storage.load(path, "thing", 1)
        for bit in range(8):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
            with contextlib.suppress(storage.DamagedFile):  # a date in the archive may change
                np.testing.assert_equal(storage.load(path, "thing", 1), state)


def test_the_backup_is_a_file_of_its_own_and_damage_never_replaces_it(tmp_path):
    path = tmp_path / "file"
    storage.save(path, "thing", 1, {"number": 1})
    storage.back_up(path)
    path.write_bytes(b"damaged in place")
    storage.back_up(path)
    state, warning = storage.load_checkpoint(path, lambda file: storage.load(file, "thing", 1))
    assert state == {"number": 1}
    assert "file.previous" in warning


def test_only_its_holder_can_save_to_a_claimed_file(tmp_path):
    path, link = tmp_path.resolve() / "file", tmp_path / "link"
    link.symlink_to(path)
    script = f"from gvf_nexting.common.storage import save; save({str(link)!r}, 'thing', 1, {{}})"
    with storage.claim(path):
        storage.save(path, "thing", 1, {"number": 1})
        other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "running node" in other.stderr
    assert storage.load(path, "thing", 1) == {"number": 1}
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_failed_write_keeps_the_old_file_and_leaves_no_litter(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(NextingError, match="No space"), storage.replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
