"""Logs whose columns a header names: W3C's `#Fields:` line, or the first row of a CSV file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lagscope.parsers.access.http_formats import CSV, W3C
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.conventions import Convention
from lagscope.parsers.access.inference.layouts import Layout, Templates
from lagscope.parsers.access.inference.names import roles_named
from lagscope.parsers.access.inference.proposal import Proposal, general_settings, named_settings
from lagscope.parsers.access.inference.roles import is_access_log, named_roles
from lagscope.parsers.access.inference.splitting import CSV_SEPARATORS, has_stamp, split_cells
from lagscope.parsers.access.inference.stamps import is_stamp
from lagscope.parsers.access.inference.timing import Known, timing_of

_FIELDS = "#Fields:"
_TITLE_ROWS = 10
# The standard has seconds with a fraction; IIS writes whole milliseconds.
_W3C = Convention("", "", ("ms", "s"), False, "w3c", utc=True)
# From release 10 on, Tomcat's ExtendedAccessLogValve stamps the start and writes whole seconds.
_TOMCAT_W3C = Convention("Tomcat", "", ("s",), True, "tomcat10", utc=True)
_NEWER_TOMCAT = re.compile(r"#Software: Apache Tomcat/[1-9]\d")
# Tables with fixed columns that may come without a header, by the look of a row.
_IMPLIED_HEADERS = {
    r"1\d{12},\d+,.*,(?:text|bin|),(?:true|false),": "timeStamp,elapsed,label,responseCode,"
    "responseMessage,threadName,dataType,success",
    r"[^,]+, [^,]+, [\d/]+, [\d:]+, W3SVC\d+, ": "c-ip,cs-username,date,time,service,computer,"
    "s-ip,time-taken-ms,cs-bytes,sc-bytes,sc-status,sc-win32-status,cs-method,cs-uri-stem",
}


class _Header(NamedTuple):
    names: list[str]
    separators: tuple[str, ...]  # that its rows may have
    line: str


def table_proposal(head: Sequence[str], lines: Sequence[str], known: Known) -> Proposal | None:
    """IIS writes a new header when its fields are changed, so each has a rule."""
    w3c = _TOMCAT_W3C if any(map(_NEWER_TOMCAT.match, (*head, *lines))) else _W3C
    proposals = [
        proposal
        for header in _headers([*head, *lines])
        if (proposal := _proposal(header, lines, known, w3c))
    ]
    if len(proposals) < 2:
        return proposals[0] if proposals else None
    timing, settings = next((each for each in proposals if each.timing.unit), proposals[0])
    rules = [{"template": each.settings["template"]} for each in proposals]
    general = {key: value for key, value in settings.items() if key != "template"}
    return Proposal(timing, general | {"rules": rules})


def _headers(lines: Sequence[str]) -> Iterator[_Header]:
    for line in dict.fromkeys(line for line in reversed(lines) if line.startswith(_FIELDS)):
        yield _Header(line.removeprefix(_FIELDS).split(), ("\t", " "), line)
    for line in lines[:_TITLE_ROWS]:
        for row, header in _IMPLIED_HEADERS.items():
            if re.match(row, line):
                names = header.split(",")
                yield _Header(names + [""] * (len(split_cells(line, ",")) - len(names)), (",",), "")
                return
        if has_stamp(line) or line.startswith(_FIELDS):
            continue
        separator = max((*CSV_SEPARATORS, "\t", "|"), key=line.count)
        names = [cell.strip(' "#') for cell in split_cells(line, separator)]
        if sum(bool(roles_named((name,))) for name in names if name) >= 2:
            yield _Header(names, (separator,), line)
            return


def _proposal(
    header: _Header, lines: Sequence[str], known: Known, w3c: Convention
) -> Proposal | None:
    is_w3c = header.line.startswith(_FIELDS)
    for separator in header.separators:
        texts = [re.sub("  +", " ", line).rstrip(" ") for line in lines if line != header.line]
        rows = [split_cells(text, separator) for text in texts]
        if rows := [row for row in rows if len(row) == len(header.names) and row[0][:1] != "#"]:
            break
    else:
        return None
    columns = list(_columns(header.names, rows, separator))
    roles = named_roles(columns)
    if "stamp" not in roles:
        return None
    known = known._replace(convention=w3c) if is_w3c else known
    timing = timing_of(columns, roles, known, by_place=False)
    if not is_access_log(timing.roles):
        return None
    settings = named_settings(timing, known, W3C if is_w3c else CSV) | general_settings(
        timing, separator
    )
    if header.line and not is_w3c:
        first = re.sub(r"([^\w ])", r"\\\1", header.line.partition(separator)[0])
        settings["ignore"] = f"{first}[{separator}]"
    template = Templates(Layout(columns, "", separator), timing.roles).whole()
    return Proposal(timing, settings | {"template": template})


def _columns(names: list[str], rows: list[list[str]], separator: str) -> Iterator[Column]:
    at = 0
    while at < len(names):
        cells, name = [row[at] for row in rows], names[at]
        before = separator * bool(at) + " " * any(cell.startswith(" ") for cell in cells)
        values = [cell.strip(" ") for cell in cells]
        joined = [separator.join(row[at : at + 2]).strip(" ") for row in rows]
        if is_stamp(joined[0]) and not is_stamp(values[0]):  # a date, and then a time
            values, name, at = joined, "datetime", at + 1
        elif separator in CSV_SEPARATORS:
            values = [value.removeprefix('"').removesuffix('"') for value in values]
        yield Column(values, (name,), before)
        at += 1
