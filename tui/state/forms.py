"""A question to the user, of one or a few lines."""

from collections.abc import Callable
from dataclasses import dataclass

from lagscope.model.errors import LagscopeError

_LONGEST_ANSWER = 1000
YES, NO = "yes", "no"


@dataclass
class Field:
    label: str
    text: str = ""
    is_switch: bool = False
    after_caret: int = 0  # how many characters lie to the right of it

    @property
    def caret(self) -> int:
        return len(self.text) - self.after_caret

    def insert(self, typed: str) -> None:
        if self.is_switch:
            self.text = {"y": YES, "n": NO}.get(typed, NO if self.text == YES else YES)
        elif len(self.text) + len(typed) <= _LONGEST_ANSWER:
            self.text = self.text[: self.caret] + typed + self.text[self.caret :]

    def edit(self, key: str) -> None:
        if self.is_switch:
            return
        before, after = self.text[: self.caret], self.text[self.caret :]
        before, after = {
            "left": (before[:-1], before[-1:] + after),
            "right": (before + after[:1], after[1:]),
            "home": ("", self.text),
            "end": (self.text, ""),
            "backspace": (before[:-1], after),
            "delete": (before, after[1:]),
            "ctrl+u": ("", after),
            "ctrl+w": (before[: before.rstrip().rfind(" ") + 1], after),
        }.get(key, (before, after))
        self.text, self.after_caret = before + after, len(after)


@dataclass
class Form:
    title: str
    hint: str
    fields: list[Field]
    accept: Callable[..., None]  # given each field's text; may refuse with a LagscopeError
    place: int = 0
    problem: str = ""

    def press(self, key: str, character: str | None) -> bool:
        """Whether the form stays open."""
        self.problem = ""
        if key == "enter":
            return not self._submit()
        if key in ("tab", "down", "shift+tab", "up"):
            self.place = (self.place + (1 if key in ("tab", "down") else -1)) % len(self.fields)
        elif character and character.isprintable():
            self.fields[self.place].insert(character)
        else:
            self.fields[self.place].edit(key)
        return key != "escape"

    def _submit(self) -> bool:
        try:
            self.accept(*(field.text.strip() for field in self.fields))
        except LagscopeError as error:
            self.problem = str(error)
        return not self.problem
