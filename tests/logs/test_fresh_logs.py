"""Following what has no record yet, and being told why a log will not do."""

from pathlib import Path

import pytest

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, ReadOptions
from lagscope.model.observations import SeriesSample, Source
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.logs.replay import open_archives
from tests.logs.logs import T0, Watcher, append, ldap, ldap_json, of_type, ops, stamp, write

BANNER_389 = b"\t389-Directory/2.3.1 B2023.1\n\tldap1:389 (/etc/dirsrv/slapd-ldap1)\n\n"
RESULT_389 = " conn=5 op=1 RESULT err=0 tag=101 nentries=1 etime=0.001284410\n"
STARTS = {
    "389ds": (BANNER_389, stamp(T0) + RESULT_389),
    "389ds json": (
        b'{"header":{"version":"389-Directory/3.1.3"}}\n',
        '{"local_time":"2025-09-02T09:01:15.643250112 -0400","operation":"RESULT","conn_id":5,'
        '"op_id":1,"tag":101,"err":0,"nentries":1,"etime":"0.001284410"}\n',
    ),
    "dsee": (
        b"\tSun-Java(tm)-System-Directory/6.3 B2008\n\tldap1:389 (/var/ds)\n\n",
        stamp(T0) + " conn=4 op=1 msgId=2 - RESULT err=0 tag=101 nentries=3 etime=2\n",
    ),
    "caddy": (
        b'{"level":"info","ts":1709629200.5,"logger":"tls","msg":"cleaning storage"}\n',
        '{"level":"info","ts":1709629201.9,"logger":"http.log.access","msg":"handled request",'
        '"request":{"method":"GET","uri":"/a"},"duration":0.01,"size":5,"status":200}\n',
    ),
    "haproxy": (
        b"Mar  5 09:00:00 lb1 haproxy[917]: Proxy www started.\n",
        "Mar  5 09:00:04 lb1 haproxy[917]: 192.0.2.7:598 [05/Mar/2024:09:00:04.104] www app/a1 "
        '0/0/1/7/8 200 512 - - ---- 3/3/1/0/0 0/0 "GET /a HTTP/1.1"\n',
    ),
}


@pytest.mark.parametrize("server", STARTS)
def test_a_server_that_has_written_only_its_banner_is_waited_for(tmp_path, server):
    banner, record = STARTS[server]
    log = write(tmp_path / "access", banner)
    with Watcher(log) as watcher:
        assert watcher.source.waiting
        append(log, record.encode())
        assert ops(watcher.poll()) == 1


def test_a_csv_file_with_only_its_header_is_waited_for(tmp_path):
    table = write(tmp_path / "client.csv", b"time,peak_ms\n")
    with Watcher(table) as watcher:
        append(table, b"".join(b"%d,7\n" % (T0 + second) for second in range(3)))
        assert of_type(watcher.poll(), SeriesSample)[0].values == {"peak_ms": 7}


def test_a_banner_tells_how_long_the_server_buffers(tmp_path):
    with Watcher(write(tmp_path / "access", BANNER_389)) as watcher:
        assert watcher.source.buffer_s == 30


def test_the_file_before_an_empty_one_tells_how_long_the_server_buffers(tmp_path):
    write(tmp_path / "access.20240304-000000", (stamp(T0 - 60) + RESULT_389).encode())
    with Watcher(write(tmp_path / "access", b"")) as watcher:
        assert watcher.source.buffer_s == 30


def test_a_named_format_tells_how_long_the_server_buffers(tmp_path):
    given = Input(str(tmp_path / "access.txt"), options=ReadOptions(format="tomcat10"))
    following = follow_logs([given], since=None, wake=lambda: None)
    (follower,) = following.followers(T0)
    assert of_type(follower.poll(T0), Source)[-1].buffer_s == 10
    follower.close()
    following.close()


def test_a_directory_that_is_made_later_is_searched(tmp_path):
    logs = tmp_path / "logs"
    with Watcher(logs) as watcher:
        logs.mkdir()
        watcher.poll()
        write(logs / "access", ldap(0, 50))
        assert ops(watcher.poll(3)) == 50
        assert not watcher.source.waiting


def test_a_directory_that_may_not_be_entered_gets_a_remedy(tmp_path, monkeypatch):
    def denied(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "is_dir", denied)
    with pytest.raises(UnusableInput, match="permission denied; run with sudo"):
        Watcher(tmp_path / "private" / "access")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (ReadOptions(format="nginx"), "no line fits --format nginx; leave that out"),
        (ReadOptions(log_format="%h %t %D"), "no line fits --log-format"),
    ],
)
def test_an_option_that_does_not_fit_the_log_is_named(tmp_path, options, message):
    log = write(tmp_path / "access", ldap(0, 5))
    with pytest.raises(UnusableInput, match=message):
        open_archives([Input(str(log), options=options)])


@pytest.mark.parametrize("is_relative", [False, True])
def test_twins_without_an_operation_yet_count_once_however_they_are_named(
    tmp_path, monkeypatch, is_relative
):
    monkeypatch.chdir(tmp_path)
    folder = Path() if is_relative else tmp_path
    connect = f"{stamp(T0)} CONNECT conn=1 from=192.0.2.7:40000 to=192.0.2.1:389 protocol=LDAP\n"
    text, twin = write(folder / "access", connect.encode()), write(folder / "access.json", b"")
    with Watcher(text, twin, since=T0 - 60) as watcher:
        append(twin, ldap_json(0, 50))
        watcher.poll()
        append(text, ldap(0, 50))
        assert ops(watcher.poll(3)) == 50
