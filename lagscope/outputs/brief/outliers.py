"""A line for each outlier: when, how bad, why, and which request."""

import re
from collections.abc import Sequence
from datetime import tzinfo

from lagscope.model.outliers import Outlier
from lagscope.outputs.brief.layout import clipped, short_duration, table_lines
from lagscope.outputs.scales import count_text
from lagscope.outputs.times import local_time
from lagscope.outputs.verdict import headline

# What tells one LDAP request from another: a search's filter, or else the entry.
_LDAP_GIST = re.compile(r'(?i)^(\w+) (?:.*\bfilter="(.*?)"(?: \w+=.*)?|\w*dn="(.*?)".*)$')
_WIDEST_SERVER = 10


def outliers_text(
    outliers: Sequence[Outlier], zone: tzinfo | None, width: int, with_reasons: bool = False
) -> str:
    """`with_reasons` adds each verdict's headline, on a line of its own."""
    if not outliers:
        return ""
    starts = [local_time(each.start, zone) for each in outliers]
    is_one_day = len({each.date() for each in starts}) == 1
    layout = "%H:%M:%S" if is_one_day else "%m-%d %H:%M:%S"
    columns = {
        f"{starts[0]:%Y-%m-%d}" if is_one_day else "start": [f"{at:{layout}}" for at in starts],
        "peak": [short_duration(each.size_ms) for each in outliers],
        "server": [clipped(each.server, _WIDEST_SERVER) for each in outliers],
        "seen": [_seen(each) for each in outliers],
        "cause": [each.verdict.cause + "?" * _is_doubtful(each) for each in outliers],
        "request": [_request(each) for each in outliers],
    }
    if not any(columns["server"]):
        del columns["server"]
    header, *rows = table_lines([list(columns), *zip(*columns.values(), strict=True)], width, {1})
    lines = [header]
    for row, outlier in zip(rows, outliers, strict=True):
        reason = " " * header.index("seen") + headline(outlier, zone)
        lines += [row, clipped(reason, width)] if with_reasons else [row]
    return "".join(line + "\n" for line in lines)


def _is_doubtful(outlier: Outlier) -> bool:
    return outlier.verdict.confidence == "low" and outlier.verdict.cause != "unknown"


def _seen(outlier: Outlier) -> str:
    return {
        "slow": f"{count_text(outlier.slow_ops)} slow",
        "stall": "no answers",
        "errors": f"{count_text(outlier.errors)} failed",
        "shift": "got slower",
    }[outlier.sign]


def _request(outlier: Outlier) -> str:
    example = next((each.request or each.kind for each in outlier.operations), outlier.shape or "-")
    return _LDAP_GIST.sub(r"\1 \2\3", example)
