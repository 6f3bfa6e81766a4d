import subprocess
import sys

SCRIPT = """
import numpy as np
from gvf_nexting.common.numba_internals.cache import KernelCache
from gvf_nexting.nexting.questions import Question
from gvf_nexting.stream import rehearsal
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings

rehearsal.forecaster(), rehearsal.stream(), rehearsal.what_if(), rehearsal.questions("dense")
KernelCache.load_overload = lambda self, *_: exit(f"{self._name} was not rehearsed")
questions = {
    "wall": Question(until="a", above=0.9),
    "mean": Question("b", 1.0, kind="mean", holding=("u",)),
}
settings = NextingSettings(time_scales=(1.0,), questions=questions)
model = Model(settings, ["a", "b", "c"], ["u", "v"], ["c"], 20.0)
model.forecaster.defer_what_if()
for step, row in enumerate(np.random.default_rng(0).random((900, 5))):
    model.step(row)
    if step > 700:
        model.forecaster.what_if(np.ones((step % 3 + 1, 2)), expected_error=True)
_ = model.predictions, model.forecaster.expected_error, model.forecaster.skill
model.interrupt()
model.monitor.freeze()
model = Model.from_state(model.state())
model.widen(["a", "b", "c", "d"], ["u", "v"], ["c"], {})
model.step(np.ones(6))
"""


def test_after_the_rehearsals_a_live_model_needs_no_other_kernel():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
