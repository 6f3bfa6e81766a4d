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


def test_damage_is_refused_or_harmless(tmp_path):
    path = tmp_path / "file"
    storage.save(path, "thing", 1, STATE)
    whole = path.read_bytes()
    refused = 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(storage.load(path, "thing", 1), STATE)
            except NextingError:
                refused += 1
    assert refused > len(whole)


def test_a_failed_write_keeps_the_old_file_and_leaves_no_litter(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(NextingError, match="No space"), storage.replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
