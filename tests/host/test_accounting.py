import os
import subprocess
import sys
import time

import pytest

from lagscope.model.observations import ProcessScan
from lagscope.sources.host.sampler import HostSampler
from lagscope.sources.host.secrets import masked
from tests.host.made_up import FORKED, Watch

MB = 1_000_000


@pytest.fixture
def watch(machine):
    machine.process(20, "bash", cpu=500, reaped_cpu=9000, reaped_faults=5, reaped_written=70 * MB)
    machine.process(21, "slapd")
    return Watch(machine, pid=21)


def total(watch, measure):
    totals = {}
    for use in watch.busiest:
        totals[use.name] = totals.get(use.name, 0) + getattr(use, measure)
    return {name: amount for name, amount in totals.items() if amount}


def test_scans_are_rare_when_calm_and_frequent_under_pressure(machine, watch):
    watch.step(times=40)
    assert len(watch.all(ProcessScan)) == 1
    for _ in range(11):
        machine.stalled_us["io"] += 80_000
        watch.step()
    scans = watch.all(ProcessScan)
    assert [round(scan.end - scan.start, 1) for scan in scans] == [3, 1.1, 0.5, 0.5]
    assert [scan.start for scan in scans[1:]] == [scan.end for scan in scans[:-1]]


def test_a_slow_operation_asks_for_a_scan(watch):
    watch.step(times=6)
    watch.sampler.slow_hint()
    watch.step()
    assert len(watch.all(ProcessScan)) == 1


def test_workers_add_up_under_their_leader_and_not_under_the_shell(machine, watch):
    machine.process(30, "stress-ng", parent=20, nice=-5, arguments=["stress-ng", "--cpu", "12"])
    for pid in range(31, 43):
        machine.process(pid, "stress-ng-cpu", parent=30, flags=FORKED, cpu=25, nice=-5)
    machine.process(21, cpu=1)
    watch.seconds(3)
    hog, server = watch.busiest
    assert hog[:4] == (30, "stress-ng", "--cpu 12", 3.0)
    assert (hog.processes, hog.nice, hog.is_server) == (12, -5, False)
    assert (server.name, server.is_server) == ("slapd", True)


def test_copies_go_together_but_unrelated_programs_and_scripts_stay_apart(machine, watch):
    machine.process(30, "python3", parent=20, arguments=["python3", "harness.py"])
    machine.process(31, "python3", parent=30, cpu=50, arguments=["python3", "import.py"])
    machine.process(32, "python3", parent=30, cpu=40, arguments=["python3", "load.py"])
    machine.process(33, "gzip", parent=30, cpu=100)
    machine.process(34, "gzip", parent=30, cpu=100)
    watch.seconds(3)
    assert [(use.name, use.arguments, use.cpu_s) for use in watch.busiest] == [
        ("gzip", "", 2),
        ("python3", "import.py", 0.5),
        ("python3", "load.py", 0.4),
    ]


def test_a_process_that_lived_between_scans_is_named_with_all_it_wrote(machine, watch):
    machine.process(22, "fio", parent=20, arguments=["fio", "--direct=1"], cpu=5)
    machine.process(23, "fio", parent=22, flags=FORKED, written=10 * MB)
    watch.step()
    machine.process(23, written=900 * MB)
    machine.exit(23)
    machine.exit(22)
    watch.seconds(7)
    assert total(watch, "write_bytes") == {"fio": 900 * MB}
    assert watch.busiest[0].arguments == "--direct=1"


def test_the_end_of_a_process_that_spanned_scans_is_counted_once(machine, watch):
    machine.process(22, "dd", parent=20, written=100 * MB, cpu=100)
    watch.seconds(3)
    machine.process(22, written=300 * MB, cpu=150)
    machine.exit(22)
    machine.process(20, written=2 * MB)
    watch.seconds(9)
    assert total(watch, "write_bytes") == {"dd": 300 * MB, "bash": 2 * MB}
    assert total(watch, "cpu_s") == {"dd": 1.5}


