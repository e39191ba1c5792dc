"""Each stop counts once, under its own name."""

from datetime import UTC

import pytest

from lagscope.parsers.gc import detect_gc
from tests.gc.reading import LAUNCH, context, fixture, line, read, read_set, safepoint, young

STOPPED = "Total time for which application threads were stopped:"


@pytest.mark.parametrize("following", [False, True])
@pytest.mark.parametrize(
    ("name", "stops", "total_ms", "basis"),
    [
        ("jdk8-2009-flags", 13, 2092.511, "safepoint"),
        ("jdk8-cms-no-stoppedtime", 45, 1804.151, "gc"),
        ("jdk8-g1-datestamps", 54, 1575.389, "safepoint"),
        ("jdk8-stdout-no-stamps", 51, 2389.155, "safepoint"),
        ("jdk11-g1-comma", 61, 1436.261, "gc"),
        ("jdk11-serial-timemillis", 31, 2906.151, "gc"),
        ("jdk17-zgc-stalls", 123, 16.254, "safepoint"),
        ("jdk21-zgc-generational", 46, 1.495, "gc"),
        ("jdk25-parallel-timemillis", 52, 1653.712, "safepoint"),
        ("jdk25-shenandoah-generational", 165, 96.911, "gc"),
    ],
)
def test_logs_of_real_jvms(name, stops, total_ms, basis, following):
    data = fixture(name)
    result = read(data, data.splitlines(keepends=True), following=following)
    assert len(result.stops) == stops
    assert sum(stop.duration_s for stop in result.stops) * 1000 == pytest.approx(total_ms, abs=0.01)
    assert result.source.stops == basis
    assert "System.gc()" in {stop.trigger for stop in result.stops}
    assert following or not any(stop.replaces for stop in result.stops)


def test_a_safepoint_takes_the_name_trigger_and_cpu_time_of_its_collection():
    [stop] = read(
        line(5, "GC(3) Pause Full (Heap Dump Initiated GC) 90M->30M(256M) 200.000ms")
        + line(5, "GC(3) User=0.30s Sys=0.05s Real=0.20s")
        + safepoint(14, 9200, "HeapDumper")
    ).stops
    assert (stop.kind, stop.name, stop.trigger) == ("gc", "Pause Full", "Heap Dump Initiated GC")
    assert (stop.duration_s, stop.reaching_s, stop.cpu_s) == pytest.approx((9.2, 0.0005, 0.35))


def test_a_safepoint_without_a_collection_is_named_for_its_operation():
    stops = read(safepoint(1, 30, "ThreadDump") + safepoint(2, 40, "G1CollectFull")).stops
    assert [(stop.kind, stop.name) for stop in stops] == [
        ("safepoint", "ThreadDump"),
        ("gc", "G1CollectFull"),
    ]


def test_when_following_a_collection_shows_at_once_and_its_safepoint_replaces_it():
    parser = detect_gc(young(1).encode(), context(following=True))
    parser.feed(young(1, 10, LAUNCH).encode(), LAUNCH + 1)
    [shown] = [each for each in parser.drain() if hasattr(each, "identity")]
    parser.feed(safepoint(1, 11, launched=LAUNCH).encode(), LAUNCH + 1.1)
    [final] = [each for each in parser.drain() if hasattr(each, "identity")]
    assert final.replaces == (shown.identity,)
    assert (final.name, final.duration_s) == ("Pause Young", 0.011)


def test_rotation_between_a_collection_and_its_safepoint():
    result = read_set(
        (young(1, 10, LAUNCH), LAUNCH + 1), (safepoint(1, 11, launched=LAUNCH), LAUNCH + 1)
    )
    assert [(stop.name, stop.duration_s) for stop in result.stops] == [("Pause Young", 0.011)]


def test_collections_count_again_once_safepoint_logging_is_switched_off():
    log = young(1) + safepoint(1, 11) + "".join(young(2 + n, number=n + 1) for n in range(20))
    assert read(log).durations_ms == [11] + [10] * 20


def test_a_last_collection_without_its_safepoint_record_is_told_of_and_its_time_unknown():
    result = read(young(1) + safepoint(1, 11) + young(9, 3000), jvm_start=LAUNCH)
    assert result.durations_ms == [11]
    assert "3 s" in result.notes[0].text
    assert result.covered == [(0, 6)]


def test_a_young_collection_that_became_a_full_one_is_one_full_stop():
    result = read(
        line(4, "GC(13) Pause Full (Allocation Failure) 235M->82M(247M) 298.333ms")
        + line(4, "GC(12) Pause Young (Allocation Failure) 235M->82M(247M) 298.501ms")
    )
    assert (result.stops[0].name, result.durations_ms) == ("Pause Full", [298.501])


