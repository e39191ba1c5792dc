"""Raw lines, for a redacted dump."""

from collections.abc import Iterable, Iterator
from io import BytesIO

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Source
from lagscope.outputs.redaction.gc_lines import redacted_gc_line
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access import AccessParser, detect_access
from lagscope.parsers.access.redact import redact_line
from lagscope.parsers.protocol import LogContext

_SAMPLE_BYTES = 64 << 10


def redacted_lines(
    blocks: Iterable[bytes], source: Source, options: ReadOptions, stand_in: StandIns
) -> Iterator[bytes]:
    """For an access log or a GC log. An error log is free text, and cannot be redacted."""
    parser: AccessParser | None = None
    for block in blocks:
        if source.kind == "gc":
            yield b"".join(redacted_gc_line(line, stand_in) for line in BytesIO(block))
            continue
        sample = block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None]
        parser = parser or detect_access(sample, LogContext(source.origin, options))
        log = parser or source.format
        yield b"".join(redact_line(log, line, stand_in) for line in BytesIO(block))
