import csv
import subprocess
import sys

import numpy as np
import pytest
from logs import RATE, START, evaluate, refusal, score, waves, write_bag, write_log
from rosbags.highlevel import AnyReader

from gvf_nexting import Forecaster
from gvf_nexting.cli.main import main
from gvf_nexting.stream.model import Model

ROWS = waves(1500)


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "log.csv", ROWS)


def test_events_are_listed_in_the_recordings_own_time(capsys, log, tmp_path):
    rows = waves(6000, seed=1)
    rows[4000:5000, 1] = rows[4000, 1]
    faulty = write_log(tmp_path / "faulty.csv", rows, times=500 + np.arange(6000) / RATE)
    (event,) = evaluate(capsys, log, faulty)["events"]
    assert (event["signals"], event["kind"]) == (["noise"], "stuck")
    assert event["recording"].endswith("faulty.csv")
    times = event["start"], event["end"], event["time"]
    assert times == pytest.approx((80.5, 100.5, 580.5), abs=0.1)
    assert main(["evaluate", str(faulty)]) == 0
    assert "stuck" in capsys.readouterr().out


def test_scores_and_predictions_are_those_of_the_library(capsys, log, tmp_path):
    output = tmp_path / "out.csv"
    summary = evaluate(capsys, log, "--horizons", 0.2, "--max-horizon", 1, "--predictions", output)
    forecasts = Forecaster(summary["signals"], RATE, [0.2], max_horizon=1).run(ROWS)[:, 0]

    assert (summary["steps"], summary["rate"], summary["horizons"]) == (1500, RATE, [0.2])
    wave = score(summary, "wave", 0.2)
    assert wave["mse"] == pytest.approx(np.mean((forecasts[300:-10, 0] - ROWS[310:, 0]) ** 2))
    assert wave["persistence_mse"] == pytest.approx(
        np.mean((ROWS[300:-10] - ROWS[310:])[:, 0] ** 2)
    )
    with output.open() as file:
        written = [float(row["forecast/h200ms:wave"]) for row in csv.DictReader(file)]
    assert written == forecasts[:, 0].tolist()


def test_noise_is_not_called_predictable_although_it_beats_persistence(capsys, log):
    summary = evaluate(capsys, log)
    assert score(summary, "noise", 0.5)["relative_error"] < 0.7
    assert [(s["moves"], s["predictable_for"]) for s in summary["outlook"][:2]] == [(1, 1), (1, 0)]
    assert not summary["outlook"][2]["moves"]


def test_the_table_keeps_names_as_text(capsys, tmp_path):
    log = write_log(tmp_path / "log.csv", ROWS, names=["[/red]:smile:", "[bold]b", "still"])
    assert main(["evaluate", str(log)]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("[/red]:smile:", "[bold]b", "persistence", "0.5 s"))


@pytest.mark.parametrize(
    ("rate", "horizons"), [(0.5, [2, 10, 20]), (25, [0.08, 0.48, 1]), (30, [0.1, 0.5, 1])]
)
def test_default_horizons_meet_the_readings(capsys, tmp_path, rate, horizons):
    log = write_log(tmp_path / "slow.csv", ROWS, times=np.arange(1500) / rate)
    assert evaluate(capsys, log)["horizons"] == horizons


def test_nothing_is_scored_across_a_gap(capsys, tmp_path):
    times = np.arange(1500) / RATE + 86400 * (np.arange(1500) >= 1000)
    summary = evaluate(capsys, write_log(tmp_path / "gap.csv", ROWS, times=times))
    assert score(summary, "wave", 0.1)["scored"] == 1200 - 2 * 5
    assert "gap" in " ".join(summary["notes"])


def test_a_saved_model_carries_on_as_one_run_over_both_recordings(capsys, log, tmp_path):
    second = write_log(tmp_path / "second.csv", waves(400, seed=1))
    both, apart = tmp_path / "both.npz", tmp_path / "apart.npz"
    assert evaluate(capsys, log, second, "--save", both)["steps"] == 1900
    evaluate(capsys, log, "--save", apart)
    evaluate(capsys, second, "--load", apart, "--save", apart)
    np.testing.assert_array_equal(*(Model.load(p).run(ROWS).forecasts for p in (both, apart)))


def test_a_frozen_model_uses_what_it_knew_and_learns_nothing_new(capsys, log, tmp_path):
    model = tmp_path / "model.npz"
    evaluate(capsys, log, "--save", model)
    frozen = evaluate(capsys, log, "--load", model, "--frozen")
    assert score(frozen, "wave", 0.5)["relative_error"] < 0.1

    faster = write_log(tmp_path / "faster.csv", waves(6000)[::2])
    frozen, learning = (evaluate(capsys, faster, "--load", model, *f) for f in (["--frozen"], []))
    assert score(frozen, "wave", 0.5)["mse"] > 3 * score(learning, "wave", 0.5)["mse"]
    assert "noise" in refusal(capsys, log, "--load", model, "--signals", "wave")
    assert "50 Hz" in refusal(capsys, log, "--load", model, "--rate", 10)
    assert "--load" in refusal(capsys, log, "--frozen")


