import dataclasses
import re
from pathlib import Path

import pytest

from gvf_nexting import NextingError
from gvf_nexting.common import parameters
from gvf_nexting.stream.settings import NextingSettings, horizon_name

CONFIG = Path(__file__).parents[2] / "config" / "nexting.yaml"


def test_the_shipped_config_holds_every_setting_at_its_default():
    values = parameters.read_file(CONFIG, "nexting")
    assert parameters.build(NextingSettings, values) == NextingSettings()
    assert {*values, "questions"} == {field.name for field in dataclasses.fields(NextingSettings)}


def test_the_shipped_config_explains_every_setting():
    text = CONFIG.read_text()
    for name in parameters.read_file(CONFIG, "nexting"):
        assert re.search(rf"^ +# .*\n +{name}:", text, re.MULTILINE), name


def test_the_question_in_the_shipped_config_works_once_uncommented(tmp_path):
    path = tmp_path / "nexting.yaml"
    path.write_text(re.sub(r"# (questions:|  )", r"\1", CONFIG.read_text()))
    settings = parameters.build(NextingSettings, parameters.read_file(path, "nexting"))
    assert (
        len(settings.question_signals) == 3 and "/scan.nearest.front" in settings.question_signals
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": -1}, "above 0"),
        ({"rate": float("nan")}, "above 0"),
        ({"horizons": []}, "at least one"),
        ({"horizons": [0.5, 0]}, "positive times"),
        ({"horizons": [0.5, 0.5000000001]}, "500ms twice"),
        ({"horizons": list(range(1, 200))}, "limit is 100"),
        ({"horizons": [3], "max_horizon": 2}, "past max_horizon"),
        ({"time_scales": [-1]}, "positive times"),
        ({"checkpoint_period": 0}, "positive times"),
        ({"features": "sparse"}, "dense, tiles"),
        ({"questions.2fast.cumulant": "/a.b"}, "topic name"),
        ({"questions.t1000ms.cumulant": "/a.b", "time_scales": [1]}, "name of its own"),
    ],
)
def test_a_bad_setting_is_refused_with_what_would_be_right(values, message):
    with pytest.raises(NextingError, match=message):
        parameters.build(NextingSettings, values)


@pytest.mark.parametrize(
    ("seconds", "name"), [(0.5, "h500ms"), (10, "h10000ms"), (0.0025, "h2_5ms"), (0.29, "h290ms")]
)
def test_horizons_are_named_in_milliseconds(seconds, name):
    assert horizon_name(seconds) == name
