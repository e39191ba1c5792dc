"""Small questions about a host's files, asked in batches.

The readers ask for one file after another, and a round trip for each would take seconds. But they
ask for much the same each time. So each round first fetches what both of the last two rounds asked
for. An unexpected question also fetches those that followed it the last time.
"""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from math import inf
from shlex import quote
from threading import RLock
from typing import Any, NamedTuple

from lagscope.sources.remote.link import Link

Question = tuple[str, str]  # a kind, and a path or a command
Answers = Iterable[tuple[str, Any]]

DENIED = object()
STAT = "stat -L -c '%d %i %f %u %s %Y %y|%n'"
_STATUS = re.compile(r"(?m)^(\d+) (\d+) (\w+) (\d+) (\d+) (\d+) [^|.]*(\.\d+)?[^|]*\|(.*)$")
_REFUSAL = re.compile(r"""(?m)^\w+: [^/.]*([./].*?)['"]?: [^/]*Permission denied$""")
_ANY, _NUMBER = "\0*\0", "\0[0-9]*\0"  # NULs mark the only parts that the shell may expand
# What the first sample is sure to ask for, which halves its round trips.
FIRST_SAMPLE = [
    ("counters", path.replace("N", _NUMBER).replace("X", _ANY))
    for path in (
        *("/proc/N/stat", "/proc/N/io", "/proc/pressure/X", "/proc/self/mountinfo", "/proc/stat"),
        *("/proc/diskstats", "/proc/vmstat", "/proc/meminfo", "/proc/net/dev", "/proc/net/snmp"),
        *("/proc/net/netstat", "/sys/block/X/size", "/sys/block/X/hidden", "/sys/block/X/stat"),
        *("/sys/class/net/X/speed", "/sys/class/net/X/operstate", "/sys/class/net/X/mtu"),
        *("/sys/class/net/X/statistics/rx_bytes", "/sys/class/net/X/statistics/tx_bytes"),
    )
]
_MISSES_FOR_A_GLOB = 5
_MOST_REMEMBERED = 20_000


def statuses_in(output: bytes) -> Answers:
    text = os.fsdecode(output)
    yield from ((path, DENIED) for path in _REFUSAL.findall(text))
    for device, inode, mode, user, size, changed, fraction, path in _STATUS.findall(text):
        modified = int(changed) + float(fraction or 0)
        numbers = (int(mode, 16), int(inode), int(device), 1, int(user), 0, int(size), 0, 0, 0)
        # By another clock, no file can be told to have been left alone since some moment here.
        times = {"st_mtime": modified, "st_mtime_ns": round(modified * 1e9), "st_ctime": inf}
        yield path, os.stat_result(numbers, times)


def _contents_in(output: bytes) -> Answers:
    parts = re.split(rb"\n==> (.*) <==\n", b"\n" + output)
    return zip(map(os.fsdecode, parts[1::2]), parts[2::2], strict=True)


def _records_in(output: bytes) -> Iterator[list[str]]:
    return (record.split("\0") for record in os.fsdecode(output).split("\0\0") if record)


def _names_in(output: bytes) -> Answers:
    for directory, *paths in _records_in(output):
        yield directory, [name for path in paths if (name := path.rpartition("/")[2]) != "*"]


def _targets_in(output: bytes) -> Answers:
    return ((each[0], each[1].removesuffix("\n")) for each in _records_in(output) if each[1:])


def _descriptors_in(output: bytes) -> Answers:
    text = os.fsdecode(output)
    parts = re.split(r"(?m)^(/proc/\S+):$", text)
    for directory, listing in zip(parts[1::2], parts[2::2], strict=True):
        yield directory, dict(re.findall(r"(?m)^l.*? (\d+) -> (.*)$", listing))
    yield from ((re.sub(r"/\d+$", "", path), DENIED) for path in _REFUSAL.findall(text))


class _Kind(NamedTuple):
    script: str  # with a place for the paths
    answers_in: Callable[[bytes], Answers]


_EACH_LINK = r"""for p in %%s; do [ -h "$p" ] && printf '\0\0%%%%s\0' "$p" && %s "$p"; done"""
_CONTENTS = _Kind("head -c 4194304 /dev/null %s", _contents_in)
_KINDS = {
    "counters": _CONTENTS,
    # A command line can imitate the headings that `head` prints. Reading them apart keeps counters
    # safe.
    "text": _CONTENTS,
    "status": _Kind(f"{STAT.replace('%', '%%')} %s 2>&1", statuses_in),
    "names": _Kind(r"""for p in %s; do printf '%%s\0' "$p" "$p"/* ''; done""", _names_in),
    "link": _Kind(_EACH_LINK % "readlink", _targets_in),
    "target": _Kind(_EACH_LINK % "readlink -f", _targets_in),
    "descriptors": _Kind("ls -ln /dev/null %s 2>&1", _descriptors_in),
}


