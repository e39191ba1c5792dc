"""Real and documented logs, against values that were worked out without lagscope."""

import csv
import json

import pytest

from lagscope.model.tallies import distribution_of, ops_of
from lagscope.parsers.access.redact import redact_line
from tests.access.support import (
    SAMPLES,
    needs_kernel,
    on_executor,
    parser_for,
    read,
    read_with,
    sample,
)
from tests.access.traffic import detected


@pytest.mark.parametrize("name", SAMPLES)
def test_every_second_has_the_expected_count_errors_peak_and_sum(name):
    data, options = sample(name)
    with on_executor("portable"):
        reading = read(data, **options)
    rows = list(csv.DictReader((SAMPLES[name] / "expected.csv").read_text().splitlines()))
    assert sorted(reading.seconds) == [int(row["epoch"]) for row in rows]
    for row in rows:
        tally = reading.seconds[int(row["epoch"])]
        assert ops_of(tally) == int(row["ops"])
        assert sum(kind.errors for kind in tally.kinds.values()) == int(row["errors"])
        etimes = distribution_of([tally])
        if row["peak_ms"]:
            assert etimes.peak_ms == pytest.approx(float(row["peak_ms"]), abs=0.002)
            assert etimes.sum_ms == pytest.approx(float(row["sum_ms"]), abs=0.002)
        else:
            assert etimes.peak_ms is reading.source.etime_step_ms is None
    assert (reading.unread, reading.warnings) == (0, [])
    assert reading.coverage[0] <= min(reading.seconds) <= max(reading.seconds) < reading.coverage[1]


@needs_kernel
@pytest.mark.parametrize("name", SAMPLES)
def test_the_kernel_reads_each_sample_itself_and_as_the_portable_executor_does(name):
    data, options = sample(name)
    with on_executor("native"):
        parser = parser_for(data, **options)
    assert type(parser._executor).__name__ == "NativeExecutor"
    with on_executor("portable"):
        assert read_with(parser, data) == read(data, **options)


@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if (SAMPLES[name] / "format.txt").exists()]
)
def test_the_servers_own_format_string_gives_the_same_numbers_even_when_redacted(name):
    data, options = sample(name)
    text = (SAMPLES[name] / "format.txt").read_text()
    told = read(data, **{**options, "log_format": text})
    assert (told.numbers, told.unread) == (read(data, **options).numbers, 0)
    head, options = b"".join(data.splitlines(True)[:100]), {**options, "log_format": text}
    parser = parser_for(head, **options)
    redacted = b"".join(redact_line(parser, line, lambda *_: "x") for line in head.splitlines(True))
    assert read(redacted, **options).numbers == read(head, **options).numbers


@pytest.mark.parametrize("name", ["opendj-text", "nginx-combined-request-time", "pingds-json"])
def test_crlf_changes_nothing(name, executor):
    data, options = sample(name)
    assert read(data.replace(b"\n", b"\r\n"), **options) == read(data, **options)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_parser_chosen_on_the_first_line_that_it_knows_reads_the_rest_alike(name):
    data, options = sample(name)
    lines = data.splitlines(keepends=True)[:150]
    parser = next(filter(None, (parser_for(line, **options) for line in lines)))
    data = b"".join(lines)
    assert read_with(parser, data).numbers == read(data, **options).numbers


@pytest.mark.parametrize("in_array", [False, True])
def test_pretty_printed_json_reads_as_one_record_a_line_does(in_array, executor):
    data, _ = sample("389ds-json")
    records = [json.loads(line) for line in data.splitlines()]
    tops = [records] if in_array else records
    pretty = "".join(json.dumps(each, indent=2) + "\n" for each in tops).encode()
    reading = read_with(detected(pretty), pretty, [7, 1, 40])
    assert (reading.numbers, reading.unread) == (read(data).numbers, 0)
    parser, lines = detected(pretty), pretty.splitlines(keepends=True)
    again = [each for line in lines for each in parser.operations(parser.unwrapped_in_turn(line))]
    assert len(again) == reading.ops
    cut = b"".join(pretty.splitlines(keepends=True)[:-4])
    assert read_with(detected(cut), cut).unread == 1
