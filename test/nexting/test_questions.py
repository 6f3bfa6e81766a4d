import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from question_worlds import cart, joint, only, room, wanderer
from questions import arrival_scores, ask

from gvf_nexting import INTERVAL_90, Condition, Horde, NextingError
from gvf_nexting.nexting.questions import FEATURES, Question, Questions, true_returns

RATE = 20.0
COLUMNS = ["range", "bumper", "speed"]
BUMP = Question(until="bumper", above=0.5)
SPEED = Question("speed", time_scale=0.5)
HELD = Question(until="range", below=0.2, kind="chance", holding="speed")


def drive(steps):
    """A robot that closes on walls 1 to 3 m away at a wavering 0.5 m/s."""
    rng, distance, rows = np.random.default_rng(0), 2.0, []
    for t in range(steps):
        speed = 0.5 + 0.1 * np.sin(t / 5)
        distance -= speed / RATE
        rows.append([max(distance, 0) + rng.normal(0, 0.01), distance <= 0, speed])
        if distance <= 0:
            distance = rng.uniform(1, 3)
    return np.array(rows)


def unexplained(question, rows, features="dense", columns=COLUMNS, clean=None):
    """The share of the true return's variance that the answers miss, in the second half."""
    answers = Questions({"q": question}, columns, RATE, features).run(rows)[len(rows) // 2 :, 0]
    truth = true_returns(question, columns, RATE, rows if clean is None else clean)[
        len(rows) // 2 :
    ]
    assert np.isfinite(answers).all()
    return np.nanmean((answers - truth) ** 2) / np.nanvar(truth)


def test_true_returns_are_the_sums_that_a_question_defines():
    rows = np.array([[np.nan, 1, np.nan, 4, 2, np.inf, 9], [0, 0, 0, np.nan, -3, 0, 0]]).T
    question = Question("a", time_scale=2.0, until="b", above=5, below=-1)
    expected = [np.nan, 1 + 4 / 2 + 2 / 4, 4 + 2 / 2, 2, np.nan, np.nan, np.nan]
    assert_allclose(true_returns(question, ["a", "b"], 1.0, rows), expected)
    waiting = Question(time_scale=1e9, until="b", below=-1)
    assert_allclose(true_returns(waiting, ["a", "b"], 10.0, rows)[:4], [0.4, 0.3, 0.2, 0.1])


def test_true_returns_of_the_other_kinds():
    rows = np.array([[0, 0, 7, 0, 0, 0, 0], [0, 0, 0, 0, 0, -1, 0], [1, 1, 1, 1, 2, 2, 2]]).T
    either = {"high": Condition("a", above=5), "low": Condition("b", below=0)}
    for holding, expected in ((), [0.5, 1, 0.25, 0.5, 1]), ("u", [0.5, 1, np.nan, np.nan, 1]):
        chance = Question(time_scale=2.0, kind="chance", any_of=either, holding=holding)
        assert_allclose(true_returns(chance, ["a", "b", "u"], 1.0, rows)[:5], expected)
    mean = Question("a", 2.0, kind="mean")
    assert true_returns(mean, ["a"], 1.0, [[0], [7], *[[3]] * 20])[0] == pytest.approx(5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: wanderer(room(5, 4), rate=10, every=5.0, curve=0.0, seed=7),
        lambda: only(cart(seed=7), "range", "speed", "bumper"),
        lambda: joint(rate=20, seed=7),
    ],
    ids=["wall", "bumper", "either limit"],
)
def test_a_wait_beats_the_gap_over_the_speed_and_seldom_promises_seconds_that_it_lacks(make):
    error_ratio, dangerous, formula_dangerous, coverage = arrival_scores(make())
    assert error_ratio < 0.9 and dangerous < max(0.05, formula_dangerous)
    assert 0.85 < coverage < 0.96


def test_a_chance_comes_true_as_often_as_it_says():
    case = cart(minutes=15)
    chances, _, truth = ask(Question(until="bumper", above=0.5, time_scale=2, kind="chance"), case)
    assert chances.min() >= 0 and chances.max() <= 1
    for low in np.arange(0, 1, 0.2):
        said = (low <= chances) & (chances < low + 0.2) & (np.arange(len(truth)) > 6000)
        assert np.nanmean(truth[said]) == pytest.approx(chances[said].mean(), abs=0.04)


