from zoneinfo import ZoneInfo

import pytest

from lagscope.model.observations import Block
from tests.access.support import NINE_O_ONE, combined, epoch, log, parser_for, read, result, slapd

pytestmark = pytest.mark.usefixtures("executor")
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("time", "zone"),
    [("14:30:01", "+0530"), ("05:30:01", "-0330"), ("05:30:01", "-031800"), ("14:45:01", "+05:45")],
)
def test_odd_offsets(time, zone):
    assert list(read(log(result(1, time=time, zone=zone))).seconds) == [NINE_O_ONE]


@pytest.mark.parametrize("month", ["Mär", "mars", "MAR", "mrt.", "мар.", "3月", "bře"])
def test_local_month_names(month):
    assert list(read(log(result(1, day=f"05/{month}/2024"))).seconds) == [NINE_O_ONE]


def test_month_names_that_differ_late_or_are_in_latin_1():
    data = log(*(result(1, day=f"05/{month}/2024") for month in ("juin", "juil.", "déc.")))
    expected = [epoch(f"2024-{month}-05T09:00:01") for month in ("06", "07", "12")]
    assert list(read(data.decode().encode("latin-1")).seconds) == expected


def test_a_date_that_does_not_exist_is_unread():
    reading = read(log(result(1), result(1, day="31/Feb/2024"), result(1, time="25:00:00")))
    assert (reading.ops, reading.unread) == (1, 2)


def test_file_order_separates_the_two_passes_of_the_autumn_hour():
    times = ["01:59:59", "02:30:00", "02:59:59", "02:00:00", "02:59:58", "02:30:00", "03:00:00"]
    data = log(*(slapd(f"Oct 27 {time}", op) for op, time in enumerate(times)))
    ends = [op.end for op in parser_for(data, year=2024, log_tz=BERLIN).operations(data)]
    midnight = epoch("2024-10-27")
    # The fifth line is a straggler from just before the clocks went back.
    assert [end - midnight for end in ends] == [-1, 1800, 3599, 3600, 3598, 5400, 7200]
    assert sorted(read(data, year=2024, log_tz=BERLIN).seconds) == sorted(ends)


def test_following_from_within_the_second_pass_goes_by_the_wall_clock():
    line, now = log(slapd("Oct 27 02:30:00")), epoch("2024-10-27T01:30:00")
    parser = parser_for(line, year=2024, log_tz=BERLIN, following=True)
    parser.feed(line, arrived=now + 1)
    assert [block.start for block in parser.drain() if isinstance(block, Block)] == [now]


@pytest.mark.parametrize("told", [{"year": 2023}, {"modified": "2024-01-03"}])
def test_a_log_without_years_crosses_new_year_with_a_line_out_of_order(told):
    stamps = ["Dec 31 23:59:58", "Jan  1 00:00:00", "Dec 31 23:59:59", "Jan  1 00:00:01"]
    reading = read(log(*map(slapd, stamps)), **told)
    assert list(reading.seconds) == list(range(epoch("2024-01-01") - 2, epoch("2024-01-01") + 2))
    assert any("--year" in text for text in reading.source.assumptions) == ("year" not in told)


def test_a_leap_day_without_a_year_finds_its_year():
    reading = read(log(slapd("Feb 29 12:00:00")), modified="2026-06-01")
    assert list(reading.seconds) == [epoch("2024-02-29T12:00:00")]


def test_a_missing_zone_is_an_assumption_until_it_is_given():
    [assumption] = read(log(slapd("Mar  5 09:00:01")), year=2024, log_tz=None).source.assumptions
    assert "--log-tz" in assumption


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("year", [1999, 2099])
def test_a_stray_stamp_is_tallied_but_moves_neither_clock_nor_coverage(year, place):
    lines = [result(1, time=f"09:00:0{second}") for second in (1, 2, 3)]
    lines.insert(place, result(1, day=f"05/Mar/{year}"))
    reading = read(log(*lines))
    assert epoch(f"{year}-03-05T09:00:01") in reading.seconds
    assert (reading.clock, reading.coverage) == (NINE_O_ONE + 2, (NINE_O_ONE, NINE_O_ONE + 3))


def test_a_quiet_log_that_leaps_from_line_to_line_is_all_covered():
    reading = read(log(*(result(1, time=f"{hour:02}:00:01") for hour in (9, 12, 15, 23))))
    assert reading.coverage == (NINE_O_ONE, NINE_O_ONE + 14 * 3600 + 1)


def test_a_start_stamp_places_the_operation_where_it_ended():
    data = log(combined(" 2400183"))
    reading = read(data)
    assert (list(reading.seconds), reading.coverage[1]) == ([NINE_O_ONE + 2], NINE_O_ONE + 3)
    assert parser_for(data).time_of(data) == pytest.approx(NINE_O_ONE + 2.400183, abs=1e-5)
    assert reading.source.stamps_start
    assert list(read(data, stamp="end").seconds) == [NINE_O_ONE]


def test_fractions_fill_the_tenths_and_a_shift_moves_them():
    data = log(*(result(1, time=f"09:00:01.{ms}") for ms in ("050", "099", "950")))
    assert read(data).seconds[NINE_O_ONE].slots == (2, 0, 0, 0, 0, 0, 0, 0, 0, 1)
    assert read(data).source.stamp_step_s == 0.001
    shifted = read(data, shift_s=-7199.75).seconds
    assert shifted[NINE_O_ONE - 7200].slots[3] == 2
    assert shifted[NINE_O_ONE - 7199].slots[2] == 1
    assert read(log(result(1))).seconds[NINE_O_ONE].slots == ()


@pytest.mark.parametrize(("fraction", "expected"), [("1dcd6500", 0.5), ("7a120", 0.5)])
def test_openldap_fractions_are_nanoseconds_or_microseconds_by_their_width(fraction, expected):
    line = log(f"{NINE_O_ONE:x}.{fraction} 0x7f21 conn=1 op=1 RESULT tag=97 err=0 text=")
    assert read(line).seconds[NINE_O_ONE].first.end == NINE_O_ONE + expected


def test_the_second_still_filling_is_held_back_on_request():
    data = log(result(1), result(1, time="09:00:02"))
    parser = parser_for(data)
    parser.feed(data)
    _, block, coverage = parser.drain(everything=False)
    assert (block.start, coverage.end, parser.clock) == (NINE_O_ONE, NINE_O_ONE + 1, NINE_O_ONE)
    assert parser.drain()[0].start == NINE_O_ONE + 1
