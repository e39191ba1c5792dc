"""The live collector on real files, with a clock that the test moves."""

import itertools
import json

import pytest

from lagscope.collector.live import LiveSession, Watch
from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.collector.sink import Sink
from lagscope.model.inputs import Input, Window
from lagscope.outputs.hooks import StartCommand
from lagscope.outputs.lines import SecondLines
from tests.product import records
from tests.simulation import START, Simulation, result_line

LOG_FIELDS = ("ops", "errors", "avg_ms", "stddev_ms", "p50_ms", "p99_ms", "peak_ms", "stall_ms")


class ScriptedClock:
    """Sleeping takes no time. Each action of the script happens when its moment is passed."""

    def __init__(self):
        self.elapsed, self.offset, self.script = 0.0, 0.0, []

    def at(self, moment, action):
        self.script.append((moment, action))

    def now(self):
        return START + self.elapsed + self.offset

    def monotonic(self):
        return self.elapsed

    def sleep(self, seconds):
        self.elapsed += max(seconds, 1e-4)
        self.script.sort(key=lambda step: step[0])
        while self.script and self.script[0][0] <= self.elapsed:
            self.script.pop(0)[1]()


class Listener(Sink):
    wants_outliers = True

    def __init__(self):
        self.outliers, self.warnings, self.ongoing = [], [], []

    def lasting(self, outliers):
        self.ongoing += outliers

    def concluded(self, outlier):
        self.outliers.append(outlier)

    def warned(self, text):
        self.warnings.append(text)


class Stage:
    def __init__(self, folder):
        self.access, self.gc = folder / "access", folder / "gc.log"
        self.access.touch()
        self.clock, self.listener = ScriptedClock(), Listener()
        self.is_blocked = lambda worker: False

    def write(self, moment, text, path=None):
        def append():
            with (path or self.access).open("a") as file:
                file.write(text)

        self.clock.at(moment, append)

    def play(self, server):
        for each in server.results:
            self.write(each["time"], result_line(**{**each, "time": START + each["time"]}))

    def safepoint(self, moment, end, length):
        self.gc.touch()
        line = (
            f'[{round((START + end) * 1000)}ms] Safepoint "G1CollectFull", Time since last: 1 ns, '
            f"Reaching safepoint: 1 ns, At safepoint: 1 ns, Total: {round(length * 1e9)} ns\n"
        )
        self.write(moment, line, self.gc)

    def watch(self, seconds, **plan):
        printed = []
        inputs = [Input(str(path)) for path in (self.access, self.gc) if path.exists()]
        sinks = [SecondLines("jsonl", None, printed.append), self.listener]
        self.follow(seconds, Watch(inputs), RunOptions(**plan), sinks)
        return [json.loads(line) for line in "".join(printed).splitlines()]

    def follow(self, seconds, watch, options, sinks=()):
        """In the supervisor's place: the workers take their steps in turn, twice a second."""
        clock = self.clock
        self.session = LiveSession(watch, options, sinks, clock.now, clock.monotonic)
        following = self.session.following
        for half_second in itertools.count():
            self._step(following)
            if half_second % 2 == 0:
                following.tick(clock.now())
            if clock.elapsed >= seconds:
                break
            clock.sleep(0.501 - clock.elapsed % 0.5)
        following.finish(clock.now())
        for each in (*following.workers, *sinks):
            each.close()

    def _step(self, following):
        due = list(following.workers)
        for worker in due:
            if not self.is_blocked(worker) and (report := worker.step(self.clock.now(), 0)):
                following.add(worker, report, self.clock.now())
                due += [*report.new_workers, *[worker] * report.behind]


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


def counted(rows):
    return sum((row["ops"] or 0) + (row["late"] or 0) for row in rows)


