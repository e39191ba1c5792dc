"""What each process used between two scans, including processes that have exited.

A new process counts from its start. When one exits, the kernel adds all that it used to its
parent's counters. The part that no scan had seen is credited back to the child.
"""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import NamedTuple

from lagscope.model.observations import ProcessUse
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.programs import LAUNCHERS, is_interpreter
from lagscope.sources.host.secrets import masked

_CALM_EVERY_S = 3.0
_STRAINED_EVERY_S = 0.45
_FRESH_STRAIN_S = 10  # a host that stays saturated for longer is scanned more thriftily
_SCAN_S_PER_READ = 60e-6
_CORE_SHARE = {"calm": 0.002, "lasting": 0.004, "fresh": 0.03}
_NEWBORN_S = 1.5
_MOST_BIRTHS_PER_STEP = 8
_MOST_NEWBORN = 6
_LONGEST_ARGUMENTS = 200
_LONGEST_MASKED = 4000
_MOST_WORDS = 60
_OWN_SHARE_WORTH_NAMING = 0.25
_MOST_READ = 150
_MOST_NEW = 150
_DEEPEST = 32
_STIR_NS = 2_000_000
# How many to keep by each measure, and the least per second that is worth keeping.
_RANKINGS: tuple[tuple[Callable[[ProcessUse], float], int, float], ...] = (
    (lambda use: use.cpu_s, 4, 0.02),
    (lambda use: (use.read_bytes or 0) + (use.write_bytes or 0), 3, 50_000),
    (lambda use: use.grown_bytes, 2, 10_000_000),
    (lambda use: use.major_faults, 1, 20),
)


