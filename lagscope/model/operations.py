"""What an access log tells: single operations, and their counts for one second.

A shape is a request without its values: `GET /api/users/?`, `SEARCH (uid=?)`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from lagscope.model.etimes import EtimeTable

SLOTS_PER_SECOND = 10
SLOWEST_KEPT = 5
OTHER_SHAPE = "other"  # stands for every shape that came after the table of shapes was full


class Origin(NamedTuple):
    server: str
    source: str  # one name for a log and all its rotated files, unique within the server


class Operation(NamedTuple):
    """One completed client operation. None means that the log did not say."""

    end: float
    etime_ns: int | None
    kind: str  # SEARCH, BIND, MODIFY, ... or the HTTP method
    line: str  # the result line
    result: int | None = None  # LDAP result code or HTTP status
    request_line: str | None = None  # where the request has a line of its own
    request: str | None = None  # what was asked, for people: `SEARCH base="..." filter="..."`
    client: str | None = None  # address without port
    connection: str | None = None
    target: str | None = None  # base or entry DN; URL path without the query
    shape: str | None = None
    queue_ns: int | None = None
    unindexed: bool = False
    backend: str | None = None  # after a retry, the attempt that took longest
    failed_backend: str | None = None  # after a retry, the first attempt
    upstream_ns: int | None = None  # all attempts together, as are the next two
    connect_ns: int | None = None
    header_ns: int | None = None  # until the back end's first byte
    sent_bytes: int | None = None
    user: str | None = None  # the bind DN or HTTP user
    host: str | None = None  # the virtual host
    notes: str | None = None  # the server's own remarks, such as `unindexed`
    queue_outside: bool = False  # `etime_ns` leaves out `queue_ns`
    server_error: bool = False

    @property
    def response_ns(self) -> int | None:
        """How long the client waited, as far as the log knows."""
        if self.etime_ns is None or not self.queue_outside:
            return self.etime_ns
        return self.etime_ns + (self.queue_ns or 0)


class KindTally(NamedTuple):
    ops: int
    errors: int
    server_errors: int
    etimes: EtimeTable  # without persistent searches and WebSockets


class Cell(NamedTuple):
    """The operations of one second that share the first five fields and have the same timers."""

    kind: str
    shape: str | None  # None only where the log is grouped by a key that it does not give
    result: int | None
    backend: str | None
    failed_backend: str | None
    ops: int
    errors: int
    server_errors: int
    etimes: EtimeTable
    upstream_ns: int | None = None  # each timer is a sum over all `ops`
    connect_ns: int | None = None
    queue_ns: int | None = None


class Tally(NamedTuple):
    """Operations that completed in one second. Tallies of the same second add up."""

    origin: Origin
    epoch: int
    kinds: Mapping[str, KindTally]
    slots: tuple[int, ...]  # completions per 100 ms; empty when stamps are whole seconds
    slowest: tuple[Operation, ...]  # up to SLOWEST_KEPT, slowest first, ties in file order
    first: Operation | None = None  # the first in the file: a fair sample of ordinary traffic
    cells: tuple[Cell, ...] = ()  # the same operations as `kinds`; none in format 1 recordings
    examples: tuple[Operation, ...] = ()  # each shape's slowest server error, and slowest other
    slot_edges: tuple[int, ...] = ()  # the millisecond of each slot's first and last completion


class Renaming(NamedTuple):
    """Shapes that were handed out earlier and have since been folded into a more general one."""

    origin: Origin
    shapes: Mapping[str, str]  # old name to new
