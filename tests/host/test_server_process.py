import time

import pytest

from lagscope.model.inputs import Input
from lagscope.model.observations import HostSample, Source
from lagscope.sources.host.processes import ProcTable
from lagscope.sources.host.sampler import Watched
from lagscope.sources.logs.follow import follow_logs
from tests.host.made_up import EPOCH, FORKED, Watch

CONTAINER = "ab" * 32


@pytest.fixture
def nginx(machine, log):
    machine.process(10, "nginx")
    machine.process(11, "nginx", parent=10, flags=FORKED, started=101)
    for pid in (10, 11):
        machine.opens(pid, 5, log)


def own(watch):
    means = watch.sample.means
    return {name[7:]: value for name, value in means.items() if name.startswith("server_")}


def command(watch):
    return watch.settings.values.get("server.command")


@pytest.mark.usefixtures("nginx")
class TestReadings:
    def test_all_writers_add_up_and_readers_do_not(self, machine, log):
        machine.process(20, "lnav")
        machine.opens(20, 3, log, writing=False)
        watch = Watch(machine, log)
        machine.process(10, cpu=5, waited_ms=(3,))
        machine.process(11, cpu=40, faults=6, waited_ms=(100, 200))
        machine.process(20, cpu=90, waited_ms=(999,))
        watch.seconds()
        assert own(watch) == {
            "cpu_pct": 45,
            "major_faults": 6,
            "runq_ms": 303,
            "stopped_ms": 0,
            "blocked_ms": 0,
        }

    def test_a_new_worker_counts_from_its_birth_and_is_no_restart(self, machine, log):
        watch = Watch(machine, log)
        machine.exit(11)
        machine.process(12, "nginx", parent=10, cpu=30, started=900)
        watch.seconds()
        assert (own(watch)["cpu_pct"], watch.notes("restart")) == (30, [])

    def test_one_stopped_worker_is_stopped_time(self, machine, log):
        watch = Watch(machine, log)
        watch.step(times=2)
        machine.process(11, state="T")
        watch.step(times=4)
        machine.process(11, state="S")
        watch.step(times=4)
        assert own(watch)["stopped_ms"] == 400

    def test_states_are_unknown_for_a_time_that_was_not_watched(self, machine, log):
        watch = Watch(machine, log)
        watch.step(5000, late_s=4.9)
        assert not {"stopped_ms", "blocked_ms"} & own(watch).keys()

    def test_a_thread_waiting_for_the_disk_is_blocked_time(self, machine, log):
        watch = Watch(machine, log)
        machine.blocked = 1
        machine.process(11, state="D")
        watch.step(times=3)
        machine.process(11, state="S")
        watch.step(times=7)
        assert own(watch)["blocked_ms"] == 300

    def test_a_thread_that_slept_for_long_still_has_its_wait_counted(self, machine, log):
        watch = Watch(machine, log)
        watch.seconds(7)
        machine.process(11, waited_ms=(80,))
        watch.seconds(5)
        assert sum(each.means["server_runq_ms"] for each in watch.all(HostSample)) == 80

    def test_a_network_namespace_of_its_own_gives_its_own_retransmits(self, machine, log):
        machine.tcp(0, 0, net="proc/11/net")
        watch = Watch(machine, log)
        machine.tcp(9, 0, net="proc/11/net")
        watch.seconds()
        assert watch.sample.means["tcp_retransmits"] == 9

    def test_each_server_gets_its_own_readings(self, machine, log):
        machine.process(20, "slapd")
        watch = Watch(machine, servers={"web": Watched((str(log),)), "ldap": Watched((), 20)})
        machine.process(20, cpu=70)
        watch.seconds()
        used = {s.origin.server: s.means["server_cpu_pct"] for s in watch.all(HostSample)}
        assert used == {"web": 0, "ldap": 70}


