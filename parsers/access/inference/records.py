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
    if others := _stand_ins(columns, timing, known):
        keys["etime"] = [keys["etime"], *others]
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


def _stand_ins(columns: Sequence[Column], timing: Timing, known: Known) -> list[str]:
    """Keys that some records have in place of the usual one for the duration, in its unit."""
    etime = timing.roles.get("etime")
    if etime is None:
        return []
    rivals = [each for each in free(columns, timing.roles) if "etime" in each.roles]
    roles = {role: column for role, column in timing.roles.items() if role == "stamp"}
    return [
        rival.label
        for rival in rivals
        if not any(ours and theirs for ours, theirs in zip(etime.values, rival.values, strict=True))
        and timing_of([rival], roles, known, by_place=False).unit == timing.unit
    ]


def _leaves(record: dict[str, Any], above: Path) -> Iterator[tuple[Path, str]]:
    for key, value in record.items():
        if not (key.isascii() and key.isprintable() and key):
            continue
        if isinstance(value, dict):
            if not _FROM_THE_CLIENT.search(key):
                yield from _leaves(value, (*above, key))
        elif value is None or isinstance(value, str):
            text = _IN_BRACKETS.sub(r"\1", value or "")
            yield (
                (*above, key),
                text if text.isascii() else text.encode("latin-1").decode(errors="replace"),
            )
