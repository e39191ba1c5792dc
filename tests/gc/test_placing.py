"""Putting stops on the wall clock, and the time that a log answers for."""

from datetime import UTC

import pytest

from lagscope.parsers.gc import detect_gc, run
from tests.gc.reading import LAUNCH, Result, context, line, read, read_set, young

BANNER = line(0.01, "Using G1")
LOG = BANNER + young(2) + young(5, number=1)
PAUSE = "GC(0) Pause Young (Allocation Failure) 9M->3M(256M) 10.000ms\n"
STOPPED = "Total time for which application threads were stopped:"


@pytest.mark.parametrize(
    "decorators",
    [
        "[2026-03-05T17:30:02.000+0530]",
        "[2026-03-05T08:30:02.000-0330][2026-03-05T12:00:02.000+0000][host][12][13][info ][gc   ]",
        f"[{LAUNCH + 2:.0f}000ms][2000ms]",
        "[2,000s]",
        "[2000ms]",
        "[2000000000ns]",
        "[987654321000000ns][2000000000ns]",
    ],
)
def test_any_decorators(decorators):
    assert read(f"{decorators} {PAUSE}", jvm_start=LAUNCH).ends == [2]


def test_the_monotonic_clock_is_counted_from_the_banner():
    log = f"[900000000000000ns] Using G1\n[900002000000000ns] {PAUSE}"
    result = read(log, jvm_start=LAUNCH)
    assert (result.ends, result.covered[0][0]) == ([2], 0)


def test_a_shift_moves_everything():
    result = read(line(0.01, "Using G1", LAUNCH) + young(2, launched=LAUNCH), shift_s=-3600)
    assert (result.ends, result.covered[0][0]) == ([-3598], -3600)


def test_the_file_time_is_a_guess_and_says_so():
    result = read(LOG, modified=LAUNCH + 5)
    assert result.ends == [2, 5]
    assert result.source.anchor_is_guess
    assert "--jvm-start" in result.source.assumptions[0]


def test_the_file_time_belongs_to_the_end_of_a_record_stamped_at_its_start():
    assert read("4.000: [Full GC 9K->1K(9K), 3.0000000 secs]\n", modified=LAUNCH + 7).ends == [7]


def test_reading_only_the_beginning_places_it_as_a_whole_read_would():
    parser = detect_gc(LOG.encode(), context(LOG.encode(), modified=LAUNCH + 5))
    assert parser.time_of(young(2).encode()) == LAUNCH + 2
    parser.feed((BANNER + young(2)).encode())
    assert Result(parser.finish()).ends == [2]


def test_a_long_log_without_dates_is_not_all_held_back(monkeypatch):
    monkeypatch.setattr(run, "MOST_HELD", 5)
    log = "".join(young(n + 1, number=n) for n in range(30)).encode()
    parser = detect_gc(log, context(log, modified=LAUNCH + 30))
    parser.feed(log)
    assert Result(parser.drain()).ends[:3] == [1, 2, 3]


def test_a_copied_rotated_set_is_placed_by_its_last_file():
    result = read_set((LOG, LAUNCH + 9), (young(9, number=2), LAUNCH + 9))
    assert result.ends == [2, 5, 9]


def test_a_date_in_the_name_overrules_the_time_of_a_copy_and_confirms_a_true_one():
    path = "gc-2026-03-05_12-00-00.log"
    assert read(LOG, path=path, modified=LAUNCH + 7777, log_tz=UTC).ends == [2.5, 5.5]
    confirmed = read(LOG, path=path, modified=LAUNCH + 5.25, log_tz=UTC)
    assert (confirmed.ends, confirmed.source.anchor_is_guess) == ([2.25, 5.25], False)


def test_the_start_of_the_process_overrules_a_touched_file():
    result = read(LOG, following=True, pid_start=LAUNCH, modified=LAUNCH + 500)
    assert (result.ends, result.source.anchor_is_guess) == ([2.03, 5.03], False)


