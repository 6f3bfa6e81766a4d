"""The columns of a row, which grow as topics and their messages turn up."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream.outline import Outline
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.commands import default_inputs
from gvf_nexting.stream.signals.expansion import Columns, NoNumbers, Signal, check, choose, expand
from gvf_nexting.stream.signals.messages import Message
from gvf_nexting.stream.signals.selectors import Selector
from gvf_nexting.stream.timing import Pace


@dataclass(frozen=True)
class Selection:
    """Selectors, resolved against one recording."""

    selectors: tuple[str, ...]
    columns: Columns
    pace: Pace  # the trigger, or else the fastest source of a signal
    types: dict[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()  # what `default_inputs` takes of those that are not forecast
    notes: tuple[str, ...] = ()


class ColumnResolver:
    """A saved model's columns come first, then the rest in the order that replay gives them."""

    def __init__(self, settings: NextingSettings, saved: Outline | None) -> None:
        # A frozen model could learn nothing of a new sensor.
        self.discovers = not settings.signals and (settings.learning or not saved)
        self.finds_commands = not settings.inputs and (settings.learning or not saved)
        self.types = dict(saved.topics) if saved else {}
        self.unmatched: dict[Selector, str] = {}  # valid, but in no message so far, and why
        self._signals = _parsed(settings.signals)
        self._inputs = _parsed(settings.named_inputs)
        self._commands: list[Selector] = []
        self._asked = _parsed(settings.question_signals)
        self._saved_signals = _saved(saved, saved.signals) if saved else []
        self._saved_inputs = _saved(saved, saved.inputs) if saved else []
        self._found: dict[Selector, dict[Signal, None]] = defaultdict(dict)
        self._messages: Counter[str] = Counter()
        self._joints: dict[str, set[str]] = defaultdict(set)

        saved_names = _parsed([*saved.signals, *saved.inputs] if saved else ())
        named = (*saved_names, *self._signals, *self._inputs, *self._asked)
        self.named_topics = list(dict.fromkeys(selector.topic for selector in named))

    @property
    def columns(self) -> Columns | None:
        """None until there is something to forecast."""
        signals = [*self._saved_signals, *self._under(self._signals)]
        if not signals:
            return None
        asked = [signal for signal in self._under(self._asked) if signal not in signals]
        widths = {str(selector): len(self._found[selector]) for selector in self._commands}
        given = self._under(self._inputs or _parsed(default_inputs(widths)))
        inputs = [*self._saved_inputs, *given, *asked]
        if set(signals) <= set(inputs) and (self.discovers or self._awaits_signals):
            return None
        return choose(signals, inputs)

    def discover(self, topic: str) -> None:
        """Forecast all of a sensor's signals."""
        self._signals = sorted({*self._signals, Selector(topic)}, key=str)

    def discover_command(self, topic: str) -> bool:
        """Take a command as an input once it has spoken, unless it is to be forecast."""
        forecast = (*self._signals, *_parsed([signal.name for signal in self._saved_signals]))
        if all(selector.topic != topic for selector in forecast):
            self._commands.append(Selector(topic))
        return Selector(topic) in self._commands

    def expect(self, topic: str, type_name: str, blank: Message) -> None:
        """Check the topic's selectors against its type, and settle those that the type settles."""
        self.types[topic] = type_name
        for selector in self._on(topic):
            check(selector, blank)
            if selector.path and selector not in self._asked:
                with contextlib.suppress(NoNumbers):
                    self._found[selector].update(dict.fromkeys(expand(selector, [blank])))

    def notice(self, topic: str, message: Message) -> bool:
        """Look for more signals in a message, ever more rarely. Whether the columns may differ."""
        self._messages[topic] = count = self._messages[topic] + 1
        # Several drivers may share one JointState topic, each with joints of its own.
        joints = getattr(message, "name", None)
        if isinstance(joints, list) and not self._joints[topic].issuperset(joints):
            self._joints[topic].update(joints)
        elif count & (count - 1):  # not a power of two
            missing = self.unmatched and [s for s in self.unmatched if s.topic == topic]
            return bool(missing) and self._look(list(missing), message)
        return self._look(self._on(topic), message) or count == 1

    def forget(self, topic: str, but: Sequence[str]) -> None:
        for selector in self._on(topic):
            self._found[selector] = {s: None for s in self._found[selector] if s.name in but}

    def _look(self, selectors: list[Selector], message: Message) -> bool:
        grew = False
        for selector in selectors:
            found = self._found[selector]
            try:
                signals = expand(selector, [message])
            except NoNumbers as reason:
                if not found:
                    self.unmatched[selector] = str(reason)
                continue
            if selector in self._asked and signals[0].name != str(selector):
                names = ", ".join(signal.name for signal in signals)
                raise NextingError(f"a question needs one signal, not {selector}; it has {names}")
            self.unmatched.pop(selector, None)
            grew |= any(signal not in found for signal in signals)
            found.update(dict.fromkeys(signals))
        return grew

    @property
    def _awaits_signals(self) -> bool:
        return not all(self._found[selector] for selector in self._signals)

    def _on(self, topic: str) -> list[Selector]:
        selectors = (*self._signals, *self._inputs, *self._commands, *self._asked)
        return [selector for selector in selectors if selector.topic == topic]

    def _under(self, selectors: list[Selector]) -> list[Signal]:
        return [signal for selector in selectors for signal in self._found[selector]]


def _parsed(texts: Sequence[str]) -> list[Selector]:
    return [Selector.parse(text) for text in texts]


def _saved(saved: Outline, names: Sequence[str]) -> list[Signal]:
    return [Signal(name, name in saved.angles) for name in names]
