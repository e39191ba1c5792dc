"""What the collector expects of a source, live or archived."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from lagscope.model.inputs import GroupKey, ReadOptions, Window
from lagscope.model.observations import Observation, Operation, Source
from lagscope.model.where import Where


class RawLog(Protocol):
    """The lines behind a source, read again from wherever rotation has put them.

    Any thread may call these methods while the log is being followed.
    """

    @property
    def source(self) -> Source: ...

    @property
    def options(self) -> ReadOptions:
        """The options that are needed to read these lines again."""

    def gone(self, window: Window) -> list[Window]:
        """The parts of the window whose lines are gone."""

    def missing(self, window: Window) -> str | None:
        """A sentence on those parts, if there are any."""

    def lines(self, window: Window) -> Iterator[bytes]:
        """The window's lines in file order, several at a time, each with its line end."""

    def observations(
        self, window: Window, where: Where | None = None, group_by: GroupKey | None = None
    ) -> Iterator[Observation]:
        """The window parsed again. There may be a few from just outside it."""

    def operations(self, window: Window) -> Iterator[Operation]:
        """Every operation of the window with its request and client. Slow."""


class Feed(Protocol):
    """A stream of observations, roughly in the order of time."""

    @property
    def clock(self) -> float | None:
        """How far what has been read reaches; None before anything with a time."""

    @property
    def ended(self) -> bool: ...

    @property
    def raw_logs(self) -> list[RawLog]: ...

    def close(self) -> None: ...


class Archive(Feed, Protocol):
    """A feed with an end. The collector always reads the one whose clock is furthest behind."""

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes done and bytes in all; the second is 0 for a pipe."""

    @property
    def own_window(self) -> Window | None:
        """For a dump: the part to show. The rest is there for the baseline."""

    def last_time(self) -> float | None:
        """Where the input ends, found without disturbing `read`. None for a pipe."""

    def seek(self, window: Window) -> None:
        """Before the first `read`: what lies outside may be skipped."""

    def read(self) -> list[Observation]:
        """The next batch, of bounded size. It may be empty."""


@runtime_checkable
class Recorded(Protocol):
    """A recording or dump, with the options that it was made with."""

    @property
    def filtered(self) -> bool: ...

    @property
    def threshold_ms(self) -> float | None: ...


class Follower(Feed, Protocol):
    """A feed that is still being written. One thread polls and closes it."""

    @property
    def path(self) -> str:
        """What to call it in a message."""

    @property
    def behind(self) -> bool:
        """Whether more is already waiting, so that the next poll should come at once."""

    def poll(self, now: float) -> list[Observation]:
        """What is new, bounded in bytes and in seconds of the log. It never waits for more."""