def test_questions_are_scored_against_their_returns(capsys, log, tmp_path):
    config = tmp_path / "robot.yaml"
    config.write_text(
        "nexting:\n  ros__parameters:\n    signals: [noise]\n    time_scales: [0.2]\n"
        "    questions: {peak: {until: wave, above: 0.9, time_scale: 2}}\n"
    )
    summary = evaluate(capsys, log, "--config", config)
    peak, discounted = summary["questions"]
    assert (summary["inputs"], discounted["name"]) == (["wave"], "t200ms noise")
    assert peak["mse"] < 0.7 * peak["constant_mse"]
    assert 0.5 < peak["expected_error"] / peak["mse"] ** 0.5 < 2 and 0.8 < peak["coverage"] < 1
    assert discounted["coverage"] is None


def test_a_question_may_name_its_signals_as_the_node_allows(capsys, tmp_path):
    bag, config = write_bag(tmp_path / "bag", ROWS[:300]), tmp_path / "robot.yaml"
    config.write_text(
        "nexting:\n  ros__parameters:\n    questions:\n"
        "      ahead: {kind: mean, cumulant: speed.linear.x, time_scale: 0.1}\n"
    )
    (question,) = evaluate(capsys, bag, "--config", config)["questions"]
    assert question["scored"] > 200


def test_init_writes_a_file_that_evaluate_takes(capsys, tmp_path):
    bag, config = write_bag(tmp_path / "bag", ROWS[:300]), tmp_path / "robot.yaml"
    assert main(["init", str(bag)]) == 0
    config.write_text(capsys.readouterr().out.replace("# trigger:", "trigger:"))
    summary = evaluate(capsys, bag, "--config", config)
    assert (summary["steps"], summary["rate"]) == (300, RATE)
    assert "/speed.linear.x" in summary["signals"]
    assert "/cmd_vel.linear.x" in summary["inputs"]


def test_an_mcap_of_predictions_lines_up_with_the_recording(capsys, tmp_path):
    bag, output = write_bag(tmp_path / "bag", ROWS[:100]), tmp_path / "out.mcap"
    for _ in range(2):  # its own earlier output may be replaced
        summary = evaluate(capsys, bag, "--horizons", 0.5, "--predictions", output)
    with AnyReader([output]) as reader:
        topics = ["/nexting/expected_error/h500ms", "/nexting/forecast/h500ms", "/nexting/surprise"]
        assert {name: t.msgcount for name, t in reader.topics.items()} == dict.fromkeys(topics, 100)
        connection, stamp, data = next(reader.messages(reader.topics[topics[1]].connections))
        first = reader.deserialize(data, connection.msgtype)
    assert stamp == START * 10**9
    assert (first.header.stamp.sec, first.header.stamp.nanosec) == (START, 500_000_000)
    assert (first.name, first.position[0]) == (summary["signals"], ROWS[0, 0])


def test_no_output_replaces_a_recording(capsys, log, tmp_path):
    other, bag = write_log(tmp_path / "other.csv", ROWS[:9]), write_bag(tmp_path / "bag", ROWS[:9])
    (tmp_path / "link.csv").symlink_to(log)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for flag in ("--predictions", "--report", "--save"):
        for target in (log, tmp_path / "link.csv", other, tmp_path, log / "below.csv"):
            assert "name another file" in refusal(capsys, log, flag, target)
    assert "part of the recording" in refusal(capsys, bag, "--predictions", bag / "new.mcap")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--signals", "wav"], '"wav"; there is wave'),
        (["--horizons", "-1"], "positive"),
        (["--rate", "fast"], "number"),
        (["--config", "absent.yaml"], "absent.yaml"),
        (["--load", "absent.npz"], "absent.npz"),
    ],
)
def test_bad_flags_are_named(capsys, log, words, message):
    assert message in refusal(capsys, log, *words)


@pytest.mark.parametrize(("words", "unneeded"), [("--help", "numpy"), ("log.csv", "rclpy")])
def test_imports_only_what_it_needs(log, words, unneeded):
    command = [sys.executable, "-Ximporttime", "-m", "gvf_nexting", "evaluate", words]
    done = subprocess.run(command, cwd=log.parent, capture_output=True, text=True, check=True)
    assert "argparse" in done.stderr
    assert unneeded not in done.stderr


def test_a_bag_is_read_without_pandas(tmp_path):
    bag = write_bag(tmp_path / "bag", ROWS[:9])
    command = [sys.executable, "-Ximporttime", "-m", "gvf_nexting", "inspect", bag]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "rosbags" in imports and "pandas" not in imports


def test_every_shared_recording_works_with_no_other_argument(capsys, shared_data):
    folders = sorted((shared_data / "recordings").iterdir())
    assert folders
    for folder in folders:
        tables = [*folder.glob("*.csv"), *folder.glob("*.crtrlog")]
        errors = evaluate(capsys, *(tables or [folder]))["relative_error"]
        assert max(errors) < 1.05, folder.name