class TestControlGroups:
    def test_version_2_with_the_quota_on_a_parent(self, machine):
        def counters(periods, microseconds, hits):
            stat = f"usage_usec 5\nnr_throttled {periods}\nthrottled_usec {microseconds}\n"
            machine.write("sys/fs/cgroup/pod/cpu.stat", stat)
            machine.write("sys/fs/cgroup/pod/app/memory.events", f"low 9\nhigh {hits}\nmax 0\n")

        machine.mount("/sys/fs/cgroup", "cgroup2", "cgroup2")
        machine.write_all("sys/fs/cgroup/pod", {"cpu.max": "50000 100000", "memory.max": "max"})
        app = {"cpu.stat": "usage_usec 5\n", "memory.max": 1 << 30, "cgroup.events": "frozen 0"}
        machine.write_all("sys/fs/cgroup/pod/app", app)
        machine.process(10, "slapd", cgroup="0::/pod/app")
        counters(10, 1000, 1)
        watch = Watch(machine, pid=10)
        counters(14, 251_000, 8)
        watch.seconds()
        assert (own(watch)["throttled_ms"], own(watch)["memory_limit_hits"]) == (250, 7)
        assert watch.settings.values["server.cpu_limit"] == "0.5 cores"
        assert watch.settings.values["server.memory_limit"] == "1 GiB"
        machine.write("sys/fs/cgroup/pod/app/cgroup.events", "populated 1\nfrozen 1\n")
        watch.seconds(2)
        assert own(watch)["stopped_ms"] == 1000

    def test_version_1_where_time_summed_over_cores_exceeds_the_periods(self, machine):
        def counters(periods, nanoseconds, failures):
            stat = f"nr_periods 99\nnr_throttled {periods}\nthrottled_time {nanoseconds}\n"
            machine.write("cg/cpu/cpu.stat", stat)
            machine.write("cg/memory/app/memory.failcnt", failures)

        machine.mount("/cg/cpu", "cgroup", "cgroup", "rw,cpu,cpuacct", subtree="/app")
        machine.mount("/cg/memory", "cgroup", "cgroup", "rw,memory")
        machine.mount("/cg/freezer", "cgroup", "cgroup", "rw,freezer")
        machine.write("cg/freezer/app/freezer.state", "FROZEN\n")
        groups = "4:cpu,cpuacct:/app\n3:memory:/app\n2:freezer:/app\n0::/"
        machine.process(10, "slapd", cgroup=groups, state="D")
        machine.blocked = 1
        counters(0, 0, 0)
        watch = Watch(machine, pid=10)
        watch.seconds()
        counters(3, 2_000_000_000, 5)
        watch.seconds()
        names = ("throttled_ms", "memory_limit_hits", "stopped_ms", "blocked_ms")
        assert [own(watch)[name] for name in names] == [300, 5, 1000, 0]


