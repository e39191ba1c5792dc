"""Host counters from sysstat: `sadf -d`, `sadf -j`, and the text that `sar` prints.

`sadf -d` lists one activity over the whole time and then the next, so nothing is complete before
the end. All forms are gathered in a `Table`, and come out as the same samples.
"""

import re

from lagscope.parsers.protocol import LogContext
from lagscope.parsers.sysstat.exports import Export, JsonExport, TextExport
from lagscope.parsers.sysstat.report import detect_report

__all__ = ["detect_sysstat"]


def detect_sysstat(sample: bytes, context: LogContext) -> Export | None:
    if re.search(rb"(?m)^(?:\xef\xbb\xbf)?# hostname;interval;timestamp;", sample):
        return TextExport(context)
    if re.search(rb'\{\s*"sysstat"\s*:\s*\{', sample[:1000]):
        return JsonExport(context)
    return detect_report(sample, context)