@pytest.mark.parametrize("feedback", [0.0, 1.0])
def test_it_learns_what_holding_a_command_would_do_though_none_is_ever_held(feedback):
    rng, speed, rows = np.random.default_rng(0), 0.0, []
    for _ in range(6000):
        rows.append([speed, command := 3 + rng.normal() - feedback * speed])
        speed += (command - speed) / 4
    speeds, commands = np.transpose(rows)
    truth = commands + (speeds - commands) * 0.75 * 0.05 / (1 - 0.75 * 0.95)
    asked = {hold: Question("speed", 1.0, kind="mean", holding=hold) for hold in ("command", "")}
    answers = Questions(asked, ["speed", "command"], RATE).run(rows)
    held, usual = np.mean((answers.T - truth)[:, 3000:] ** 2, axis=1) / truth.var()
    assert held < 0.01 and usual > 0.5


def test_a_wait_is_learned_for_a_held_command_that_changes_at_every_step():
    case = cart(every=0.05, minutes=10)
    distance, speed, command, _ = case.rows.T
    seconds = (distance - 0.15 * (speed - command)) / command
    answers = ask(dataclasses.replace(case.question, holding="command"), case)[0]
    late = (distance > 0.1) & (np.arange(len(distance)) > 6000)
    truth = -10 * np.expm1(-seconds[late] / 10)
    assert np.mean((answers[late] - truth) ** 2) < 0.2 * truth.var()


def test_a_file_from_before_the_tallies_goes_on_trusting_what_it_learned():
    rows, questions = drive(4400), Questions({"q": BUMP}, COLUMNS, RATE)
    questions.run(rows[:4000])
    answers = Questions.from_state(questions.state() | {"tables": None}).run(rows[4000:])[:, 0]
    truth = true_returns(BUMP, COLUMNS, RATE, rows)[4000:]
    assert np.nanmean((answers - truth) ** 2) < 0.05 * np.nanvar(truth)


def test_a_sensor_that_is_parked_after_a_shaking_is_answered_as_well_as_by_a_constant():
    rng = np.random.default_rng(0)
    rows = 9.8 + rng.normal(0, 0.001, (12_000, 3))
    rows[:1000] += np.cumsum(rng.normal(0, 0.3, (1000, 3)), axis=0)
    question = Question("speed", 1.0, kind="mean")
    answers, errors = Questions({"q": question}, COLUMNS, RATE).outlook(rows)
    truth = true_returns(question, COLUMNS, RATE, rows)[2400:-100]
    misses = answers[2400:-100, 0] - truth
    assert np.mean(misses**2) < 1.1 * truth.var()
    assert 0.8 < np.mean(np.abs(misses) < INTERVAL_90 * errors[2400:-100, 0]) < 0.97


def test_the_expected_error_shrinks_as_the_wall_nears_and_is_not_zero_for_what_never_happened():
    case = cart(minutes=10)
    _, errors, truth = (values[6000:] for values in ask(case.question, case))
    assert errors[truth < 0.5].mean() < 0.3 * errors[truth > 3].mean()
    assert Questions({"q": BUMP}, COLUMNS, RATE).outlook(drive(200) * [1, 0, 1])[1][-1, 0] > 1


def test_nothing_is_learned_across_gaps():
    """Each stretch ends before the bump, and the next begins with one."""
    questions, stretch = Questions({"q": BUMP}, COLUMNS, RATE), np.tile([1.0, 0, 0.5], (300, 1))
    stretch[0, 1] = 1
    for _ in range(20):
        answers = questions.run(stretch)
        questions.interrupt()
    assert answers[-1, 0] == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(("features", "limit"), [("dense", 0.03), ("tiles", 0.15)])
@pytest.mark.parametrize("question", [BUMP, SPEED, Question("speed", 60.0, "range", below=0.2)])
def test_answers_approach_the_true_return(question, features, limit):
    assert unexplained(question, drive(8000), features) < limit


def test_a_long_time_scale_gives_the_seconds_until_the_bump():
    rows = drive(8000)
    answers = Questions({"q": Question(time_scale=1e3, until="bumper", above=0.5)}, COLUMNS, RATE)
    errors = answers.run(rows)[:, 0] - rows[:, 0] / 0.5
    assert np.abs(errors[4000:][rows[4000:, 1] == 0]).mean() < 0.15


@pytest.mark.parametrize("time_scale", [10.0, 60.0, 600.0])
def test_a_wait_with_no_noise_is_learned(time_scale):
    rows = 2.0 - 0.025 * (np.arange(4000)[:, None] % 81)
    question = Question(until="range", below=0.01, time_scale=time_scale)
    assert unexplained(question, rows, columns=["range"]) < 0.02


