"""Sessions that wait for the same lock at the same time, reported as one wait."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lagscope.model.text import counted, duration_text
from lagscope.model.waits import Wait
from lagscope.parsers.access.statements import statement_shape
from lagscope.parsers.databases.records import Blocked, Statement, one_line

_KEPT_S = 2  # the holder's own statement is logged just after the others get their lock
_MOST_LOCKS = 1000
_CROWD = 50
_NAMED_HOLDERS = 3


@dataclass
class _Queue:
    first: Blocked
    start: float
    end: float
    sessions: set[str] = field(default_factory=set)
    waiting: dict[str, float] = field(default_factory=dict)  # since when
    longest_s: float = 0
    holder_statement: str = ""
    has_changed: bool = True
    is_reported: bool = False

    def extend(self, session: str, since: float, until: float, is_over: bool) -> None:
        self.sessions.add(session)
        self.end, self.longest_s = max(self.end, until), max(self.longest_s, until - since)
        self.waiting[session] = since
        if is_over:
            del self.waiting[session]
        self.has_changed = True

    def wait(self) -> Wait:
        *_, lock, mode, holders = self.first
        detail = f"{mode} on {lock}" if lock else "a lock"
        if holders:
            names = ", ".join(holders[:_NAMED_HOLDERS]) + ", …" * (len(holders) > _NAMED_HOLDERS)
            detail += f", held by session{'s' * (len(holders) > 1)} {names}"
        if self.holder_statement:
            detail += f", which ran {self.holder_statement}"
        return Wait(
            "lock",
            self.start,
            self.end,
            waiting=len(self.sessions),
            longest_ms=1000 * self.longest_s,
            ongoing=bool(self.waiting),
            detail=detail,
        )


class LockWaits:
    def __init__(self) -> None:
        self._queues: dict[str, _Queue] = {}
        self._closed: list[_Queue] = []
        self._kept = 0

    @property
    def is_crowded(self) -> bool:
        """Whether to call `changed` now.

        Each statement is checked against every wait, which gets slow.
        """
        return len(self._queues) > self._kept + _CROWD

    def see_blocked(self, blocked: Blocked) -> None:
        since, queue = blocked.time - blocked.waited_s, self._queues.get(blocked.lock)
        if queue and not queue.waiting and since > queue.end:
            self._closed.append(queue)
            queue = None
        queue = self._queues[blocked.lock] = queue or _Queue(blocked, since, blocked.time)
        if not queue.is_reported:  # afterwards its start is what identifies it
            queue.start = min(queue.start, since)
        queue.extend(blocked.session, since, blocked.time, blocked.is_over)

    def see_statement(self, statement: Statement) -> None:
        """A statement that has ended waits no more, as after a lock timeout or a deadlock."""
        began = statement.time - (statement.ms or 0) / 1000
        for queue in self._queues.values():
            if (since := queue.waiting.get(statement.session)) is not None:
                queue.extend(statement.session, since, statement.time, is_over=True)
            elif statement.session in queue.first.holders and began <= queue.first.time:
                queue.holder_statement = statement_shape(one_line(statement.text))
                queue.has_changed = True

    def end_all(self, time: float) -> None:
        for queue in self._queues.values():
            for session, since in list(queue.waiting.items()):
                queue.extend(session, since, time, is_over=True)

    def changed(self, now: float) -> Iterator[Wait]:
        """The waits that have begun, grown or ended since this was last asked."""
        for queue in [*self._closed, *self._queues.values()]:
            if queue.has_changed:
                queue.has_changed, queue.is_reported = False, True
                yield queue.wait()
        latest = list(self._queues.items())[-_MOST_LOCKS:]
        self._queues = {lock: q for lock, q in latest if q.waiting or now - q.end < _KEPT_S}
        self._closed, self._kept = [], len(self._queues)


def wait_text(wait: Wait) -> str:
    sessions, longest = counted(wait.waiting, "session"), duration_text(wait.longest_ms)
    if wait.ongoing:
        return f"{sessions} had waited up to {longest} so far for {wait.detail}"
    return f"{sessions} waited {'up to ' * (wait.waiting > 1)}{longest} for {wait.detail}"
