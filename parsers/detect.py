"""Which kind of log this is, and inside which wrappers."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from io import BytesIO

from lagscope.model.observations import Note, Observation, Operation, Source
from lagscope.model.text import counted
from lagscope.parsers.encodings import Lines
from lagscope.parsers.protocol import MAX_LINE_BYTES, Detector, LogContext, Parser
from lagscope.parsers.wrappers import (
    PASTED,
    SYSLOG,
    PrettyJson,
    Wrapper,
    split_gc_lines,
    suppressed_messages,
    wrapper_of,
)

# In order, and imported only when reached.
_KINDS = ("databases", "access", "gc", "sysstat", "events", "series")
_MAX_WRAPPERS = 4
# These take their stamp or their zone from the syslog prefix.
_READ_SYSLOG_PREFIX = ("openldap", "haproxy")


class LogParser:
    """A parser together with whatever has to come off the lines before it sees them."""

    def __init__(
        self, parser: Parser, wrappers: Sequence[Wrapper], in_syslog: bool, gc: Parser | None
    ) -> None:
        """`gc` is for a JVM that logs its pauses to the same output as its requests."""
        self._gc = gc
        self._parser = parser
        self._wrappers = wrappers
        self._in_syslog = in_syslog
        self._unwrappers = [wrapper.unwrapper() for wrapper in wrappers]
        self._rereaders = [wrapper.unwrapper() for wrapper in wrappers]
        self._notes: list[Observation] = []
        source = parser.source
        access = source.format, source.etime_step_ms, source.stamps_start
        self._traits = source.kind, wrappers, access if source.kind == "access" else None

    @property
    def source(self) -> Source:
        return self._parser.source

    @property
    def clock(self) -> float | None:
        return self._parser.clock

    @property
    def gc_source(self) -> Source | None:
        return self._gc.source if self._gc else None

    def reads_like(self, other: "LogParser") -> bool:
        """Whether this parser can carry on where the other stopped."""
        return self._traits == other._traits

    def feed(self, lines: Lines, arrived: float | None = None) -> None:
        if self._wrappers or self._in_syslog:
            lines = bytes(lines)
            for wrapper, unwrap in zip(self._wrappers, self._unwrappers, strict=True):
                if wrapper is SYSLOG:
                    self._note_suppressed(lines)
                lines = unwrap(lines)
            if self._in_syslog and SYSLOG not in self._wrappers:
                self._note_suppressed(lines)
        if self._gc:
            gc_lines, lines = split_gc_lines(bytes(lines))
            if gc_lines:
                self._gc.feed(gc_lines, arrived)
        if lines:
            self._parser.feed(lines, arrived)

    @property
    def look_back_bytes(self) -> float:
        return getattr(self._parser, "look_back_bytes", 0)

    def remember(self, lines: Lines) -> None:
        """Learn connections from lines that come before those to be counted."""
        if learn := getattr(self._parser, "remember", None):
            learn(self.unwrapped(lines) if self._wrappers else lines)

    def skipped(self, too_long: int) -> None:
        if too_long:
            text = f"{counted(too_long, 'line')} over the limit of {MAX_LINE_BYTES >> 20} MiB"
            self._notes.append(Note(self.source.origin, "unread", text, lines=too_long))

    def drain(self, everything: bool = True) -> list[Observation]:
        pauses = self._gc.drain(everything) if self._gc else []
        return self._with_notes(self._parser.drain(everything) + pauses)

    def finish(self) -> list[Observation]:
        for unwrap in self._unwrappers:
            if isinstance(unwrap, PrettyJson) and (rest := unwrap.rest()):
                self._parser.feed(rest)
        return self._with_notes(self._parser.finish() + (self._gc.finish() if self._gc else []))

    def next_file(self, context: LogContext) -> None:
        """The lines to come are from the next file of the same log."""
        if announce := getattr(self._parser, "next_file", None):
            announce(context._replace(tail=self.unwrapped(context.tail)))

    def unwrapped(self, lines: Lines) -> bytes:
        """These lines as the server wrote them. Changes no state."""
        return _unwrapped(bytes(lines), self._wrappers)

    def unwrapped_in_turn(self, lines: Lines) -> bytes:
        """As `unwrapped`, but a record may have begun in the lines of the call before."""
        for unwrap in self._rereaders:
            lines = unwrap(bytes(lines))
        return bytes(lines)

    def time_of(self, line: bytes) -> float | None:
        """Of one unwrapped line."""
        return self._parser.time_of(line)

    def times(self, lines: Lines, count: int, *, last: bool = False) -> list[float]:
        """The times of the first, or the last, `count` lines that have one. Changes no state."""
        each = BytesIO(self.unwrapped(lines)).readlines()
        times: list[float] = []
        for line in reversed(each) if last else each:
            if (time := self.time_of(line)) is not None:
                times.append(time)
                if len(times) == count:
                    break
        return times

    def operations(self, lines: Lines) -> Iterator[Operation]:
        """Of unwrapped lines. Only an access log has any."""
        if paired := getattr(self._parser, "operations", None):
            yield from paired(lines)

    def _note_suppressed(self, lines: bytes) -> None:
        if count := suppressed_messages(lines):
            text = (
                f"journald dropped {counted(count, 'message')}, so counts may be too low: "
                "raise RateLimitBurst in journald.conf"
            )
            self._notes.append(Note(self.source.origin, "warning", text, self.clock))

    def _with_notes(self, observations: list[Observation]) -> list[Observation]:
        notes, self._notes = self._notes, []
        return observations + notes


def detect_log(sample: bytes, context: LogContext) -> LogParser | None:
    """A parser that has consumed nothing, for the log that these whole lines come from."""
    wrappers: tuple[Wrapper, ...] = ()
    layers = [(wrappers, sample)]
    while len(wrappers) < _MAX_WRAPPERS and (wrapper := wrapper_of(sample)):
        if wrapper.is_last_resort and _is_timed(sample, context):
            break
        wrappers, sample = (*wrappers, wrapper), wrapper.unwrapper()(sample)
        layers.append((wrappers, sample))
    for kind in ("databases", "events") if context.options.format == "events" else _KINDS:
        if kind not in ("databases", "access", "gc"):
            layers = [each for each in layers if not any(one.is_last_resort for one in each[0])]
        if found := _innermost(_detector(kind), layers, context):
            parser, removed = found
            shift_s = context.options.shift_s
            if kind == "access" and shift_s % 1 and parser.source.stamp_step_s >= 1:
                # Shifted by -0.1 s, a stamp of whole seconds would move into the second before.
                options = context.options._replace(shift_s=round(shift_s))
                return detect_log(layers[0][1], context._replace(options=options))
            if kind in ("gc", "databases", "events") and PASTED.start in sample:
                removed = (*removed, PASTED)  # it was copied from a web page
            gc = _gc_beside(sample, context, removed) if kind == "access" else None
            return LogParser(parser, removed, SYSLOG in wrappers, gc)
    return None


def _detector(kind: str) -> Detector:
    detector: Detector = getattr(import_module(f"lagscope.parsers.{kind}"), f"detect_{kind}")
    return detector


def _is_timed(sample: bytes, context: LogContext) -> bool:
    from lagscope.parsers.access import detect_access
    from lagscope.parsers.access.declaration import STANDS_IN

    parser = detect_access(sample, context._replace(head=b""))
    if parser is None or any(STANDS_IN in rule.assumption for rule in parser.format.rules):
        return False
    return parser.source.etime_step_ms is not None


def _gc_beside(sample: bytes, context: LogContext, removed: Sequence[Wrapper]) -> Parser | None:
    gc_lines = split_gc_lines(sample)[0]
    if not gc_lines:
        return None
    origin = context.origin._replace(source=f"{context.origin.source} (gc)")
    tail = split_gc_lines(_unwrapped(context.tail, removed))[0]
    return _detector("gc")(gc_lines, context._replace(origin=origin, tail=tail))


def _innermost(
    detect: Detector, layers: list[tuple[tuple[Wrapper, ...], bytes]], context: LogContext
) -> tuple[Parser, tuple[Wrapper, ...]] | None:
    """From the inside out, because a lenient parser may take a prefix for one of its fields."""
    found = None
    for removed, lines in reversed(layers):
        if found and found[1][-1:] != (SYSLOG,):
            break
        parser = detect(lines, context._replace(tail=_unwrapped(context.tail, removed)))
        if parser and (not found or _reads_syslog_prefix(parser.source)):
            found = parser, removed
    return found


def _reads_syslog_prefix(source: Source) -> bool:
    return source.format in _READ_SYSLOG_PREFIX and not source.declaration


def _unwrapped(lines: bytes, wrappers: Sequence[Wrapper]) -> bytes:
    for wrapper in wrappers:
        lines = wrapper.unwrapper()(lines)
    return lines