def test_following_piping_and_replaying_give_the_same_seconds(stage):
    server = Simulation(seconds=30, rate=100)
    server.freeze(20.3, 1.2)
    server.slow(10.5, 700, result=51)
    stage.play(server)

    followed = stage.watch(33)
    replayed = records("replay", stage.access)
    piped = records("replay", "-", stdin=stage.access.read_bytes())

    def figures(rows):
        return [[row[name] for name in ("epoch", *LOG_FIELDS)] for row in rows[:30]]

    assert counted(replayed) == len(server.results)
    assert sum(row["stall_ms"] or 0 for row in replayed) == pytest.approx(1200, abs=150)
    assert figures(followed) == figures(piped) == figures(replayed)


def test_an_old_log_piped_into_watch_is_read_by_its_own_clock():
    log = "".join(
        result_line(1_500_000_000 + tenth / 10, tenth % 7) for tenth in range(300)
    ).encode()

    watched, replayed = (records(command, "-", stdin=log) for command in ("watch", "replay"))

    assert len(replayed) == 30
    for name in ("epoch", *LOG_FIELDS):
        assert [row[name] for row in watched] == [row[name] for row in replayed]


def test_a_printed_second_is_final_and_later_lines_are_late(stage):
    stage.write(1.5, result_line(START + 1.5))
    stage.write(8.5, result_line(START + 1.6, etime_ms=40))

    rows = stage.watch(12)

    assert [row["epoch"] - START for row in rows] == list(range(len(rows)))
    assert rows[1]["ops"] == 1
    assert [(row["late"], row["late_peak_ms"]) for row in rows if row["late"]] == [(1, 40)]


def test_a_line_that_is_late_at_the_very_end_is_still_reported(stage):
    stage.write(1.5, result_line(START + 1.5))
    stage.write(9.99, result_line(START + 1.6))

    assert counted(stage.watch(10)) == 2


def test_the_part_of_a_long_stop_that_was_already_printed_is_late(stage):
    stage.safepoint(0.5, 0.5, 0.001)
    stage.safepoint(9.5, 9.5, 6.5)

    rows = stage.watch(15)

    on_time, late = (sum(row[name] or 0 for row in rows) for name in ("gc_pct", "late_gc_ms"))
    assert late >= 3000
    assert 10 * on_time + late == pytest.approx(6501, abs=1)


def test_a_verdict_is_revised_when_the_gc_line_comes_late(stage):
    server = Simulation(seconds=40, rate=100)
    server.freeze(15.2, 0.9)
    stage.play(server)
    stage.safepoint(0.5, 0.5, 0.001)
    stage.safepoint(30, 16.1, 0.9)

    stage.watch(40, charts=True)

    [announced], [revised] = stage.listener.outliers, stage.session.snapshot.outliers()
    assert announced.verdict.cause != "gc"
    assert revised.verdict.cause == "gc"
    assert stage.session.snapshot.cells("", "gc_pct", START + 15, 1, 2) == pytest.approx(
        [80, 10], abs=0.1
    )


@pytest.mark.parametrize("step_s", [-20, 20, 7200])
def test_a_stepped_clock_neither_repeats_a_second_nor_loses_a_line(stage, step_s):
    stage.clock.at(10.2, lambda: setattr(stage.clock, "offset", step_s))
    for moment in range(1, 45):
        stage.write(
            moment + 0.5, result_line(START + moment + 0.5 + (step_s if moment >= 10 else 0))
        )

    rows = stage.watch(50)

    epochs = [row["epoch"] for row in rows]
    assert epochs == sorted(set(epochs))
    assert len(epochs) < 75
    assert counted(rows) == 44
    assert any("set back" in text for text in stage.listener.warnings) == (step_s < 0)


def test_a_suspended_lagscope_catches_up(stage):
    server = Simulation(seconds=60, rate=50)
    stage.play(server)
    stage.clock.at(10, lambda: setattr(stage.clock, "elapsed", 40))

    rows = stage.watch(63)

    assert [row["epoch"] - START for row in rows] == list(range(len(rows)))
    assert sum(row["ops"] or 0 for row in rows) == len(server.results)
    assert stage.listener.outliers == []


