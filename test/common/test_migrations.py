import pytest

from gvf_nexting.common import migrations, storage


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    monkeypatch.setitem(migrations.STEPS, ("thing", 1), lambda old: {"metres": old["cm"] / 100})
    monkeypatch.setitem(migrations.STEPS, ("thing", 2), lambda old: {"length": old["metres"]})


@pytest.mark.parametrize("saved", [(1, {"cm": 50}), (2, {"metres": 0.5}), (3, {"length": 0.5})])
def test_every_older_version_is_brought_up_to_date(tmp_path, saved):
    storage.save(tmp_path / "file", "thing", *saved)
    assert storage.load(tmp_path / "file", "thing", 3) == {"length": 0.5}


@pytest.mark.parametrize("version", [0, 1, "one"])
def test_a_state_that_is_not_of_its_version_counts_as_damaged(tmp_path, version):
    storage.save(tmp_path / "file", "thing", version, {"length": 0.5})
    with pytest.raises(storage.DamagedFile, match="not a whole thing"):
        storage.load(tmp_path / "file", "thing", 3)
