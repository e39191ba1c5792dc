"""What log shippers put around a line, and how to take it off again."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from lagscope.parsers import request_records
from lagscope.parsers.protocol import MAX_LINE_BYTES

Unwrap = Callable[[bytes], bytes]

MAX_REPEATED_BYTES = 16 << 20  # per batch, however many repeats syslog claims
_SAMPLE_LINES = 60

_ISO = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)"
_SYSLOG_STAMPS = (
    rb"[^\s\d\[{]{3,6} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?",  # classic; journalctl's short forms
    _ISO,
    rb"[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+",  # short-full
    rb"\d{10}\.\d{6}",  # short-unix
    rb"\[ *\d+\.\d{6}\]",  # short-monotonic
)
_SYSLOG_HOST = rb"(?:<\d{1,3}>)?(?:%s) [\w.:-]+ " % b"|".join(_SYSLOG_STAMPS)
_SYSLOG = _SYSLOG_HOST + rb"[^\s:\[]+(?:\[\d+\])?: ?"
_RFC_5424 = (
    rb"(?:<\d{1,3}>)?1 (%s) (\S+) (\S+) (\S+) \S+ " % _ISO
    + rb"(?:-|(?:\[(?:[^\]\\\n]|\\.)*\])+) ?(?:\xef\xbb\xbf)?"
)
_CRI = _ISO + rb" (stdout|stderr) ([PF])(?::\S*)?(?: |(?=\r?$))"
_COLOUR = rb"(?:\x1b\[[\d;]*m)*"
_NAMED = _COLOUR + rb"(?:(?:\d\d:\d\d:\d\d |\d+\|)?[\w.@-]+ +\||\[pod/\S+\])%s ?%s" % (
    _COLOUR,
    _COLOUR,
)
# stern: perhaps the namespace, then the pod and its container.
_POD = rb"(?:[a-z][a-z\d-]* )?[a-z][a-z\d-]*-(?:[a-z\d]{5}|\d+) [a-z][a-z\d-]* (?!\S+ \[\d|\[\d+/)"
_FILE_NAME = rb"/[\w./-]+ (?=\[\d|\{)"  # Ping's containers, which print several logs as one
_BEFORE_JSON = rb'([^{"\\\n]{1,300}[ \t])\{(?=".*\}\r?$)'
_MESSAGE_KEYS: tuple[str, ...] = (
    "log",
    "message",
    "textPayload",
    "line",
    "_raw",
    "body",
    "original",
)
_MESSAGE_KEYS += ("short_message", "msg")
_STAMP_KEYS = ("@timestamp", "timestamp", "time", "date")
_DECIMAL_COMMA = rb'([;\t]"?\d+),(\d+"?(?=[;\t]|\r?$))'  # a spreadsheet's, in much of Europe
_SUPPRESSED = rb"systemd-journald?(?:\[\d+\])?: Suppressed (\d{1,12}) messages from"
_UNIFIED_GC_LINE = rb"(\n(?:\[[\w.,:+ -]+\])+\[(?:gc|safepoint)[\w, ]*\] .*)"


class Wrapper(NamedTuple):
    start: bytes  # a pattern for the start of a wrapped line
    unwrapper: Callable[[], Unwrap]  # each has its own memory of unfinished lines
    least_share: float = 0.5  # of the lines that have it
    # This wrapper is tried only if the log is not already a timed access log, and is accepted only
    # if an access log or a GC log is inside.
    is_last_resort: bool = False


class _Pieces:
    """Joins a long line that a container runtime cut up. Each stream has its own."""

    def __init__(self) -> None:
        self._started: dict[bool, bytes] = {}

    def add(self, is_stdout: bool, piece: bytes) -> bytes:
        """The line that this piece completes, if any."""
        line = self._started.pop(is_stdout, b"")
        if len(line) <= MAX_LINE_BYTES:
            line += piece
        if not piece.endswith(b"\n"):
            self._started[is_stdout] = line
            return b""
        return line if len(line) <= MAX_LINE_BYTES else b"(a line too long to read)\n"


class PrettyJson:
    """Puts each record on one line, whether it stands alone or in an array."""

    def __init__(self) -> None:
        self._record = bytearray()
        self._closing = b""  # the line that will end the record

    def __call__(self, lines: bytes) -> bytes:
        return b"".join(map(self._take, lines.splitlines()))

    def rest(self) -> bytes:
        """A record that was cut short, for the parser to count as unread."""
        record, self._record, self._closing = self._record, bytearray(), b""
        return bytes(record) + b"\n" * bool(record)

    def _take(self, line: bytes) -> bytes:
        text = line.strip().removesuffix(b",")
        if self._record and line != b"{" and len(self._record) < MAX_LINE_BYTES:
            is_last = line.rstrip(b", ") == self._closing
            self._record += text if is_last else line.strip()
            return self.rest() if is_last else b""
        unfinished = self.rest()
        if line in (b"{", b"  {"):
            self._record, self._closing = bytearray(b"{"), line.replace(b"{", b"}")
            return unfinished
        return unfinished + (b"" if text in (b"[", b"]") else text + b"\n")


def _from_json(convert: Callable[[dict[str, Any]], bytes]) -> Unwrap:
    def unwrap_line(line: bytes) -> bytes:
        try:
            return convert(json.loads(line.decode(errors="surrogateescape")))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            return line + b"\n"  # left for the parser to count as unread

    return lambda lines: b"".join(map(unwrap_line, lines.split(b"\n")[:-1]))


def _docker() -> Unwrap:
    pieces = _Pieces()

    def convert(record: dict[str, Any]) -> bytes:
        return pieces.add(record["stream"] == "stdout", record["log"].encode(errors="replace"))

    return _from_json(convert)


def _shipped_line(record: dict[str, Any]) -> bytes:
    """The shipper's stamp goes first, for a line that has none of its own."""
    objects = [record, *(value for value in record.values() if isinstance(value, dict))]
    values = (each.get(key) for each in objects for key in _MESSAGE_KEYS)
    texts = [value for value in values if isinstance(value, str)]
    stamps = (str(record[key]).encode() for key in _STAMP_KEYS if key in record)
    stamp = next((stamp + b" " for stamp in stamps if re.fullmatch(_ISO, stamp)), b"")
    return stamp + texts[0].rstrip("\n").replace("\n", "#012").encode(errors="replace") + b"\n"