def test_what_was_never_seen_is_blamed_neither_on_the_shell_nor_on_a_bystander(machine, watch):
    machine.process(22, "sleep", parent=20)
    watch.step()
    machine.exit(22)
    machine.process(23, "dd", parent=20, written=50 * MB)
    machine.exit(23)
    watch.seconds(3)
    (use,) = watch.busiest
    assert use[1:3] == ("short-lived processes", "started by bash")
    assert use.write_bytes == 50 * MB


def test_a_memory_hog_is_named_though_others_take_more_cpu(machine, watch):
    for pid in range(30, 36):
        machine.process(pid, f"busy{pid}", cpu=100)
    machine.process(40, "hog", cpu=8, pages=(800 << 20) // os.sysconf("SC_PAGE_SIZE"))
    watch.seconds(3)
    assert total(watch, "grown_bytes") == {"hog": 800 << 20}
    assert len(watch.busiest) == 5


def test_io_that_may_not_be_read_is_unknown(machine, watch):
    machine.process(30, "backup", cpu=100, arguments=["backup", "--password", "hunter2"])
    (machine.root / "proc/30/io").unlink()
    watch.seconds(3)
    assert watch.busiest[0][1:6] == ("backup", "--password ***", 1, None, None)


@pytest.mark.parametrize(("ticks", "named"), [(15, False), (200, True)])
def test_lagscope_names_itself_only_when_it_is_busy(machine, watch, ticks, named):
    machine.process(os.getpid(), "lagscope", cpu=ticks)
    watch.seconds(3)
    assert ("lagscope" in total(watch, "cpu_s")) == named


def test_a_real_process_is_named_with_its_cpu_time():
    sampler = HostSampler({})
    sampler.sample(time.time())
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as child:
        try:
            uses = []
            while not any(use.pid == child.pid for use in uses):
                time.sleep(0.1)
                sampler.slow_hint()
                scans = [s for s in sampler.sample(time.time()) if isinstance(s, ProcessScan)]
                uses = [use for scan in scans for use in scan.busiest]
        finally:
            child.kill()
            sampler.close()
    use = next(use for use in uses if use.pid == child.pid)
    assert (use.arguments, use.cpu_s > 0) == ("-c while True: pass", True)


@pytest.mark.parametrize(
    "arguments",
    [
        ["ldapsearch", "-w", "s3cr et", "-b", "dc=x"],
        ["java", "SearchRate", "-ws3cr"],
        ["tool", "-D", "cn=admin", "-w", "s3cr"],
        ["setup", "--rootUserPassword", "s3cr"],
        ["tool", "--api-key=s3cr et"],
        ["java", "-Djavax.net.ssl.keyStorePassword=s3cr"],
        ["dsconfig", "--set", "bind-password:s3cr"],
        ["dsconf", "config", "replace", "nsslapd-rootpw=s3cr"],
        ["mysqldump", "-ps3cr"],
        ["psql", "postgres://me:s3cr@t@db/x"],
        ["curl", "-u", "me:s3cr"],
        ["curl", "-H", "Authorization: Bearer s3cr"],
        ["curl", "https://example.com/?a=1&access_token=s3cr"],
        ["curl", "-d", '{"user": "me", "password": "s3cr"}'],
        ["sh", "-c", "ldapmodify -w 's3cr s3cr' -f x"],
        ["sh", "-c", "export A=1 PGPASSWORD=s3cr; psql"],
        ["keytool", "-storepass", "s3cr"],
    ],
)
def test_secrets_are_masked(arguments):
    line = " ".join(masked(arguments))
    assert "s3cr" not in line
    assert line.startswith(arguments[0])
    assert "***" in line


@pytest.mark.parametrize(
    "line",
    [
        "fio --name=w --rw=write --bs=4m",
        "ldapsearch -p 389 --bindPasswordFile /etc/pw -b dc=x",
        "grep -w word -a file",
        "java -Xmx2g -XX:+UseG1GC -Dcom.sun.management.jmxremote.port=9 Main",
    ],
)
def test_ordinary_arguments_stay(line):
    assert masked(line.split()) == line.split()
