"""A regular expression as steps for the kernel's matcher, `native/src/pattern.rs`.

The expression is parsed by the `re` module's own parser, so that both executors read it alike.
"""

import re
from functools import cache
from importlib import import_module
from typing import Any

from lagscope.parsers.access.fields import COUNTED_FIELDS

_UNWANTED_FIELD = 15
_LONGEST_LITERAL = 16
_UNBOUNDED = 1 << 30
_MOST_UNROLLED = 16
_EVERY_BYTE = (1 << 256) - 1
_CATEGORIES = {"DIGIT": rb"\d", "SPACE": rb"\s", "WORD": rb"\w"}

_Items = Any  # a sequence of (operator, argument), as `re._parser` gives them
_Step = list[str | int | bytes]


class BeyondKernel(Exception):
    """The expression uses something that only the portable executor has."""


def steps_of(pattern: str) -> list[_Step]:
    """A group named `rule__N` accepts rule N; the end of the expression accepts rule 0."""
    try:
        parsed = import_module("re._parser").parse(pattern.encode())
    except (ImportError, AttributeError) as error:
        raise BeyondKernel from error
    if parsed.state.flags:
        raise BeyondKernel
    writer = _Writer({group: name for name, group in parsed.state.groupdict.items()})
    writer.sequence(parsed)
    return [*writer.steps, ["accept", 0]]


class _Writer:
    def __init__(self, names: dict[int, str]) -> None:
        self.steps: list[_Step] = []
        self._names = names
        self._label = 0  # steps before this one cannot be merged with later ones: a jump lands here
        self._in_loop = False

    def sequence(self, items: _Items) -> None:
        for operator, argument in items:
            if operator.name == "LITERAL":
                self._literal(argument)
            elif run := _fixed_run([(operator, argument)]):
                self._take(run, _UNWANTED_FIELD)
            elif write := getattr(self, f"_write_{operator.name.lower()}", None):
                write(argument)
            else:
                raise BeyondKernel

    def _open_literal(self) -> bytes:
        last = self.steps[-1] if len(self.steps) > self._label else [""]
        return last[1] if last[0] == "literal" and isinstance(last[1], bytes) else b""

    def _literal(self, byte: int) -> None:
        if 0 < len(text := self._open_literal()) < _LONGEST_LITERAL:
            self.steps[-1][1] = text + bytes([byte])
        else:
            self.steps.append(["literal", bytes([byte])])

    def _take(self, run: _Step, field: int) -> None:
        if lead := self._open_literal():
            self.steps.pop()
        self.steps.append(["take", lead, *run, field])

    def _forward(self, name: str) -> _Step:
        step: _Step = [name]
        self.steps.append(step)
        return step

    def _land(self, *jumps: _Step) -> int:
        self._label = len(self.steps)
        for jump in jumps:
            jump.append(self._label)
        return self._label

    def _write_subpattern(self, argument: Any) -> None:
        group, flags_on, flags_off, items = argument
        name, _, rule = self._names.get(group, "").partition("__")
        if flags_on or flags_off or (name in COUNTED_FIELDS and self._in_loop):
            raise BeyondKernel
        if name == "rule":
            self.steps.append(["accept", int(rule)])
        elif name not in COUNTED_FIELDS:
            self.sequence(items)
        elif run := _fixed_run(items):
            self._take(run, COUNTED_FIELDS.index(name))
        else:
            self.steps.append(["open", COUNTED_FIELDS.index(name)])
            self.sequence(items)
            self.steps.append(["close", COUNTED_FIELDS.index(name)])

    def _write_branch(self, argument: Any) -> None:
        *earlier, last = argument[1]
        exits = []
        for items in earlier:
            split = self._forward("split")
            self.sequence(items)
            exits.append(self._forward("jump"))
            self._land(split)
        self.sequence(last)
        self._land(*exits)

    def _write_max_repeat(self, argument: Any, greedy: bool = True) -> None:
        least, most, items = argument
        if (members := _members(items)) is not None:
            self.steps.append(["seek", *_run(members, least, most), int(greedy)])
            return
        is_loop = most >= _UNBOUNDED
        if (least if is_loop else most) > _MOST_UNROLLED or (most > 1 and not items.getwidth()[0]):
            raise BeyondKernel
        was_in_loop, self._in_loop = self._in_loop, self._in_loop or most > 1
        for _ in range(least):
            self.sequence(items)
        top, exits = self._land(), []
        for _ in range(1 if is_loop else most - least):
            split = self._forward("split")
            exits.append(split if greedy else self._forward("jump"))
            if not greedy:
                self._land(split)
            self.sequence(items)
        if is_loop:
            self.steps.append(["jump", top])
        self._land(*exits)
        self._in_loop = was_in_loop

    def _write_min_repeat(self, argument: Any) -> None:
        self._write_max_repeat(argument, greedy=False)

    def _write_atomic_group(self, items: _Items, ending: str = "cut") -> None:
        start = len(self.steps)
        self.steps.append(["mark"])
        self.sequence(items)
        match self.steps[start + 1 :]:
            case [["seek", members, 0, most, greedy], ["literal", _] as literal] if (
                ending == "cut" and [members, 0, most] == _run(_EVERY_BYTE, 0, _UNBOUNDED)
            ):
                self.steps[start:] = ["find", greedy], literal
                self._land()
            case _:
                self.steps.append([ending])

    def _write_assert(self, argument: Any) -> None:
        direction, items = argument
        if direction < 0:
            self.steps.append(["behind", _text(items), 1])
        else:
            self._write_atomic_group(items, "rewind")

    def _write_assert_not(self, argument: Any) -> None:
        direction, items = argument
        if direction < 0:
            self.steps.append(["behind", _text(items), 0])
        else:
            split = self._forward("split")
            self._write_atomic_group(items, "refute")
            self._land(split)

    def _write_at(self, place: Any) -> None:
        if place.name.startswith("AT_END"):
            self.steps.append(["end"])
        elif not (place.name.startswith("AT_BEGINNING") and len(self.steps) < 2):
            raise BeyondKernel


