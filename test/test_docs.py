"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from logs import waves, write_bag

from gvf_nexting import __version__
from gvf_nexting.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


def test_the_commands_for_recordings_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["my_bag", "monday", "tuesday", "wednesday"]):
        write_bag(tmp_path / name, waves(200, seed))
    for line in blocks(ROOT / "docs" / "recordings.md", "sh")[0].splitlines():
        command, _, output = line.partition("#")[0].partition(">")
        assert main(shlex.split(command)[1:]) == 0
        Path(output.strip() or "screen").write_text(capsys.readouterr().out)
    assert Path("robot.npz").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_version_is_the_same_everywhere():
    for name, text in ("setup.py", 'version="{}"'), ("package.xml", "<version>{}<"):
        assert text.format(__version__) in (ROOT / name).read_text()
