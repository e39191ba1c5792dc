"""A format and the user's options, reduced to what an executor needs; and the executors' interface.

Both executors do the same thing for each line, in file order:

1. Find the first rule that matches. With none, or no readable stamp, ask `unmatched` about it.
2. Have the stamp resolved, unless it is among the recent ones.
3. Remember a request under its connection and operation, and a connection's client and user.
4. Give a result its shape, and test it against the window and the condition.
5. Count it in a cell of the second in which it completed. Keep its lines if it is that second's
   first, among its slowest, or the slowest of its shape.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from lagscope.model.blocks import Block
from lagscope.model.inputs import ALL_TIME, GroupKey, ReadOptions
from lagscope.model.operations import Origin
from lagscope.model.where import Where
from lagscope.parsers.access.declaration import UNIT_NS, Format, Role
from lagscope.parsers.access.numbers import NS_PER_S
from lagscope.parsers.access.vocabulary import VOCABULARIES, Vocabulary

# Past a cap, the older half is forgotten: those operations still count, without their details.
MOST_PENDING_REQUESTS = 20_000
MOST_CONNECTIONS = 100_000
MOST_CLOSED_CONNECTIONS = 4096  # a client that gives up leaves before its result is logged
LONGEST_REQUEST_BYTES = 8192
MOST_CELLS = 2048  # in one second; further ones do not tell back ends apart
# Stamps are resolved anew once the log has moved this far, as an hour or a year may repeat.
RECENT_STAMPS_S = 300
MOST_RECENT_STAMPS = 4096

UNIT_WORDS: Mapping[bytes, int] = {
    b"SECONDS": 10**9,
    b"MILLISECONDS": 10**6,
    b"MICROSECONDS": 10**3,
    b"NANOSECONDS": 1,
    "µs".encode(): 10**3,
    **{unit.encode(): ns for unit, ns in UNIT_NS.items()},
}
ANONYMOUS = b"anonymous"  # the user of a connection that has not bound
_NO_ORIGIN = Origin("", "")
_FARTHEST_S = 2**62


class Action(NamedTuple):
    """What to do with a line that a rule matched."""

    role: Role
    untimed: bool
    unit_ns: int
    stamps_start: bool


class ScanPlan(NamedTuple):
    format: Format
    actions: tuple[Action, ...]  # one for each rule
    vocabulary: Vocabulary
    wanted_kinds: tuple[bool, ...]
    shift_ns: int  # the part of the shift below a second
    timer_units: Mapping[str, int]  # in nanoseconds, where it is not the etime's
    origin: Origin
    where: Where | None  # None also where `wanted_kinds` says it all
    start: tuple[int, int]  # the window, in seconds and nanoseconds
    end: tuple[int, int]
    shapes: tuple[str, ...]
    group_by: GroupKey | None  # None: by shape
    has_binds: bool  # connections have a user
    learns_ahead: bool  # each chunk's routes are learnt before it is counted
    only_totals: bool
    has_window: bool


def plan_for(declared: Format, options: ReadOptions, origin: Origin = _NO_ORIGIN) -> ScanPlan:
    actions = []
    for rule in declared.rules:
        start = declared.stamps_start if rule.stamps_start is None else rule.stamps_start
        unit = options.etime_unit or rule.unit or declared.unit
        if options.stamp:
            start = options.stamp == "start"
        actions.append(Action(rule.role, rule.untimed, UNIT_NS[unit], start))
    vocabulary, where = VOCABULARIES[declared.protocol], options.where
    wanted = tuple(where is None or where.matches_kind(kind) for kind in vocabulary.kinds)
    shift_ns = round(options.shift_s * NS_PER_S) % NS_PER_S
    has_connections = any(rule.role == "disconnect" for rule in declared.rules)
    is_http = declared.protocol == "http"
    return ScanPlan(
        declared,
        tuple(actions),
        vocabulary,
        wanted,
        shift_ns,
        {name: UNIT_NS[unit] for name, unit in declared.units.items()},
        origin,
        None if where is None or where.only_kinds else where,
        _moment(options.window.start),
        _moment(options.window.end),
        options.shapes if is_http else (),
        None if options.group_by == "shape" else options.group_by,
        has_binds=has_connections and declared.protocol == "ldap",
        # Without this, a condition on `/posts/?` would miss the requests from before that segment
        # was folded.
        learns_ahead=is_http and where is not None and "shape" in where.attributes,
        only_totals=options.only_totals,
        has_window=options.window != ALL_TIME,
    )


def _moment(time: float) -> tuple[int, int]:
    """Rounded to the microsecond, which is all that a float can hold."""
    seconds, microseconds = divmod(round(max(-_FARTHEST_S, min(time, _FARTHEST_S)) * 10**6), 10**6)
    return seconds, microseconds * 1000


# A name, or the result and request lines of the bind, from which it is read if it is ever needed.
User = bytes | tuple[bytes, bytes | None]


class Pick(NamedTuple):
    """An operation before it is described: its lines, and what only the executor knows."""

    epoch: int
    offset_ns: int
    etime_ns: int | None
    kind: int
    outcome: int
    shape: str | None
    line: bytes
    request_line: bytes | None
    client: bytes  # this and the user are its connection's; empty if unknown
    user: User
    backend: bytes  # from a `forward` line


Fold = Mapping[str, str]  # routes that were folded, to the route that now takes them

# The text of a stamp without its fraction, to its epoch.
Resolve = Callable[[bytes], int | None]
# A line that could not be read. The answer may be another line, and how often to count it.
Unmatched = Callable[[bytes], tuple[bytes, int] | None]


class Executor(Protocol):
    @property
    def forgotten(self) -> int:
        """How many pending requests and open connections were dropped at a cap."""

    def set_unit(self, unit_ns: int) -> None:
        """Read every etime from here on in this unit."""

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None: ...

    def remember(self, lines: bytes | memoryview) -> None:
        """Take in requests, connections and routes, but count nothing."""

    def drain(self, held_from: int, held_to: int) -> tuple[list[Block], Sequence[Fold]]:
        """Hand out every second but those in this range, and the folds since the last call."""
