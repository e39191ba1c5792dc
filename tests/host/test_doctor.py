import json
import os
import time

from lagscope.cli.main import main
from lagscope.model.inputs import Input
from lagscope.outputs.doctor import Findings, doctor_report
from lagscope.sources.checkup import check_host, check_logs
from lagscope.sources.discovery import find_servers
from lagscope.sources.host.devices import SerialPort
from lagscope.sources.host.server import Watched
from tests.host.made_up import EPOCH


def requests(seconds, per_second=1, ending=""):
    stamps = (time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(EPOCH + s)) for s in range(seconds))
    line = '10.0.0.1 - - [{} +0000] "GET /{} HTTP/1.1" 200 5 "-" "curl"{}\n'
    return "".join(line.format(stamp, "x" * 400, ending) * per_second for stamp in stamps)


def flowed(report):
    return " ".join(report.split())


def test_a_log_without_latency_gets_its_counts_its_unread_line_and_the_setting(tmp_path, capsys):
    log = tmp_path / "access.log"
    log.write_text(requests(30) + "what \x1b[2J is this\n")
    assert main(["doctor", str(log)]) == 0
    report = capsys.readouterr().out
    for expected in (
        "30 requests",
        "no response time",
        "$request_time",
        "unread 1 line",
        "cpu.count",
    ):
        assert expected in flowed(report)
    assert "\x1b" not in report


def test_an_unusable_log_fails_after_the_others_are_reported(tmp_path, capsys):
    log = tmp_path / "access.log"
    log.write_text(requests(5, ending=" 0.012"))
    assert main(["doctor", str(tmp_path / "absent"), str(log)]) == 2
    out, err = capsys.readouterr()
    assert "5 requests timing response time in steps of 1 ms" in flowed(out)
    assert "absent" in err
    assert err.count("\n") == 1


def test_only_the_end_of_a_big_log_is_read(tmp_path):
    log = tmp_path / "access.log"
    log.write_text("junk\n".join([requests(10), requests(20_000, ending=" 0.012")]))
    (check,), failures = check_logs([Input(str(log))])
    assert 0 < check.operations < 10_000
    assert (check.whole, check.unread_lines, failures) == (False, 0, [])


def test_the_report_covers_servers_privileges_warnings_and_ports(machine, log):
    machine.write("proc/self/status", "CapEff:\t0\n")
    machine.disk("sda")
    machine.partition("sda", "sda1", 63, number="8:1")
    machine.mount("/", "ext4", "/dev/sda1", number="8:1")
    machine.process(10, "nginx")
    machine.opens(10, 5, log)
    machine.process(20, "slapd")
    host = check_host({"nginx": Watched((str(log),), 10), "ldap": Watched((), 20)}, machine.root)
    ports = [SerialPort("/dev/ttyACM0", "04d8:000a", "CDC")]
    report = doctor_report(Findings("portable", find_servers(machine.root), [], [], host, ports))
    for expected in (
        "portable, the slower path: install the wheel",
        f"nginx: nginx, pid 10 access {log}",
        "logs through syslog",
        "missing disk I/O of other users' processes: run as root, or with CAP_SYS_PTRACE",
        "Partition sda1 is misaligned",
        "Settings of ldap server.command slapd",
        "--station /dev/ttyACM0",
    ):
        assert expected in flowed(report)
    assert report.count("memory.total") == 1


def test_doctor_looks_at_the_process_that_is_named(tmp_path, capfd):
    log = tmp_path / "access.log"
    log.write_text(requests(3))
    assert main(["doctor", str(log), "--pid", str(os.getpid())]) == 0
    assert f", pid {os.getpid()}" in capfd.readouterr().out


def test_a_named_log_is_labelled_and_its_declaration_can_be_corrected(tmp_path, capsys):
    log = tmp_path / "access.log"
    log.write_text(requests(3, ending=' rt=0.012 ua="10.0.0.5:80"'))
    assert main(["doctor", str(log)]) == 0
    report = capsys.readouterr().out
    assert "client 10.0.0.1 user - stamp" in flowed(report)
    assert "result 200 bytes 5 etime 0.012 backend 10.0.0.5:80" in flowed(report)
    assert "Servers" not in report
    printed = report.partition("FILE.toml:\n")[2].partition("\n\n")[0]
    (tmp_path / "mine.toml").write_text(printed.replace('unit = "s"', 'unit = "ms"'))
    assert (
        main(["summary", str(log), "--format", str(tmp_path / "mine.toml"), "--output", "jsonl"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["peak_ms"] == 0.012
