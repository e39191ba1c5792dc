"""The executor in Python: what the native scanner must match, and what runs without it."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from lagscope.model.blocks import Block, BlockBuilder, LazyOperations
from lagscope.model.operations import OTHER_SHAPE
from lagscope.model.where import TEXT_FIELDS
from lagscope.parsers.access.describe import Describer
from lagscope.parsers.access.fields import Counted, FieldReader, compiled
from lagscope.parsers.access.names import (
    LONGEST_TEXT_BYTES,
    Names,
    backends_of,
    group_name,
    result_code,
)
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns, fraction_ns
from lagscope.parsers.access.open_second import NO_WAITS, OpenSecond, Outcome, Waits
from lagscope.parsers.access.plan import (
    ANONYMOUS,
    LONGEST_REQUEST_BYTES,
    MOST_CLOSED_CONNECTIONS,
    MOST_CONNECTIONS,
    MOST_PENDING_REQUESTS,
    MOST_RECENT_STAMPS,
    RECENT_STAMPS_S,
    UNIT_WORDS,
    Action,
    Fold,
    Pick,
    Resolve,
    ScanPlan,
    Unmatched,
    User,
)
from lagscope.parsers.access.shapes import (
    REFUSALS,
    Routes,
    own_shapes_pattern,
    path_of,
    without_plain_values,
)
from lagscope.parsers.access.vocabulary import ERROR, UNTIMED

_MOST_CACHED = 4096
_BATCH_BYTES = 1 << 17  # small enough for a batch's lines to stay in the processor's cache

_Request = tuple[bytes | None, str | None, bytes, bool]  # line, subject, back end, is persistent
_NO_REQUEST: _Request = (None, None, b"", False)
_new_pick: Callable[[tuple[Any, ...]], Pick] = partial(tuple.__new__, Pick)
_NO_CONNECTION: tuple[bytes, User] = (b"", b"")  # client, user


class PortableExecutor:
    def __init__(self, plan: ScanPlan, reader: FieldReader, describer: Describer) -> None:
        self.forgotten = 0
        self._plan = plan
        self._protocol = plan.format.protocol
        self._reader = reader
        self._describer = describer
        self._actions = plan.actions
        self._names = Names(plan.format)
        self._routes = Routes()
        self._own_shapes = compiled(own_shapes_pattern(plan.shapes)) if plan.shapes else None
        self._folds: list[Fold] = []
        cached = lru_cache(_MOST_CACHED)
        repairs = plan.format.nanosecond_fraction
        self._etime_of = cached(partial(duration_ns, nanosecond_fraction=repairs))
        self._timer_of = cached(duration_ns)
        self._meaning_of = cached(self._meaning)
        self._backend_of = cached(self._names.backend)
        self._subject_of = cached(self._names.subject)
        self._waits_of = cached(self._waits)
        self._shape_of = cached(self._names.shape)
        self._seconds: dict[int, OpenSecond] = {}
        self._stamps: dict[bytes, int] = {}
        self._stamps_around = 0
        self._requests: dict[Counted, _Request] = {}
        self._connections: dict[bytes, tuple[bytes, User]] = {}
        self._closed: dict[bytes, tuple[bytes, User]] = {}

    def set_unit(self, unit_ns: int) -> None:
        self._actions = tuple(action._replace(unit_ns=unit_ns) for action in self._actions)

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None:
        key, seconds = self._plan.group_by, self._seconds
        for pick, outcome in self.completed(lines, resolve, unmatched):
            if key:
                value = getattr(self._describer.operation(pick), TEXT_FIELDS[key])
                pick = pick._replace(shape=self._names.capped("group", group_name(value)))
            if (second := seconds.get(pick[0])) is None:
                second = seconds[pick[0]] = OpenSecond(pick, self._plan.format.queue_outside)
            second.count(pick, outcome)

    def remember(self, lines: bytes | memoryview) -> None:
        for batch in _batches(bytes(lines)):
            for line, found in zip(batch, self._reader.scanned(batch), strict=True):
                if found and found[1][0] is not None:
                    if (action := self._actions[found[0]]).role == "result":
                        self._result(action, found[1], line, 0, hits=1)
                    else:
                        self._pair(action, found[1], line, hits=1)

    def drain(self, held_from: int, held_to: int) -> tuple[list[Block], list[Fold]]:
        builder = BlockBuilder()
        picks: list[Pick] = []
        for epoch in sorted(epoch for epoch in self._seconds if not held_from <= epoch < held_to):
            picks += self._seconds.pop(epoch).close(builder, self._plan.vocabulary.kinds)
        describe = self._describer.operation
        examples = LazyOperations(lambda at: describe(picks[at]), range(len(picks)))
        block = builder.block(self._plan.origin, examples, self._plan.format.queue_outside)
        folds, self._folds = self._folds, []
        return [block] if picks else [], folds

    def completed(
        self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched
    ) -> Iterator[tuple[Pick, Outcome]]:
        """Every wanted result in these lines, paired."""
        plan, stamps, actions = self._plan, self._stamps, self._actions
        hits = int(not plan.learns_ahead)
        takes_all = all(plan.wanted_kinds) and not (plan.where or plan.has_window)
        for batch in _batches(bytes(lines)):
            for line, found in zip(batch, self._reader.scanned(batch), strict=True):
                if found:
                    rule, fields = found
                    stamp = fields[0] + fields[2] if fields[2] else fields[0]
                    epoch = stamps.get(stamp) or self._resolved(stamp, resolve)
                if not found or epoch is None:
                    yield from self._in_place_of(line, resolve, unmatched)
                elif (action := actions[rule]).role == "result":
                    result = self._result(action, fields, line, epoch, hits)
                    if takes_all or self._is_wanted(result[0]):
                        yield result
                else:
                    self._pair(action, fields, line, hits)

    def _is_wanted(self, pick: Pick) -> bool:
        plan = self._plan
        if not (plan.wanted_kinds[pick.kind] and plan.start <= pick[:2] < plan.end):
            return False
        return plan.where is None or plan.where.matches(self._describer.operation(pick))

    def _in_place_of(
        self, line: bytes, resolve: Resolve, unmatched: Unmatched
    ) -> Iterator[tuple[Pick, Outcome]]:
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

    def _pair(self, action: Action, fields: Counted, line: bytes, hits: int) -> None:
        key = conn, _ = fields[7], fields[8]
        if conn is None:
            return
        if action.role == "request":
            subject, untimed = self._subject(fields, False, hits), fields[9] is not None
            request = line[:LONGEST_REQUEST_BYTES], subject, b"", action.untimed or untimed
            self._requests[key] = request
            if len(self._requests) > MOST_PENDING_REQUESTS:
                self.forgotten += _trimmed(self._requests, MOST_PENDING_REQUESTS)
        elif action.role == "forward" and key in self._requests:
            asked, subject, _, untimed = self._requests[key]
            self._requests[key] = asked, subject, (fields[12] or b"")[:LONGEST_TEXT_BYTES], untimed
        elif action.role == "connect":
            self._connect(conn, self._describer.client(line), ANONYMOUS * self._plan.has_binds)
        elif action.role == "disconnect" and conn in self._connections:
            self._closed[conn] = self._connections.pop(conn)
            _trimmed(self._closed, MOST_CLOSED_CONNECTIONS)

    def _connect(self, conn: bytes, client: bytes, user: User) -> None:
        self._connections[conn] = client[:LONGEST_TEXT_BYTES], user
        self.forgotten += _trimmed(self._connections, MOST_CONNECTIONS)

    def _result(
        self, action: Action, fields: Counted, line: bytes, epoch: int, hits: int
    ) -> tuple[Pick, Outcome]:
        plan = self._plan
        (
            _, fraction, _, kind_text, result, etime, unit, conn, op, untimed,
            request, target, addresses, upstream, connect, queue,
        ) = fields  # fmt: skip
        asked, connection = _NO_REQUEST, _NO_CONNECTION
        if conn is not None:
            asked = self._requests.pop((conn, op), asked)
            connection = self._connections.get(conn) or self._closed.get(conn, connection)
        request_line, subject, forwarded, persistent = asked
        client, user = connection
        kind, kind_name, flags, code = self._meaning_of(kind_text, result)
        _, is_untimed, unit_ns, stamps_start = action
        if unit:
            unit_ns = UNIT_WORDS.get(unit, unit_ns)
        etime_ns = self._etime_of(etime, unit_ns) if etime else None
        offset_ns = plan.shift_ns
        if fraction:
            offset_ns += fraction_ns(fraction, plan.format.hex_fraction)
        if stamps_start and etime_ns:
            offset_ns += etime_ns
        if offset_ns >= NS_PER_S:
            epoch, offset_ns = epoch + offset_ns // NS_PER_S, offset_ns % NS_PER_S
        if persistent or flags & UNTIMED or untimed is not None or is_untimed:
            etime_ns = None
        if request or target:
            subject = self._subject(fields, code in REFUSALS, hits) or subject
        shape = self._shape_of(kind_name, subject)
        is_bind = kind_name == "BIND" and conn is not None and plan.has_binds
        if is_bind and (conn in self._connections or conn not in self._closed):
            lines = line[:LONGEST_REQUEST_BYTES], request_line
            self._connect(conn, client, ANONYMOUS if flags & ERROR else lines)
        pick = _new_pick(
            (
                epoch,
                offset_ns,
                etime_ns,
                kind,
                flags,
                shape,
                line,
                request_line,
                client,
                user,
                forwarded,
            )
        )
        waits = NO_WAITS
        if addresses or forwarded or upstream or connect or queue:
            waits = self._waits_of(addresses or forwarded, upstream, connect, queue, unit_ns)
        return pick, (bool(fraction), code, waits)

    def _meaning(
        self, kind_text: bytes | None, result: bytes | None
    ) -> tuple[int, str, int, int | None]:
        """The kind and its name, the outcome's flags and the result's code."""
        words, text = self._plan.vocabulary, kind_text or b""
        kind = words.spellings.get(text) or words.spellings.get(text.partition(b" ")[0], 0)
        flags = words.outcomes.get(result, words.other_outcome) if result else 0
        return kind, words.kinds[kind], flags, result_code(result)

    def _waits(
        self,
        addresses: bytes,
        upstream: bytes | None,
        connect: bytes | None,
        queue: bytes | None,
        unit_ns: int,
    ) -> Waits:
        backend = failed = None
        if addresses:
            chosen, first = backends_of(addresses, upstream)
            backend, failed = self._backend_of(chosen), self._backend_of(first) if first else None
        units, timer_of = self._plan.timer_units, self._timer_of
        upstream_ns = timer_of(upstream, units.get("upstream", unit_ns)) if upstream else None
        connect_ns = timer_of(connect, units.get("connect", unit_ns)) if connect else None
        queue_ns = timer_of(queue, units.get("queue", unit_ns)) if queue else None
        lacks = (upstream_ns is None) + 2 * (connect_ns is None) + 4 * (queue_ns is None)
        return backend, failed, upstream_ns, connect_ns, queue_ns, lacks

    def _subject(self, fields: Counted, refused: bool, hits: int) -> str | None:
        """The line's shape without its kind, if it says what was asked."""
        request, asked = fields[10], fields[11]
        if (protocol := self._protocol) != "http":
            if asked and protocol == "ldap":
                asked = without_plain_values(asked)
            return self._subject_of(asked) if asked else None
        path = path_of((asked or b"") if request is None else request.partition(b" ")[2])
        if not path:
            return None
        if self._own_shapes and (own := self._own_shapes.match(path)):
            return self._plan.shapes[(own.lastindex or 1) - 1]
        route = self._routes.route(path, refused, hits)
        if self._routes.folded:
            self._rename()
        return OTHER_SHAPE if route is None else self._subject_of(route)

    def _rename(self) -> None:
        folded, self._routes.folded = self._routes.folded, {}
        subject = self._names.subject
        routes = {subject(old) or "": subject(new) or "" for old, new in folded.items()}
        if not self._plan.group_by:
            self._folds.append(routes)
            kinds = self._plan.vocabulary.kinds
            shapes = {f"{k} {old}": f"{k} {new}" for k in kinds for old, new in routes.items()}
            for second in self._seconds.values():
                second.rename(shapes)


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
