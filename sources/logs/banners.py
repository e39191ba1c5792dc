"""Logs that have no record yet: a server that has just started has written only its banner."""

import re

from lagscope.sources.logs.file import SAMPLE_BYTES, LogFile

SHORT_BYTES = 1000  # too little to tell that a file is no log
_SERVER_BANNERS = {
    "389ds": rb'\A(?:\t(?:389|Red Hat|CentOS|Fedora)-Directory/|\{\s*"header": ?\{)',
    "dsee": rb"\A\t(?:Sun|Oracle)\S*-Directory\S*/",
    "caddy": rb'^\{"level":"\w+","ts":',
    "haproxy": rb" haproxy\[\d+\]: ",
}
_CSV_HEADER = rb'\A(?=.*[,;\t])(?=.*(?i:time|date|epoch))[\w ,;\t"%/().-]+\r?\n\Z'


def server_of(head: bytes) -> str | None:
    """The name of the format that follows this start-up output."""
    return next(
        (name for name, banner in _SERVER_BANNERS.items() if re.search(banner, head, re.MULTILINE)),
        None,
    )


def has_no_record_yet(file: LogFile) -> bool:
    """For a file that is not recognised: whether it is worth waiting for."""
    if not file.head[: file.encoding.whole_lines(file.head)].strip():
        return file.size - file.start < SHORT_BYTES
    is_known = server_of(file.head) is not None or re.match(_CSV_HEADER, file.head) is not None
    return is_known and file.size < SAMPLE_BYTES


def buffer_s_of(format_name: str | None) -> float:
    """How long the server of that name holds lines back."""
    if not format_name:
        return 0
    from lagscope.parsers.access.detect import formats_named

    return max((known.buffer_s for known in formats_named(format_name.lower())), default=0)
