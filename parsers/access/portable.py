"""The executor in Python: what the native scanner must match, and what runs without it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from lagscope.model.etimes import table_of
from lagscope.model.observations import SLOTS_PER_SECOND, SLOWEST_KEPT
from lagscope.parsers.access.fields import Counted, FieldReader
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns, fraction_ns
from lagscope.parsers.access.plan import (
    LONGEST_CONNECT_BYTES,
    LONGEST_REQUEST_BYTES,
    MOST_CLOSED_CONNECTIONS,
    MOST_CONNECTIONS,
    MOST_PENDING_REQUESTS,
    MOST_RECENT_STAMPS,
    RECENT_STAMPS_S,
    UNIT_WORDS,
    Action,
    Pick,
    Resolve,
    ScanPlan,
    Second,
    Unmatched,
)
from lagscope.parsers.access.vocabulary import ERROR, SERVER_ERROR, UNTIMED

_NS_PER_SLOT = NS_PER_S // SLOTS_PER_SECOND
_MOST_CACHED_ETIMES = 4096
_BATCH_BYTES = 1 << 17  # small enough for a batch's lines to stay in the processor's cache

# Epoch, whether the stamp has a fraction, outcome flags, and the operation.
Completed = tuple[int, bool, int, Pick]


class _OpenSecond:
    __slots__ = ("counts", "first", "slots", "slowest", "to_beat")

    def __init__(self, first: Pick) -> None:
        self.first = first
        self.counts: dict[tuple[int, int, int | None], int] = {}  # by kind, outcome and etime
        self.slots: list[int] | None = [0] * SLOTS_PER_SECOND
        self.slowest: list[Pick] = []
        self.to_beat = -1

    def keep(self, pick: Pick) -> None:
        self.slowest.append(pick)
        self.slowest.sort(key=lambda kept: kept[1] or 0, reverse=True)
        del self.slowest[SLOWEST_KEPT:]
        if len(self.slowest) == SLOWEST_KEPT:
            self.to_beat = self.slowest[-1][1] or 0

    def closed(self, epoch: int) -> Second:
        totals: dict[int, tuple[Counter[int], dict[int, int]]] = {}
        for (kind, outcome, etime_ns), count in self.counts.items():
            if kind not in totals:
                totals[kind] = Counter(), {}
            outcomes, etimes = totals[kind]
            outcomes[outcome] += count
            if etime_ns is not None:
                etimes[etime_ns] = etimes.get(etime_ns, 0) + count
        kinds = [
            (
                kind,
                outcomes.total(),
                sum(count for outcome, count in outcomes.items() if outcome & ERROR),
                sum(count for outcome, count in outcomes.items() if outcome & SERVER_ERROR),
                table_of(etimes),
            )
            for kind, (outcomes, etimes) in sorted(totals.items())
        ]
        return epoch, kinds, tuple(self.slots or ()), self.slowest, self.first


class PortableExecutor:
    def __init__(
        self,
        plan: ScanPlan,
        reader: FieldReader,
        accepts: Callable[[int, Pick], bool] | None = None,
    ) -> None:
        self.forgotten = 0
        self._kind_of = plan.vocabulary.spellings.get
        self._wanted_kinds = plan.wanted_kinds
        self._outcome_of = plan.vocabulary.outcomes.get
        self._other_outcome = plan.vocabulary.other_outcome
        self._etime_of = lru_cache(_MOST_CACHED_ETIMES)(
            partial(duration_ns, nanosecond_fraction=plan.format.nanosecond_fraction)
        )
        self._shift_ns = plan.shift_ns
        self._hex_fraction = plan.format.hex_fraction
        self._actions = plan.actions
        self._reader = reader
        self._accepts = accepts
        self._seconds: dict[int, _OpenSecond] = {}
        self._stamps: dict[bytes, int] = {}
        self._stamps_around = 0
        self._requests: dict[Counted, bytes] = {}
        self._persistent: dict[Counted, bool] = {}
        self._connects: dict[bytes, bytes] = {}
        self._closed: dict[bytes, bytes] = {}

    def set_unit(self, unit_ns: int) -> None:
        self._actions = tuple(action._replace(unit_ns=unit_ns) for action in self._actions)

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None:
        completed: Iterable[Completed] = self.completed(lines, resolve, unmatched)
        if accepts := self._accepts:
            completed = (each for each in completed if accepts(each[0], each[3]))
        seconds = self._seconds
        for epoch, has_fraction, outcome, pick in completed:
            second = seconds.get(epoch)
            if second is None:
                second = seconds[epoch] = _OpenSecond(pick)
            etime_ns = pick[1]
            key, counts = (pick[2], outcome, etime_ns), second.counts
            counts[key] = counts.get(key, 0) + 1
            if not has_fraction:
                second.slots = None
            elif second.slots:
                second.slots[pick[0] // _NS_PER_SLOT] += 1
            if etime_ns is not None and etime_ns > second.to_beat:
                second.keep(pick)

    def drain(self, held_from: int, held_to: int) -> list[Second]:
        ready = sorted(epoch for epoch in self._seconds if not held_from <= epoch < held_to)
        return [self._seconds.pop(epoch).closed(epoch) for epoch in ready]

    def completed(
        self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched
    ) -> Iterator[Completed]:
        """Every wanted result in these lines, paired."""
        stamps, actions, requests = self._stamps, self._actions, self._requests
        for batch in _batches(bytes(lines)):
            for line, found in zip(batch, self._reader.counted(batch), strict=True):
                if found:
                    rule, fields = found
                    stamp = fields[0] + fields[2] if fields[2] else fields[0]
                    epoch = stamps.get(stamp) or self._resolved(stamp, resolve)
                if not found or epoch is None:
                    yield from self._in_place_of(line, resolve, unmatched)
                elif (action := actions[rule]).role == "result":
                    if result := self._result(action, fields, line, epoch):
                        yield result
                elif fields[7] is None:
                    continue
                elif action.role == "request":
                    requests[fields[7:9]] = line[:LONGEST_REQUEST_BYTES]
                    if action.untimed or fields[9] is not None or self._persistent:
                        self._note_persistence(action, fields)
                    if len(requests) > MOST_PENDING_REQUESTS:
                        self.forgotten += _trimmed(requests, MOST_PENDING_REQUESTS)
                else:
                    self._note_connection(action, fields[7], line)

    def _in_place_of(
        self, line: bytes, resolve: Resolve, unmatched: Unmatched
    ) -> Iterator[Completed]:
        if line and (repeated := unmatched(line)):
            for _ in range(repeated[1]):
                yield from self.completed(repeated[0], resolve, lambda _: None)

    def _resolved(self, stamp: bytes | None, resolve: Resolve) -> int | None:
        epoch = resolve(stamp) if stamp else None
        if stamp and epoch is not None:
            moved = abs(epoch - self._stamps_around) > RECENT_STAMPS_S
            if moved or len(self._stamps) >= MOST_RECENT_STAMPS:
                self._stamps.clear()
                self._stamps_around = epoch
            self._stamps[stamp] = epoch
        return epoch

    def _note_persistence(self, action: Action, fields: Counted) -> None:
        if action.untimed or fields[9] is not None:
            self._persistent[fields[7:9]] = True
            self.forgotten += _trimmed(self._persistent, MOST_PENDING_REQUESTS)
        else:
            self._persistent.pop(fields[7:9], None)

    def _note_connection(self, action: Action, conn: bytes, line: bytes) -> None:
        if action.role == "connect":
            self._connects[conn] = line[:LONGEST_CONNECT_BYTES]
            self.forgotten += _trimmed(self._connects, MOST_CONNECTIONS)
        elif action.role == "disconnect" and conn in self._connects:
            self._closed[conn] = self._connects.pop(conn)
            _trimmed(self._closed, MOST_CLOSED_CONNECTIONS)

    def _result(self, action: Action, fields: Counted, line: bytes, epoch: int) -> Completed | None:
        _, fraction, _, kind_text, result, etime, unit, conn, op, untimed = fields
        request = self._requests.pop((conn, op), None)
        persistent = self._persistent and self._persistent.pop((conn, op), False)
        kind = self._kind_of(kind_text) or self._kind_of((kind_text or b"").partition(b" ")[0], 0)
        if not self._wanted_kinds[kind]:
            return None
        outcome = self._outcome_of(result, self._other_outcome) if result else 0
        unit_ns = UNIT_WORDS.get(unit, action.unit_ns) if unit else action.unit_ns
        etime_ns = self._etime_of(etime, unit_ns) if etime else None
        offset_ns = self._shift_ns
        if fraction:
            offset_ns += fraction_ns(fraction, self._hex_fraction)
        if action.stamps_start and etime_ns:
            offset_ns += etime_ns
        if offset_ns >= NS_PER_S:
            epoch += offset_ns // NS_PER_S
            offset_ns %= NS_PER_S
        if persistent or outcome & UNTIMED or untimed is not None or action.untimed:
            etime_ns = None
        connect = self._connects.get(conn) or self._closed.get(conn)
        return epoch, bool(fraction), outcome, (offset_ns, etime_ns, kind, line, request, connect)


def _trimmed(table: dict[Any, Any], cap: int) -> int:
    """Drops the older half of a table that has outgrown its cap, and says how many that was."""
    if len(table) <= cap:
        return 0
    for oldest in list(islice(table, cap // 2)):
        del table[oldest]
    return cap // 2


def split_lines(data: bytes) -> list[bytes]:
    """Lines without their LF or CRLF. Unlike `splitlines`, a lone CR stays inside its line."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    return data.split(b"\n")


def _batches(data: bytes) -> Iterator[list[bytes]]:
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _BATCH_BYTES) + 1 or len(data)
        yield split_lines(data[start:end])
        start = end
