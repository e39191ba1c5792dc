"""What the user asked to have read, and what they said about it."""

from collections.abc import Iterable
from datetime import tzinfo
from math import inf
from typing import Any, Literal, NamedTuple

from lagscope.model.observations import UNNAMED_SERVER
from lagscope.model.where import Where

STANDARD_INPUT = "-"

GroupKey = Literal["shape", "op", "client", "user", "status", "backend", "host", "base", "notes"]


class Window(NamedTuple):
    """A span of time: `start` is included, `end` is not."""

    start: float = -inf
    end: float = inf

    def widened(self, before: float, after: float) -> "Window":
        return Window(self.start - before, self.end + after)

    def within(self, bounds: "Window") -> "Window":
        """The part that lies inside `bounds`, which may be empty."""
        start = min(max(self.start, bounds.start), bounds.end)
        return Window(start, max(start, min(self.end, bounds.end)))

    def holds(self, time: float) -> bool:
        return self.start <= time < self.end

    def touches(self, start: float, end: float) -> bool:
        return start < self.end and end >= self.start


ALL_TIME = Window()


class ReadOptions(NamedTuple):
    """What a log cannot say itself. Each kind of log takes what applies to it."""

    format: str | None = None  # an access format's name, or the path of a declaration
    declaration: str | None = None  # the text of that file, when `format` names one
    log_format: str | None = None
    etime_unit: Literal["s", "ms", "us", "ns"] | None = None
    stamp: Literal["start", "end"] | None = None
    year: int | None = None
    log_tz: tzinfo | None = None  # None: the local zone
    shift_s: float = 0  # added to every time in the log
    jvm_start: float | None = None
    where: Where | None = None
    loopback: bool = False  # count loopback traffic in the network totals
    names_clients: bool = False  # look back before a window for the clients of pooled connections
    shapes: tuple[str, ...] = ()  # the user's own patterns for URL paths
    group_by: GroupKey | None = None  # what to count by, in the place of the shape
    # Allows a minute's operations to be counted in one second, without their timers and back ends.
    only_totals: bool = False
    window: Window = ALL_TIME  # operations that end outside it are not counted


class Input(NamedTuple):
    """One argument: a file, a directory, a glob, or standard input."""

    path: str
    server: str = UNNAMED_SERVER
    options: ReadOptions = ReadOptions()


def with_options(inputs: Iterable[Input], **changes: Any) -> list[Input]:
    return [each._replace(options=each.options._replace(**changes)) for each in inputs]
