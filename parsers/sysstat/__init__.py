"""Host counters from sysstat: `sadf -d`, `sadf -j`, and the text that `sar` prints.

`sadf -d` lists one activity over the whole time and then the next, so nothing is complete before
the end. All forms are gathered in a `Table`, and come out as the same samples.
"""

import re

from lagscope.parsers.protocol import LogContext
from lagscope.parsers.sysstat.exports import Export, JsonExport, TextExport
from lagscope.parsers.sysstat.report import BANNER, SarReport

__all__ = ["detect_sysstat"]


def detect_sysstat(sample: bytes, context: LogContext) -> Export | None:
    if re.search(rb"(?m)^(?:\xef\xbb\xbf)?# hostname;interval;timestamp;", sample):
        return TextExport(context)
    if re.search(rb'\{\s*"sysstat"\s*:\s*\{', sample[:1000]):
        return JsonExport(context)
    if re.search(rb"(?m)^(?:\xef\xbb\xbf)?%s" % BANNER.encode(), sample) and re.search(
        rb"(?m)^\s*\d\d?:\d\d:\d\d\s(?!.*\bPID\b).*(?:%idle|/s|kb|runq-sz)", sample
    ):
        return SarReport(context)
    return None