def _text(items: _Items) -> bytes:
    if len(items) > _LONGEST_LITERAL or any(operator.name != "LITERAL" for operator, _ in items):
        raise BeyondKernel
    return bytes(byte for _, byte in items)


def _run(members: int, least: int, most: int) -> _Step:
    return [members.to_bytes(32, "little"), min(least, _UNBOUNDED), min(most, _UNBOUNDED)]


def _fixed_run(items: _Items) -> _Step | None:
    """The items as one run that never gives a byte back, if that is what they are."""
    if (members := _members(items)) is not None:
        return _run(members, 1, 1)
    if len(items) == 1 and items[0][0].name.endswith("_REPEAT"):
        least, most, repeated = items[0][1]
        is_fixed = least == most or items[0][0].name == "POSSESSIVE_REPEAT"
        if is_fixed and (members := _members(repeated)) is not None:
            return _run(members, least, most)
    return None


def _members(items: _Items) -> int | None:
    """The bytes that the items match, one bit each, if they match exactly one byte."""
    if len(items) != 1:
        return None
    operator, argument = items[0]
    match operator.name:
        case "ANY":
            return _EVERY_BYTE  # a line holds no newline
        case "LITERAL":
            return 1 << int(argument)
        case "NOT_LITERAL":
            return _EVERY_BYTE ^ 1 << int(argument)
        case "RANGE":
            return (2 << int(argument[1])) - (1 << int(argument[0]))
        case "CATEGORY":
            return _category(argument.name)
        case "IN":
            members = 0
            for part in argument:
                members |= _members([part]) or 0
            return members ^ _EVERY_BYTE if argument[0][0].name == "NEGATE" else members
    return None


@cache
def _category(name: str) -> int:
    found = re.findall(_CATEGORIES[name.rpartition("_")[2]], bytes(range(256)))
    members = sum(1 << byte[0] for byte in found)
    return members ^ _EVERY_BYTE if "_NOT_" in name else members
