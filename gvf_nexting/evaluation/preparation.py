"""From recordings and settings to a spool of rows and the model that will run on it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import IO

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.evaluation.spool import RowSpool
from gvf_nexting.recordings.recording import Recording
from gvf_nexting.stream import resuming
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.replay import RowStream
from gvf_nexting.stream.settings import NextingSettings


def scorable_horizons(rate: float) -> tuple[float, ...]:
    """The default horizons, moved where need be so that each falls on a step, to within 2%."""
    defaults = NextingSettings().horizons
    stretch = max(1 / (rate * min(defaults)), 1.0)
    horizons = [stretch * horizon for horizon in defaults]
    on_steps = [round(horizon * rate) / rate for horizon in horizons]
    return tuple(
        float(f"{horizon if math.isclose(horizon, on_step, rel_tol=0.02) else on_step:.3g}")
        for horizon, on_step in zip(horizons, on_steps, strict=True)
    )


def new_model(
    recording: Recording, settings: NextingSettings, has_horizons: bool
) -> tuple[Model, RowStream]:
    """A model of the signals that the settings choose in this recording, and its rows."""
    settings = _with_full_names(recording, settings)
    stream = _chosen_rows(recording, settings)
    if not has_horizons:
        settings = dataclasses.replace(settings, horizons=scorable_horizons(stream.rate))
    model = Model(settings, stream.signals, stream.inputs, stream.angles, stream.rate, stream.types)
    return model, stream


def resume(model: Model, recording: Recording, settings: NextingSettings) -> None:
    """Give a loaded model these settings, unless they ask for other signals or another rate."""
    asked = dataclasses.replace(settings, checkpoint=None)
    if settings.signals or settings.named_inputs:  # a recording resolves relative names
        chosen = recording.select(settings.signals, settings.named_inputs).columns
        signals = chosen.signals if settings.signals else ()
        asked = dataclasses.replace(asked, signals=signals, inputs=chosen.inputs or settings.inputs)
    resuming.resume(model.outline, asked)
    settings = _with_full_names(recording, settings, model.columns)
    model.configure(dataclasses.replace(settings, inputs=settings.inputs or model.settings.inputs))
    if settings.learning and not model.settings.inputs:
        _gain_commands(model, recording)


def rows_for(model: Model, recording: Recording) -> RowStream:
    """The model's own columns at its own rate, from any recording of the same robot."""
    f = model.forecaster
    return RowStream(
        recording, f.signals, f.inputs, f.rate, model.settings.trigger, missing_ok=True
    )


def record(
    streams: Sequence[RowStream], file: IO[bytes], show: Callable[[float], None]
) -> RowSpool:
    spool = RowSpool(file, len(streams[0].signals) + len(streams[0].inputs))
    for index, stream in enumerate(streams):
        for chunk in stream:
            spool.append(index, chunk)
            show((index + chunk.progress) / len(streams))
    if not spool.readings.any():
        raise NextingError(
            "the chosen signals have no readings; `gvf-nexting inspect` lists others"
        )
    return spool


def _gain_commands(model: Model, recording: Recording) -> None:
    """Add the recording's commands to the inputs, as the node would on finding them."""
    f = model.forecaster
    signals = [name for name in f.signals if recording.has(name)]
    if signals and (commands := recording.select(signals).commands):
        found = recording.select(signals, commands)
        if new := [name for name in found.columns.inputs if name not in model.columns]:
            angles = [*f.angles, *(name for name in new if name in found.columns.angles)]
            model.widen(f.signals, [*f.inputs, *new], angles, found.types)


def _with_full_names(
    recording: Recording, settings: NextingSettings, known: Sequence[str] = ()
) -> NextingSettings:
    """Questions may name signals as the node allows, such as relative to its namespace."""

    def full_name(name: str) -> str:
        found = (name,) if name in known else recording.select((name,), ()).columns.signals
        if len(found) != 1:
            raise NextingError(
                f"a question needs one signal, not {name}; it has {listed(found, 12)}"
            )
        return found[0]

    questions = {name: asked.renamed(full_name) for name, asked in settings.questions.items()}
    return dataclasses.replace(settings, questions=questions)


def _chosen_rows(recording: Recording, settings: NextingSettings) -> RowStream:
    """What a question is about is read as an input, unless it is forecast anyway."""
    signals, inputs = settings.signals, settings.named_inputs
    if not settings.inputs:
        inputs = recording.select(signals, (), settings.trigger).commands
    stream = RowStream(recording, signals, inputs, settings.rate, settings.trigger)
    columns = (*stream.signals, *stream.inputs)
    if extra := [name for name in settings.question_signals if name not in columns]:
        return RowStream(recording, signals, (*inputs, *extra), settings.rate, settings.trigger)
    return stream