def _prefix_into_json() -> Unwrap:
    """A console encoder writes the stamp, the level and the message as text, and then the rest."""
    prefixed = re.compile(b"(?m)^" + _BEFORE_JSON)
    date = rb"\d{4}[/-]\d\d[/-]\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?"
    stamp_in = re.compile(date + rb"|\d{10}\.\d+|(1\.\d+e\+09)").search

    def opening(found: re.Match[bytes]) -> bytes:
        stamp, cells = stamp_in(found[1]), found[1].split(b"\t")
        message = b'"msg":"%s",' % cells[-2] if len(cells) > 2 else b""
        if not stamp:
            return b"{"
        return b'{"logged":"%s",%s' % (b"%f" % float(stamp[1]) if stamp[1] else stamp[0], message)

    return lambda lines: prefixed.sub(opening, lines)


def _with_decimal_points() -> Unwrap:
    return partial(re.compile(b"(?m)" + _DECIMAL_COMMA).sub, rb"\1.\2")


def _without_colours() -> Unwrap:
    return partial(re.compile(rb"\x1b\[[\d;]*m").sub, b"")


def _journal_as_syslog(record: dict[str, Any]) -> bytes:
    """OpenLDAP's lines have no stamp of their own, so the journal's is kept as a prefix."""
    message = record["MESSAGE"]
    text = bytes(message) if isinstance(message, list) else message.encode(errors="replace")
    micros = int(record.get("_SOURCE_REALTIME_TIMESTAMP") or record["__REALTIME_TIMESTAMP"])
    stamp = datetime.fromtimestamp(micros / 1e6, UTC).isoformat(timespec="microseconds")
    tag = record.get("SYSLOG_IDENTIFIER") or record.get("_COMM", "unknown")
    prefix = f"{stamp} {record.get('_HOSTNAME', 'localhost')} {tag}[{record.get('_PID', 0)}]: "
    return prefix.encode(errors="replace") + text.rstrip(b"\n").replace(b"\n", b"#012") + b"\n"


def _rfc_5424_as_syslog() -> Unwrap:
    header = re.compile(b"(?m)^" + _RFC_5424)

    def classic(found: re.Match[bytes]) -> bytes:
        stamp, host, tag, pid = found.groups()
        return b"%s %s %s[%s]: " % (stamp, host, tag, pid if pid.isdigit() else b"0")

    return lambda lines: header.sub(classic, lines)


def _cri() -> Unwrap:
    record, pieces = re.compile(b"(?m)^" + _CRI + rb"(.*?)\r?\n"), _Pieces()

    def content(found: re.Match[bytes]) -> bytes:
        stream, tag, text = found.groups()
        return pieces.add(stream == b"stdout", text + b"\n" if tag == b"F" else text)

    return lambda lines: record.sub(content, lines)


def _without(prefix: bytes) -> Unwrap:
    # Led by a literal, the search runs several times faster than with ^.
    pattern = re.compile(b"\n" + prefix)
    return lambda lines: pattern.sub(b"\n", b"\n" + lines)[1:]


