"""What a server was seen to wait for. A `HostSample` carries these, and docs/waits.md explains."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

WaitKind = Literal[
    "accept",  # connections that it had not accepted
    "unread",  # requests that it had not read
    "unanswered",  # requests that it had read and not answered
    "backend",  # requests sent to `address` that had no answer, or no connection yet
    "lock",  # database sessions that waited for a lock
    "stopped",  # by a signal, a debugger or a cgroup freezer
    "blocked",  # in the kernel, on a network or FUSE file system, which `detail` names
    "down",  # nothing listened on its port
    "gc",  # a back end's JVM paused to collect; the server's own pauses are `Stop`s
    "safepoint",  # or for something else
]
# The kinds of wait that mean a back end is in trouble, and not just slow.
TROUBLES: tuple[WaitKind, ...] = ("lock", "stopped", "blocked", "down", "gc", "safepoint")


class Wait(NamedTuple):
    """A time in which more requests waited than is usual there, or waited longer.

    While it lasts, it is reported again each second, with the same `key` and a later end.
    """

    kind: WaitKind
    start: float
    end: float
    address: str = ""  # the back end that this is about; empty for the server itself
    via: str = ""  # kind `backend`: the back end that did the waiting; empty for the server
    waiting: int = 1  # the most at one time: connections, sessions or threads
    longest_ms: float = 0  # of any one of them
    usual_ms: float | None = None  # nearly all ordinary waits there are shorter than this
    answered: int = 0  # the least number of other requests that were answered there meanwhile
    ongoing: bool = False
    detail: str = ""  # `pid 812 is now 977`, `/mnt/data (nfs4)`

    @property
    def key(self) -> tuple[str, str, str, float]:
        return self.kind, self.address, self.via, self.start

    @property
    def duration_s(self) -> float:
        return self.end - self.start

    @property
    def is_outlier(self) -> bool:
        """Whether clients were surely held up, so that it counts even if the log shows nothing.

        A few unanswered requests may be long polls or rare reports, and a back end's trouble may
        reach no client. Those are evidence only.
        """
        if self.address:
            return False
        if self.kind == "unanswered":
            return (
                self.ongoing and self.duration_s >= 3 and (self.waiting >= 3 or not self.answered)
            )
        if self.kind in ("accept", "unread"):  # one alone may be a body that is not yet wanted
            return self.longest_ms >= (100 if self.waiting > 1 or self.kind == "accept" else 500)
        return self.kind in ("stopped", "down")


class Backend(NamedTuple):
    """A peer that the server, or one of its back ends on this host, has connections to."""

    address: str  # `10.0.0.5:5432`, `[::1]:8080`
    readings: Mapping[str, float]  # see BACKEND_READINGS
    via: str = ""  # the address of the back end that calls it; empty when the server does
    process: str = ""  # its name, if it runs on this host
    pid: int | None = None


class PileUp(NamedTuple):
    """Threads that were at work in the same place."""

    threads: int
    state: str  # BLOCKED, WAITING, TIMED_WAITING or RUNNABLE
    frame: str  # the innermost that is not the JDK's own
    top_frame: str  # the innermost of all


class ThreadDump(NamedTuple):
    time: float
    pid: int
    address: str = ""  # the back end that it is of; empty for the server itself
    threads: int = 0
    lock: str = ""  # the class of the held lock that most threads waited for
    blocked: int = 0  # how many those were
    holder: str = ""  # the name of the thread that held it
    holder_frame: str = ""
    pile_ups: tuple[PileUp, ...] = ()  # largest first; idle workers are left out
    text: str = ""  # as jstack prints it
    took_s: float = 0  # until the answer was in; the JVM was stopped for a part of that


def is_own_stop(name: str, end: float, dumps: Iterable[ThreadDump]) -> bool:
    """Whether the JVM stopped for one of these dumps. JDK 8 gives such a stop no name."""
    return name in ("", "PrintThreads", "PrintJNI", "FindDeadlocks", "ThreadDump") and any(
        not dump.address and dump.time - 0.01 <= end <= dump.time + dump.took_s + 0.1
        for dump in dumps
    )


def latest_waits(waits: Iterable[Wait]) -> list[Wait]:
    """Each wait once, as it was last told, in order of their starts."""
    latest = {wait.key: wait for wait in sorted(waits, key=lambda w: (w.end, not w.ongoing))}
    return sorted(latest.values(), key=lambda wait: wait.start)
