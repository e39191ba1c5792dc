"""A real JVM's shared counters and thread dumps."""

import re
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from lab.processes import program
from lagscope.model.observations import Coverage, Note, Source, Stop
from lagscope.model.waits import is_own_stop
from lagscope.sources.checkup import check_host
from lagscope.sources.host.server import Watched
from tests.waits.live import Answering, Live


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("classes"), Path(__file__).with_name("Contended.java")
    subprocess.run([program("javac", "openjdk-17-jdk-headless"), "-d", folder, source], check=True)
    return folder


@pytest.fixture
def jvm(classes):
    with ExitStack() as started:

        def start(*flags):
            command = ["java", "-Xmx64m", *flags, "-cp", classes, "Contended"]
            return started.enter_context(closing(Answering(command=command)))

        yield start


def contend(server, live):
    holder, *others = (server.client() for _ in range(6))
    live.skip(4)
    holder.sendall(b"hold\n")
    live.means("server_unanswered_ms", 50)
    for client in others:
        client.sendall(b"hello\n")


def dumps(live):
    return [dump for sample in live.samples for dump in sample.dumps]


def missing(server):
    signals = check_host({"": Watched((), server.pid)}).servers[0].signals
    return {signal.name: signal.missing for signal in signals if signal.missing}


@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_a_pause_from_the_counters_is_the_one_in_the_log(jvm, tmp_path, collector):
    log = tmp_path / "gc.log"
    server = jvm(f"-XX:+Use{collector}GC", f"-Xlog:gc:file={log}:timemillis")
    live = Live(pid=server.pid)
    live.until(lambda: live.all(Coverage))
    server.client("gc")
    (stop,) = live.until(lambda: [each for each in live.all(Stop) if each.name == "Pause Full"])
    end_ms, logged_ms = re.search(r"(\d+)ms\].*Pause Full.* ([\d.]+)ms", log.read_text()).groups()
    assert (stop.kind, stop.trigger) == ("gc", "System.gc()")
    assert stop.end == pytest.approx(int(end_ms) / 1000, abs=0.15)
    assert stop.duration_s >= 0.5 * float(logged_ms) / 1000
    assert [source.stops for source in live.all(Source) if source.kind == "gc"] == ["safepoint"]


def test_a_gc_log_wins(jvm):
    server = jvm()
    live = Live(pid=server.pid, has_gc_log=lambda name: True)
    server.client("gc")
    live.until(lambda: len(live.samples) > 3)
    assert not live.all(Stop | Coverage)


def test_a_thread_dump_names_the_lock_its_holder_and_the_pile_up(jvm, tmp_path):
    log = tmp_path / "gc.log"
    server = jvm(f"-Xlog:safepoint:file={log}:timemillis")
    live = Live(pid=server.pid, stacks=True)
    contend(server, live)
    (dump,) = live.until(lambda: dumps(live))
    assert (dump.lock, dump.blocked, dump.holder) == ("Contended$Stock", 5, "worker-0")
    assert dump.holder_frame.startswith("Contended.recount(Contended.java:")
    (pile_up,) = dump.pile_ups
    assert (pile_up.threads, pile_up.state) == (5, "BLOCKED")
    assert pile_up.frame.startswith("Contended.reserve(")
    assert "Full thread dump" in dump.text
    end_ms = re.search(r'(\d+)ms\] Safepoint "PrintThreads"', log.read_text())[1]
    assert is_own_stop("PrintThreads", int(end_ms) / 1000 + live.ahead_s, [dump])
    assert not is_own_stop("PrintThreads", dump.time + 30, [dump])
    live.skip(120)
    assert len(dumps(live)) <= 12
    assert not list(Path("/tmp").glob(f".attach_pid{server.pid}"))


def test_without_stacks_the_jvm_is_not_attached_to(jvm):
    server = jvm()
    live = Live(pid=server.pid)
    contend(server, live)
    live.until(lambda: [wait for wait in live.waits() if wait.is_outlier])
    threads = [each.read_text() for each in Path(f"/proc/{server.pid}/task").glob("*/comm")]
    assert not dumps(live)
    assert "Attach Listener\n" not in threads


def test_a_jvm_that_sigquit_would_kill_is_left_alone(jvm):
    server = jvm("-Xrs")
    Path(f"/tmp/.java_pid{server.pid}").unlink(missing_ok=True)  # as a cleaner of /tmp does
    live = Live(pid=server.pid, stacks=True)
    contend(server, live)
    (note,) = live.until(lambda: [note for note in live.all(Note) if note.kind == "warning"])
    assert "does not catch SIGQUIT" in note.text
    assert server.process.poll() is None


def test_doctor_names_the_flags_that_hide_the_evidence(jvm):
    assert not [name for name in missing(jvm()) if "JVM" in name or "dumps" in name]
    hidden = missing(jvm("-XX:+PerfDisableSharedMem", "-XX:+DisableAttachMechanism"))
    assert "without -XX:+PerfDisableSharedMem" in hidden["JVM pauses without a GC log"]
    assert "DisableAttachMechanism" in hidden["thread dumps during an incident, with --stacks"]
