"""From a made-up /proc and /sys, through the sampler, to the verdict on a stall of 2 s."""

import pytest

from tests.host.made_up import Watch
from tests.host.test_misleading_hosts import APP, POD, SIDECAR, pressure
from tests.simulation import Simulation

CALM_S, STALL_S = 12, 2


def verdict_on(machine, during, *logs, kind="SEARCH"):
    """`during` is called in each second of the stall, with its number."""
    watch = Watch(machine, *logs, pid=None if logs else 10)
    for second in range(CALM_S):
        machine.process(10, waited_ms=(second,))  # it is at work
        watch.seconds()
    for second in range(1, STALL_S + 1):
        during(second)
        watch.seconds()
    machine.process(10, state="S")
    watch.seconds(3)
    server = Simulation(seconds=CALM_S + STALL_S + 3, rate=100)
    server.freeze(CALM_S, STALL_S)
    for number in range(8):
        server.slow(CALM_S + STALL_S, 1000 * STALL_S - 20 * number, kind=kind)
    server.others = watch.seen
    return server.outliers(host=False)[0].verdict


@pytest.fixture
def many_cores(machine):
    machine.cores = [dict(machine.cores[0]) for _ in range(16)]
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    machine.process(10, "slapd", cgroup="0::/app")
    for name in ("cpu", "memory"):
        machine.write(f"sys/fs/cgroup/app/{name}.pressure", pressure(0))
    machine.write("sys/fs/cgroup/app/memory.events", "high 0\nmax 0\n")
    return machine


def test_many_cores_and_a_server_at_memory_high(many_cores):
    def during(second):
        many_cores.stalled_us["memory"] += 60_000
        many_cores.write("sys/fs/cgroup/app/memory.pressure", pressure(950_000 * second))
        many_cores.write("sys/fs/cgroup/app/memory.events", f"high {900 * second}\nmax 0\n")
        many_cores.process(10, state="D")

    assert verdict_on(many_cores, during).cause == "memory"


def test_many_cores_and_a_server_pinned_to_a_crowded_one(many_cores):
    def during(second):
        many_cores.stalled_us["cpu"] += 60_000
        many_cores.cores[0]["user"] += 100
        many_cores.cores[0]["idle"] -= 100 - 1
        many_cores.write("sys/fs/cgroup/app/cpu.pressure", pressure(950_000 * second))
        many_cores.process(10, waited_ms=(950 * second,))

    assert verdict_on(many_cores, during).cause == "cpu"


def test_data_on_nfs_that_hangs(machine):
    machine.disk("sda")
    machine.disk_writes("sda", 1, 1, 1, 1)
    machine.mount("/", "ext4", "/dev/sda")
    machine.mount("/mnt/data", "nfs4", "filer:/data")
    machine.process(10, "slapd")
    machine.write("proc/10/mountinfo", "\n".join(machine.mounts))
    machine.opens(10, 9, "/mnt/data/db/data.mdb")

    def during(_):
        machine.process(10, state="D")
        machine.disk_writes("sda", 1, 8, 1, 10)

    assert verdict_on(machine, during).headline == "blocked on /mnt/data (nfs4)"


def test_multipath_nvme(machine):
    machine.process(10, "slapd")
    machine.disk("nvme0n1")
    for name, files in (("sda", {}), ("nvme0c0n1", {"hidden": 1})):
        machine.disk(name, files=files)
        machine.disk_writes(name, 1, 1, 1, 1)

    def during(_):
        machine.process(10, state="D")
        machine.disk_writes("sda", 5, 40, 5, 10)
        machine.disk_writes("nvme0c0n1", 50, 400, 5000, 1000)

    verdict = verdict_on(machine, during, kind="MODIFY")
    assert (verdict.cause, verdict.headline.split()[0]) == ("disk", "nvme0n1")


def test_a_pod_with_a_sidecar(machine):
    link = f"var/log/containers/web_shop_app-{APP}.log"
    machine.symlink(link, machine.write(f"var/log/pods/shop_web_{POD}/app/0.log", ""))
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    for pid, name, container in ((10, "nginx", APP), (20, "envoy", SIDECAR)):
        machine.process(pid, name, started=pid, cgroup=f"0::/pod{POD}/{container}")
        machine.write(f"sys/fs/cgroup/pod{POD}/{container}/cpu.stat", "nr_throttled 0\n")

    def during(second):
        stat = f"nr_throttled {10 * second}\nthrottled_usec {950_000 * second}\n"
        machine.write(f"sys/fs/cgroup/pod{POD}/{APP}/cpu.stat", stat)

    verdict = verdict_on(machine, during, machine.root / link)
    assert (verdict.cause, verdict.headline) == ("cpu", "throttled by its cgroup's CPU quota")


def test_lagscope_in_a_sidecar(machine):
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    machine.process(10, "nginx", cgroup=f"0::/../{APP}")

    verdict = verdict_on(machine, lambda _: None)
    assert any("CPU" in each and "cgroup" in each for each in verdict.not_checked)
    assert not any(each.startswith("CPU") for each in verdict.ruled_out)


def test_cgroup_version_1_with_swap_barred(machine):
    machine.mount("/cg/memory", "cgroup", "cgroup", "rw,memory")
    machine.write_all("cg/memory/app", {"memory.failcnt": 0, "memory.memsw.failcnt": 0})
    machine.process(10, "slapd", cgroup="3:memory:/app")

    def during(second):
        machine.write("cg/memory/app/memory.memsw.failcnt", 5000 * second)
        machine.process(10, faults=300 * second)

    assert verdict_on(machine, during).cause == "memory"


def test_rhel_7(machine):
    counts = "pgmajfault {0}\npswpin 0\npgscan_direct_normal {1}\n"
    machine.write("proc/vmstat", counts.format(0, 0))
    machine.stalled_us.clear()
    for name in ("cpu", "io", "memory"):
        (machine.root / "proc/pressure" / name).unlink()
    machine.process(10, "slapd")

    def during(second):
        machine.write("proc/vmstat", counts.format(0, 400_000 * second))

    assert verdict_on(machine, during).cause == "memory"
