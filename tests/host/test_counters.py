import shutil
import time

import psutil
import pytest

from lagscope.model.observations import HostSample, Source
from lagscope.model.readings import HOST_READINGS
from lagscope.sources.host.sampler import HostSampler, Watched
from tests.host.made_up import EPOCH, KERNEL, Watch


def spans(watch):
    return [(each.epoch - EPOCH, each.interval_s) for each in watch.all(HostSample)]


def test_a_short_saturation_shows_in_the_peak_and_hardly_in_the_mean(machine):
    watch = Watch(machine)
    watch.step(times=4)
    machine.stalled_us["cpu"] += 90_000
    watch.step(user=6, nice=1, steal=3)
    watch.step(times=5)
    names = ("cpu_pct", "nice_pct", "steal_pct", "cpu_pressure_pct")
    assert [watch.sample.means[name] for name in names] == [10, 1, 3, 9]
    assert [watch.sample.peaks[name] for name in names] == [100, 10, 30, 90]
    assert watch.sample.cores == (10, 10)
    assert watch.sample.means["runnable"] == 2


def test_waiting_for_io_is_not_busy_and_an_idle_second_has_no_peaks(machine):
    watch = Watch(machine)
    watch.step(1000, iowait=40, user=10)
    assert (watch.sample.means["cpu_pct"], watch.sample.means["iowait_pct"]) == (10, 40)
    assert watch.sample.peaks == {}


def test_io_through_partitions_raid_and_lvm_counts_once(machine):
    for name in ("sda", "sdb", "sdc", "loop0"):
        machine.disk(name)
    machine.partition("sda", "sda1", 2048)
    machine.disk("md0", members=["sda1", "sdb"])
    machine.disk("dm-0", members=["md0"])
    machine.disk("nvme0c0n1", files={"hidden": 1})
    busy = {"sda": 50, "sda1": 50, "sdb": 50, "md0": 100, "dm-0": 100, "loop0": 7, "nvme0c0n1": 9}
    for name in busy:
        machine.disk_writes(name, 1, 1, 1, 1)
    watch = Watch(machine)
    for name, requests in busy.items():
        machine.disk_writes(name, requests, 8 * requests, 4 * requests, 90 if name == "sdb" else 5)
    watch.step(times=10)
    assert sorted(watch.sample.disks) == ["dm-0", "loop0", "md0", "sda", "sdb"]
    assert {k: v for k, v in watch.sample.means.items() if k.startswith("disk_")} == {
        "disk_iops": 100,
        "disk_read_bytes": 0,
        "disk_write_bytes": 409_600,
        "disk_request_bytes": 4096,
        "disk_util_pct": 9,
        "disk_await_ms": 4,
        "disk_queue": 0.2,
    }
    assert watch.sample.peaks["disk_util_pct"] == 90


@pytest.mark.parametrize(("loopback", "received"), [(False, 12_500_000), (True, 12_500_900)])
def test_bytes_through_a_bond_count_once_and_loopback_only_on_request(machine, loopback, received):
    machine.link("lo")
    machine.link("eth0", device="", speed=1000, master="")
    machine.link("eth1", device="", speed=-1)
    machine.link("bond0", lower_eth0="")
    machine.links.update(lo=[1, 1], eth0=[1, 1], bond0=[1, 1])
    watch = Watch(machine, loopback=loopback)
    machine.links.update(lo=[901, 901], eth0=[12_500_001, 1], bond0=[12_500_001, 1])
    watch.step(times=10)
    assert watch.sample.means["net_rx_bytes"] == received
    assert (watch.sample.means["net_util_pct"], watch.sample.peaks["net_util_pct"]) == (10, 100)
    assert set(watch.sample.links) == {"eth0", "bond0", *["lo"] * loopback}


def test_paging_and_tcp_trouble_are_rates(machine):
    watch = Watch(machine)
    machine.write(
        "proc/vmstat", "pswpin 6\npswpout 8\npgscan_direct_throttle 1\npgscan_direct 40\n"
    )
    machine.tcp(retransmits=10, overflows=4)
    watch.step(2000)
    names = ("swap_in_pages", "swap_out_pages", "direct_reclaim_pages", "tcp_retransmits")
    assert [watch.sample.means[name] for name in (*names, "listen_overflows")] == [3, 4, 20, 5, 2]
    assert "major_faults" not in watch.sample.means


def test_a_counter_that_goes_backwards_gives_no_value_until_it_grows_again(machine):
    machine.disk("sda")
    machine.disk_writes("sda", 100, 100, 100, 100)
    machine.tcp(500, 0)
    watch = Watch(machine)
    machine.disk_writes("sda", -90, -90, -90, -90)
    machine.tcp(3, 0)
    watch.seconds()
    assert not {"disk_iops", "tcp_retransmits"} & watch.sample.means.keys()
    machine.tcp(5, 0)
    watch.seconds()
    assert (watch.sample.means["disk_iops"], watch.sample.means["tcp_retransmits"]) == (0, 2)


