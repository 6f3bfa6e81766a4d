"""Whether a saved model is the one that these settings describe."""

import dataclasses
import math
from collections.abc import Sequence

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.stream.outline import Outline
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.topics import is_within


def resume(
    model: Outline, settings: NextingSettings, namespace: str | None = None
) -> NextingSettings:
    """The settings to carry on with, or a refusal that tells the difference.

    Signals and inputs that are left unset are the saved ones, which must lie in the `namespace`.
    """
    saved = model.settings
    if settings.signals:
        differences = _differences("signals", settings.signals, saved.signals, model.signals)
    else:
        foreign = [name for name in model.signals if namespace and not is_within(name, namespace)]
        differences = (
            [f"it has signals outside {namespace}: {listed(foreign, 12)}"] if foreign else []
        )
    if settings.inputs:
        inputs = [name for name in model.inputs if name not in saved.question_signals]
        differences += _differences("inputs", settings.named_inputs, saved.inputs, inputs)
    if settings.rate and not math.isclose(settings.rate, model.rate, rel_tol=1e-3):
        differences.append(f"its rate is {model.rate:g} Hz, not {settings.rate:g}")
    if differences:
        raise NextingError(
            f"{settings.checkpoint or 'the saved model'} was made for other settings, and is left "
            f"as it is: {'; '.join(differences)}. Leave those settings out, or start a new model"
        )
    return dataclasses.replace(
        settings, signals=settings.signals or saved.signals, inputs=settings.inputs or saved.inputs
    )


def _differences(
    role: str, selectors: Sequence[str], saved_selectors: Sequence[str], names: Sequence[str]
) -> list[str]:
    if selectors and set(selectors) == set(
        saved_selectors
    ):  # even if one of their topics never spoke
        return []
    extra = [name for name in names if not any(_covers(s, name) for s in selectors)]
    missing = [
        selector
        for selector in selectors
        if not any(_covers(selector, name) for name in names)
        or any(_covers(selector, part) and part != selector for part in saved_selectors)
    ]
    return [
        f"it {verb} the {role} {listed(which, 12)}"
        for verb, which in (("also has", extra), ("lacks some or all of", missing))
        if which
    ]


def _covers(selector: str, name: str) -> bool:
    return name == selector or name.startswith((f"{selector}.", f"{selector}["))
