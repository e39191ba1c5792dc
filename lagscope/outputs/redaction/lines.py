"""Raw lines, for a redacted dump."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Source
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access import AccessParser, detect_access, redact_line
from lagscope.parsers.protocol import LogContext

_SAMPLE_BYTES = 64 << 10
# A GC log is numbers and the JVM's own words, but for these.
_DECORATORS = re.compile(rb"(?:\[[^\[\]]*\])+")
_HOST_DECORATOR = re.compile(
    rb"(?<=\[)(?!(?:trace|debug|info|warning|error|gc|safepoint) *\])"
    rb"(?![\d.,]+(?:[mn]?s)? *\]|\d{4}-\d\d-\d\dT)[\w.-]+(?= *\])"
)
_PRIVATE_IN_GC_LOG = re.compile(
    rb"(?<![\w<)%\"])/[\w.]+/|[A-Za-z]:\\|-XX:|(?<!\w)-[DX][a-z]|vmarg|[Cc]ommand ?[Ll]ine"
    rb"|hostname|[a-z]{2,}\.[a-z]{2,}\.[a-z]|\d+\.\d+\.\d+\.\d+(?![\d.]*[+-])"
)
_THREAD_NAME = re.compile(
    rb"(?<= Stall \().*(?=\))|(?<=[Tt]hread \")[^\"]*|(?<=threadName=\")[^\"]*"
)


def redacted_lines(
    blocks: Iterable[bytes], source: Source, options: ReadOptions, stand_in: StandIns
) -> Iterator[bytes]:
    """For an access log or a GC log. An error log is free text, and cannot be redacted."""
    parser: AccessParser | None = None
    for block in blocks:
        if source.kind == "gc":
            yield b"".join(map(partial(_gc_line, stand_in=stand_in), BytesIO(block)))
            continue
        sample = block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None]
        parser = parser or detect_access(sample, LogContext(source.origin, options))
        log = parser or source.format
        yield b"".join(redact_line(log, line, stand_in) for line in BytesIO(block))


def _gc_line(line: bytes, stand_in: StandIns) -> bytes:
    def hidden(kind: str, text: bytes) -> bytes:
        return stand_in(kind, text.decode(errors="replace")).encode()

    decorators = found[0] if (found := _DECORATORS.match(line)) else b""
    body = line[len(decorators) :]
    if decorators.count(b"[") > 1:
        decorators = _HOST_DECORATOR.sub(lambda host: hidden("host", host[0]), decorators)
    body = _THREAD_NAME.sub(lambda name: hidden("text", name[0]), body)
    if _PRIVATE_IN_GC_LOG.search(decorators + body):
        stamps = b"" if _PRIVATE_IN_GC_LOG.search(decorators) else decorators
        return b"%s %s\n" % (stamps, hidden("text", line))
    return decorators + body
