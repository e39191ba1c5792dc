"""Twelve faults injected into a real OpenDJ, as recorded and with evidence taken away."""

import csv
import lzma
import re
from collections import defaultdict
from datetime import datetime
from statistics import fmean

import pytest

from tests.product import INCIDENT, lagscope, records

JVM_START = "2026-12-25T05:30:10.020Z"  # 30 ms before uptime 0, as a process's start time is


def text_of(name):
    return lzma.decompress((INCIDENT / f"{name}.xz").read_bytes()).decode()


def minute_averages(export):
    lines, minutes = [], defaultdict(list)
    for line in [*export.splitlines(), "#"]:
        if line.startswith("#"):
            for (minute, device), rows in minutes.items():
                means = [f"{fmean(map(float, column)):.2f}" for column in zip(*rows, strict=True)]
                lines.append(";".join(["vm", "60", f"{minute}:59 UTC", *device, *means]))
            minutes.clear()
            named = bool(re.search(";(CPU|DEV|IFACE);", line))
            lines.append(line)
        else:
            cells = line.split(";")
            minutes[cells[2][:16], tuple(cells[3 : 3 + named])].append(cells[3 + named :])
    return "\n".join(lines[:-1]) + "\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("incident")
    access, gc, sar = text_of("access.log"), text_of("gc.log"), text_of("sar.csv")
    contents = {
        "access": access,
        "whole_seconds": re.sub(r"(?m)^(.{21})\.\d+", r"\1", access),
        "gc": gc,
        "uptime_only": re.sub(r"(?m)^\[[^]]+\]", "", gc),
        "no_safepoints": re.sub(r"(?m)^.*Safepoint .*\n", "", gc),
        "sar": sar,
        "minutes": minute_averages(sar),
    }
    for name, text in contents.items():
        (folder / name).write_text(text)
    return folder


def span(row):
    return [datetime.fromisoformat(row[key]).timestamp() for key in ("start", "end")]


def size(outlier):
    return max(outlier["peak_ms"] or 0, outlier["stall_ms"] or 0)


def overlaps(outlier, fault):
    return span(outlier)[0] <= span(fault)[1] + 1.5 and span(outlier)[1] >= span(fault)[0] - 1.5


def injected():
    with (INCIDENT / "faults.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["cause"] != "decoy"]


def answers(outliers):
    """For each fault that hurt, the worst outlier that overlaps it."""
    return [
        (fault, max((each for each in outliers if overlaps(each, fault)), key=size, default=None))
        for fault in injected()
        if int(fault["clients_saw_ms"]) >= 250
    ]


@pytest.mark.parametrize(
    ("inputs", "least_right"),
    [
        ("access gc sar", 12),
        ("whole_seconds gc sar", 12),
        (f"whole_seconds uptime_only sar --jvm-start={JVM_START}", 12),
        ("access no_safepoints sar", 10),
        ("access gc minutes", 10),
        ("whole_seconds no_safepoints minutes", 7),
        ("access gc", 9),
        ("whole_seconds gc", 8),
        ("access sar", 8),
        ("whole_seconds sar", 8),
        ("whole_seconds", 4),
    ],
)
def test_causes_are_right_or_modest(files, inputs, least_right):
    outliers = records("outliers", *inputs.split(), cwd=files)

    judged = [(fault["cause"], said) for fault, said in answers(outliers) if said]
    wrong = [(cause, said) for cause, said in judged if said["cause"] != cause]
    assert len(judged) - len(wrong) >= least_right, wrong
    assert [said for _, said in wrong if said["confidence"] == "high"] == []
    large = [each for each in outliers if size(each) >= 250]
    assert [each for each in large if not any(overlaps(each, f) for f in injected())] == []
    assert len(large) <= 13, "an episode was split"


@pytest.mark.parametrize("access", ["access", "whole_seconds"])
def test_the_freeze_that_etime_missed_is_measured(files, access):
    outliers = records("outliers", access, "gc", "sar", cwd=files)

    [freeze] = [said for fault, said in answers(outliers) if fault["clients_saw_ms"] == "1210"]
    assert freeze["peak_ms"] == 20
    assert 1000 <= freeze["stall_ms"] <= 1500


def test_a_window_has_the_verdicts_of_a_full_read(files):
    inputs = ("access", "gc", "sar")
    whole = records("outliers", *inputs, cwd=files)
    part = records("outliers", *inputs, "--from", "05:35", "--to", "05:36", cwd=files)

    assert len(part) >= 4
    assert part == [each for each in whole if "T05:35" in each["start"]]


def test_a_gc_log_in_the_wrong_zone_is_pointed_out_with_the_cure(files):
    shifted = ("access", "gc", "--for", "gc", "shift=-2h")

    assert "--for gc shift=+7200.0s" in lagscope("outliers", *shifted, cwd=files).stderr
    assert lagscope("outliers", "access", "gc", cwd=files).stderr == ""


def test_a_gc_log_of_another_day_is_pointed_out(files):
    (files / "short").write_text("".join(text_of("access.log").splitlines(True)[:2000]))

    done = lagscope("replay", "short", "gc", "--for", "gc", "shift=1d", cwd=files)

    assert "gc does not overlap the access log" in done.stderr
