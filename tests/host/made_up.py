"""A made-up /proc and /sys in the kernel's documented layout, and a sampler's clocks over it."""

import os
import shutil
from pathlib import Path

from lagscope.model.observations import HostSample, Note, ProcessScan, Settings, Source
from lagscope.sources.host.sampler import HostSampler, Watched

EPOCH = 1_800_000_000
NET_HEADER = "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n"
MEMINFO = {
    "MemTotal": 8 << 20,
    "MemFree": 1 << 20,
    "MemAvailable": 4 << 20,
    "Buffers": 0,
    "Cached": 2 << 20,
    "Active": 1,
    "Inactive": 1,
    "Shmem": 0,
    "SwapTotal": 0,
}
PROCESS = {
    "parent": 1,
    "state": "S",
    "cpu": 0,
    "reaped_cpu": 0,
    "reaped_faults": 0,
    "faults": 0,
    "nice": 0,
    "pages": 0,
    "started": 100,
    "flags": 0,
    "written": 0,
    "reaped_written": 0,
    "waited_ms": (0,),  # one for each thread
    "cgroup": "0::/",
    "arguments": None,
}
FORKED, KERNEL = 0x40, 0x200000


class Machine:
    """Two cores. CPU time is in ticks of 10 ms."""

    def __init__(self, root: Path):
        self.root = root
        self.cores = [dict.fromkeys(("user", "nice", "idle", "iowait", "steal"), 0) for _ in "ab"]
        self.disks, self.links, self.processes = {}, {}, {}
        self.stalled_us = {"cpu": 0, "io": 0, "memory": 0}
        self.blocked = 0
        self.mounts = []
        self.write("proc/meminfo", "".join(f"{k}: {v} kB\n" for k, v in MEMINFO.items()))
        self.write("proc/self/status", "CapEff:\t000001ffffffffff\n")
        self.write("proc/self/io", "rchar: 0\n")
        self.write("proc/vmstat", "pgmajfault 0\npgscan_direct 0\npswpin 0\npswpout 0\n")
        self.tcp(0, 0)
        self.process(1, "systemd", parent=0, started=1)
        self.publish()

    def write(self, path, content):
        """In place, as a file that is held open must show the change."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT)
        os.ftruncate(descriptor, os.write(descriptor, str(content).encode()))
        os.close(descriptor)
        return file

    def write_all(self, directory, files):
        for name, content in files.items():
            self.write(f"{directory}/{name}", content)

    def symlink(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).unlink(missing_ok=True)
        (self.root / path).symlink_to(target)

    def tcp(self, retransmits, overflows, net="proc/net"):
        self.write(f"{net}/snmp", f"Tcp: MaxConn RetransSegs\nTcp: -1 {retransmits}\n")
        self.write(f"{net}/netstat", f"TcpExt: TW ListenOverflows\nTcpExt: 5 {overflows}\n")

    def mount(self, point, kind, source, options="rw", number="0:1", subtree="/"):
        self.mounts.append(
            f"1 1 {number} {subtree} {point} rw shared:1 - {kind} {source} {options}"
        )
        self.write("proc/self/mountinfo", "\n".join(self.mounts))

    def disk(self, name, members=(), number=None, files=None):
        self.write_all(f"sys/block/{name}", {"size": 1 << 21, **(files or {})})
        for member in members:
            self.write(f"sys/block/{name}/slaves/{member}", "")
        self._block_device(name, f"sys/block/{name}", number)

    def partition(self, disk, name, start, number=None):
        self.write(f"sys/block/{disk}/{name}/start", start)
        self._block_device(name, f"sys/block/{disk}/{name}", number)

    def _block_device(self, name, directory, number):
        self.symlink(f"sys/class/block/{name}", self.root / directory)
        if number:
            self.symlink(f"sys/dev/block/{number}", self.root / directory)
        self.disks[name] = [0] * 11

    def disk_writes(self, name, requests, sectors, wait_ms, busy_ms):
        for field, amount in {4: requests, 6: sectors, 7: wait_ms, 9: busy_ms, 10: wait_ms}.items():
            self.disks[name][field] += amount

    def link(self, name, **files):
        self.write_all(f"sys/class/net/{name}", {"mtu": 1500, **files})
        self.links[name] = [0, 0]

    def process(self, pid, name=None, **changes):
        """Make it, or change it."""
        each = self.processes.setdefault(pid, {**PROCESS, "name": name})
        each.update(changes)
        fields = [0] * 50
        fields[:2] = each["state"], each["parent"]
        places = {6: "flags", 8: "reaped_faults", 9: "faults", 11: "cpu", 13: "reaped_cpu"}
        for place, key in {**places, 16: "nice", 19: "started", 21: "pages"}.items():
            fields[place] = each[key]
        fields[17] = len(each["waited_ms"])
        stat = f"{pid} ({each['name']}) {' '.join(map(str, fields))}\n"
        files = {
            "stat": stat,
            "io": _io(each["written"] + each["reaped_written"]),
            "cmdline": "\0".join(each["arguments"] or [each["name"]]) + "\0",
            "cgroup": each["cgroup"],
            "schedstat": "1 0 1\n",
        }
        for tid, waited_ms in enumerate(each["waited_ms"], pid):
            files[f"task/{tid}/stat"] = stat
            files[f"task/{tid}/schedstat"] = f"1 {waited_ms * 1_000_000} 1\n"
            files[f"task/{tid}/io"] = _io(each["written"] if tid == pid else 0)
        self.write_all(f"proc/{pid}", files)
        self.write("proc/loadavg", f"0.1 0.1 0.1 1/9 {max(self.processes)}\n")

    def exit(self, pid):
        """Its parent waits for it, and takes over its counters."""
        child = self.processes[pid]
        parent = self.processes[child["parent"]]
        shutil.rmtree(self.root / f"proc/{pid}")
        self.process(
            child["parent"],
            reaped_faults=parent["reaped_faults"] + 100,
            reaped_cpu=parent["reaped_cpu"] + child["cpu"] + child["reaped_cpu"],
            reaped_written=parent["reaped_written"] + child["written"] + child["reaped_written"],
        )

    def opens(self, pid, descriptor, target, writing=True):
        self.symlink(f"proc/{pid}/fd/{descriptor}", target)
        self.write(f"proc/{pid}/fdinfo/{descriptor}", f"pos:\t0\nflags:\t010200{int(writing)}\n")
        return str(target)

    def spend(self, ticks, **shares):
        for core in self.cores:
            core["idle"] += ticks - sum(shares.values())
            for name, share in shares.items():
                core[name] += share

    def publish(self):
        rows = [[c["user"], c["nice"], 0, c["idle"], c["iowait"], 0, 0, c["steal"], 0, 0] for c in self.cores]  # fmt: skip  # noqa: E501
        lines = [_row("cpu ", map(sum, zip(*rows, strict=True)))]
        lines += [_row(f"cpu{number}", row) for number, row in enumerate(rows)]
        scheduler = f"ctxt 5\nbtime {EPOCH - 1000}\nprocs_running 3\nprocs_blocked {self.blocked}\n"
        self.write("proc/stat", "".join(lines) + scheduler)
        for name, total in self.stalled_us.items():
            self.write(f"proc/pressure/{name}", f"some avg10=0.00 total={total}\nfull total=0\n")
        self.write("proc/diskstats", "".join(_row(f"8 0 {n}", c) for n, c in self.disks.items()))
        for name, counts in self.disks.items():
            if (self.root / "sys/block" / name).exists():
                self.write(f"sys/block/{name}/stat", _row("", counts))
        rows = [_row(f"{n}:", [rx, *[0] * 7, tx, *[0] * 7]) for n, (rx, tx) in self.links.items()]
        self.write("proc/net/dev", NET_HEADER + "".join(rows))
        for name, (rx, tx) in self.links.items():
            self.write_all(f"sys/class/net/{name}/statistics", {"rx_bytes": rx, "tx_bytes": tx})


def _row(label, values):
    return f"{label} {' '.join(map(str, values))}\n"


def _io(written):
    return f"rchar: 0\nwchar: 0\nsyscr: 0\nsyscw: 0\nread_bytes: 0\nwrite_bytes: {written}\n"


class Watch:
    """Drives a sampler over a machine, and keeps what it hands out."""

    def __init__(self, machine, *logs, pid=None, servers=None, **options):
        self.machine = machine
        self.elapsed_ms = 0
        self.stepped_s = 0
        servers = servers or {"": Watched(tuple(map(str, logs)), pid)}
        self.sampler = HostSampler(
            servers, root=machine.root, monotonic=lambda: 50 + self.elapsed_ms / 1000, **options
        )
        self.seen = []
        self.step(0)

    def step(self, ms=100, times=1, late_s=0, **cpu_shares):
        for _ in range(times):
            self.elapsed_ms += ms
            self.machine.spend(ms // 10, **cpu_shares)
            self.machine.publish()
            self.seen += self.sampler.sample(
                EPOCH + self.stepped_s + self.elapsed_ms / 1000, late_s
            )

    def seconds(self, count=1):
        self.step(1000, count)

    def all(self, kind):
        return [each for each in self.seen if isinstance(each, kind)]

    def notes(self, kind):
        return [note.text for note in self.all(Note) if note.kind == kind]

    @property
    def sample(self):
        return self.all(HostSample)[-1]

    @property
    def settings(self):
        return self.all(Settings)[-1]

    @property
    def advice(self):
        return " ".join(self.all(Source)[-1].advice)

    @property
    def busiest(self):
        return [use for scan in self.all(ProcessScan) for use in scan.busiest]
