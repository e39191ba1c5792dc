"""One access log: bytes through an executor, and out as observations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from math import floor, inf

from lagscope.model.observations import (
    Block,
    Coverage,
    Observation,
    Operation,
    Renaming,
    Source,
)
from lagscope.parsers.access.clock import LogClock
from lagscope.parsers.access.declaration import UNIT_NS, Format
from lagscope.parsers.access.describe import Describer
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.native import NativeExecutor, kernel_name, usable_threads
from lagscope.parsers.access.notices import Notices, repeated_line
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns, fraction_ns
from lagscope.parsers.access.plan import (
    MOST_CONNECTIONS,
    MOST_PENDING_REQUESTS,
    Executor,
    Fold,
    plan_for,
)
from lagscope.parsers.access.portable import PortableExecutor, split_lines
from lagscope.parsers.access.traits import Traits, UnitJudge, changed_unit
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader

_MOST_HELD_BYTES = 16 << 20  # while the unit of etime is undecided
_SAMPLE_LINES = 200
_LOOK_BACK_BYTES = 256 << 20  # where clients are only named, and no count depends on them
_PAST_A_CAP = (
    f"more than {MOST_PENDING_REQUESTS:,} unanswered requests or "
    f"{MOST_CONNECTIONS:,} open connections: the oldest are forgotten, so their results "
    "count, but show no request or client"
)
_CHANGED_UNIT = (
    "every etime in this second is far out of scale: if the server's unit was changed, "
    "read each part by itself with --from, --to and --etime-unit"
)


class AccessParser:
    def __init__(self, declared: Format, context: LogContext, sample: bytes = b"") -> None:
        self.format = declared
        self.reader = reader_for(declared)
        self._context = context
        self._plan = plan_for(declared, context.options, context.origin)
        self._shift_s = round(context.options.shift_s * NS_PER_S) // NS_PER_S
        self._stamps = self._stamp_reader()
        self._clock = LogClock()
        self._traits = Traits(self._plan, self.reader, context)
        self._describer = Describer(self._plan, self.reader)
        self._notices = Notices(context.origin, declared)
        self._pairing: tuple[PortableExecutor, StampReader] | None = None
        self._judge: UnitJudge | None = None
        self._held = bytearray()
        self._handed_out: set[str] = set()  # the names that a fold may have to change
        self._announced: Source | None = None
        self._covered: tuple[int, int] | None = None
        self._drained_clock: int | None = None
        self._study(split_lines(sample))

    @property
    def source(self) -> Source:
        return self._traits.source(self._stamps)

    @property
    def clock(self) -> float | None:
        return self._drained_clock

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        self._stamps.now = arrived
        if self._judge:
            unit_ns = self._judge.verdict_after(split_lines(bytes(lines)))
            if unit_ns is None and self._judge.values and len(self._held) < _MOST_HELD_BYTES:
                self._held += lines
                return
            if unit_ns or self._judge.values:
                self._settle_unit(unit_ns or self._judge.verdict())
        self._scan(lines)

    @property
    def look_back_bytes(self) -> float:
        """How much to `remember`. A connection's client and user are logged only at its start."""
        where, key = self._plan.where, self._plan.group_by
        wanted = {key, *(where.attributes if where else ())}
        if self._plan.has_binds and not wanted.isdisjoint(("client", "user")):
            return inf
        names_clients = self._plan.has_binds and self._context.options.names_clients
        return _LOOK_BACK_BYTES if names_clients else 0

    def remember(self, lines: bytes | memoryview) -> None:
        """Learn connections from lines that come before those to be counted."""
        self._executor.remember(lines)

    def drain(self, everything: bool = True) -> list[Observation]:
        if self._judge and self._judge.values and self._context.following:
            self._settle_unit(self._judge.verdict())  # a quiet server's next result may be far off
        if self._stamps.now is not None:
            self._clock.trust_if_near(self._stamps.now + self._shift_s)
        now = self._clock.doubted or self._clock.latest or 0
        blocks, folds = self._executor.drain(now, now if everything else now + 2)
        counted: list[Observation] = [*self._renamings(folds), *blocks]
        for block in blocks:
            self._look_at(block)
        if self._clock.latest is not None:
            self._drained_clock = self._clock.latest - (0 if everything else 1)
        if self._executor.forgotten:
            self._notices.warn_once(_PAST_A_CAP)
        coverage = self._coverage(everything)
        return [*self._news(), *counted, *coverage, *self._notices.drain(self._clock.latest)]

    def finish(self) -> list[Observation]:
        if self._judge and self._judge.values:
            self._settle_unit(self._judge.verdict())
        self._clock.finish()
        return self.drain()

    def time_of(self, line: bytes) -> float | None:
        found = self.reader.fields(line.removesuffix(b"\n").removesuffix(b"\r"))
        if not found:
            return None
        action, fields = self._describer.actions[found[0]], found[1]
        epoch = self._stamps.peek(fields.get("stamp", b"") + fields.get("zone", b""))
        if epoch is None:
            return None
        offset_ns = self._plan.shift_ns
        if fraction := fields.get("fraction"):
            offset_ns += fraction_ns(fraction, self.format.hex_fraction)
        if action.stamps_start:
            offset_ns += duration_ns(fields.get("etime", b""), action.unit_ns) or 0
        return epoch + self._shift_s + offset_ns / NS_PER_S

    def operations(self, lines: bytes | memoryview) -> Iterator[Operation]:
        """Every operation in these lines that `options.where` lets through, fully described.

        Requests and connections are remembered from call to call, apart from those of `feed`.
        """
        if self._judge:
            unit_ns = self._judge.verdict_after(split_lines(bytes(lines)))
            if unit_ns or self._judge.values:
                self._settle_unit(unit_ns or self._judge.verdict())
        if self._pairing is None:
            portable = PortableExecutor(self._plan, self.reader, self._describer)
            self._pairing = portable, self._stamp_reader()
        executor, stamps = self._pairing
        if self._traits.judged_unit_ns:
            executor.set_unit(self._traits.judged_unit_ns)
        if self._plan.learns_ahead:
            executor.remember(lines)

        def resolve(stamp: bytes) -> int | None:
            return None if (epoch := stamps.read(stamp)) is None else epoch + self._shift_s

        for pick, _ in executor.completed(lines, resolve, repeated_line):
            yield self._describer.operation(pick)

    def _stamp_reader(self) -> StampReader:
        options, modified = self._context.options, self._context.modified
        zone = options.log_tz or (UTC if self.format.utc else None)
        return StampReader(zone, options.year, modified, self.format.stamp_layout)

    @cached_property
    def _executor(self) -> Executor:
        """Made late, since a parser that only tells times needs none."""
        if kernel_name() == "native":
            # A followed log gets one thread, so as to leave the server's cores alone.
            threads = 1 if self._context.following else usable_threads()
            with suppress(ValueError):
                return NativeExecutor(self._plan, self._describer, threads)
        return PortableExecutor(self._plan, self.reader, self._describer)

    def _scan(self, lines: bytes | memoryview) -> None:
        if self._plan.learns_ahead:
            self._executor.remember(lines)
        self._executor.feed(lines, self._resolve, self._notices.unmatched)

    def _study(self, sample: list[bytes]) -> None:
        if self.format.unmarked_nanoseconds and not self._context.options.etime_unit:
            usual_ns = UNIT_NS[self.format.unit]
            if unit_ns := UnitJudge(self.reader, usual_ns).verdict_after(sample):
                self._settle_unit(unit_ns)
            else:
                self._judge = UnitJudge(self.reader, usual_ns)
        for line in sample[:_SAMPLE_LINES]:
            self._traits.learn(line)
        for line in sample[:_SAMPLE_LINES]:  # so that `time_of` knows the year the log begins in
            if found := self.reader.fields(line):
                self._stamps.read(found[1].get("stamp", b"") + found[1].get("zone", b""))
                break

    def _settle_unit(self, unit_ns: int) -> None:
        self._judge = None
        self._traits.judged_unit_ns = unit_ns
        self._executor.set_unit(unit_ns)
        actions = self._describer.actions
        self._describer.actions = tuple(action._replace(unit_ns=unit_ns) for action in actions)
        self._scan(bytes(self._held))
        self._held.clear()

    def _resolve(self, stamp: bytes) -> int | None:
        epoch = self._stamps.read(stamp)
        if epoch is None:
            return None
        epoch += self._shift_s
        self._clock.see(epoch)
        return epoch

    def _renamings(self, folds: Sequence[Fold]) -> Iterator[Renaming]:
        for routes in folds:
            parts = (shape.partition(" ") for shape in sorted(self._handed_out))
            shapes = {f"{k} {old}": f"{k} {routes[old]}" for k, _, old in parts if old in routes}
            if shapes:
                self._handed_out = self._handed_out - shapes.keys() | set(shapes.values())
                yield Renaming(self._context.origin, shapes)

    def _look_at(self, block: Block) -> None:
        """Keep this cheap: no Python code may run for each second."""
        if not self._plan.group_by:
            self._handed_out.update(block.names)
        if not self._traits.has_etime:
            etimes_ns = block.example_etimes_ns
            self._traits.learn(block.examples[etimes_ns.index(max(etimes_ns))].line.encode())
        if any(action.stamps_start for action in self._plan.actions):
            for at in block.places((self._clock.latest or 0) + 1, inf):
                kept = range(*block.seconds.examples_from[at : at + 2])
                if kept:
                    slowest = block.examples[max(kept, key=block.example_etimes_ns.__getitem__)]
                    began = floor(slowest.end - (slowest.etime_ns or 0) / NS_PER_S + 1e-6)
                    self._clock.see_ending(began, floor(slowest.end))
        if (unit_ns := self._traits.judged_unit_ns) and (at_s := changed_unit(block, unit_ns)):
            self._notices.warn_once(_CHANGED_UNIT, at_s)

    def _coverage(self, everything: bool) -> list[Coverage]:
        first, latest = self._clock.first, self._clock.latest
        if first is None or latest is None:
            return []
        reach = self._clock.reach()
        span = first, reach + 1 if everything else latest
        if span[0] >= span[1] or span == self._covered:
            return []
        self._covered = span
        return [Coverage(self._context.origin, *span)]

    def _news(self) -> list[Source]:
        source, announced = self.source, self._announced
        self._announced = source
        return [] if source == announced else [source]