def test_a_concurrent_line_that_cuts_into_a_record_does_not_hide_it():
    [stop] = read(
        "7,000: [GC 7,000: [ParNew (promotion failed): 9K->9K(9K), 0,1000000 secs]7,100: [CMS"
        "7,200: [CMS-concurrent-sweep: 1,000/2,000 secs]"
        " [Times: user=9,00 sys=0,00, real=2,00 secs]\r\n"
        "INFO [main] request done, 0.721 secs]\r\n"
        " (concurrent mode failure): 8K->4K(9K), 2,9000000 secs] 17K->4K(18K), 3,0000000 secs]"
        " [Times: user=3,00 sys=0,10, real=3,00 secs]\r\n"
        "11,000: [GC concurrent-mark-end, 0,5000000 secs]\r\n",
        jvm_start=LAUNCH,
    ).stops
    assert (stop.name, stop.trigger) == ("Full GC", "concurrent mode failure")
    assert (stop.start, stop.duration_s, stop.cpu_s) == (LAUNCH + 7, 3, 3.1)


def test_a_record_that_was_cut_short_gives_way_to_the_next():
    log = "1.000: [GC 1.000: [ParNew\n2.000: [Full GC (System) 9K->1K(9K), 0.5000000 secs]\n"
    assert [(stop.name, stop.trigger) for stop in read(log).stops] == [("Full GC", "System.gc()")]


def test_of_two_stamps_run_together_the_one_next_to_the_text_counts():
    assert read(f"4.0005.000: {STOPPED} 0.2500000 seconds\n", jvm_start=LAUNCH).ends == [5]


def test_allocation_stalls_are_kept_apart():
    result = read(fixture("jdk17-zgc-stalls"))
    waits = [stall.duration_s for stall in result.stalls if stall.name == "Allocation Stall"]
    assert (len(waits), sum(waits)) == pytest.approx((266, 6.193266))
    assert {stall.name for stall in result.stalls} == {"Allocation Stall", "Relocation Stall"}


def test_flags_that_hide_pauses_give_unknown_and_advice():
    result = read(fixture("jdk25-zgc-no-pause-records"))
    assert (result.source.stops, result.covered, result.stops) == ("none", [], [])
    assert "-Xlog:gc*,safepoint" in result.source.advice[0]


def test_advice_suits_the_version():
    [old] = read(fixture("jdk8-cms-no-stoppedtime")).source.advice
    assert "PrintGCApplicationStoppedTime" in old
    assert "-Xlog:" not in old
    assert read(fixture("jdk8-g1-datestamps")).source.advice == ()


def test_dropped_messages_are_a_warning():
    dropped = "[2.000s][warning][  ]     41 messages dropped due to async logging\n"
    [note] = read(young(1) + dropped, jvm_start=LAUNCH).notes
    assert (note.kind, note.time) == ("warning", LAUNCH + 2)
    assert "41" in note.text


def j9_stop(identifier, second, inside):
    stamp = f'timestamp="2026-03-05T12:00:{second:02}'
    return (
        f'<exclusive-start id="{identifier}" {stamp}.000" intervalms="1.0">\n</exclusive-start>\n'
        f'{inside}\n<gc-op id="0" type="mark" timems="200.000" {stamp}.200" />\n'
        f'<exclusive-end id="{identifier + 9}" {stamp}.250" durationms="250.000" />\n'
    )


def test_openj9_counts_exclusive_access_and_sees_a_restart():
    explicit = '<sys-start reason="explicit" id="3" />\n<gc-start id="4" type="global">'
    failure = '<af-start id="3" />\n<gc-start id="4" type="scavenge">'
    result = read(j9_stop(50, 1, explicit) + j9_stop(2, 30, failure), log_tz=UTC)
    assert [(stop.name, stop.trigger) for stop in result.stops] == [
        ("global GC", "System.gc()"),
        ("scavenge GC", "Allocation Failure"),
    ]
    assert result.ends == [1.25, 30.25]
    assert [note.kind for note in result.notes] == ["restart"]


def test_older_j9_stamps_the_start():
    log = (
        '<sys id="1" timestamp="Mar 05 12:00:07 2026" intervalms="0.000">\n'
        '  <time exclusiveaccessms="0.100" />\n  <gc type="global" id="1">\n'
        '  <time totalms="1500.000" />\n</sys>\n'
    )
    assert read(log, log_tz=UTC).ends == [8.5]
    assert "--log-tz" in read(log).source.assumptions[0]


@pytest.mark.parametrize(
    "text",
    [
        "INFO [GC watcher] request done, 0.721 secs]\n",
        "[2026-03-05T12:00:00.000Z] Trigger: nightly job\nUsing G1\n",
        "time,GC,Pause Young\n1772712000,1,2\n",
        '10.0.0.1 - - [05/Mar/2026:12:00:00 +0000] "GET /GC(1) Pause Full 9.000ms" 400 1\n',
    ],
)
def test_other_text_is_not_taken_for_a_gc_log(text):
    assert detect_gc(text.encode(), context(text.encode())) is None
