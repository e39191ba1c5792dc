"""What control groups, version 1 or 2, do to a process: throttle it, limit it, freeze it."""

from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

from lagscope.sources.host.counters import growth
from lagscope.sources.host.files import (
    HeldFile,
    Mount,
    numbers_after,
    read_bytes,
    read_mounts,
    read_number,
    read_text,
)
from lagscope.sources.host.kernel import stalled_totals

_THROTTLING = (b"nr_throttled", b"throttled_time", b"throttled_usec")
_USUAL_PERIOD_US = 100_000


class ControlGroups:
    """The groups that one process is in. A limit may be set on any group above them, too."""

    def __init__(self, root: Path, membership: str) -> None:
        self.membership = membership  # the text of /proc/PID/cgroup
        lineage = partial(_lineage, root, read_mounts(root / "proc/self/mountinfo"), membership)
        unified = lineage("")
        self._cpu = lineage("cpu") or unified
        self._memory = lineage("memory") or unified
        # The top group's pressure is the host's.
        pressures = {
            n: unified[0] / f"{n}.pressure" for n in ("cpu", "io", "memory") if unified[1:]
        }
        self._pressure = {
            f"server_{name}_pressure_pct": HeldFile(path)
            for name, path in pressures.items()
            if read_bytes(path)
        }
        self._stalled = stalled_totals(self._pressure)
        self._cpu_stats = [HeldFile(group / "cpu.stat") for group in self._cpu]
        self._memory_events = [
            HeldFile(path) for each in self._memory for path in _events_files(each)
        ]
        states = [group / "freezer.state" for group in lineage("freezer")[:1]]
        states += [group / "cgroup.events" for group in unified[:1]]
        self._freezers = [HeldFile(path) for path in states if read_bytes(path)]
        self._throttled = self._read_throttling()
        self._limit_hits = self._read_limit_hits()

    @property
    def visible(self) -> bool:
        return bool(self._cpu)

    def frozen(self) -> bool:
        for file in self._freezers:
            state = file.read()
            if state.startswith(b"FR") or b"frozen 1" in state:  # FROZEN or FREEZING
                return True
        return False

    def readings(self, seconds: float) -> dict[str, float]:
        """Since this was last called."""
        stalled, self._stalled = self._stalled, stalled_totals(self._pressure)
        readings = growth(stalled, self._stalled, seconds)
        if not self.visible and _is_in_a_group(self.membership):
            readings["server_cgroup_hidden"] = 1
        before, self._throttled = self._throttled, self._read_throttling()
        each = [
            _throttled_ms(group, growth(earlier, later, seconds))
            for group, earlier, later in zip(self._cpu, before, self._throttled, strict=True)
        ]
        if known := [ms for ms in each if ms is not None]:
            readings["server_throttled_ms"] = max(known)
        hits, self._limit_hits = self._limit_hits, self._read_limit_hits()
        if grown := growth(hits, self._limit_hits, seconds):
            readings["server_memory_limit_hits"] = max(grown.values())
        return readings

    def limits(self) -> dict[str, float]:
        """The tightest that apply: `cpu` in cores and `memory` in bytes."""
        cores = [quota / period for quota, period in map(_cpu_quota, self._cpu) if quota]
        memory = [
            limit
            for group in self._memory
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
            if (limit := read_number(group / name)) and limit < 1 << 60
        ]
        found: dict[str, list[float]] = {"cpu": cores, "memory": [*memory]}
        return {name: min(values) for name, values in found.items() if values}

    def _read_throttling(self) -> list[dict[str, float]]:
        counters: list[dict[str, float]] = []
        for file in self._cpu_stats:
            content = file.read()
            found = numbers_after(content, _THROTTLING)
            ms = found.get(b"throttled_time", 0) / 1e6 + found.get(b"throttled_usec", 0) / 1e3
            # Without the CPU controller a group has no such lines, and cannot be throttled.
            counters.append({"ms": ms, "periods": found.get(b"nr_throttled", 0)} if content else {})
        return counters

    def _read_limit_hits(self) -> dict[str, float]:
        hits: dict[str, float] = {}
        for level, file in enumerate(self._memory_events):
            if (content := file.read().strip()).isdigit():
                hits[str(level)] = int(content)
            elif events := numbers_after(content, (b"high", b"max")):
                hits[str(level)] = sum(events.values())
        return hits


def _lineage(root: Path, mounts: list[Mount], membership: str, controller: str) -> list[Path]:
    """The group's directory and those above it. Version 2 has the empty controller."""
    for line in membership.splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controller not in controllers.split(",") or "/.." in group:
            continue
        path = PurePosixPath(group)
        for mount in mounts:
            if _serves(mount, controller) and path.is_relative_to(mount.subtree):
                inside = path.relative_to(mount.subtree)
                top = root / mount.point.lstrip("/")
                return [top / level for level in (inside, *inside.parents)]
    return []


@lru_cache(maxsize=256)
def unified_group(root: Path, membership: str) -> Path | None:
    return next(
        iter(_lineage(root, read_mounts(root / "proc/self/mountinfo"), membership, "")), None
    )


def _is_in_a_group(membership: str) -> bool:
    return any(not line.endswith(":/") for line in membership.splitlines())


def _serves(mount: Mount, controller: str) -> bool:
    if not controller:
        return mount.type == "cgroup2"
    return mount.type == "cgroup" and controller in mount.options


def _events_files(group: Path) -> list[Path]:
    # The local file leaves out what happened to the group's other children.
    version_2 = [group / name for name in ("memory.events.local", "memory.events")]
    # Where swap is barred, version 1 counts the hits under memory plus swap.
    version_1 = [group / name for name in ("memory.failcnt", "memory.memsw.failcnt")]
    return list(filter(read_bytes, version_2))[:1] or list(filter(read_bytes, version_1))


def _cpu_quota(group: Path) -> tuple[int | None, int]:
    """Microseconds allowed, and the period that they are allowed in."""
    quota, _, period = read_text(group / "cpu.max").partition(" ")
    if period.isdigit():
        return int(quota) if quota.isdigit() else None, int(period)
    period_us = read_number(group / "cpu.cfs_period_us") or _USUAL_PERIOD_US
    return read_number(group / "cpu.cfs_quota_us"), period_us


def _throttled_ms(group: Path, grown: dict[str, float]) -> float | None:
    if len(grown) < 2:
        return None
    if not grown["ms"]:
        return 0.0
    # The kernel sums this time over the cores, so cap it at the length of the throttled periods.
    period_ms = _cpu_quota(group)[1] / 1000
    return min(grown["ms"], max(grown["periods"], 1) * period_ms, 1000.0)
