"""A format and the user's options, boiled down to what an executor needs, and its interface.

Both executors do the same thing for each line, in file order:

1. Find the first rule that matches. With none, or no readable stamp, ask `unmatched` about it.
2. Have the stamp resolved, unless it is among the recent ones.
3. Remember a request under its connection and operation, and a connect line under its connection.
4. Count a result in the second in which it completed, and keep it if it is that second's first or
   among its slowest, together with the lines remembered for it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from lagscope.model.etimes import EtimeTable
from lagscope.model.inputs import ReadOptions
from lagscope.parsers.access.declaration import UNIT_NS, Format, Role
from lagscope.parsers.access.numbers import NS_PER_S
from lagscope.parsers.access.vocabulary import VOCABULARIES, Vocabulary

# Past a cap, the older half is forgotten: those operations still count, without their details.
MOST_PENDING_REQUESTS = 20_000
MOST_CONNECTIONS = 100_000
MOST_CLOSED_CONNECTIONS = 4096  # a client that gives up leaves before its result is logged
LONGEST_REQUEST_BYTES = 8192
LONGEST_CONNECT_BYTES = 512
# Stamps are resolved anew once the log has moved this far, as an hour or a year may repeat.
RECENT_STAMPS_S = 300
MOST_RECENT_STAMPS = 4096

UNIT_WORDS: Mapping[bytes, int] = {
    b"SECONDS": 10**9,
    b"MILLISECONDS": 10**6,
    b"MICROSECONDS": 10**3,
    b"NANOSECONDS": 1,
}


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


def plan_for(declared: Format, options: ReadOptions) -> ScanPlan:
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
    return ScanPlan(declared, tuple(actions), vocabulary, wanted, shift_ns)


# Nanoseconds into its second, etime, kind, and its result, request and connect lines.
Pick = tuple[int, int | None, int, bytes, bytes | None, bytes | None]
# Kind, operations, errors, server errors, etimes.
KindCounts = tuple[int, int, int, int, EtimeTable]
# Epoch, counts, completions per 100 ms, the slowest, the first.
Second = tuple[int, Sequence[KindCounts], tuple[int, ...], Sequence[Pick], Pick]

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

    def drain(self, held_from: int, held_to: int) -> list[Second]:
        """Hand out every second but those in this range, in order of time."""
