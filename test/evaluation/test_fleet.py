"""`evaluate --each`, against a real scheduler and real worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from logs import evaluate, refusal, waves, write_bag, write_log

from gvf_nexting.cli.main import main
from gvf_nexting.common.errors import NextingError
from gvf_nexting.evaluation.fleet import cluster, journal
from gvf_nexting.evaluation.fleet.fleet import Fleet, Job


@pytest.fixture(scope="module")
def client():
    with cluster.local_cluster(2) as client:
        yield client


@pytest.fixture
def each(client):
    return "--each", "--scheduler", client.scheduler.address


@pytest.fixture(autouse=True)
def folder(client, tmp_path, monkeypatch):
    """It is not the folder that the workers started in."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def logs(count, steps=500):
    return [str(write_log(Path(f"{seed}.csv"), waves(steps, seed))) for seed in range(count)]


def rows_of(fleet):
    return {row["recording"]: row for row in fleet["recordings"]}


def test_results_are_those_of_single_runs_and_a_bad_file_is_one_row(capsys, each):
    jolted = waves(3000)
    jolted[2500, 1] += 90
    Path("bad.mcap").write_text("no bag")
    good = [*logs(2), write_log(Path("jolt.csv"), jolted), write_bag(Path("bag"), waves(300))]
    fleet = evaluate(capsys, "bad.mcap", *good, "absent.csv", *each)

    rows = rows_of(fleet)
    for path in good:
        assert rows[str(path)]["summary"] == evaluate(capsys, path)
    assert "bad.mcap" in rows["bad.mcap"]["problem"]
    assert "No such file" in rows["absent.csv"]["problem"]
    first, *calm, _, _ = fleet["recordings"]
    assert (first["recording"], first["largest_alarm"]["signals"][0]) == ("jolt.csv", "noise")
    errors = [row["relative_error"] for row in calm]
    assert errors == sorted(errors, reverse=True)


def test_the_table_has_a_row_for_each_and_keeps_names_as_text(capsys, each):
    write_log(Path("[bold]a.csv"), waves(500))
    assert main(["evaluate", "[bold]a.csv", "absent.csv", "[bold]a.csv", *each]) == 0
    output = capsys.readouterr().out
    assert output.count("[bold]a.csv") == output.count("Not scored: cannot read") == 1
    assert main(["evaluate", "absent.csv", *each]) == 1


def test_a_result_is_reused_only_while_nothing_has_changed(capsys, each):
    def reused(*flags):
        return evaluate(capsys, "0.csv", "bag", *each, *flags)["reused"]

    log, bag = Path(*logs(1)), write_bag(Path("bag"), waves(300))
    assert [reused(), reused(), reused("--fresh"), reused("--horizons", 0.2)] == [0, 2, 0, 0]

    before = log.stat()
    log.write_text(log.read_text().replace("wave", "wavy"))
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reused() == 1
    next(bag.glob("*.mcap")).touch()
    assert reused() == 1
    for entry in journal.default_folder().iterdir():
        entry.write_text(entry.read_text().replace('"steps": 500', '"steps": 501'))
    assert reused() == 1

    for horizon, expected in (0.3, 0), (0.3, 2), (0.4, 0):
        Path("robot.yaml").write_text(f"nexting: {{ros__parameters: {{horizons: [{horizon}]}}}}")
        assert reused("--config", "robot.yaml") == expected
    for _ in range(2):
        evaluate(capsys, log, "--save", "model.npz")
        assert [reused("--load", "model.npz"), reused("--load", "model.npz")] == [0, 1]

    assert [reused("--report", "fleet.html"), reused("--report", "fleet.html")] == [0, 2]
    next(Path("fleet_files").glob("0-*.html")).unlink()
    assert reused("--report", "fleet.html") == 1


def test_a_dead_worker_s_work_is_redone_and_a_deadly_file_is_one_row(client, tmp_path):
    def score(name):
        tried = tmp_path / f"tried {name}"
        if name == "deadly" or (name == "unlucky" and not tried.exists()):
            tried.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        summary = {"relative_error": [1 / (name != "bug")], "events": [], "partial": False}
        return summary | {"steps": 1, "rate": 1}, None

    fleet = Fleet(["deadly", "unlucky", "bug", "a", "b", "c"], Job(score, "", [], tmp_path), None)
    problems = {row.recording: row.problem for row in fleet.run(client)}
    assert (tmp_path / "tried unlucky").exists()
    assert "died" in problems.pop("deadly")
    assert "ZeroDivisionError" in problems.pop("bug")
    assert problems == dict.fromkeys(["unlucky", "a", "b", "c"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_its_own_cluster_is_private_and_ends_with_it_and_the_run_resumes(capsys, each, number):
    names = [*logs(3), str(write_log(Path("long.csv"), waves(100_000)))]
    command = [sys.executable, "-m", "gvf_nexting", "evaluate", *names, "--each", "--workers", "1"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        while len(list(journal.default_folder().glob("*.json"))) < 2:
            assert run.poll() is None
            time.sleep(0.01)
        family = [run, *run.children(recursive=True)]
        addresses = {link.laddr.ip for process in family for link in process.net_connections()}
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)  # Ctrl-C reaches all
        complaints = run.communicate(timeout=120)[1]  # the pipe closes when the last one ends
    assert addresses == {"127.0.0.1"}
    assert number == signal.SIGKILL or (run.returncode, complaints) == (130, "")

    finished = len(list(journal.default_folder().glob("*.json")))
    fleet = evaluate(capsys, *names[:3], *each)
    assert fleet["reused"] == finished
    assert rows_of(fleet)["0.csv"]["summary"] == evaluate(capsys, "0.csv")


def test_a_scheduler_that_is_absent_or_has_no_workers_is_named(capsys, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.1)
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"at {address}" in refusal(capsys, *logs(1), "--each", "--scheduler", address)
    with cluster.local_cluster(0) as empty:
        address = empty.scheduler.address
        assert "no worker" in refusal(capsys, "0.csv", "--each", "--scheduler", address)


def test_a_scheduler_that_goes_away_is_named():
    with cluster.local_cluster(0) as client:
        threading.Timer(0.5, client.cluster.sync, [client.cluster.scheduler.close]).start()
        with pytest.raises(NextingError, match="scheduler is up"):
            list(cluster.run_all(client, abs, [1]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--workers", 2], "add --each"),
        (["--each", "--workers", 0], "1 or more"),
        (["--each", "--save", "model.npz"], "cannot go with --each"),
        (["--each", "--report", "0.csv"], "name another file"),
        (["--each", "--horizons", -1], "positive"),
    ],
)
def test_bad_flags_are_refused_before_any_work(capsys, words, message):
    assert message in refusal(capsys, *logs(1), *words)


def test_without_dask_the_error_names_the_command_that_installs_it():
    words = json.dumps(["evaluate", *logs(1), "--each"])
    code = "import sys; sys.modules['dask'] = None; from gvf_nexting.cli.main import main; "
    done = subprocess.run([sys.executable, "-c", f"{code}main({words})"], capture_output=True)
    assert b'pip install ".[fleet]"' in done.stderr
