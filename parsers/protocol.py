"""What a source expects of a parser, whatever the kind of log.

Each kind offers one function of the type `Detector`. It looks at a sample and returns a parser
that has consumed nothing yet, or None if the sample is not of its kind.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Observation, Origin, Source

MAX_LINE_BYTES = 1 << 20


class Writer(NamedTuple):
    """What is known of the process that has a log open for writing."""

    started: float | None = None
    stamps_end: bool = False  # by its custom, which settles a log that could be Apache's too


class LogContext(NamedTuple):
    """What is known about a log besides its lines."""

    origin: Origin
    options: ReadOptions = ReadOptions()
    path: str = ""
    modified: float = 0  # the file's modification time, or now for a pipe
    tail: bytes = b""  # its last whole lines, as of `modified`; a source fills it for GC logs
    following: bool = False
    writer: Writer = Writer()
    head: bytes = b""  # its first whole lines, where a header may name the columns


class Parser(Protocol):
    @property
    def source(self) -> Source:
        """What the log is. It may change as more is read, and `drain` then hands it out again."""

    @property
    def clock(self) -> float | None:
        """How far the drained observations reach. One stray stamp does not advance it."""

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        """Take whole lines of UTF-8, valid or not, each ending in LF or CRLF.

        `arrived` is the wall time at which they were seen to be written, when following. The
        buffer may be reused once this returns.
        """

    def drain(self, everything: bool = True) -> list[Observation]:
        """Hand out what was fed, with its `Coverage`.

        The `Source` comes first if it is new or changed.

        Unless asked for `everything`, a parser may hold back a second that is still filling.
        """

    def finish(self) -> list[Observation]:
        """Drain for the last time, closing any record that is still open."""

    def time_of(self, line: bytes) -> float | None:
        """When one line by itself happened, for seeking and ordering. Changes no state."""


Detector = Callable[[bytes, LogContext], Parser | None]
