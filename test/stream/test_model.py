from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gvf_nexting import NextingError
from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

SETTINGS = NextingSettings(
    horizons=(0.1, 0.5),
    time_scales=(1.0,),
    questions={"peak": Question(until="a", above=0.9, time_scale=2.0)},
)
ROWS = np.sin(np.arange(600)[:, None] * [0.1, 0.23, 0.05])


def new_model(settings=SETTINGS):
    return Model(settings, ["a", "b"], ["u"], [], 20.0, {"/a": "std_msgs/msg/Float64"})


def test_run_says_what_repeated_steps_say():
    results, model = new_model().run(ROWS), new_model()
    for t, row in enumerate(ROWS):
        assert_allclose(model.step(row), results.forecasts[t], atol=1e-9)
        assert_allclose(model.predictions, results.predictions[t], atol=1e-9)
        assert model.answers["peak"] == pytest.approx(results.answers["peak"][t])


def test_a_saved_model_continues_exactly(tmp_path):
    model = new_model()
    model.run(ROWS[:300])
    model.save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")
    assert (loaded.settings, loaded.topics) == (SETTINGS, model.topics)
    np.testing.assert_equal(tuple(loaded.run(ROWS[300:])), tuple(model.run(ROWS[300:])))


def test_a_state_is_a_copy():
    model = new_model()
    state = model.state()
    expected = model.run(ROWS)
    np.testing.assert_equal(tuple(Model.from_state(state).run(ROWS)), tuple(expected))


def test_a_new_question_leaves_the_old_answers_as_they_were():
    plain, extended = new_model(), new_model()
    plain.run(ROWS[:300])
    extended.run(ROWS[:300])
    extended.configure(replace(SETTINGS, questions={"sum": Question("b"), **SETTINGS.questions}))
    answers = extended.run(ROWS[300:]).answers
    assert_array_equal(answers["peak"], plain.run(ROWS[300:]).answers["peak"])
    assert np.isfinite(answers["sum"]).all()


def test_a_question_waits_for_its_signal():
    model = new_model(replace(SETTINGS, questions={"late": Question("c")}))
    assert model.unanswered == ["late"]
    model.widen(["a", "b", "c"], ["u"], [], {})
    model.step(np.ones(4))
    assert not model.unanswered
    assert np.isfinite(model.answers["late"])


def test_a_refused_change_changes_nothing():
    model = new_model()
    with pytest.raises(NextingError, match="past max_horizon"):
        model.configure(replace(SETTINGS, horizons=(1000.0,), learning=False))
    assert model.settings == SETTINGS
    assert model.forecaster.learning


def test_a_frozen_model_stays_at_persistence_and_a_reset_one_starts_over():
    frozen = new_model(replace(SETTINGS, learning=False))
    assert_allclose(frozen.run(ROWS).forecasts[:, 1], ROWS[:, :2])
    model = new_model()
    first = model.run(ROWS)
    model.reset()
    np.testing.assert_equal(tuple(model.run(ROWS)), tuple(first))


def test_a_file_of_format_1_still_opens_and_forecasts():
    model = Model.load(Path(__file__).parents[1] / "stored" / "model-1.npz")  # after ROWS[:500]
    assert (model.columns, model.settings.questions) == (["a"], SETTINGS.questions)
    results = model.run(ROWS[500:, :1])
    assert_allclose(results.forecasts[:-10, 1, 0], ROWS[510:, 0], atol=0.05)
    assert np.isfinite(results.answers["peak"]).all()
    assert (model.monitor.signals, model.monitor.steps) == (["a"], len(ROWS) - 500)  # a new one
