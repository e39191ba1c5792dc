"""Who was busy: when to look at the processes, and which of them to name."""

import os
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from math import inf

from lagscope.model.observations import ProcessUse
from lagscope.sources.host.ledger import NOTHING, Account, Ledger, Use
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.programs import LAUNCHERS, is_interpreter
from lagscope.sources.host.secrets import masked

_CALM_EVERY_S = 3.0
_STRAINED_EVERY_S = 0.45
_FRESH_STRAIN_S = 10  # a host that stays saturated for longer is scanned more thriftily
_SCAN_S_PER_LISTED, _SCAN_S_PER_READ = 3e-6, 60e-6
_CORE_SHARE = {"calm": 0.002, "lasting": 0.004, "fresh": 0.03}
_INFANCY_S = 1.5
_MOST_BIRTHS_PER_STEP = 8
_MOST_INFANTS = 6
_LONGEST_ARGUMENTS = 200
_LONGEST_MASKED = 4000
_MOST_WORDS = 60
_OWN_SHARE_WORTH_NAMING = 0.25
_DEEPEST = 16
# How many to keep by each measure, and the least per second that is worth keeping.
_RANKINGS: tuple[tuple[Callable[[ProcessUse], float], int, float], ...] = (
    (lambda use: use.cpu_s, 4, 0.02),
    (lambda use: (use.read_bytes or 0) + (use.write_bytes or 0), 3, 50_000),
    (lambda use: use.grown_bytes, 2, 10_000_000),
    (lambda use: use.major_faults, 1, 20),
)


class Culprits:
    def __init__(self, table: ProcessTable, time: float) -> None:
        self._table = table
        self._ledger = Ledger(table)
        self._last_pid = table.last_pid()
        self._infants: dict[int, float] = {}
        self._scanned = time
        self._strained = self._strain_began = -inf
        self._cost_s = 0.0

    def find(self, name: str) -> Process | None:
        """A kernel thread, as it is now."""
        for pid, account in self._ledger.accounts.items():
            if account.process.kernel and account.process.name == name:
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
            self._infants.update(dict.fromkeys(range(first + 1, self._last_pid + 1), time))
        living = []
        for pid, born in self._infants.items():
            if time - born < _INFANCY_S and (account := self._ledger.read(pid)):
                self._ledger.name(account)
                living.append((account.spent.cpu_s, pid, born))
        kept = sorted(sorted(living)[-_MOST_INFANTS:], key=lambda infant: infant[1])
        self._infants = {pid: born for _, pid, born in kept}

    def due(self, time: float) -> bool:
        """Strain at the last scan counts too, so that an episode's end is scanned promptly."""
        if self._strained < self._scanned:
            pause_s, share = _CALM_EVERY_S - 0.05, _CORE_SHARE["calm"]
        else:
            is_fresh = time - self._strain_began < _FRESH_STRAIN_S
            pause_s, share = _STRAINED_EVERY_S, _CORE_SHARE["fresh" if is_fresh else "lasting"]
        return time - self._scanned >= max(pause_s, self._cost_s / share)

    def scan(self, time: float, servers: Collection[int]) -> list[ProcessUse]:
        """The busiest since the last scan."""
        seconds, self._scanned = time - self._scanned, time
        read = self._ledger.read_active()
        self._cost_s = read * _SCAN_S_PER_READ + len(self._ledger.accounts) * _SCAN_S_PER_LISTED
        accounts = self._ledger.close_period(servers)
        uses = _added_up(accounts)
        uses.update((_of_unseen(account), None) for account in accounts if any(account.unseen))
        busiest = [self._described(use, uses[use]) for use in _worth_naming(uses, seconds)]
        for account in accounts:
            account.clear()
        return busiest

    def _described(self, use: ProcessUse, leader: Account | None) -> ProcessUse:
        if leader is None:
            return use
        self._ledger.name(leader)
        return use._replace(
            arguments=_arguments_text(tuple((leader.arguments or [])[:_MOST_WORDS]))
        )


@lru_cache(maxsize=32)
def _arguments_text(command: tuple[str, ...]) -> str:
    words = masked([word[:_LONGEST_MASKED] for word in command])
    # A daemon that has rewritten its command line leaves it all in the first word.
    rewritten = len(words) == 1 and " " in words[0]
    return " ".join(words if rewritten else words[1:])[:_LONGEST_ARGUMENTS].strip()


def _leader(account: Account) -> Account:
    """The process that this one is a worker of, or else itself."""
    for _ in range(_DEEPEST):
        parent, process = account.parent, account.process
        if parent is None or process.kernel or parent.process.pid == 1:
            break
        if parent.process.name in LAUNCHERS:
            break
        same_program = process.name == parent.process.name and not is_interpreter(process)
        if not (process.forked or same_program):
            break
        account = parent
    return account


def _added_up(accounts: Iterable[Account]) -> dict[ProcessUse, Account | None]:
    """Workers go under their leader, and copies of a program started side by side go together."""
    teams: dict[object, list[Account]] = {}
    for account in accounts:
        if any(account.spent) or account.grown_bytes or account.major_faults:
            leader = _leader(account)
            head = leader.process
            alone = is_interpreter(head) or head.parent <= 1 or head.pid == os.getpid()
            team = head.pid if alone else (head.parent, head.name)
            teams.setdefault((team, account.is_server), []).append(account)
    uses: dict[ProcessUse, Account | None] = {}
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


def _of_unseen(parent: Account) -> ProcessUse:
    return _use(parent.process, parent.unseen, parent.knows_disk)._replace(
        name="short-lived processes",
        arguments=f"started by {parent.process.name}",
        is_server=parent.is_server,
    )


def _use(process: Process, spent: Use, knows_disk: bool) -> ProcessUse:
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