def test_zfs_and_ksm_appear_only_where_the_host_has_them(machine):
    def counters(hits, misses, commits, ksmd_ticks):
        rows = {"hits": hits, "misses": misses, "demand_data_hits": 1, "l2_hits": misses // 2}
        rows["l2_misses"] = misses // 2
        header = "9 1 0x01 147 39984 4 5\nname  type data\n"
        table = "".join(f"{name:32}4    {value}\n" for name, value in rows.items())
        machine.write("proc/spl/kstat/zfs/arcstats", header + table)
        machine.write("proc/spl/kstat/zfs/zil", f"{header}zil_commit_count   4    {commits}\n")
        machine.process(30, "ksmd", flags=KERNEL, cpu=ksmd_ticks)

    machine.process(30, "ksmd", flags=KERNEL)
    watch = Watch(machine)
    watch.seconds()
    assert not [name for name in watch.sample.means if name.startswith(("zfs", "ksm"))]
    machine.write_all("sys/kernel/mm/ksm", {"run": 1, "pages_shared": 20, "pages_sharing": 70})
    counters(1000, 1000, 5, 0)
    watch.seconds()
    counters(1090, 1010, 35, 12)
    watch.seconds()
    assert {k: v for k, v in watch.sample.means.items() if k.startswith(("zfs", "ksm"))} == {
        "zfs_arc_hit_pct": 90,
        "zfs_l2arc_hit_pct": 50,
        "zfs_zil_commits": 30,
        "ksm_pages_shared": 20,
        "ksm_pages_sharing": 70,
        "ksmd_cpu_pct": 12,
    }
    watch.seconds()
    assert "zfs_arc_hit_pct" not in watch.sample.means
    assert watch.sample.means.keys() <= HOST_READINGS.keys()


def test_being_suspended_gives_one_long_sample_and_skips_no_second(machine):
    watch = Watch(machine)
    watch.step(times=15)
    watch.step(3700, late_s=3.6)
    assert watch.sample.means["timer_late_ms"] == 3600
    watch.step(times=8)
    assert spans(watch) == [(0, 1), (1, 4), (5, 1)]
    assert watch.sample.means["timer_late_ms"] == 0


def test_a_clock_stepped_forward_does_not_thin_the_rates(machine):
    watch = Watch(machine)
    watch.seconds()
    watch.stepped_s = 3600
    machine.tcp(7, 0)
    watch.seconds()
    assert watch.sample.means["tcp_retransmits"] == 7
    watch.seconds()
    assert spans(watch) == [(0, 1), (3601, 1), (3602, 1)]
    assert "forward by 3,600.0 s" in watch.notes("warning")[0]


def test_a_clock_stepped_back_a_little_doubles_no_second(machine):
    watch = Watch(machine)
    watch.seconds(3)
    watch.stepped_s = -2
    watch.seconds(4)
    assert spans(watch) == [(second, 1) for second in range(5)]


def test_a_clock_stepped_far_back_does_not_silence_the_host(machine):
    watch = Watch(machine)
    watch.seconds()
    watch.stepped_s = -3600
    watch.seconds(3)
    assert spans(watch) == [(0, 1), (-3598, 1), (-3597, 1)]


def test_missing_signals_are_named_with_their_remedy(machine):
    assert "PSI" not in Watch(machine).advice
    machine.stalled_us = {}
    shutil.rmtree(machine.root / "proc/pressure")
    machine.write("proc/self/status", "CapEff:\t0000000000000000\n")
    watch = Watch(machine)
    watch.seconds()
    assert all(word in watch.advice for word in ("psi=1", "CAP_SYS_PTRACE", "--pid"))
    assert not [name for name in watch.sample.means if "pressure" in name or "server" in name]


def test_counters_are_labelled_as_the_hosts_or_the_containers(machine):
    machine.write(".dockerenv", "")
    machine.symlink("proc/self/ns/pid", "pid:[4026531836]")
    assert Watch(machine).all(Source)[0].title == "host"
    machine.symlink("proc/self/ns/pid", "pid:[4026532999]")
    assert Watch(machine).all(Source)[0].title == "container"


@pytest.mark.parametrize("has_proc", [True, False])
def test_this_machine_gives_readings_and_no_file_stays_open(tmp_path, has_proc):
    """Without /proc under the root, psutil is all there is, as on macOS."""
    me = psutil.Process()
    sampler = HostSampler({"": Watched((), me.ppid())}, **({} if has_proc else {"root": tmp_path}))
    seen = []
    while not any(isinstance(each, HostSample) and "cpu_pct" in each.means for each in seen):
        seen += sampler.sample(time.time())
        time.sleep(0.1)
    means = [each for each in seen if isinstance(each, HostSample)][-1].means
    assert 0 <= means["cpu_pct"] <= 100
    assert 0 < means["memory_available_bytes"] <= psutil.virtual_memory().total
    assert "server_cpu_pct" in means
    assert ("runnable" in means) == has_proc
    assert ("only Linux" in " ".join(seen[0].advice)) != has_proc
    held = me.num_fds()
    sampler.close()
    assert me.num_fds() < held or not has_proc
    assert "/proc/stat" not in [file.path for file in me.open_files()]
