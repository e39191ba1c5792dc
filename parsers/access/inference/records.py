"""JSON logs, whose keys the administrator or a logging library chose."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from lagscope.parsers.access.declaration import Path
from lagscope.parsers.access.fields import json_record
from lagscope.parsers.access.http_formats import JSON
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.proposal import Proposal, general_settings, named_settings
from lagscope.parsers.access.inference.roles import free, is_access_log, named_roles
from lagscope.parsers.access.inference.timing import Known, Timing, timing_of
from lagscope.parsers.access.user_format import Settings

# A client chooses the keys inside these.
_FROM_THE_CLIENT = re.compile(r"(?i)header|cookie|param|query|args|^body$|form$")
_IN_BRACKETS = re.compile(r"^\[(\d.*)\]$")  # Apache's and Tomcat's %t
_MOST_KEYS = 400


def record_proposal(lines: Sequence[bytes], known: Known) -> Proposal | None:
    columns = columns_of(lines)
    roles = named_roles(columns)
    # An application's other records would drown out the keys of its requests.
    sign = next((roles[role] for role in ("result", "target", "request") if role in roles), None)
    if sign and not all(sign.values):
        columns = [Column(list(compress(each.values, sign.values)), each.name) for each in columns]
        columns = [column for column in columns if any(column.values)]
        roles = named_roles(columns)
    if "stamp" not in roles:
        return None
    timing = timing_of(columns, roles, known, by_place=False)
    if not is_access_log(timing.roles):
        return Proposal(timing, {})
    roles = timing.roles
    keys: Settings = {role: column.label for role, column in roles.items() if role != "unit"}
    if "etime" in roles and len(labels := _duration_keys(columns, timing, known)) > 1:
        keys["etime"] = labels
    settings = named_settings(timing, known, JSON, " JSON") | general_settings(timing)
    needed = re.escape(roles["result" if "result" in roles else "etime"].name[-1])
    settings |= {"json": keys, "ignore": rf'\{{(?!.*"{needed}").*\}}$'}
    if {"kind", "result"} <= set(roles) and (
        settings["server"] == "envoy" or "0" in roles["result"].present
    ):
        settings["untimed"] = {"kind": ["", "-"], "result": "0"}  # a TCP session
    return Proposal(timing, settings)


def columns_of(lines: Sequence[bytes]) -> list[Column]:
    """Shallow keys first."""
    records = [dict(_leaves(record, ())) for record in map(json_record, lines) if record]
    paths = sorted(dict.fromkeys(path for record in records for path in record), key=len)
    return [
        Column([record.get(path, "") for record in records], path) for path in paths[:_MOST_KEYS]
    ]


def _duration_keys(columns: Sequence[Column], timing: Timing, known: Known) -> list[str]:
    """The usual key, and those that some records have in its place, in the same unit.

    The first key that a record has is used, so one that replaces a dash comes before it.
    """
    etime, labels = timing.roles["etime"], [timing.roles["etime"].label]
    for rival in (each for each in free(columns, timing.roles) if "etime" in each.roles):
        rows = list(zip(etime.values, etime.numbers, rival.values, rival.numbers, strict=True))
        replaced = [text for text, ours, _, theirs in rows if ours is None and theirs is not None]
        if replaced and _has_unit(rival, timing, known):
            is_apart = not any(ours is not None and text for _, ours, text, _ in rows)
            labels.insert(0 if any(replaced) and is_apart else len(labels), rival.label)
    return labels


def _has_unit(rival: Column, timing: Timing, known: Known) -> bool:
    """Too few values cannot be judged by size, so the same number of decimals is enough."""
    etime = timing.roles["etime"]
    own = timing_of([rival], {"stamp": timing.roles["stamp"]}, known, by_place=False).unit
    is_stated = rival.written_unit or rival.roles["etime"].unit
    return own == timing.unit or (not is_stated and rival.decimals == etime.decimals > 0)


def _leaves(record: dict[str, Any], above: Path) -> Iterator[tuple[Path, str]]:
    for key, value in record.items():
        if not (key.isascii() and key.isprintable() and key):
            continue
        if isinstance(value, dict):
            if not (_FROM_THE_CLIENT.search(key) or "nanos" in value):  # a wrapper joins those
                yield from _leaves(value, (*above, key))
        elif value is None or isinstance(value, str):
            text = "-" if value is None else _IN_BRACKETS.sub(r"\1", value)
            yield (
                (*above, key),
                text if text.isascii() else text.encode("latin-1").decode(errors="replace"),
            )
