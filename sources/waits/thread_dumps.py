"""What a HotSpot thread dump shows: the contended lock, its holder, and where threads pile up."""

import re
from collections import Counter
from typing import NamedTuple

from lagscope.model.waits import PileUp, ThreadDump

_THREAD = re.compile(
    r'^"(.*)" #\d+.*\n +java\.lang\.Thread\.State: (\w+).*\n((?:\t.*\n)*)', re.MULTILINE
)
_FRAME = re.compile(r"^\tat ([^(\n]+)\((?:[^/)\n]*/)?([^)\n]*)\)", re.MULTILINE)
_WANTS = re.compile(
    r"- (?:waiting to (?:re-)?lock(?: in wait\(\))? <(\w+)> \(a (.+)\)"
    r"|parking to wait for +<(\w+)> \(a (java\.util\.concurrent\.locks\.\w+Lock)\b)"
)
_JDK = ("java.", "javax.", "jdk.", "sun.", "com.sun.")
# Workers that wait for work, and threads that wait for connections.
_IDLE = re.compile(
    r"\.(getTask|awaitWork|idleJobPoll|nextOperation|retryNextOperation|accept0?|doSelect"
    r"|epollWait\w*|mainLoop|await\(StandardServer)\b|ReferenceQueue\.remove"
)
_MOST_PILE_UPS = 5
_LONGEST_TEXT = 500_000


class _Thread(NamedTuple):
    name: str
    state: str
    stack: str

    @property
    def frames(self) -> list[str]:
        return [f"{method}({place})" for method, place in _FRAME.findall(self.stack)]

    def holds(self, lock: str) -> bool:
        """A thread in Object.wait() is listed with the lock that it has let go of."""
        released = re.search(rf"- waiting (on|to re-lock in wait\(\)) <{lock}>", self.stack)
        return f"- locked <{lock}>" in self.stack and not released


def read_thread_dump(text: str, time: float, pid: int, address: str = "") -> ThreadDump:
    threads = [_Thread(*found) for found in _THREAD.findall(text)]
    at_work = [thread for thread in threads if not _IDLE.search(thread.stack)]
    places = Counter(
        (thread.state, frame, frames[0])
        for thread in at_work
        if (frame := _own_frame(frames := thread.frames))
    )
    pile_ups = [
        PileUp(count, *place)
        for place, count in places.most_common()
        if count > 1 or place[0] == "RUNNABLE"
    ]
    dump = ThreadDump(time, pid, address, len(threads), text=text[:_LONGEST_TEXT])
    dump = dump._replace(pile_ups=tuple(pile_ups[:_MOST_PILE_UPS]))
    wanted = (_WANTS.search(thread.stack) for thread in at_work)
    locks = Counter(tuple(filter(None, found.groups())) for found in wanted if found)
    for (lock, kind), count in locks.most_common(1):
        dump = dump._replace(lock=kind.replace("java.lang.Class for", "class"), blocked=count)
        # Only a monitor's holder is listed: that of any other lock would take a walk of the heap.
        if holder := next((thread for thread in threads if thread.holds(lock)), None):
            frames = holder.frames
            dump = dump._replace(
                holder=holder.name, holder_frame=_own_frame(frames) or "".join(frames[:1])
            )
    return dump


def _own_frame(frames: list[str]) -> str:
    return next((frame for frame in frames if not frame.startswith(_JDK)), "")
