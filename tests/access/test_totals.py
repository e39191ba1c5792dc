"""Blocks, and the sums over them, against the tallies that they stand for."""

from array import array
from functools import cache
from math import inf, isnan

import pytest

from lagscope.model.blocks import block_of
from lagscope.model.observations import Block
from lagscope.model.tallies import distribution_of, ops_of
from lagscope.parsers.access import totals as sums
from lagscope.parsers.access.totals import LANE_BITS, figures, gaps, periods, totals
from tests.access.support import (
    NINE_O_ONE,
    combined,
    log,
    needs_kernel,
    on_executor,
    opendj,
    parser_for,
    read,
    sample,
)

NAMES = ["389ds", "haproxy-syslog", "pingdirectory-text", "openldap-2.4"]


def blocks_of(*chunks, **options):
    parser, found = parser_for(chunks[0], **options), []
    for chunk in chunks:
        parser.feed(chunk)
        found += parser.drain()
    return [each for each in found if isinstance(each, Block)]


@cache
def overlapping(name):
    """Blocks of every other line of a sample, which share their seconds; and its tallies."""
    lines = sample(name)[0].splitlines(keepends=True)[:1500]
    chunks = b"".join(lines[::3]), b"".join(lines[1::3] + lines[2::3])
    return blocks_of(*chunks), read(b"".join(chunks)).seconds


@pytest.mark.parametrize("name", NAMES)
def test_figures_are_those_of_each_seconds_tally(name, executor):
    blocks, tallies = overlapping(name)
    columns = figures(blocks)
    assert list(columns.epoch) == sorted(tallies)
    for epoch, ops, _, _, timed, _, *times in zip(*columns, strict=True):
        etimes = distribution_of([tallies[epoch]])
        assert (ops, timed) == (ops_of(tallies[epoch]), etimes.timed)
        assert [ms for ms in times if not isnan(ms)] == list(etimes.figures().values())


@needs_kernel
@pytest.mark.parametrize("name", NAMES)
def test_native_sums_equal_those_in_python(name):
    blocks, tallies = overlapping(name)
    window = min(tallies) + 1, max(tallies) + 1
    answers = []
    for executor in ("portable", "native"):
        with on_executor(executor):
            by_key = [totals(blocks, *window, by) for by in ("shape", "kind", "result", "backend")]
            by_time = [periods(blocks, *window, step_s) for step_s in (1, 30)]
            per_second = figures(blocks)
            edges = array("q", range(window[0] - 3, window[1] + 9, 4))
            by_edges = [
                sums.combined(per_second.epoch, column, edges, [range(*window)], how)
                for column in (per_second.ops, per_second.peak_ms)
                for how in ("mean", "max", "min")
            ]
            with_nans = repr((by_edges, sums.breakdown(blocks, *window, [1000, 1500])))
            answers.append((by_key, by_time, gaps(blocks, *window, 100), with_nans))
    assert answers[0] == answers[1]


@needs_kernel
def test_lines_far_out_of_order_are_counted_as_by_the_portable_executor():
    minutes = [*range(40), 3, 41, 0, *range(42, 60), 3]
    data = log(*(combined(f" 0.{n}", time=f"09:{at:02}:00") for n, at in enumerate(minutes, 100)))
    with on_executor("portable"):
        wanted = read(data).seconds
    assert len(blocks_of(data)) == 2
    assert read(data).seconds == wanted


def test_counting_by_the_minute_keeps_the_totals_and_the_span(executor):
    data = sample("389ds")[0]
    by_second, by_minute = blocks_of(data), blocks_of(data, only_totals=True)
    assert totals(by_minute) == totals(by_second)
    assert (by_minute[0].start, by_minute[0].end) == (by_second[0].start, by_second[0].end)


@pytest.mark.parametrize("name", NAMES)
def test_blocks_and_tallies_turn_into_each_other_and_can_be_cut(name):
    tallies = [tally for _, tally in sorted(overlapping(name)[1].items())]
    block = block_of(tallies)
    assert list(block.tallies()) == tallies
    assert list(block.cut(tallies[1].epoch, inf).tallies()) == tallies[1:]
    assert block.cut(block.end, inf) is None


def test_a_gap_is_measured_from_one_completion_to_the_next(executor):
    times = ["01.050", "01.090", "01.950", "03.250", "03.300"]
    result = "conn=5 op=1 RESULT err=0 tag=101 nentries=1 etime=0.001"
    blocks = blocks_of(log(*(opendj(result, f"09:00:{time}") for time in times)))
    found = [[round(at - NINE_O_ONE, 3) for at in gap] for gap in gaps(blocks, -inf, inf, 100)]
    assert found == [[0.09, 0.95], [0.95, 2.25]]


def test_a_period_counts_the_queue_that_the_etime_leaves_out(executor):
    line = opendj("SEARCH RESULT conn=9 op=1 msgID=2 resultCode=0 qtime=1023 etime=1.0")
    [period] = periods(blocks_of(log(line, line)), -inf, inf, 30)
    assert period == (NINE_O_ONE - 1, "SEARCH", 2, 0, 1_024_000_000, 2 << LANE_BITS * 64)


def test_a_shapes_slowest_operation_is_found():
    lines = [combined(f" 0.{ms}", time=f"09:00:0{at}") for at, ms in enumerate((100, 300, 200))]
    [block] = blocks_of(log(*lines))
    [(shape, at)] = block.slowest_examples().items()
    assert (shape, block.examples[at].line) == ("GET /a", lines[1])