class TestFinding:
    @pytest.mark.usefixtures("nginx")
    def test_a_restart_is_noted_and_the_new_process_is_read(self, machine, log):
        watch = Watch(machine, log)
        machine.exit(11)
        machine.exit(10)
        watch.seconds(14)
        assert own(watch) == {}
        machine.process(50, "nginx", started=5000)
        watch.seconds()
        machine.opens(50, 4, log)
        watch.seconds()
        assert watch.notes("restart") == [
            "nginx (pid 10) has ended",
            "nginx restarted: pid 10 is now 50",
        ]
        machine.process(50, cpu=20)
        watch.seconds()
        assert own(watch)["cpu_pct"] == 20
        assert watch.sampler.writer_of(str(log)).started == EPOCH - 1000 + 50

    def test_a_reused_pid_is_not_the_server(self, machine):
        machine.process(10, "slapd")
        watch = Watch(machine, pid=10)
        machine.process(10, started=7000)
        watch.seconds()
        assert own(watch) == {}

    def test_a_given_pid_brings_its_children(self, machine):
        machine.process(10, "start.sh")
        machine.process(11, "java", parent=10)
        watch = Watch(machine, pid=10)
        machine.process(11, cpu=33)
        watch.seconds()
        assert own(watch)["cpu_pct"] == 33

    def test_a_wrong_pid_is_said(self, machine):
        assert "there is no process 77" in Watch(machine, pid=77).advice

    @pytest.mark.parametrize("argument", ["var/log", "var/log/acc*", "current"])
    @pytest.mark.usefixtures("nginx")
    def test_through_a_directory_a_glob_or_a_symlink(self, machine, log, argument):
        machine.symlink("current", log)
        assert command(Watch(machine, machine.root / argument)) == "nginx"

    def test_another_file_of_the_same_name_is_not_the_log(self, machine, log):
        machine.process(10, "nginx")
        machine.opens(10, 5, machine.write("srv/access.log", ""))
        assert "no process has the log open" in Watch(machine, log).advice

    def test_without_the_rights_to_look_it_does_not_claim_that_nobody_writes(self, machine, log):
        machine.write("proc/self/status", "CapEff:\t0\n")
        assert "other users' open files cannot be seen" in Watch(machine, log).advice

    def test_behind_a_pipe(self, machine, log):
        machine.process(10, "httpd")
        machine.process(11, "rotatelogs", parent=10)
        machine.opens(10, 7, "pipe:[42]")
        machine.opens(11, 0, "pipe:[42]", writing=False)
        machine.opens(11, 3, log)
        assert command(Watch(machine, log)) == "httpd"

    def test_behind_syslog_by_the_tag_or_not_at_all(self, machine, log):
        machine.process(5, "rsyslogd")
        machine.opens(5, 7, log)
        machine.process(10, "slapd")
        assert "rsyslogd writes the log on its behalf" in Watch(machine, log).advice
        log.write_text("Dec 25 06:00:00 vm slapd[10]: conn=1 op=0 RESULT tag=97 err=0\n")
        assert command(Watch(machine, log)) == "slapd"

    def test_behind_a_container_runtime(self, machine):
        log = machine.write(f"containers/{CONTAINER}/{CONTAINER}-json.log", "")
        machine.process(5, "dockerd")
        machine.opens(5, 30, log)
        machine.process(9, "tini", cgroup=f"0::/docker-{CONTAINER}.scope")
        machine.process(10, "envoy", parent=9, cgroup=f"0::/docker-{CONTAINER}.scope")
        machine.process(20, "caddy", cgroup=f"0::/docker-{'cd' * 32}.scope")
        assert command(Watch(machine, log)) == "envoy"


@pytest.fixture
def unprivileged(monkeypatch):
    monkeypatch.setattr(ProcTable, "open_files", lambda *_: None)


def test_another_instance_is_not_guessed_while_the_server_restarts(machine, unprivileged):
    log = machine.write("var/log/nginx/access.log", "")
    machine.process(20, "nginx")
    watch = Watch(machine, log)
    machine.process(30, "nginx", started=200)
    watch.seconds(2)
    machine.exit(20)
    watch.seconds(6)
    machine.process(40, "nginx", started=900)
    watch.seconds(2)

    assert watch.notes("restart")[-1] == "nginx restarted: pid 20 is now 40"


def test_a_web_server_is_not_guessed_for_an_ldap_log(machine, unprivileged):
    result = "conn=1000 op=1 SEARCH RESULT tag=101 err=0 qtime=0.000012 etime=0.000100 nentries=1"
    line = f"65a4f2c1.1a2b3c4d 0x7f0000000001 {result} text=\n"
    machine.process(20, "nginx")

    for content, guessed in (("", True), (line * 20, False)):
        watch = Watch(machine, machine.write("srv/nginx/logs/server.log", content))
        assert ("taken to be nginx" in " ".join(watch.all(Source)[-1].assumptions)) == guessed


@pytest.mark.parametrize(
    ("name", "argument", "stamps_start"),
    [("java", "Shop", False), ("java", "-Djetty.home=/x", True), ("apache2", "-k", True)],
)
def test_the_writer_settles_whether_a_stamp_is_the_start(machine, name, argument, stamps_start):
    line = '::1 - - [01/Jan/2026:00:00:00 +0000] "GET /a HTTP/1.1" 200 - {}\n'
    times = (99516, 123898, 22200, 60903, 140477, 1905, 85830, 187548)
    log = machine.write("var/log/a.log", "".join(map(line.format, times)))
    machine.process(10, name, arguments=[name, argument])
    machine.opens(10, 5, log)
    writer_of = Watch(machine, log).sampler.writer_of

    logs = follow_logs([Input(str(log))], since=None, wake=lambda: None, writer_of=writer_of)
    [follower] = logs.followers(time.time())
    sources = [each for each in follower.poll(time.time()) if isinstance(each, Source)]
    follower.close()
    logs.close()
    assert sources[-1].stamps_start == stamps_start
