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
from lagscope.parsers.access.inference.roles import Roles, free, is_access_log, named_roles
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
    sign = _sign_of_a_request(roles)
    if has_others := sign and not all(signs := roles[sign].values):
        columns = [Column(list(compress(each.values, signs)), each.name) for each in columns]
        columns = [column for column in columns if any(column.values)]
        roles = named_roles(columns)
    if "stamp" not in roles:
        return None
    timing = timing_of(columns, roles, known, by_place=False)
    if not is_access_log(timing.roles):
        return Proposal(timing, {})
    roles = timing.roles
    keys: Settings = {role: column.label for role, column in roles.items() if role != "unit"}
    for rival in _stand_ins(columns, timing):
        if _has_unit(rival, timing, known):
            labels = keys["etime"] if isinstance(keys["etime"], list) else [keys["etime"]]
            keys["etime"] = [*labels, rival.label]
        elif not timing.assumption:
            timing = timing._replace(
                assumption=f"records with {rival.label} in place of {roles['etime'].label} are "
                "counted but not timed, because its unit seems to differ"
            )
    settings = named_settings(timing, known, JSON, " JSON") | general_settings(timing)
    required = "result" if "result" in roles else "etime"
    if has_others and sign in roles and sign != required:
        settings["required"] = required = sign
    needed = re.escape(roles[required].name[-1])
    settings |= {"json": keys, "ignore": rf'\{{(?!.*"{needed}").*\}}$'}
    if {"kind", "result"} <= set(roles) and (
        settings["server"] == "envoy" or "0" in roles["result"].present
    ):
        settings["untimed"] = {"kind": ["", "-"], "result": "0"}  # a TCP session
    return Proposal(timing, settings)


def _sign_of_a_request(roles: Roles) -> str:
    """The status, unless other records have one too, such as a job's `ok`."""
    asked = next((role for role in ("target", "request") if role in roles), "")
    if "result" not in roles:
        return asked
    rows = zip(roles["result"].values, roles[asked].values, strict=True) if asked else ()
    return asked if any(status.isalpha() and not path for status, path in rows) else "result"


def columns_of(lines: Sequence[bytes]) -> list[Column]:
    """Shallow keys first."""
    records = [dict(_leaves(record, ())) for record in map(json_record, lines) if record]
    paths = sorted(dict.fromkeys(path for record in records for path in record), key=len)
    return [
        Column([record.get(path, "") for record in records], path) for path in paths[:_MOST_KEYS]
    ]


def _stand_ins(columns: Sequence[Column], timing: Timing) -> Iterator[Column]:
    """The durations that some records have in place of the usual one."""
    etime = timing.roles.get("etime")
    for rival in free(columns, timing.roles):
        if etime and "etime" in rival.roles:
            rows = zip(etime.numbers, rival.numbers, strict=True)
            if any(ours is None and theirs is not None for ours, theirs in rows):
                yield rival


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
