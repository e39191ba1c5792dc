"""Asks a form's questions at the foot of the screen, with history and completion."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Checkbox, Input, Label

from lagscope.model.errors import LagscopeError
from lagscope.model.text import printable
from lagscope.tui.state.forms import YES, Field, Form
from lagscope.tui.text import safe

_LONGEST_ANSWER = 1000
_SWITCHED = ("off", "on")  # the box itself differs only in colour


class WordSuggester(Suggester):
    """Completes the last word, or else the whole line from an earlier answer."""

    def __init__(self, words: Sequence[str], history: Sequence[str]) -> None:
        super().__init__(case_sensitive=True)
        self._words = [word for word in words if printable(word) == word]
        self._history = history

    async def get_suggestion(self, value: str) -> str | None:
        typed = value.rpartition(" ")[2]
        ends = (word[len(typed) :] for word in self._words if typed and word.startswith(typed))
        lines = (*(value + end for end in ends), *reversed(self._history))
        return next((line for line in lines if line.startswith(value) and line != value), None)


class Prompt(ModalScreen[None]):
    BINDINGS = [
        Binding("enter", "accept", priority=True),
        Binding("escape", "dismiss", priority=True),
        Binding("tab", "complete", priority=True),
        Binding("up", "step(-1)", priority=True),
        Binding("down", "step(1)", priority=True),
    ]

    def __init__(self, form: Form, history: list[str]) -> None:
        """`history` has the earlier answers to a form of one line, and gains this one."""
        super().__init__()
        self._form, self._history, self._recalled = form, history, len(history)
        self._inputs = [self._input_for(field) for field in form.fields]
        self._remark = Label(safe(form.hint, "dim"))

    def _input_for(self, field: Field) -> Input | Checkbox:
        if field.is_switch:
            return Checkbox(_SWITCHED[field.text == YES], field.text == YES, compact=True)
        return Input(
            field.text,
            suggester=WordSuggester(field.words, self._history),
            max_length=_LONGEST_ANSWER,
            select_on_focus=False,
            compact=True,
        )

    def compose(self) -> ComposeResult:
        more = "Tab next field" if self._inputs[1:] else "Tab complete  ↑ earlier"
        with Vertical() as box:
            box.border_title = self._form.title
            for field, widget in zip(self._form.fields, self._inputs, strict=True):
                yield Horizontal(Label(field.label), widget)
            yield self._remark
            yield Label(f"Enter accept  Esc cancel  {more}")

    def on_mount(self) -> None:
        for widget in self.query(Input):
            widget.cursor_blink = False  # it would cost bandwidth
        self.set_focus(self._inputs[0])

    def on_checkbox_changed(self, event: Checkbox.Changed) -> None:
        event.checkbox.label = _SWITCHED[event.value]

    def action_accept(self) -> None:
        # After the keys that were typed before it, which the input may not have seen yet.
        (self.focused or self).call_later(self._accept)

    def _accept(self) -> None:
        answers = [
            each.value.strip() if isinstance(each, Input) else YES * each.value
            for each in self._inputs
        ]
        try:
            self._form.accept(*answers)
        except LagscopeError as error:
            self._remark.update(safe(str(error), "bold red"))
            return
        if len(answers) == 1 and answers[0]:
            self._history.append(answers[0])
        self.dismiss()

    def action_complete(self) -> None:
        if self._inputs[1:]:
            self.focus_next()
        elif isinstance(only := self._inputs[0], Input):
            only.call_later(self._complete, only)

    async def _complete(self, line: Input) -> None:
        # The suggestion that is shown lags behind keys that came at once, as over a slow link.
        suggester = WordSuggester(self._form.fields[0].words, self._history)
        line.value = await suggester.get_suggestion(line.value) or line.value
        line.action_end()

    def action_step(self, direction: int) -> None:
        """Between the fields, or through the history."""
        if self._inputs[1:]:
            (self.focus_next if direction > 0 else self.focus_previous)()
        elif isinstance(only := self._inputs[0], Input):
            self._recalled = max(0, min(self._recalled + direction, len(self._history)))
            only.value = [*self._history, ""][self._recalled]
            only.action_end()
