"""What each process has used since the books were last closed, including those that have gone.

A new process counts from its birth. When one exits, the kernel adds all that it used to its
parent's counters; the part that was never seen is handed back to the child.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.programs import LAUNCHERS

_MOST_READ = 150
_MOST_NEW = 150
_DEEPEST = 32
_STIR_NS = 2_000_000


class Use(NamedTuple):
    cpu_s: float = 0
    read_bytes: float = 0
    write_bytes: float = 0

    def plus(self, other: "Use") -> "Use":
        return Use(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def beyond(self, other: "Use") -> "Use":
        return Use(
            max(self[0] - other[0], 0), max(self[1] - other[1], 0), max(self[2] - other[2], 0)
        )


NOTHING = Use()


class Account:
    """One process. `spent`, `grown_bytes`, `major_faults` and `unseen` are of the open period."""

    def __init__(self, process: Process) -> None:
        self.process = process._replace(
            cpu_s=0, resident_bytes=0, major_faults=0, reaped_cpu_s=0, reaped_faults=0
        )
        self.parent: Account | None = None
        self.arguments: list[str] | None = None
        self.is_server = False
        self.knows_disk = False
        self.clock: int | None = None
        self.total = NOTHING  # with its reaped children's, as last read
        self.own_disk: tuple[int, int] | None = (0, 0)
        self.reaped = NOTHING  # taken over from children, and not yet explained
        self.expected = NOTHING  # what children now gone were seen to use
        self.heirs: list[Account] = []
        self.waiting = False
        self.skipped = 0
        self.clear()

    def clear(self) -> None:
        self.spent = self.unseen = NOTHING
        self.grown_bytes = self.major_faults = 0


class Ledger:
    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        self.accounts: dict[int, Account] = {}
        self._touched: dict[Account, None] = {}
        self._gone: list[Account] = []
        for pid in table.pids():
            self.read(pid)
        for account in self.accounts.values():
            account.reaped = NOTHING
            account.clear()
        self._touched = {}

    def read(self, pid: int, depth: int = 0) -> Account | None:
        clock = self._table.cpu_clock(pid)
        process = self._table.process(pid)
        account = self.accounts.get(pid)
        if account and (not process or process.started != account.process.started):
            self._gone.append(self.accounts.pop(pid))
            account = None
        if not process:
            return None
        if not account:
            account = self.accounts[pid] = Account(process)
        if not account.parent or account.parent.process.pid != process.parent:
            account.parent = self._parent_of(process, depth)
        if (process.name, process.forked) != (account.process.name, account.process.forked):
            account.arguments = None
        account.clock = clock
        self._book(account, process)
        return account

    def name(self, account: Account) -> None:
        """Note its command line while there still is one."""
        if not account.arguments and self.accounts.get(account.process.pid) is account:
            account.arguments = self._table.arguments(account.process.pid)

    def read_active(self) -> int:
        """Read the new, and those that have run. Returns how many that was."""
        living = set(self._table.pids())
        self._gone += [self.accounts.pop(pid) for pid in self.accounts.keys() - living]
        chosen = set(self._having_run()[:_MOST_READ])
        chosen.update(heir.process.pid for heir in map(self._survivor, self._gone) if heir)
        # Parents come first: a child that exits meanwhile is then missed by both, or by neither.
        order = [pid for pid in self.accounts if pid in chosen]
        order += sorted(living - self.accounts.keys())[-_MOST_NEW:]
        for pid in order:
            self.read(pid)
        return len(order)

    def close_period(self, servers: Collection[int]) -> Iterable[Account]:
        """The accounts with something in them. The caller clears them."""
        for gone in self._gone:
            if survivor := self._survivor(gone):
                survivor.expected = survivor.expected.plus(gone.total.beyond(gone.reaped))
                survivor.expected = survivor.expected.plus(gone.expected)
                survivor.heirs += [gone, *gone.heirs]
                survivor.waiting = False
                self._touched[survivor] = None
            gone.reaped, gone.heirs = NOTHING, []
        self._gone = []
        waiting = [account for account in list(self._touched) if self._settle(account)]
        touched, self._touched = self._touched, dict.fromkeys(waiting)
        for account in touched:
            pid = account.process.pid
            if pid in self.accounts:
                account.is_server = pid in servers
        return touched

    def _parent_of(self, process: Process, depth: int) -> Account | None:
        """It may be as new as its child."""
        if process.parent in self.accounts or not process.parent or depth > _DEEPEST:
            return self.accounts.get(process.parent)
        return self.read(process.parent, depth + 1)

    def _having_run(self) -> list[int]:
        """Busiest first. Without a cheap clock to ask, all are taken in turns."""
        ran = []
        for pid, account in self.accounts.items():
            clock = self._table.cpu_clock(pid)
            if clock is None or account.clock is None:
                account.skipped += 1
                ran.append((account.skipped, pid))
            # A shell takes almost no CPU to start a child and reap it.
            elif abs(clock - account.clock) > (0 if account.process.reaped_faults else _STIR_NS):
                ran.append((abs(clock - account.clock), pid))
        return [pid for _, pid in sorted(ran, reverse=True)]

    def _survivor(self, account: Account) -> Account | None:
        """Its nearest living ancestor."""
        parent = account.parent
        for _ in range(_DEEPEST):
            if parent is None or self.accounts.get(parent.process.pid) is parent:
                return parent
            parent = parent.parent
        return None

    def _book(self, account: Account, process: Process) -> None:
        before = account.process
        disk = self._table.disk_bytes(process.pid)
        account.knows_disk |= disk is not None
        total = Use(process.cpu_s + process.reaped_cpu_s, *(disk or account.total[1:]))
        grown = total.beyond(account.total)
        own = Use(max(process.cpu_s - before.cpu_s, 0), *self._own_disk(account, process, total))
        account.spent = account.spent.plus(own)
        account.reaped = account.reaped.plus(grown.beyond(own))
        account.major_faults += max(process.major_faults - before.major_faults, 0)
        resident = before.resident_bytes
        if not account.total.cpu_s and not resident and process.forked and account.parent:
            resident = account.parent.process.resident_bytes  # born sharing its parent's pages
        account.grown_bytes += max(process.resident_bytes - resident, 0)
        account.process, account.total = process, total
        # One that was busy goes to the front of the next turn.
        account.skipped = _MOST_READ if any(grown) else 0
        self._touched[account] = None

    def _own_disk(self, account: Account, process: Process, total: Use) -> tuple[float, float]:
        """The part of the growth in its disk counters that did not come from reaped children."""
        _, read, written = total.beyond(account.total)
        if not (read or written):
            return 0, 0
        before = account.own_disk
        if not process.reaped_faults:
            account.own_disk = int(total.read_bytes), int(total.write_bytes)
            return read, written
        after = account.own_disk = self._table.own_disk_bytes(process)
        if process.reaped_faults == account.process.reaped_faults:
            return read, written
        if not before or not after:
            return 0, 0
        return min(max(after[0] - before[0], 0), read), min(max(after[1] - before[1], 0), written)

    def _settle(self, account: Account) -> bool:
        """Hand what it took over to the children that it came from. True if more is awaited."""
        if account.heirs and not any(account.reaped) and not account.waiting:
            account.waiting = True  # they may have been reaped just after it was read
            return True
        for measure, amount in enumerate(account.reaped.beyond(account.expected)):
            if amount <= 0:
                continue
            share = Use(*(amount if each == measure else 0 for each in range(len(NOTHING))))
            if heir := _likeliest(account.heirs, measure):
                heir.spent = heir.spent.plus(share)
                self._touched[heir] = None
            else:
                account.unseen = account.unseen.plus(share)
        account.reaped = account.expected = NOTHING
        account.heirs, account.waiting = [], False
        return False


def _likeliest(heirs: list[Account], measure: int) -> Account | None:
    """The one seen to use most of this itself, or else the only program seen to do anything."""
    used = {heir: Use(heir.process.cpu_s, *(heir.own_disk or (0, 0))) for heir in heirs}
    active = [heir for heir in heirs if any(used[heir]) and heir.process.name not in LAUNCHERS]
    if users := [heir for heir in heirs if used[heir][measure]]:
        return max(users, key=lambda heir: used[heir][measure])
    return active[0] if len({heir.process.name for heir in active}) == 1 else None
