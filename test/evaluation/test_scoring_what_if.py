"""What `evaluate` says of what-if forecasts, and the rows that it gives the rivals."""

import numpy as np
import pytest
from logs import RATE, commanded, evaluate, score, waves, write_log

from gvf_nexting import Forecaster
from gvf_nexting.cli.main import main
from gvf_nexting.evaluation import evaluation, what_if
from gvf_nexting.evaluation.cleaning import Cleaner

NAMES = ["speed", "noise", "command"]
FLAGS = ["--signals", "speed", "noise", "--inputs", "command", "--max-horizon", 1]


@pytest.mark.parametrize("numbers_at_once", [2**18, 14])
def test_scores_match_a_plain_loop(capsys, tmp_path, monkeypatch, numbers_at_once):
    monkeypatch.setattr(evaluation, "_NUMBERS_AT_ONCE", numbers_at_once)
    rows, gap, lag = commanded(600), 400, 10
    times = np.arange(600) / RATE + 60 * (np.arange(600) >= gap)
    log = write_log(tmp_path / "log.csv", rows, NAMES, times)
    found = score(evaluate(capsys, log, *FLAGS, "--horizons", 0.2)["what_if"], "speed", 0.2)

    forecaster, errors = Forecaster(NAMES[:2], RATE, [0.2], max_horizon=1, inputs=NAMES[2:]), []
    for t, row in enumerate(rows[:-lag]):
        if t == gap:
            forecaster.interrupt()
        untold = forecaster.step(row)[0, 0]
        if t >= 120 and not t < gap <= t + lag:
            told = forecaster.what_if(rows[t + 1 : t + 1 + lag, 2:])[0, 0]
            errors.append(np.array([told, untold, row[0]]) - rows[t + lag, 0])
    told, untold, persistence = np.square(errors).sum(axis=0)
    assert found["scored"] == len(errors)
    assert found["relative_error"] == pytest.approx(told / persistence)
    assert found["untold_error"] == pytest.approx(untold / persistence)
    assert max(found["relative_error"], found["arx_error"]) < 0.3 * found["untold_error"]


def test_only_a_log_with_commands_that_change_has_what_if_scores(capsys, tmp_path):
    log = write_log(tmp_path / "log.csv", commanded(200), NAMES)
    assert main(["evaluate", str(log), *map(str, FLAGS)]) == 0
    assert "ARX" in capsys.readouterr().out
    plain = write_log(tmp_path / "plain.csv", waves(200), NAMES)
    assert evaluate(capsys, plain, *FLAGS)["what_if"] is None


def test_of_many_signals_the_first_that_move_are_scored(capsys, tmp_path, monkeypatch):
    rows, names = np.column_stack([np.zeros(400), commanded(400)]), ["still", *NAMES]
    log = write_log(tmp_path / "log.csv", rows, names)
    alone = evaluate(capsys, log, *FLAGS)["what_if"]
    monkeypatch.setattr(what_if, "MOST_SIGNALS", 2)
    assert evaluate(capsys, log, FLAGS[0], "still", *FLAGS[1:])["what_if"] == alone


def test_a_placeholder_row_does_not_handicap_the_rival(capsys, tmp_path):
    rows, errors = waves(2000)[:, :1] + 15_000, []
    for first in rows[0, 0], -1:
        rows[0] = first
        log = write_log(tmp_path / "log.csv", rows, ["wave"])
        summary = evaluate(capsys, log, "--report", tmp_path / "report.html")
        errors.append(score(summary, "wave", 0.1)["direct_rls_mse"])
    assert errors[1] == pytest.approx(errors[0], rel=0.2)


def test_cleaning_unwraps_an_angle_and_holds_back_a_glitch():
    turned = 0.1 * np.arange(200)
    rows = np.column_stack([np.angle(np.exp(1j * turned)), turned])
    rows[100, 1] = 1e6
    cleaned, _ = Cleaner([True, False]).run(rows)
    np.testing.assert_allclose(np.diff(cleaned[2:, 0]), 0.1)
    assert abs(np.diff(cleaned[:, 1])).max() < 0.21
