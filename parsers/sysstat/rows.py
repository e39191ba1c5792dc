"""Cuts a line of `sadf -d` into one row for each processor, disk or interface."""

import re
from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

from lagscope.parsers.sysstat.columns import ALL_CPUS, CPU, DISK, HOST, is_link_name, plain_name

_REPEATS = "[...]"  # with -h, which puts a whole sample on one line
_SUBJECTS = ("CPU", "DEV", "IFACE", "INTR", "TTY", "FILESYSTEM", "MOUNTPOINT", "FCHOST")


class Group(NamedTuple):
    subject: str
    columns: list[str]
    repeats: bool = False


def groups_of(header: list[str]) -> list[Group]:
    groups: list[Group] = []
    for cell in header:
        column = cell.removesuffix(_REPEATS)
        if column in _SUBJECTS and not (
            groups and groups[-1].subject == "INTR" and not groups[-1].columns
        ):
            groups.append(Group(column, []))
        else:
            if not groups or groups[-1].repeats:
                groups.append(Group(HOST, []))
            columns = groups[-1].columns
            # The NFS client's retransmissions go by the same name as TCP's.
            columns.append("nfs" if columns[-1:] == ["call"] else plain_name(column))
        if column != cell:
            groups[-1] = groups[-1]._replace(repeats=True)
    return groups


def rows_of(groups: list[Group], cells: list[str]) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Raises ValueError if the line does not fit its header."""
    position = 0
    for index, group in enumerate(groups):
        named = group.subject != HOST
        width = len(group.columns) + named
        links_follow = group.subject == DISK and index + 1 < len(groups)
        first, seen = cells[position : position + width], set()
        while True:
            row = cells[position : position + width]
            position += width
            item = row[0] if named and row else ""
            seen.add(item)
            if group.subject in (*_SUBJECTS[:3], HOST):
                values = dict(zip(group.columns, map(_number, row[named:]), strict=True))
                yield (
                    group.subject,
                    ALL_CPUS if (group.subject, item) == (CPU, "-1") else item,
                    values,
                )
            following = cells[position : position + width]
            if not group.repeats or _shape(following) != _shape(first) or following[0] in seen:
                break
            if links_follow and is_link_name(following[0]):
                break


def _shape(cells: list[str]) -> list[int]:
    """Text, whole number or fraction: nothing else tells where a repeating group ends."""
    return [
        (1 + bool(found[1]) if (found := re.fullmatch(r"-?\d+([.,]\d+)?", cell)) else 0)
        for cell in cells
    ]


def _number(cell: str) -> float:
    value = float(cell.replace(",", "."))
    if not isfinite(value) or abs(value) > 1e18:
        raise ValueError(cell)
    return value
