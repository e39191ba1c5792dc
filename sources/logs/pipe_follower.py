"""Follows standard input, or a named pipe."""

from collections.abc import Callable

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.faults import unrecognised
from lagscope.sources.logs.file import ROTATED_KINDS
from lagscope.sources.logs.intake import Intake, Pacer
from lagscope.sources.logs.pipes import QUEUE_DEPTH, Spool, pipe_name, read_pipe
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.reporting import Reporter
from lagscope.sources.protocol import RawLog

_POLL_BYTES = 4 << 20
_IDLE_S = 5
_LIVE_S = 300  # a log that ends longer ago than this is an old one, not a quiet one


class PipeFollower:
    def __init__(self, given: Input, origin: Origin, wake: Callable[[], None], keep: bool) -> None:
        self.ended = False
        self._context = LogContext(origin, given.options, pipe_name(given.path), following=True)
        self._intake = Intake(self._context)
        self._pacer = Pacer()
        self._reporter = Reporter(Source(origin, "unknown", path=self._context.path))
        self._spool = Spool() if keep else None
        self._wake = wake
        self._is_idle = True
        self._is_live = False
        self._read_at = 0.0
        self._unpolled = 0
        self._reader = read_pipe(given.path, self._spool, self._on_chunk)

    @property
    def clock(self) -> float | None:
        return self._intake.parser.clock if self._intake.parser else None

    @property
    def behind(self) -> bool:
        return not self._pacer.is_empty or self._reader.waiting > QUEUE_DEPTH // 2

    @property
    def raw_logs(self) -> list[RawLog]:
        reporter, spool = self._reporter, self._spool
        if reporter.source.kind not in ROTATED_KINDS:
            return []
        return [
            RawFiles(
                lambda: reporter.source,
                lambda: spool.files(self._context) if spool else [],
                lambda: reporter.seen,
            )
        ]

    def poll(self, now: float) -> list[Observation]:
        """Raises UnusableInput if the pipe closes and nothing in it was recognised."""
        if self.ended:
            return []
        self._unpolled = 0
        parsed = self._take(now) if self._pacer.is_empty else []
        self._is_idle = now - self._read_at > _IDLE_S
        self.ended = self._reader.ended and self._pacer.is_empty
        parser = self._intake.parser
        if not parser:
            return self._without_parser(parsed)
        parsed += self._pacer.step(parser, now if self._is_live else None)
        if self._pacer.is_empty:
            self.ended = self._reader.ended
            parsed += parser.finish() if self.ended else parser.drain()
        self._is_live = self._is_live or abs(now - (self.clock or 0)) < _LIVE_S
        observations = self._reporter.report(parsed, parser.source, parser.gc_source)
        if self._is_live and not self.ended and not self.behind:
            observations += self._reporter.quiet_time(now)
        return observations

    def close(self) -> None:
        self._reader.close()

    def _on_chunk(self) -> None:
        """A busy pipe waits for the timer, unless the writer is about to be held up."""
        self._unpolled += 1
        if self._is_idle or self._unpolled == QUEUE_DEPTH - 2:
            self._is_idle = False
            self._wake()

    def _take(self, now: float) -> list[Observation]:
        intake, notes, taken = self._intake, [], 0
        while taken < _POLL_BYTES and (chunk := self._reader.take(0)):
            self._read_at = now
            taken += chunk.size + 1
            if chunk.trouble:
                notes.append(
                    Note(self._context.origin, "warning", chunk.warning(self._context.path))
                )
            if intake.parser:
                self._pacer.add(chunk, intake.parser)
            else:
                intake.feed(chunk)
        if not intake.parser and (held := intake.recognise()) and intake.parser:
            self._pacer.add(held, intake.parser)
        return [*notes, *intake.give_up_on_held()]

    def _without_parser(self, notes: list[Observation]) -> list[Observation]:
        name = self._context.path
        if self.ended:
            if self._intake.has_seen_text:
                raise UnusableInput(f"{name}: {unrecognised(self._context.options)}")
            raise UnusableInput(f"{name}: empty; pipe a log in")
        waiting = f"{name} has no line yet that is recognised"
        return self._reporter.report(notes, self._reporter.source._replace(waiting=waiting))