def test_a_long_replay_forgets_old_seconds_and_can_bring_them_back(stage):
    server = Simulation(seconds=6000, rate=2)
    server.slow(100.5, 3000)
    stage.access.write_bytes(server.log())
    session = ReplaySession([Input(str(stage.access))], RunOptions(charts=True, outliers=True))
    session.run()
    session.engine.forget_old()

    assert session.snapshot.detail_from("") > START + 200
    assert [each.peak_ms for each in session.snapshot.outliers()] == [3000]
    again = session.revisit(session.snapshot.span._replace(end=START + 200))
    assert again.second("", START + 100).figures["peak_ms"] == 3000


def test_a_log_in_the_wrong_zone_is_pointed_out(stage):
    for moment in range(1, 8):
        stage.write(moment, result_line(START + moment - 7200))

    assert counted(stage.watch(10)) == 7
    [warning] = [text for text in stage.listener.warnings if "--log-tz" in text]
    assert "behind this host's clock" in warning


def test_a_stray_stamp_is_counted_but_does_not_stretch_the_time_axis(stage):
    lines = Simulation(seconds=20, rate=10).log().splitlines(keepends=True)
    lines.insert(50, result_line(START + 10**9).encode())
    stage.access.write_bytes(b"".join(lines))
    session = ReplaySession([Input(str(stage.access))], RunOptions(charts=True))
    session.run()

    assert session.snapshot.span == (START, START + 20)
    assert counted(records("replay", stage.access)) == len(lines)


def test_hours_of_following_keep_the_counters_around_an_outlier(stage, monkeypatch):
    monkeypatch.setattr("lagscope.collector.engine._SCREEN_KEEPS_S", 30)
    monkeypatch.setattr("lagscope.collector.engine._FORGET_EVERY_S", 10)
    server = Simulation(seconds=20, rate=10)
    server.slow(12.5, 900)
    stage.play(server)

    stage.watch(90, charts=True)

    assert stage.session.snapshot.detail_from("") > START + 30
    again = stage.session.revisit(Window(START + 5, START + 20))
    assert again.second("", START + 12).figures["peak_ms"] == 900
    assert "context_switches" in again.second("", START + 12).figures


def test_quiet_seconds_are_charted_as_zero_and_those_outside_the_log_as_unknown(stage):
    stage.access.write_text("".join(result_line(START + each) for each in (0, 1, 500, 501)))
    stage.safepoint(0, 900, 0.001)
    stage.clock.sleep(1)
    session = ReplaySession(
        [Input(str(stage.access)), Input(str(stage.gc))], RunOptions(charts=True)
    )
    session.run()

    cells = session.snapshot.cells("", "ops", START, 1, 900)
    assert cells == [1, 1, *[0] * 498, 1, 1, *[None] * 398]


def test_a_backlog_that_has_not_settled_is_charted_at_once(stage):
    stage.access.write_text("".join(result_line(START - each) for each in range(20, 0, -1)))
    watch = Watch([Input(str(stage.access))], backfill_s=900)
    seen = []
    stage.clock.at(2.5, lambda: seen.append(stage.session.snapshot))

    stage.follow(5, watch, RunOptions(charts=True, settle_s=30))

    assert seen[0].cells("", "ops", START - 20, 1, 20) == [1] * 20


def test_a_snapshot_stays_as_it_was(stage):
    stage.write(1.2, result_line(START + 1.2))
    stage.write(8.2, result_line(START + 1.3, etime_ms=900))
    stage.safepoint(0.5, 0.5, 0.001)
    stage.safepoint(8.2, 0.9, 0.3)
    seen = []
    stage.clock.at(5.2, lambda: seen.append(stage.session.snapshot))

    stage.watch(12, charts=True, threshold_ms=500)

    def answers(snapshot):
        return (
            snapshot.second("", START + 1).figures["ops"],
            snapshot.cells("", "ops", START + 1, 1, 1),
            len(snapshot.stops("", Window(START, START + 2))),
            any(each.peak_ms == 900 for each in snapshot.outliers()),
            snapshot.sources("")[-1].covered.end > START + 6,
        )

    assert answers(seen[0]) == (1, [1], 1, False, False)
    assert answers(stage.session.snapshot) == (2, [2], 2, True, True)