def test_when_following_the_promptest_line_sets_the_anchor():
    parser, observations = detect_gc(LOG.encode(), context(following=True)), []
    for uptime, delay in ((2, 0.3), (3, 0.01), (4, 1.5)):
        parser.feed(young(uptime, number=uptime).encode(), LAUNCH + uptime + delay)
        observations += parser.drain()
    assert Result(observations).ends == [2.3, 3.01, 4.01]


def test_a_restart_while_following_drops_the_anchor():
    parser = detect_gc(LOG.encode(), context(LOG.encode(), following=True, modified=LAUNCH + 5))
    parser.feed(LOG.encode())
    observations = parser.drain()
    parser.feed((BANNER + young(1)).encode(), LAUNCH + 101)
    assert Result(observations + parser.drain()).ends == [2, 5, 101]


def test_after_a_live_restart_the_time_of_the_old_file_is_not_used_again():
    old = context(LOG.encode(), following=True, modified=LAUNCH + 5)
    parser = detect_gc(LOG.encode(), old)
    parser.feed(LOG.encode())
    observations = parser.drain()
    for uptime, text in ((1, BANNER + young(1)), (2, young(2, number=1))):
        parser.next_file(old)
        parser.feed(text.encode(), LAUNCH + 100 + uptime)
        observations += parser.drain()
    assert Result(observations).ends == [2, 5, 101, 102]


def test_application_time_and_stopped_time_tile_a_log_without_stamps():
    log = "".join(
        f"Application time: {n}.0000000 seconds\n{STOPPED} 0.5000000 seconds\n" for n in (1, 3)
    )
    assert read(log, modified=LAUNCH + 10).ends == [6.5, 10]
    assert read(log, jvm_start=LAUNCH).ends == [1.68, 5.18]


def test_a_bare_stopped_time_line_ends_with_its_collection_or_cannot_be_placed():
    result = read(
        "2026-03-05T12:00:04.000+0000: 4.000: [GC 9K->1K(9K), 1.0000000 secs]\n"
        f"{STOPPED} 1.0010000 seconds\n{STOPPED} 0.0200000 seconds\n"
    )
    assert [stop.placed for stop in result.stops] == [True, False]
    assert result.ends[0] == 5


def test_a_log_with_no_time_at_all_counts_in_totals_only():
    result = read(PAUSE * 3)
    assert [stop.placed for stop in result.stops] == [False] * 3
    assert result.covered == []


def test_coverage_runs_from_the_launch_to_a_grace_after_the_last_stamp():
    assert read(LOG, jvm_start=LAUNCH).covered == [(0, 8)]
    assert read(young(500, 1000) + young(502, number=1), jvm_start=LAUNCH).covered == [(499, 504)]


def test_a_pause_that_has_only_begun_ends_the_coverage():
    log = LOG + line(6, "GC(2) Pause Full (System.gc())") + line(7, "GC(2) Phase 1: Mark")
    assert read(log, jvm_start=LAUNCH).covered == [(0, 6)]


def test_the_time_between_two_runs_is_not_covered():
    result = read_set((LOG, LAUNCH + 5), (LOG, LAUNCH + 105))
    assert result.ends == [2, 5, 102, 105]
    assert result.covered == [(0, 5), (100, 108)]
    assert [(note.kind, note.time) for note in result.notes] == [("restart", LAUNCH + 100)]


def test_the_file_time_says_nothing_of_an_earlier_run_in_the_same_file():
    result = read(LOG + LOG, modified=LAUNCH + 5)
    assert [stop.placed for stop in result.stops] == [False, False, True, True]


def test_a_small_step_back_is_not_a_restart():
    assert read(young(50) + young(49.5, number=1)).notes == []


def test_an_upgraded_jvm_may_carry_on_a_rotated_set():
    old = "2026-03-05T11:00:00.000+0000: 4.000: [GC 9K->1K(9K), 1.0000000 secs]\n"
    assert read_set((old, LAUNCH), (LOG, LAUNCH + 5)).ends == [-3599, 2, 5]
