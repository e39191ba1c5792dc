import zipfile

import pytest

from lagscope.model.inputs import ReadOptions
from lagscope.sources.discovery import find_servers

OPENDJ = "org.opends.server.core.DirectoryServer"
COMBINED = '10.0.0.1 - - [25/Dec/2026:06:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" 12\n'


def writes(machine, pid, *names, first=3, content=""):
    return [
        machine.opens(pid, descriptor, machine.write(name, content))
        for descriptor, name in enumerate(names, first)
    ]


def only(machine):
    (server,) = find_servers(machine.root).servers
    return server


def test_opendj_gives_its_text_log_and_not_the_json_twin(machine):
    machine.process(10, "java", arguments=["java", "-Xlog:gc*:file=/x/jvm-%p.txt:time", OPENDJ])
    access, errors, gc, *_ = writes(
        machine,
        10,
        *("dj/logs/access", "dj/logs/errors", "dj/jvm-10.txt", "dj/logs/ldap-access.audit.json"),
        *("dj/db/00000000.jdb", "dj/logs/server.out", "dj/locks/server.lock"),
    )
    assert only(machine)[:6] == ("opendj", "OpenDJ", 10, (access,), (gc,), (errors,))
    assert only(machine).remarks == ()


def test_the_json_log_serves_when_it_is_alone_and_a_missing_gc_log_is_said(machine):
    machine.process(10, "java", arguments=["/opt/pingds/bin/java", OPENDJ])
    logs = writes(machine, 10, "ds/logs/ldap-access.audit.json")
    server = only(machine)
    assert (server.title, server.access_logs) == ("PingDS", tuple(logs))
    assert "-Xlog:gc*" in server.remarks[0]


def test_a_master_with_workers_is_one_server_and_a_second_gets_another_name(machine):
    for master in (10, 20):
        machine.process(master, "nginx", started=master)
        machine.process(master + 1, "nginx", parent=master, started=master + 1)
    machine.process(30, "java", arguments=["java", "-jar", "other.jar"])
    stderr, site, _ = writes(machine, 10, "l/trouble.log", "l/shop.log", "l/nginx.pid", first=2)
    first, second = find_servers(machine.root).servers
    assert first[:7] == ("nginx", "nginx", 10, (site,), (), (stderr,), "nginx")
    assert (second.name, second.pid) == ("nginx-2", 20)
    assert "holds no access log open" in second.remarks[0]


def test_the_format_is_hinted_for_access_logs_alone_and_the_users_choice_wins(machine):
    machine.process(10, "apache2")
    writes(machine, 10, "l/access.log", "l/error.log", content=COMBINED)
    server = only(machine)
    assert [each.options.format for each in server.inputs("", ReadOptions())] == ["apache", None]
    assert server.inputs("", ReadOptions(format="nginx"))[0].options.format == "nginx"


@pytest.mark.parametrize(("version", "hint"), [("9.0.70", "tomcat9"), ("10.1.6", "tomcat10")])
def test_tomcats_version_settles_its_unit(machine, version, hint):
    machine.process(10, "java", arguments=["java", "org.apache.catalina.startup.Bootstrap"])
    writes(machine, 10, "t/localhost_access_log.2026-12-25.txt", content=COMBINED)
    with zipfile.ZipFile(machine.root / "t/catalina.jar", "w") as jar:
        jar.writestr("org/apache/catalina/util/ServerInfo.properties", f"server.number={version}")
    machine.opens(10, 9, machine.root / "t/catalina.jar", writing=False)
    assert only(machine).format == hint


def test_openldaps_database_and_its_copy_on_standard_error_are_left_out(machine):
    machine.process(10, "slapd")
    _, log = writes(machine, 10, "stats.log", "slapd.log", first=2, content="conn=1 op=0\n")
    writes(machine, 10, "db/data.mdb", "db/id2entry.bdb", first=5, content="\0\0\n")
    assert only(machine).access_logs == (log,)


def test_a_server_that_logs_through_syslog_is_traced_to_the_file_if_there_is_one(machine):
    machine.process(10, "haproxy")
    assert "journalctl -f -t haproxy | lagscope -" in only(machine).remarks[0]
    machine.process(5, "rsyslogd")
    lines = "Dec 25 06:00:00 vm haproxy[10]: 10.0.0.1:5 [25/Dec/2026:06:00:00.000] f b/s\n" * 3
    writes(machine, 5, "log/syslog", content=lines + "Dec 25 06:00:00 vm cron[4]: x\n")
    own = writes(machine, 5, "log/haproxy.log", first=4, content=lines)
    assert only(machine).access_logs == tuple(own)


def test_standard_output_and_a_deleted_log_are_explained(machine):
    machine.process(10, "caddy")
    machine.opens(10, 1, "pipe:[7]")
    assert "standard output is a pipe" in only(machine).remarks[0]
    machine.opens(10, 4, "/var/log/access.log (deleted)")
    assert "/var/log/access.log, which was deleted" in only(machine).remarks[0]


def test_hidden_processes_are_not_taken_for_no_server(machine):
    assert find_servers(machine.root).remarks == []
    machine.mount("/proc", "proc", "proc", "rw,hidepid=invisible")
    machine.write("proc/self/status", "CapEff:\t0\n")
    assert "Cannot see other users' processes" in find_servers(machine.root).remarks[0]