def _syslog() -> Unwrap:
    strip = _without(_SYSLOG)
    repeated = re.compile(rb"(?m)^ ?message repeated (\d{1,9}) times: \[ ?(.*)\]\r?\n")

    def unwrap(lines: bytes) -> bytes:
        room = MAX_REPEATED_BYTES

        def unfolded(found: re.Match[bytes]) -> bytes:
            nonlocal room
            count, line = int(found[1]), found[2] + b"\n"
            if count * len(line) > room:
                return found[0]
            room -= count * len(line)
            return line * count

        lines = strip(lines)
        return repeated.sub(unfolded, lines) if b"message repeated " in lines else lines

    return unwrap


SYSLOG = Wrapper(_SYSLOG, _syslog)
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
PASTED = Wrapper(_NO_BREAK_SPACE, lambda: lambda lines: lines.replace(_NO_BREAK_SPACE, b" "))
_WRAPPERS = (
    Wrapper(rb'\{ ?"log": ?".*"stream": ?"std', _docker),
    Wrapper(rb'\{.*"__REALTIME_TIMESTAMP"', lambda: _from_json(_journal_as_syslog)),
    Wrapper(rb'\s+"[^"]*": |\s*\{".*\},\r?$', PrettyJson, 0.3, is_last_resort=True),
    Wrapper(_CRI, _cri),
    Wrapper(_RFC_5424, _rfc_5424_as_syslog),
    SYSLOG,
    Wrapper(_NAMED, lambda: _without(_NAMED)),
    Wrapper(_ISO + b" ", lambda: _without(_ISO + b" ")),
    Wrapper(rb".*\x1b\[[\d;]*m", _without_colours),
    Wrapper(_POD, lambda: _without(_POD)),
    Wrapper(_FILE_NAME, lambda: _without(_FILE_NAME)),
    Wrapper(rb'\{\s*"resourceSpans"', lambda: _from_json(request_records.server_spans), 0.1),
    Wrapper(rb'\{.*"reqId":.*"msg":"incoming request"', request_records.fastify_requests, 0.01),
    Wrapper(
        request_records.RAILS_PREFIX + rb'Started [A-Z]+ "|.*Completed \d{3} [\w ]+ in [\d.]+ms \(',
        request_records.rails_requests,
        0.01,
        is_last_resort=True,
    ),
    Wrapper(
        rb"\{.*?(?:%s)" % request_records.SPLIT_TIME,
        request_records.with_times_joined,
        0.2,
        is_last_resort=True,
    ),
    Wrapper(rb".*?" + _DECIMAL_COMMA, _with_decimal_points, 0.1, is_last_resort=True),
    Wrapper(_BEFORE_JSON, _prefix_into_json, is_last_resort=True),
    Wrapper(
        rb"\{(?!\"duration_s\")(?=.*%s).*(?=%s)%s"
        % (request_records.START_KEY, request_records.END_KEY, request_records.FINE_STAMP),
        request_records.with_duration,
        is_last_resort=True,
    ),
    Wrapper(
        rb'\{.*"(?:%s)":\s*"' % "|".join(_MESSAGE_KEYS).encode(),
        lambda: _from_json(_shipped_line),
        is_last_resort=True,
    ),
)


def wrapper_of(sample: bytes) -> Wrapper | None:
    """The outermost wrapper, if enough of these lines have one."""
    lines = [line for line in sample.split(b"\n") if line.strip()]
    lines = lines[:: len(lines) // _SAMPLE_LINES + 1]
    has_json = any(line.startswith(b"{") for line in lines)
    for wrapper in _WRAPPERS:
        if wrapper.start.startswith(rb"\{") and not has_json:
            continue  # it cannot match, and compiling it would slow every start
        starts = re.compile(wrapper.start).match
        if lines and sum(1 for line in lines if starts(line)) >= wrapper.least_share * len(lines):
            return wrapper
    return None


def split_gc_lines(lines: bytes) -> tuple[bytes, bytes]:
    """The lines of -Xlog on a shared standard output, and the rest. Only a line's start counts."""
    found = re.split(_UNIFIED_GC_LINE, b"\n" + lines)
    return b"".join(found[1::2])[1:] + b"\n" * (len(found) > 1), b"".join(found[::2])[1:]


def suppressed_messages(syslog_lines: bytes) -> int:
    """How many lines journald says it dropped, which would otherwise pass for a fall in load."""
    if b": Suppressed " not in syslog_lines:
        return 0
    return sum(map(int, re.findall(b"(?m)^" + _SYSLOG_HOST + _SUPPRESSED, syslog_lines)))
