"""Cuts a line of `sadf -d` into one row for each processor, disk or interface."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lagscope.parsers.sysstat.columns import (
    CPU,
    DISK,
    HOST,
    LINK,
    is_link_name,
    plain_name,
)

_REPEATS = "[...]"  # with -h, which puts a whole sample on one line
_INTERRUPTS = "INTR"
_OTHER_SUBJECTS = ("TTY", "FILESYSTEM", "MOUNTPOINT", "FCHOST", "FAN", "TEMP", "IN", "BAT")
_FIRST_PRESSURE = ("scpu-10", "sio-10", "smem-10")

Row = tuple[str, str, dict[str, float]]


class Group(NamedTuple):
    subject: str
    columns: list[str]
    repeats: bool = False


def groups_of(header: list[str]) -> list[Group]:
    groups: list[Group] = []
    for cell in header:
        column = cell.removesuffix(_REPEATS)
        name = plain_name(column)
        if column in (CPU, DISK, LINK, _INTERRUPTS, *_OTHER_SUBJECTS):
            groups.append(Group(column, []))
        else:
            last = groups[-1] if groups else None
            if not last or last.repeats or (name in _FIRST_PRESSURE and last.subject != HOST):
                groups.append(Group(HOST, []))
            columns = groups[-1].columns
            # The NFS client's retransmissions go by the same name as TCP's.
            columns.append("nfs" if columns[-1:] == ["call"] else name)
        if column != cell:
            groups[-1] = groups[-1]._replace(repeats=True)
    return groups


def rows_of(groups: list[Group], cells: list[str]) -> Iterator[Row]:
    """Raises ValueError if the line does not fit its header."""
    position = 0
    for group in groups:
        if group.subject == HOST:
            yield _row(group, cells[position : position + len(group.columns)])
            position += len(group.columns)
        elif group.subject in (DISK, LINK) or (group.subject == CPU and "idle" in group.columns):
            for item in _items(group, cells, position, len(group.columns) + 1):
                yield _row(group, item)
                position += len(item)
        elif group.subject == _INTERRUPTS and group.repeats:
            rates = _fractions(cells[position + 1 :])
            width = 1 + (rates.index(False) if False in rates else len(rates))
            position += sum(map(len, _items(group, cells, position, width)))
        else:
            # How far this one reaches is not told, but the last group ends with the line.
            if (last := groups[-1]).subject == HOST:
                yield _row(last, cells[-len(last.columns) :])
            return


def _items(group: Group, cells: list[str], position: int, width: int) -> Iterator[list[str]]:
    """Only the look of the cells tells where a repeating group ends."""
    item = cells[position : position + width]
    yield item
    look, seen = _fractions(item) if group.repeats else [], set(item[:1])
    while look:
        position += width
        item = cells[position : position + width]
        if _fractions(item) != look or item[0] in seen:
            return
        if group.subject == DISK and is_link_name(item[0]):
            return
        seen.add(item[0])
        yield item


def _fractions(cells: Sequence[str]) -> list[bool]:
    return [bool(re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in cells]


def _row(group: Group, cells: list[str]) -> Row:
    item, *figures = cells if group.subject != HOST else ["", *cells]
    values = dict(zip(group.columns, map(_number, figures), strict=True))
    return group.subject, item, values


def _number(cell: str) -> float:
    value = float(cell.replace(",", "."))
    if not abs(value) < 1e18:
        raise ValueError(cell)
    return value
