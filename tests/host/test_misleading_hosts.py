"""Hosts whose counters point away from the cause, unless they are read with care."""

import pytest

from tests.host.made_up import Watch

APP, SIDECAR = "ab" * 32, "cd" * 32
POD = "0a1b2c3d-1111-2222-3333-444455556666"


def pressure(total_us):
    return f"some avg10=0.00 total={total_us}\nfull avg10=0.00 total=0\n"


@pytest.mark.parametrize("resource", ["memory", "cpu"])
def test_many_cores_dilute_the_hosts_pressure_but_not_the_cgroups(machine, resource):
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    machine.write(f"sys/fs/cgroup/app/{resource}.pressure", pressure(1000))
    machine.process(10, "slapd", cgroup="0::/app")
    watch = Watch(machine, pid=10)
    machine.stalled_us[resource] += 60_000
    machine.write(f"sys/fs/cgroup/app/{resource}.pressure", pressure(951_000))
    watch.seconds()
    means = watch.sample.means
    assert (means[f"{resource}_pressure_pct"], means[f"server_{resource}_pressure_pct"]) == (6, 95)


class TestDataOnNfs:
    @pytest.fixture
    def watch(self, machine):
        machine.disk("sda")
        machine.disk_writes("sda", 1, 1, 1, 1)
        machine.mount("/", "ext4", "/dev/sda")
        machine.mount("/mnt/data", "nfs4", "filer:/data")
        machine.mount("/mnt/home", "nfs4", "filer:/home")
        machine.process(10, "slapd")
        machine.write("proc/10/mountinfo", "\n".join(machine.mounts))
        machine.opens(10, 9, "/mnt/data/db/data.mdb")
        machine.symlink("proc/10/task/10/fd/4", "/var/log/slapd.log")
        machine.symlink("proc/10/task/10/fd/9", "/mnt/data/db/data.mdb")
        return Watch(machine, pid=10)

    def hang(self, machine, watch, busy_ms):
        watch.step()
        machine.process(10, state="D")
        for _ in range(6):
            machine.disk_writes("sda", 1, 8, 1, busy_ms)
            watch.step()
        machine.process(10, state="S")
        watch.step(times=3)
        means = watch.sample.means
        return means["server_blocked_ms"], means.get("server_mount_blocked_ms")

    @pytest.mark.parametrize(
        ("files", "busy_ms"),
        [
            ({}, 1),
            ({"wchan": "rpc_wait_bit_killable"}, 90),
            ({"syscall": "74 0x9 0x0 0x0 0x0 0x0 0x0 0x7f 0x7f"}, 90),
        ],
    )
    def test_the_mount_is_named_and_the_local_disk_is_not(self, machine, watch, files, busy_ms):
        machine.write_all("proc/10/task/10", files)
        assert self.hang(machine, watch, busy_ms) == (0, 600)
        (wait,) = watch.sample.waits
        assert (wait.kind, wait.detail, wait.longest_ms) == ("blocked", "/mnt/data (nfs4)", 600)

    @pytest.mark.parametrize(
        ("files", "busy_ms"), [({}, 90), ({"syscall": "74 0x4 0x0 0x0 0x0 0x0 0x0 0x7f 0x7f"}, 1)]
    )
    def test_a_wait_for_the_local_disk_stays_one(self, machine, watch, files, busy_ms):
        machine.write_all("proc/10/task/10", files)
        assert self.hang(machine, watch, busy_ms) == (600, None)


def test_a_multipath_nvme_disk_that_counts_nothing_has_the_sum_of_its_paths(machine):
    machine.disk("nvme0n1")
    for path in ("nvme0c0n1", "nvme0c1n1"):
        machine.disk(path, files={"hidden": 1})
        machine.disk_writes(path, 1, 1, 1, 1)
    watch = Watch(machine)
    for path in ("nvme0c0n1", "nvme0c1n1"):
        machine.disk_writes(path, 50, 400, 200, 45)
    watch.step(times=10)
    assert list(watch.sample.disks) == ["nvme0n1"]
    assert (watch.sample.means["disk_iops"], watch.sample.peaks["disk_util_pct"]) == (100, 90)


@pytest.mark.parametrize("through_link", [True, False])
def test_in_a_pod_the_logs_own_container_is_read_and_not_the_sidecar(machine, through_link):
    log = machine.write(f"var/log/pods/shop_web_{POD}/app/0.log", "")
    link = f"var/log/containers/web_shop_app-{APP}.log"
    machine.symlink(link, log)
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    for pid, name, container in ((10, "nginx", APP), (20, "envoy", SIDECAR)):
        machine.process(pid, name, started=pid, cgroup=f"0::/pod{POD}/{container}")
        machine.write(f"sys/fs/cgroup/pod{POD}/{container}/cpu.stat", "nr_throttled 0\n")
    watch = Watch(machine, machine.root / link if through_link else log)
    stat = "nr_throttled 8\nthrottled_usec 700000\n"
    machine.write(f"sys/fs/cgroup/pod{POD}/{APP}/cpu.stat", stat)
    watch.seconds()
    assert watch.sample.means["server_throttled_ms"] == 700


def test_from_a_sidecar_the_servers_cgroup_is_unknown_rather_than_unthrottled(machine):
    machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
    machine.write("sys/fs/cgroup/cpu.stat", "nr_throttled 0\nthrottled_usec 0\n")
    machine.process(10, "nginx", cgroup=f"0::/../{APP}")
    watch = Watch(machine, pid=10)
    watch.seconds()
    assert watch.sample.means["server_cgroup_hidden"] == 1
    assert "server_throttled_ms" not in watch.sample.means
    assert "cgroup throttling" in watch.advice


def test_with_swap_barred_version_1_counts_limit_hits_under_memsw(machine):
    machine.mount("/cg/memory", "cgroup", "cgroup", "rw,memory")
    machine.write_all("cg/memory/app", {"memory.failcnt": 0, "memory.memsw.failcnt": 10})
    machine.process(10, "slapd", cgroup="3:memory:/app")
    watch = Watch(machine, pid=10)
    machine.write("cg/memory/app/memory.memsw.failcnt", 510)
    watch.seconds()
    assert watch.sample.means["server_memory_limit_hits"] == 500


def test_rhel_7_counts_direct_reclaim_by_zone(machine):
    zones = "pgscan_direct_dma32 {}\npgscan_direct_normal {}\npgscan_direct_throttle {}\n"
    machine.write("proc/vmstat", zones.format(5, 5, 5))
    watch = Watch(machine)
    machine.write("proc/vmstat", zones.format(105, 4005, 9))
    watch.seconds()
    assert watch.sample.means["direct_reclaim_pages"] == 4100
