import re

import numpy as np
import pytest
from PIL import Image

from gvf_nexting.cli.main import main
from gvf_nexting.papers import basis_paper, chain, curves, mackey_glass, poster


def cells(text, first):
    """The other cells of the table row that starts with `first`."""
    line = next(line for line in text.splitlines() if line.startswith(f"| {first} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def is_drawn(path):
    with Image.open(path) as image:
        return np.asarray(image).std() > 10


def test_mackey_glass_follows_its_equation():
    y = mackey_glass.mackey_glass(3000)
    slope, delayed = (y[102:] - y[100:-2]) / 2, y[84:-18]
    np.testing.assert_allclose(
        slope, 0.2 * delayed / (1 + delayed**10) - 0.1 * y[101:-1], atol=0.01
    )
    assert y[0] == 1.2 and y[1000:].std() > 0.2


def test_the_basis_answers_a_new_question_at_once_and_a_direct_learner_does_not(tmp_path):
    results = [mackey_glass.reproduce(steps=120_000), chain.reproduce(steps=160_000)]
    for result, rival in zip(results, ["Direct AR", "direct TD"], strict=True):
        basis, direct = result.errors[curves.LITERAL], result.errors[rival]
        assert curves.when_asked(basis) < 1.5 * curves.at_end(basis)[1]
        assert curves.when_asked(basis) < 0.5 * curves.when_asked(direct)
    literal, default = (
        curves.at_end(results[0].errors[n]) for n in (curves.LITERAL, curves.DEFAULT)
    )
    assert (default < literal).all()

    text = basis_paper.report(results, tmp_path)
    when_asked = float(cells(text, "direct TD")[1])  # zero weights against values near 2.5
    assert 1.5 < when_asked < 2.7
    assert is_drawn(tmp_path / "basis-figure-1.png")


def test_the_posters_learners_finish_in_its_order(tmp_path):
    text = poster.reproduce(tmp_path, seeds=1, steps=20_000)
    default, dyna = (
        int(cells(text, name)[1].replace(",", "")) for name in ("default", "Algorithm 2")
    )
    assert 400 < default < 1.7 * 520 < 3000 < dyna
    assert cells(text, "plain WVF")[1].startswith("over")
    assert "416 of 416" in text
    assert all(is_drawn(tmp_path / f"wvf-{n}.png") for n in ("values", "dynamics", "learning"))


def write_log(path, steps):
    t = np.r_[np.arange(20) - 9000, np.arange(steps)] / 100 + 100  # a false start, then a gap
    table = np.column_stack([t, 50 + 9 * np.sin(3 * t), np.cos(3 * t), np.ones_like(t)])
    np.savetxt(path, table, delimiter=",", header="time,$\\a$,b,still", comments="")
    return str(path)


def test_nexting_learns_the_returns_of_a_rotation(tmp_path, capsys):
    log = write_log(tmp_path / "log.csv", 8000)
    assert main(["reproduce", "critterbot", log, "--output", str(tmp_path / "new")]) == 0
    text = capsys.readouterr().out
    assert "8,000 steps" in text and "longest of the log's 2 stretches" in text
    horde, forecaster, constant = map(float, cells(text, "0.95")[1:])
    assert max(horde, forecaster) < 0.3 and constant > 1
    assert is_drawn(tmp_path / "new" / "critterbot.png")


def test_nexting_on_the_critterbot(shared_data, tmp_path, capsys):
    log = shared_data / "recordings" / "critterbot_wandering"
    assert main(["reproduce", "critterbot", str(log), "--output", str(tmp_path)]) == 0
    horde, forecaster, constant = map(float, cells(capsys.readouterr().out, "0.8")[1:])
    assert horde < constant / 2 and forecaster < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["critterbot"], "needs a log"),
        (["basis", "long.csv"], "only critterbot"),
        (["critterbot", "absent.csv"], "absent.csv"),
        (["critterbot", "short.csv"], "needs 1,000"),
        (["critterbot", "long.csv", "--signal", "c"], 'no sensor "c".*, b'),
        (["wvf", "--output", "long.csv"], "cannot write"),
    ],
)
def test_mistakes_are_named(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_log("short.csv", 50), write_log("long.csv", 1200)
    assert main(["reproduce", *words]) == 1
    assert re.search(message, capsys.readouterr().err)
