"""A question to the user, of one or a few lines. `screens/prompt.py` asks it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

YES = "yes"


class Field(NamedTuple):
    label: str
    text: str = ""
    is_switch: bool = False  # its text is YES or empty
    words: Sequence[str] = ()  # what its last word may be completed to


class Form(NamedTuple):
    title: str
    hint: str
    fields: Sequence[Field]
    accept: Callable[..., None]  # given each field's text; may refuse with a LagscopeError
