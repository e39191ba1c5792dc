"""Host counters from sysstat's exports: `sadf -d` and `sadf -j`.

`sadf -d` lists one activity over the whole time and then the next, so nothing is complete before
the end. Both forms are gathered in a `Table`, and come out as the same samples.
"""

import re

from lagscope.parsers.protocol import LogContext
from lagscope.parsers.sysstat.exports import JsonExport, TextExport

__all__ = ["detect_sysstat"]


def detect_sysstat(sample: bytes, context: LogContext) -> TextExport | JsonExport | None:
    if re.search(rb"(?m)^(?:\xef\xbb\xbf)?# hostname;interval;timestamp;", sample):
        return TextExport(context)
    if re.search(rb'\{\s*"sysstat"\s*:\s*\{', sample[:1000]):
        return JsonExport(context)
    return None
