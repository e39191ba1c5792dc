import pytest

from lagscope.model.errors import UnusableInput
from lagscope.model.observations import Note, SeriesSample, Source
from lagscope.parsers.series import detect_series
from lagscope.parsers.series.parser import MOST_COLUMNS
from tests.parsers.feeding import NOON, context, only, parsed


def rows(text, **settings):
    found = only(SeriesSample, parsed(detect_series, text, **settings))
    return [(sample.epoch - NOON, sample.values) for sample in found]


@pytest.mark.parametrize(
    "time",
    [
        f"{NOON}",
        f"{NOON}.25",
        f"{NOON}250",
        f"{NOON}250000000",
        "2026-03-25T12:00:00Z",
        "2026-03-25 17:30:00.5+05:30",
        "2026/03/25 12:00",
        "25.03.2026 12:00:00",
        "25/03/26 12:00:00",
        "3/25/2026 12:00:00 PM",
        '"Mar 25, 2026, 12:00:00 PM"',
        "25. März 2026 12:00:00",
        "Wed Mar 25 12:00:00 UTC 2026",
        "Wed Mar 25 08:00:00 -0400 2026",
        "25/Mar/2026:13:00:00 +0100",
        "20260325T120000Z",
        "46106.5",
    ],
)
def test_the_usual_spellings_of_a_time(time):
    assert rows(f"time,tx\n{time},7\n") == [(0, {"tx": 7})]


@pytest.mark.parametrize(
    "text",
    [
        f"epoch,tx,ms\n{NOON},1200,0.5\n{NOON + 1},900,12.25\n",
        f"\ufeffepoch;tx;ms\r\n{NOON};1.200;0,5\r\n;;\r\n\r\n{NOON + 1};900;12,25\r\n",
        f"Load test, second try\n\nepoch\ttx\tms\n{NOON}\t1 200\t.5\n{NOON + 1}\t900\t1.225e1\n",
        f'sep=,\n"epoch","tx","note","ms"\n{NOON},"1,200","a,\nb",0.5\n{NOON + 1},900,c,12.25\n',
        "Date;Time;tx;ms\n25.03.2026;12:00:00;1200;0,5\n25.03.2026;12:00:01;900;12,25\n",
        f"host,tx,ms,ts\n10.0.0.7,900,12.25,{NOON + 1}\n10.0.0.7,1200,0.5,{NOON}\n",
        f",epoch,tx,ms\n0,{NOON},1200,0.5\n,epoch,tx,ms\n1,{NOON + 1},900,12.25\n",
    ],
)
@pytest.mark.parametrize("by_line", [False, True])
def test_however_it_was_saved_it_reads_the_same(text, by_line):
    assert rows(text, by_line=by_line) == [
        (0, {"tx": 1200, "ms": 0.5}),
        (1, {"tx": 900, "ms": 12.25}),
    ]
    assert only(Note, parsed(detect_series, text)) == []


def test_without_a_header_columns_are_numbered():
    assert rows(f"{NOON},5\n{NOON + 1},6\n")[1] == (1, {"column 2": 6})


def test_rows_of_one_second_are_averaged_but_a_peak_stays_a_peak():
    text = f"time,ms,peak_ms,min\n{NOON}.1,2,10,5\n{NOON}.6,4,30,1\n{NOON}.9,,20,3\n"
    assert rows(text) == [(0, {"ms": 3, "peak_ms": 30, "min": 1})]


def test_an_empty_cell_is_unknown_and_a_row_without_a_time_is_counted():
    text = f"time,a,b\n{NOON},1,\n{NOON + 1},n/a,2\nTotal,1,2\n"
    assert rows(text) == [(0, {"a": 1}), (1, {"b": 2})]
    assert [(n.kind, n.lines) for n in only(Note, parsed(detect_series, text))] == [("unread", 1)]


def test_a_cell_that_is_nearly_a_number_is_told_of():
    text = f"time,a,b\n{NOON},１.５,2\n{NOON + 1},about 3,4\n"
    assert rows(text) == [(0, {"a": 1.5, "b": 2}), (1, {"b": 4})]
    assert "about 3" in only(Note, parsed(detect_series, text))[0].text


def test_day_and_month_are_never_guessed_silently():
    text = "time,tx\n03/04/2026 12:00:00,1\n"
    with pytest.raises(UnusableInput, match=r"x\.csv: '03/04/2026 12:00:00'"):
        rows(text)
    observations = parsed(detect_series, text, modified=NOON + 9 * 86_400 + 60)
    assert only(SeriesSample, observations)[0].epoch == NOON + 9 * 86_400
    assert "day first" in only(Source, observations)[-1].assumptions[0]


def test_passing_midnight_tells_day_from_month():
    found = rows("time,tx\n03/04/2026 23:59:59,1\n03/05/2026 00:00:00,2\n")
    assert found[1][0] - found[0][0] == 1


def test_a_number_that_could_be_either_is_told_of():
    source = only(Source, parsed(detect_series, f"time;tx\n{NOON};1,234\n"))[-1]
    assert "1,234 is read as 1.234" in source.assumptions[0]


def test_a_followed_file_hands_out_each_row_as_it_comes():
    start = f"time,tx\n{NOON},1\n".encode()
    parser = detect_series(start, context(following=True))
    parser.feed(start)
    assert len(only(SeriesSample, parser.drain())) == 1
    parser.feed(f"{NOON + 1},2\n".encode())
    assert [sample.values for sample in parser.drain()] == [{"tx": 2}]


def test_columns_are_capped_with_a_warning():
    text = "time," + ",".join(f"c{n}" for n in range(50)) + f"\n{NOON}" + ",1" * 50 + "\n"
    observations = parsed(detect_series, text)
    assert len(only(SeriesSample, observations)[0].values) == MOST_COLUMNS
    assert "50" in only(Note, observations)[0].text


@pytest.mark.parametrize(
    "text",
    [
        "name,size\nalpha,1\nbeta,2\n",
        f"time,note\n{NOON},started\n",
        "2026-03-25 12:00:00,123 INFO started\n2026-03-25 12:00:01,456 INFO ready, 3 workers\n",
        "Some notes, written on 2026-03-25 12:00, 3 pages\n",
    ],
)
def test_other_text_is_not_taken_for_a_series(text):
    assert detect_series(text.encode(), context()) is None


def test_requests_that_could_not_be_read_as_such_do_not_pass_for_metrics_in_silence():
    rows = "timeStamp,elapsed,responseCode\n1.77444E+12,83,200\n1.774440001E+12,17,200\n"
    assert "no requests were recognised" in only(Note, parsed(detect_series, rows))[0].text
