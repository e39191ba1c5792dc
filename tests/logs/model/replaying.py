"""Stretches of a log, joined in any order or with a wrong clock, and a window on them."""

import gzip
import json
from datetime import UTC, datetime
from itertools import pairwise
from unittest.mock import patch

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.sources.logs import archive, seek
from tests.in_process import command
from tests.logs.logs import T0
from tests.logs.model.oracle import Written

_FORMS = {
    "plain": lambda content: content,
    "gzip": lambda content: gzip.compress(content, 1),
    "utf-16": lambda content: content.decode().encode("utf-16"),
}


def check_replay(chance, folder):
    is_searched = chance.random() < 0.5  # as a large log is; short stretches are then not found
    written = Written()
    lines = _stretches(chance, written, [600, 900] if is_searched else [1, 3, 40, 400])
    files = chance.choice([1, 1, 2, 3])
    cuts = sorted(chance.randrange(len(lines)) for _ in range(files - 1))
    forms = []
    for age, (start, end) in enumerate(reversed(list(pairwise([0, *cuts, len(lines)])))):
        forms.append(chance.choice(["plain", *_FORMS]))
        name = f"access.{age}" if age else "access"
        (folder / name).write_bytes(_FORMS[forms[-1]](b"".join(lines[start:end])))
    start = chance.choice(list(written.etimes_ms)) - chance.choice([0, 10])
    window = chance.choice([ALL_TIME, Window(start, start + 30), Window(start, start + 600)])
    flags = [] if window == ALL_TIME else ["--from", _iso(window.start), "--to", _iso(window.end)]
    limit = 0 if is_searched else archive.READ_WHOLE_BYTES
    with patch.object(archive, "READ_WHOLE_BYTES", limit), patch.object(seek, "CHEAP_BYTES", 0):
        status, out, said = command("summary", folder, *flags, "--output", "jsonl")
    case = f"{forms}, {'searched' if is_searched else 'read whole'}, {window}"
    assert status == 0, f"{case}: {said}"
    seconds = sorted(filter(window.holds, written.etimes_ms))
    etimes = [etime for second in seconds for etime in written.etimes_ms[second]]
    summary = json.loads(out)
    if summary["ops"] <= len(etimes) and "went into `late`" in said:
        return "replay, with a warning"
    found = summary["ops"], summary["peak_ms"], summary["avg_ms"]
    expected = len(etimes), max(etimes), round(sum(etimes) / len(etimes), 3)
    assert found[:2] == expected[:2], f"{case}: {found}, not {expected}"
    assert abs(found[2] - expected[2]) < 0.002, f"{case}: {found}, not {expected}"
    if window == ALL_TIME and "start and end leave them out" not in said:
        assert summary["start"] == _iso(seconds[0]), f"{case}: begins at {summary['start']}"
    return "replay, whole"


def _stretches(chance, written, lengths):
    step_s, at, lines = chance.choice([0.25, 1, 7]), T0, []
    for _ in range(chance.randrange(1, 5)):
        for _ in range(chance.choice(lengths)):
            lines.append(written.line(int(at := at + step_s) - chance.choice([0, 0, 0, 2])))
        at = chance.choice([at, at + 2000, T0, T0 - 5000, T0 + 86_400, T0 + 10**8])
    return lines


def _iso(epoch):
    return datetime.fromtimestamp(epoch, UTC).isoformat()