def test_a_robot_that_never_bumps_answers_the_time_scale():
    assert_allclose(Questions({"q": BUMP}, COLUMNS, RATE).run(drive(500) * [1, 0, 1]), 10.0)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e5, 0), (1, 1e6)])
def test_units_and_offsets_change_nothing(unit, offset, features):
    rows = drive(3000)
    expected = unexplained(SPEED, rows, features)
    assert unexplained(SPEED, rows * unit + offset, features) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("question", [BUMP, SPEED])
def test_holes_glitches_and_many_signals_do_little_harm(question):
    rng = np.random.default_rng(1)
    clean = np.hstack([drive(6000), rng.normal(size=(6000, 60)), np.full((6000, 2), [7, np.nan])])
    rows = clean.copy()
    rows[:, [0, 2]] += np.where(rng.random((6000, 2)) < 0.3, np.nan, 0)
    rows[1000, 0], rows[1500, 2], rows[1600, 2] = 1e12, -1e12, np.inf
    columns = COLUMNS + [f"noise{i}" for i in range(62)]
    assert unexplained(question, rows, columns=columns, clean=clean) < 0.1


def test_tiles_learn_what_is_not_linear():
    x = np.random.default_rng(0).uniform(-1, 1, 6000)
    rows, question = np.column_stack([x, np.roll(x, 1) ** 2]), Question("y", time_scale=1 / RATE)
    assert unexplained(question, rows, "tiles", ["x", "y"]) < 0.1
    assert 0.9 < unexplained(question, rows, "dense", ["x", "y"]) < 2.1


@pytest.mark.parametrize("features", FEATURES)
def test_steps_a_run_and_a_saved_state_agree(features, tmp_path):
    rows = drive(1200)
    rows[:5, 2] = np.nan
    either = Question(any_of={"near": Condition("range", below=0.3), "hit": Condition("bumper", 0)})
    asked = {"a": BUMP, "b": SPEED, "c": HELD, "d": either}
    whole, stepped = (Questions(asked, COLUMNS, RATE, features) for _ in "12")
    expected, errors = whole.outlook(rows)
    assert_array_equal(np.isnan([expected, errors]), [np.isnan(rows[:, [1, 2, 2, 1]])] * 2)
    assert_array_equal([stepped.step(row) for row in rows[:700]], expected[:700])
    stepped.save(tmp_path / "saved.npz")
    loaded = Questions.load(tmp_path / "saved.npz")
    assert_array_equal(loaded.expected_error, errors[699])
    assert_array_equal(loaded.outlook(rows[700:]), (expected[700:], errors[700:]))
    loaded.reset()
    assert_array_equal(loaded.run(rows), expected)


def test_frozen_answers_stay_right_and_learn_nothing():
    rows, questions = drive(8000), Questions({"q": BUMP}, COLUMNS, RATE)
    questions.run(rows[:4000])
    questions.learning = False
    before = Horde.from_state(questions.state()["hordes"][0]).weights
    errors = questions.run(rows[4000:])[:, 0] - true_returns(BUMP, COLUMNS, RATE, rows)[4000:]
    assert np.nanmean(np.abs(errors)) < 0.2
    assert_array_equal(Horde.from_state(questions.state()["hordes"][0]).weights, before)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Question(), "needs a"),
        (lambda: Question("a", time_scale=0), "time_scale"),
        (lambda: Question(until="a"), "threshold"),
        (lambda: Question("a", above=1), "until"),
        (lambda: Question(until="a", above=np.nan), "finite"),
        (lambda: Question(until="a", above=0, below=1), "swap"),
        (lambda: Question("a", kind="median"), "sum, mean or chance"),
        (lambda: Question("a", kind="chance"), "its event"),
        (lambda: Question("a", until="b", above=1, kind="mean"), "no ending"),
        (lambda: Question(any_of=[Condition("a", 1)]), "named conditions"),
        (lambda: Condition("a"), "threshold"),
        (lambda: Questions({"q": Question("speed", holding="cmd")}, COLUMNS, RATE), '"cmd"'),
        (lambda: Questions({"q": Question("sped")}, COLUMNS, RATE), "nearest are speed"),
        (lambda: Questions({"q": BUMP}, COLUMNS, RATE, "sparse"), "dense or tiles"),
        (lambda: Questions({"q": BUMP}, COLUMNS, 0), "rate"),
        (lambda: Questions({"q": BUMP}, COLUMNS, RATE).step([1, 2]), "shape"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(NextingError, match=message):
        make()
