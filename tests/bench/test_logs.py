import json

import pytest

from bench.logs import Store
from bench.measuring import BenchFailed
from bench.peers import check_agreement
from bench.shapes import SHAPES
from lagscope.cli.main import main


@pytest.mark.parametrize("shape", SHAPES)
def test_generated_logs_are_repeatable_and_every_line_is_understood(shape, tmp_path, capsys):
    one, other = (Store(tmp_path / name).plain(shape, 100_000, ops_per_s=50) for name in "ab")
    assert one.read_bytes() == other.read_bytes()
    assert main(["summary", str(one), "--output", "jsonl"]) == 0
    summary = json.loads(capsys.readouterr().out)
    mark = {"opendj": " RES ", "389ds": " RESULT "}.get(shape, "\n")
    assert (summary["ops"], summary["unread_lines"]) == (one.read_text().count(mark), 0)


@pytest.mark.parametrize("theirs", [{1: (9, 2.5)}, {1: (10, 2.6)}, {1: (10, 2.5), 2: (1, 0)}, {}])
def test_a_peer_that_did_other_work_is_not_raced(theirs):
    with pytest.raises(BenchFailed, match="mawk has"):
        check_agreement({1: (10, 2.5)}, theirs, "mawk")