def test_seconds_go_on_without_a_blocked_log_and_its_lines_are_counted_later(stage):
    server = Simulation(seconds=40, rate=50)
    stage.play(server)
    stage.is_blocked = lambda worker: worker.reads_log and 10 < stage.clock.elapsed < 30

    rows = stage.watch(45)

    assert {row["ops"] for row in rows[12:25]} == {None}
    assert all(row["context_switches"] is not None for row in rows[12:25])
    assert counted(rows) == len(server.results)
    assert stage.listener.outliers == []
    blocked, again = stage.listener.warnings
    assert "is blocked" in blocked
    assert "works again" in again


def flush_every(stage, server, period_s):
    for each in server.results:
        flushed = (each["time"] // period_s + 1) * period_s
        stage.write(flushed, result_line(**{**each, "time": START + each["time"]}))


@pytest.mark.parametrize("period_s", [5, 20])
def test_a_buffered_log_is_not_a_silent_one(stage, period_s):
    server = Simulation(seconds=100, rate=30)
    flush_every(stage, server, period_s)

    rows = stage.watch(100)

    assert counted(rows) == len(server.results)
    assert all(row["ops"] and not row["late"] for row in rows[period_s + 1 : 100])
    assert stage.listener.ongoing == stage.listener.outliers == []


def test_one_delayed_flush_is_soon_forgotten(stage):
    for tenth in range(600):
        time = tenth / 10
        stage.write(16 if 10 < time < 16 else time, result_line(START + time))
    delays = []
    for moment in (17, 40):
        stage.clock.at(moment, lambda: delays.append(stage.session.following.settle_s))

    stage.watch(41)

    assert delays[0] >= 6
    assert delays[1] == 2


@pytest.mark.parametrize("fault", ["stall", "errors"])
def test_an_incident_sets_off_one_call_while_it_lasts(stage, monkeypatch, fault):
    server = Simulation(seconds=90, rate=40)
    if fault == "stall":
        server.freeze(40.3, 25)
    else:
        for each in server.results:
            each.update({"result": 52} if 40.3 < each["time"] < 65 else {})
    stage.play(server)
    calls = []
    monkeypatch.setattr(
        StartCommand, "_call", lambda _, it: calls.append((stage.clock.elapsed, it))
    )
    hook = StartCommand(lambda: stage.session, "true", key=None, zone=None)

    stage.follow(90, Watch([Input(str(stage.access))], samples_host=False), RunOptions(), [hook])

    [(called_at, outlier)] = calls
    assert 44 < called_at < 48.3
    assert (outlier.sign, outlier.ongoing) == (fault, True)
    assert [(each.sign, each.ongoing) for each in stage.session.snapshot.outliers()] == [
        (fault, False)
    ]


def test_what_is_usual_is_learnt_from_the_tail_and_none_of_it_is_counted(stage):
    stage.access.write_text("".join(result_line(START - 3000 + each, 20) for each in range(3000)))
    stage.write(2.5, result_line(START + 2.5, 400))

    rows = stage.watch(10)

    assert counted(rows) == 1
    [outlier] = stage.listener.outliers
    assert outlier.usual_ms == pytest.approx(20, rel=0.2)


def test_without_the_host_only_the_log_is_known(stage):
    stage.write(1.5, result_line(START + 1.5))

    stage.follow(6, Watch([Input(str(stage.access))], samples_host=False), RunOptions())

    snapshot = stage.session.snapshot
    assert [each.source.kind for each in snapshot.sources("")] == ["access"]
    assert snapshot.second("", START + 1).figures["ops"] == 1
