import json
import shlex
import shutil
import time
from datetime import UTC

import pytest

from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.model.inputs import Input
from lagscope.outputs.hooks import DUMP_EVERY_S, AutoDump, OutlierCommand
from tests.dump.incidents import members, opendj
from tests.in_process import output, rows
from tests.product import lagscope
from tests.recording.made import T0


def finished(log, text):
    log.write_text(text)
    session = ReplaySession([Input(str(log))], RunOptions(outliers=True, charts=True))
    session.run()
    return session, sorted(session.snapshot.outliers(), key=lambda each: each.start)


def run_command(session, outliers, command, key=None, patient=True, **options):
    hook = OutlierCommand(lambda: session, command, key=key, zone=UTC, **options)
    for outlier in outliers:
        hook.concluded(outlier)
    if patient:
        tick_until_idle(hook, T0)
    hook.close()
    return [note.text for note in session.snapshot.warnings()]


def test_the_command_gets_the_outlier_as_json_and_log_text_is_no_shell_word(
    log, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    session, outliers = finished(log, opendj(base="$(touch a);`touch b`'; touch c #"))
    assert run_command(session, outliers, "cat > told") == []
    assert [json.loads((tmp_path / "told").read_text())] == rows("outliers", log)
    assert {path.name for path in tmp_path.iterdir()} == {"logs", "told"}


def test_with_redaction_not_even_the_evidence_is_private(log, tmp_path):
    session, outliers = finished(log, opendj(base="o=secret", value="secret", client="203.0.113.9"))
    run_command(session, outliers, f"cat > {shlex.quote(str(tmp_path / 'told'))}", key=b"key")
    told = (tmp_path / "told").read_text()
    assert "secret" not in told
    assert "203.0.113" not in told
    assert json.loads(told)["evidence"] == rows("outliers", log)[0]["evidence"]
    assert 'filter="(uid=value-' in json.loads(told)["request"]


@pytest.mark.parametrize(
    ("command", "timeout_s", "warning"),
    [
        ("echo no such channel >&2; exit 3", 100, "ended with status 3: no such channel"),
        ("sleep 200", 0.1, "took more than 0.1 s, and was ended"),
    ],
)
def test_a_command_that_fails_or_hangs_is_told_of(log, command, timeout_s, warning):
    session, outliers = finished(log, opendj())
    assert run_command(session, outliers, command, timeout_s=timeout_s) == [
        f"--on-outlier {warning}"
    ]


def test_a_storm_of_outliers_does_not_pile_up_commands(log):
    session, outliers = finished(log, opendj())
    warnings = run_command(session, outliers * 500, "sleep 200", patient=False, timeout_s=0.3)
    assert sum("skipping new ones" in each for each in warnings) >= 1
    assert sum("was ended" in each for each in warnings) < 50


def tick_until_idle(hook, now):
    hook.ticked(now)
    while hook.backlog:
        time.sleep(0.01)


def test_dumps_wait_for_the_window_and_for_the_rate_limit(log, tmp_path):
    session, (first, near, later) = finished(log, opendj(300, slow_at=(70, 80, 250)))
    hook = AutoDump(lambda: session, 500, tmp_path, redact=False, zone=UTC)

    def dumped():
        return [
            [row["start"][14:19] for row in rows("outliers", each)]
            for each in sorted(tmp_path.glob("*.zip"))
        ]

    hook.concluded(later._replace(peak_ms=499))
    hook.concluded(first)
    hook.concluded(near)
    session.engine.watermark.next = T0 + 90
    tick_until_idle(hook, T0 + 95)
    assert dumped() == []
    session.engine.watermark.next = T0 + 300
    tick_until_idle(hook, T0 + 100)
    hook.concluded(later)
    tick_until_idle(hook, T0 + 99 + DUMP_EVERY_S)
    assert dumped() == [["01:09", "01:19"]]
    tick_until_idle(hook, T0 + 100 + DUMP_EVERY_S)
    assert dumped() == [["01:09", "01:19"], ["04:09"]]
    hook.close()


def test_the_real_recorder_records_dumps_and_calls(log, tmp_path):
    log.write_text(opendj(t0=int(time.time()) - 100))
    done = lagscope(
        *("record", log, "--dir", "recording", "--backfill", "10m", "--duration", "2s"),
        *("--dump-over", "500", "--on-outlier", "cat >> told"),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    [dump] = tmp_path.glob("*.zip")
    assert f"wrote {dump.name}" in done.stderr
    assert json.loads((tmp_path / "told").read_text())["peak_ms"] == 900
    assert output("replay", dump, "--output", "csv") == members(dump)["seconds.csv"].decode()
    assert members(dump)["raw/access"] == log.read_bytes()
    assert rows("summary", tmp_path / "recording")[0]["ops"] == 400
    assert b"cpu.count" in members(dump)["settings.csv"]


def test_past_their_size_the_oldest_unattended_dumps_go_and_no_others(log, tmp_path):
    session, outliers = finished(log, opendj(300, slow_at=(70, 160, 250)))
    output("dump", log, "--out", tmp_path / "lagscope-asked-for.zip")
    hook = AutoDump(lambda: session, 500, tmp_path, redact=False, zone=UTC, max_bytes=1)
    session.engine.watermark.next = T0 + 300
    for number, outlier in enumerate(outliers):
        hook.concluded(outlier)
        tick_until_idle(hook, T0 + number * DUMP_EVERY_S)
    hook.close()
    kept = sorted(path.name for path in tmp_path.glob("*.zip"))
    assert kept == ["lagscope-20240305-090309.zip", "lagscope-asked-for.zip"]


def test_an_unattended_dump_leaves_the_last_of_the_disk_to_the_server(log, tmp_path, monkeypatch):
    session, [outlier] = finished(log, opendj())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**9, 96 * 10**7, 4 * 10**7))
    hook = AutoDump(lambda: session, 500, tmp_path, redact=False, zone=UTC)
    hook.concluded(outlier)
    hook.close()
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]
    assert "the disk has only 40 MB left" in session.snapshot.warnings()[-1].text