class Lookups:
    """An answer stands until the next round. None means that there is no such thing."""

    def __init__(self, link: Link) -> None:
        self.began = -inf  # when this round's first questions were sent, by the wall clock
        self._link = link
        self._lock = RLock()
        self._answers: dict[Question, Any] = {}
        self._asked: dict[Question, None] = {}
        self._asked_before: dict[Question, None] = {}
        self._regular: set[Question] = set()
        self._followed_by: dict[Question, tuple[list[Question], int]] = {}
        self._misses: Counter[Question] = Counter()

    def begin_round(self, unless_since: float = inf, foreseen: Iterable[Question] = ()) -> None:
        with self._lock:
            if unless_since <= self.began <= time.time():
                return
            if len(self._followed_by) > _MOST_REMEMBERED:
                self._followed_by = {}
            for is_apart, run in groupby(self._asked, self._ends_a_run):
                others = [] if is_apart else list(run)
                self._followed_by |= {each: (others, place) for place, each in enumerate(others)}
            regular = [each for each in self._asked if each in self._asked_before]
            self._regular, self._asked_before, self._asked = set(regular), self._asked, {}
            self._answers, self._misses = {}, Counter()
            self.began = time.time()
            self._fetch([*regular, *foreseen])

    def get(self, kind: str, path: str) -> Any:
        """The kind `output` takes a command in the place of a path."""
        question = kind, path
        with self._lock:
            self._asked[question] = None
            if question not in self._answers:
                self._answer(question)
            return self._answers.get(question)

    def at_hand(self, kind: str, path: str) -> Any:
        """The answer if this round has it already. That does not count as asking."""
        return self._answers.get((kind, path))

    def _ends_a_run(self, question: Question) -> bool:
        """Whether this question ends a group that belongs together, such as a process scan."""
        return question in self._regular or question[0] == "output"

    def _answer(self, question: Question) -> None:
        globs = [(question[0], glob) for glob in _globs_over(*question)]
        if any(glob in self._answers for glob in globs):
            return
        self._misses.update(globs)
        earlier, place = self._followed_by.get(question, ([question], 0))
        wide = [glob for glob in globs if self._misses[glob] >= _MISSES_FOR_A_GLOB]
        wanted = (*earlier[place:], *sorted(wide, key=lambda glob: glob[1].count("\0"))[-1:])
        self._fetch([each for each in wanted if each not in self._answers])

    def _fetch(self, questions: list[Question]) -> None:
        commands = [text for kind, text in questions if kind == "output"]
        words: dict[str, list[str]] = {}
        for kind, path in questions:
            if kind != "output":
                words.setdefault(kind, []).append(_as_word(path))
        scripts = [_KINDS[kind].script % " ".join(paths) for kind, paths in words.items()]
        outputs = self._link.run(*scripts, *commands) if questions else []
        self._answers |= dict.fromkeys(questions)
        for kind, output in zip(words, outputs, strict=False):
            self._answers |= {
                (kind, path): found for path, found in _KINDS[kind].answers_in(output)
            }
        for command, output in zip(commands, outputs[len(words) :], strict=True):
            self._answers["output", command] = output


def is_kernel_file(path: str) -> bool:
    return path.startswith(("/proc", "/sys")) and path.split("/")[1] in ("proc", "sys")


def _globs_over(kind: str, path: str) -> set[str]:
    """Those that a reader may be going through: the same file of each process or disk."""
    parts = path.split("/")
    if kind == "output":
        return set()
    if not is_kernel_file(path):
        return {"/".join([*parts[:-1], _ANY])} if kind in ("status", "target") else set()
    # Never glob the last part of a path: merely reading some of the kernel's files has side
    # effects.
    globs = {
        "/".join([*parts[:at], _NUMBER if parts[at].isdigit() else _ANY, *parts[at + 1 :]])
        for at in range(2, len(parts) - 1)
    }
    numbered = "/".join(_NUMBER if part.isdigit() else part for part in parts)
    return (globs | {numbered} if kind != "status" else globs) - {path}


def _as_word(path: str) -> str:
    return "".join(part if at % 2 else quote(part) for at, part in enumerate(path.split("\0")))