class Amounts(NamedTuple):
    cpu_s: float = 0
    read_bytes: float = 0
    write_bytes: float = 0

    def plus(self, other: "Amounts") -> "Amounts":
        return Amounts(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def beyond(self, other: "Amounts") -> "Amounts":
        return Amounts(
            max(self[0] - other[0], 0), max(self[1] - other[1], 0), max(self[2] - other[2], 0)
        )


NOTHING = Amounts()


@dataclass(eq=False, slots=True)
class ProcessUsage:
    """One process. `spent`, `unseen`, `grown_bytes` and `major_faults` are since the last scan."""

    process: Process
    parent: "ProcessUsage | None" = None
    arguments: tuple[str, ...] = ()
    is_server: bool = False
    knows_disk: bool = False
    clock: int | None = None
    total: Amounts = NOTHING  # with its reaped children's, as last read
    own_disk: tuple[int, int] | None = (0, 0)
    reaped: Amounts = NOTHING  # taken over from children, and not yet explained
    expected: Amounts = NOTHING  # what children now gone were seen to use
    exited: list["ProcessUsage"] = field(default_factory=list)
    waiting: bool = False
    skipped: int = 0
    spent: Amounts = NOTHING
    unseen: Amounts = NOTHING
    grown_bytes: int = 0
    major_faults: int = 0

    def clear(self) -> None:
        self.spent = self.unseen = NOTHING
        self.grown_bytes = self.major_faults = 0


class ProcessAccounting:
    def __init__(self, table: ProcessTable, time: float) -> None:
        self._table = table
        self._usages: dict[int, ProcessUsage] = {}
        self._touched: dict[ProcessUsage, None] = {}
        self._gone: list[ProcessUsage] = []
        self._last_pid = table.last_pid()
        self._newborn: dict[int, float] = {}
        self._scanned = time
        self._strained = self._strain_began = -inf
        self._cost_s = 0.0
        for pid in table.pids():
            self._read(pid)
        for usage in self._usages.values():
            usage.reaped = NOTHING
            usage.clear()
        self._touched = {}

    def kernel_thread(self, name: str) -> Process | None:
        for pid, usage in self._usages.items():
            if usage.process.kernel and usage.process.name == name:
                return self._table.process(pid)
        return None

    def note_strain(self, time: float) -> None:
        if time - self._strained > _CALM_EVERY_S:
            self._strain_began = time
        self._strained = time

    def watch_births(self, time: float) -> None:
        """Keep an eye on the newest processes, which may be gone by the next scan."""
        earlier, self._last_pid = self._last_pid, self._table.last_pid()
        if earlier and self._last_pid:
            first = max(earlier, self._last_pid - _MOST_BIRTHS_PER_STEP)
            self._newborn.update(dict.fromkeys(range(first + 1, self._last_pid + 1), time))
        living = []
        for pid, born in self._newborn.items():
            if time - born < _NEWBORN_S and (usage := self._read(pid)):
                self._command_of(usage)
                living.append((usage.spent.cpu_s, pid, born))
        kept = sorted(sorted(living)[-_MOST_NEWBORN:], key=lambda each: each[1])
        self._newborn = {pid: born for _, pid, born in kept}

    def due(self, time: float) -> bool:
        """Whether to scan now.

        Strain at the last scan counts too, so an episode's end is scanned soon.
        """
        if self._strained < self._scanned:
            pause_s, share = _CALM_EVERY_S - 0.05, _CORE_SHARE["calm"]
        else:
            is_fresh = time - self._strain_began < _FRESH_STRAIN_S
            pause_s, share = _STRAINED_EVERY_S, _CORE_SHARE["fresh" if is_fresh else "lasting"]
        return time - self._scanned >= max(pause_s, self._cost_s / share)

    def scan(self, time: float, servers: Collection[int]) -> list[ProcessUse]:
        """The busiest since the last scan."""
        seconds, self._scanned = time - self._scanned, time
        self._read_active()
        usages = self._close_period(servers)
        uses = _added_up(usages)
        uses.update((_of_unseen(usage), None) for usage in usages if any(usage.unseen))
        busiest = [
            use._replace(arguments=_arguments_text(self._command_of(leader)))
            if (leader := uses[use])
            else use
            for use in _worth_naming(uses, seconds)
        ]
        for usage in usages:
            usage.clear()
        return busiest

    def _read(self, pid: int, depth: int = 0) -> ProcessUsage | None:
        clock = self._table.cpu_clock(pid)
        process = self._table.process(pid)
        usage = self._usages.get(pid)
        if usage and (not process or process.started != usage.process.started):
            self._gone.append(self._usages.pop(pid))
            usage = None
        if not process:
            return None
        if not usage:
            newborn = Process(pid, process.name, process.parent, process.started)
            usage = self._usages[pid] = ProcessUsage(newborn)
        if not usage.parent or usage.parent.process.pid != process.parent:
            usage.parent = self._parent_of(process, depth)
        if (process.name, process.forked) != (usage.process.name, usage.process.forked):
            usage.arguments = ()
        usage.clock = clock
        self._add_usage(usage, process)
        return usage

    def _command_of(self, usage: ProcessUsage) -> tuple[str, ...]:
        """Its command line, which is kept for when the process has gone."""
        if not usage.arguments and self._usages.get(usage.process.pid) is usage:
            usage.arguments = tuple(self._table.arguments(usage.process.pid)[:_MOST_WORDS])
        return usage.arguments

    def _read_active(self) -> None:
        """Read the processes that are new, or have run since the last scan."""
        living = set(self._table.pids())
        self._gone += [self._usages.pop(pid) for pid in self._usages.keys() - living]
        chosen = set(self._having_run()[:_MOST_READ])
        chosen.update(each.process.pid for each in map(self._living_ancestor, self._gone) if each)
        # Read parents first. A child that exits meanwhile is then counted exactly once.
        order = [pid for pid in self._usages if pid in chosen]
        order += sorted(living - self._usages.keys())[-_MOST_NEW:]
        for pid in order:
            self._read(pid)
        self._cost_s = len(order) * _SCAN_S_PER_READ + len(self._usages) * self._table.listing_s

    def _close_period(self, servers: Collection[int]) -> Iterable[ProcessUsage]:
        """The processes that used something. The caller clears them."""
        for gone in self._gone:
            if survivor := self._living_ancestor(gone):
                survivor.expected = survivor.expected.plus(gone.total.beyond(gone.reaped))
                survivor.expected = survivor.expected.plus(gone.expected)
                survivor.exited += [gone, *gone.exited]
                survivor.waiting = False
                self._touched[survivor] = None
            gone.reaped, gone.exited = NOTHING, []
        self._gone = []
        waiting = [usage for usage in list(self._touched) if self._hand_back(usage)]
        touched, self._touched = self._touched, dict.fromkeys(waiting)
        for usage in touched:
            pid = usage.process.pid
            if pid in self._usages:
                usage.is_server = pid in servers
        return touched

    def _parent_of(self, process: Process, depth: int) -> ProcessUsage | None:
        """It may be as new as its child."""
        if process.parent in self._usages or not process.parent or depth > _DEEPEST:
            return self._usages.get(process.parent)
        return self._read(process.parent, depth + 1)

    def _having_run(self) -> list[int]:
        """The processes that have run, busiest first. Without a cheap CPU clock, all take turns."""
        ran = []
        for pid, usage in self._usages.items():
            clock = self._table.cpu_clock(pid)
            if clock is None or usage.clock is None:
                usage.skipped += 1
                ran.append((usage.skipped, pid))
            # A shell takes almost no CPU to start a child and reap it.
            elif abs(clock - usage.clock) > (0 if usage.process.reaped_faults else _STIR_NS):
                ran.append((abs(clock - usage.clock), pid))
        return [pid for _, pid in sorted(ran, reverse=True)]

    def _living_ancestor(self, usage: ProcessUsage) -> ProcessUsage | None:
        parent = usage.parent
        for _ in range(_DEEPEST):
            if parent is None or self._usages.get(parent.process.pid) is parent:
                return parent
            parent = parent.parent
        return None

    def _add_usage(self, usage: ProcessUsage, process: Process) -> None:
        before = usage.process
        disk = self._table.disk_bytes(process.pid)
        usage.knows_disk |= disk is not None
        total = Amounts(process.cpu_s + process.reaped_cpu_s, *(disk or usage.total[1:]))
        grown = total.beyond(usage.total)
        own = Amounts(max(process.cpu_s - before.cpu_s, 0), *self._own_disk(usage, process, total))
        usage.spent = usage.spent.plus(own)
        usage.reaped = usage.reaped.plus(grown.beyond(own))
        usage.major_faults += max(process.major_faults - before.major_faults, 0)
        resident = before.resident_bytes
        if not usage.total.cpu_s and not resident and process.forked and usage.parent:
            resident = usage.parent.process.resident_bytes  # born sharing its parent's pages
        usage.grown_bytes += max(process.resident_bytes - resident, 0)
        usage.process, usage.total = process, total
        # One that was busy goes to the front of the next turn.
        usage.skipped = _MOST_READ if any(grown) else 0
        self._touched[usage] = None

    def _own_disk(
        self, usage: ProcessUsage, process: Process, total: Amounts
    ) -> tuple[float, float]:
        """The part of the growth in its disk counters that did not come from reaped children."""
        _, read, written = total.beyond(usage.total)
        if not (read or written):
            return 0, 0
        before = usage.own_disk
        if not process.reaped_faults:
            usage.own_disk = int(total.read_bytes), int(total.write_bytes)
            return read, written
        after = usage.own_disk = self._table.own_disk_bytes(process)
        if process.reaped_faults == usage.process.reaped_faults:
            return read, written
        if not before or not after:
            return 0, 0
        return min(max(after[0] - before[0], 0), read), min(max(after[1] - before[1], 0), written)

    def _hand_back(self, usage: ProcessUsage) -> bool:
        """Credit the usage that a parent inherited back to its children.

        True if more is expected.
        """
        if usage.exited and not any(usage.reaped) and not usage.waiting:
            usage.waiting = True  # they may have been reaped just after it was read
            return True
        for measure, amount in enumerate(usage.reaped.beyond(usage.expected)):
            if amount <= 0:
                continue
            share = Amounts(*(amount if each == measure else 0 for each in range(len(NOTHING))))
            if child := _likeliest(usage.exited, measure):
                child.spent = child.spent.plus(share)
                self._touched[child] = None
            else:
                usage.unseen = usage.unseen.plus(share)
        usage.reaped = usage.expected = NOTHING
        usage.exited, usage.waiting = [], False
        return False


def _likeliest(exited: list[ProcessUsage], measure: int) -> ProcessUsage | None:
    """The child seen to use the most of this, or else the only program seen to do anything."""
    used = {child: Amounts(child.process.cpu_s, *(child.own_disk or (0, 0))) for child in exited}
    active = [child for child in exited if any(used[child]) and child.process.name not in LAUNCHERS]
    if users := [child for child in exited if used[child][measure]]:
        return max(users, key=lambda child: used[child][measure])
    return active[0] if len({child.process.name for child in active}) == 1 else None


@lru_cache(maxsize=32)
def _arguments_text(command: tuple[str, ...]) -> str:
    words = masked([word[:_LONGEST_MASKED] for word in command])
    # A daemon that has rewritten its command line leaves it all in the first word.
    rewritten = len(words) == 1 and " " in words[0]
    return " ".join(words if rewritten else words[1:])[:_LONGEST_ARGUMENTS].strip()


def _leader(usage: ProcessUsage) -> ProcessUsage:
    """The process that this one is a worker of, or else itself."""
    for _ in range(_DEEPEST):
        parent, process = usage.parent, usage.process
        if parent is None or process.kernel or parent.process.pid == 1:
            break
        if parent.process.name in LAUNCHERS:
            break
        same_program = process.name == parent.process.name and not is_interpreter(process)
        if not (process.forked or same_program):
            break
        usage = parent
    return usage


def _added_up(usages: Iterable[ProcessUsage]) -> dict[ProcessUse, ProcessUsage | None]:
    """Workers go under their leader, and copies of a program started side by side go together."""
    teams: dict[object, list[ProcessUsage]] = {}
    for usage in usages:
        if any(usage.spent) or usage.grown_bytes or usage.major_faults:
            leader = _leader(usage)
            head = leader.process
            alone = is_interpreter(head) or head.parent <= 1 or head.pid == os.getpid()
            team = head.pid if alone else (head.parent, head.name)
            teams.setdefault((team, usage.is_server), []).append(usage)
    uses: dict[ProcessUse, ProcessUsage | None] = {}
    for members in teams.values():
        spent = NOTHING
        for member in members:
            spent = spent.plus(member.spent)
        busiest = max(members, key=lambda member: member.spent)
        # Among equals, the same one should stand for them all in scan after scan.
        stands_out = busiest.spent.cpu_s > 0.75 * spent.cpu_s
        leader = _leader(busiest if stands_out else min(members, key=lambda m: m.process.pid))
        use = _use(leader.process, spent, any(member.knows_disk for member in members))._replace(
            nice=busiest.process.nice,
            processes=len(members),
            is_server=busiest.is_server,
            grown_bytes=sum(member.grown_bytes for member in members),
            major_faults=sum(member.major_faults for member in members),
        )
        uses[use] = leader
    return uses


def _of_unseen(parent: ProcessUsage) -> ProcessUse:
    return _use(parent.process, parent.unseen, parent.knows_disk)._replace(
        name="short-lived processes",
        arguments=f"started by {parent.process.name}",
        is_server=parent.is_server,
    )


def _use(process: Process, spent: Amounts, knows_disk: bool) -> ProcessUse:
    read, written = (int(count) if knows_disk else None for count in spent[1:])
    cpu_s = round(spent.cpu_s, 3)
    return ProcessUse(process.pid, process.name, "", cpu_s, read, written, process.nice)


def _worth_naming(uses: Collection[ProcessUse], seconds: float) -> list[ProcessUse]:
    candidates = [
        use
        for use in uses
        if use.pid != os.getpid()
        or use.cpu_s > _OWN_SHARE_WORTH_NAMING * seconds
        or (use.read_bytes or 0) + (use.write_bytes or 0) > 10_000_000 * seconds
    ]
    kept = {use for use in candidates if use.is_server}
    for measure, most, least in _RANKINGS:
        others = [use for use in candidates if not use.is_server and measure(use) > least * seconds]
        kept.update(sorted(others, key=measure)[-most:])
    return sorted(kept, key=lambda use: (-use.cpu_s, use.pid))
