"""What a user is told about a line: its fields, or why it could not be read."""

import re

import pytest

from tests.access.test_layouts import NGINX
from tests.access.traffic import requests, written
from tests.in_process import command, refusal, rows


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("05.03.2024 09h00 did /a in 12", "has a request (/a) but shows no time stamp, status"),
        ('{"time":"2024-03-05T09:00:01Z","took_ms":12}', 'json = { stamp = "KEY"'),
    ],
)
def test_a_refusal_quotes_a_line_and_says_what_it_lacks_and_what_to_try(line, words, tmp_path):
    (tmp_path / "odd.log").write_text(f"{line}\n" * 3)
    message = refusal("replay", tmp_path / "odd.log")
    assert [part in message for part in (f"`{line}`", words, "--format FILE.toml")] == [True] * 3


def test_doctor_labels_the_fields_and_prints_a_declaration_that_reads_the_log_alike(tmp_path):
    log, declaration = tmp_path / "access.log", tmp_path / "format.toml"
    log.write_bytes(written(NGINX + ' urt="«up_s»" rt=«s»', requests(0)))
    report = command("doctor", log)[1]
    example = re.search(r'urt="(\S+)" rt=(\d\S+)', report)
    assert re.search(rf"upstream +{example[1]}\n +etime +{example[2]}\n", report)
    declaration.write_text(report.partition("FILE.toml:\n")[2].partition("\n\n")[0])
    assert rows("replay", log, "--format", declaration) == rows("replay", log)
