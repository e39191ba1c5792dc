import re
import shutil
import socket
import stat

import pytest

from lagscope.model import observations as model
from lagscope.model.errors import CannotWrite
from lagscope.model.etimes import table_of
from lagscope.model.inputs import Input
from lagscope.model.observations import Origin, Stop
from lagscope.model.tallies import kinds_of
from lagscope.model.waits import Backend, PileUp, ThreadDump, Wait
from lagscope.outputs.recorder import Recorder
from lagscope.outputs.redaction.kept import KEPT
from lagscope.outputs.redaction.observations import Redactor
from lagscope.outputs.redaction.standins import key_path, lasting_key
from lagscope.recording.reader import Recording, list_files
from tests.dump.incidents import members, opendj
from tests.in_process import output, rows
from tests.recording.made import ACCESS, GC, HOST, T0, Tape, read_back
from tests.simulation import stamp

SECRET = re.compile(r"secret|203\.0\.113|\b4915177\b", re.IGNORECASE)
GC_LOG = """\
[2024-03-05T09:00:00.100+0000][0.100s][secret-host][info][gc] Using G1
[2024-03-05T09:00:00.200+0000][0.200s][secret-host][info][gc,init] Heap dump to /srv/secret/a.hprof
[2024-03-05T09:00:10.500+0000][10.500s][secret-host][info][gc] GC(0) Pause Young (Normal) \
(G1 Evacuation Pause) 24M->4M(256M) 7.000ms
[2024-03-05T09:00:11.500+0000][11.500s][secret-host][info][gc] Allocation Stall (secret) 3.000ms
INFO secret has signed in
4915177
[09:00:11][info] removed user 4915177
[2024-03-05T09:00:12.000+0000][secret one] from 203.0.113.9
"""
ERROR_LOG = "[05/Mar/2024:09:00:29.5 +0000] - ERR - ldbm_back - entry uid=secret is damaged\n" * 3
STACKS = """\
2024-03-05 09:00:00
Full thread dump OpenJDK 64-Bit Server VM (17+35 mixed mode) on secret:

"secret-worker-1" #21 daemon prio=5 os_prio=0 tid=0x1 nid=0x2 waiting for monitor entry
   java.lang.Thread.State: BLOCKED (on object monitor)
\tat com.secret.Cart.add(SecretCart.java:12)
\t- waiting to lock <0x00000000e0> (a com.secret.Cart)
\tat org.apache.jsp.secret_jsp._jspService(secret_jsp.java:1)
\tat java.lang.Thread.run(java.base@17.0.1/Thread.java:833)
"""
PEER = "203.0.113.9:5432"
WAIT = Wait("backend", T0, T0 + 1, PEER, "secret.example:80", detail="/mnt/secret (nfs4)")
PILE_UP = PileUp(3, "BLOCKED", "com.secret.Cart.add", "com.secret.Cart.lock")
THREADS = ThreadDump(
    T0, 7, PEER, 9, "com.secret.Cart", 3, "secret-1", "com.secret.Cart.add", (PILE_UP,), STACKS
)
QUERY = model.Operation(
    T0,
    5_000_000,
    "GET",
    "secret",
    request="GET /secret?secret",
    target="/secret",
    shape="GET /secret/?",
    backend=PEER,
    failed_backend="secret:80",
    user="secret",
    host="secret.example",
    notes="secret",
)
CELLS = tuple(
    model.Cell("GET", shape, 200, PEER, "secret:80", 1, 0, 0, table_of({5_000_000: 1}))
    for shape in ("GET /secret/?", 'SELECT secret FROM orders WHERE id = "a secret"')
)
TAR = model.ProcessUse(9, "tar", "tar /secret", 1, 0, 0)
PRIVATE = [
    model.Source(HOST, "host", host="secret.example.com"),
    model.Source(GC, "gc", path="/srv/secret/gc.log", advice=("Read /srv/secret/gc.log anew.",)),
    model.HostSample(HOST, T0, 1, {}, disks={"secret--vg": {"iops": 1}, "sda": {"iops": 2}}),
    model.HostSample(
        HOST,
        T0 + 1,
        1,
        {},
        backends=(Backend(PEER, {}, PEER, "secret"),),
        waits=(WAIT,),
        dumps=(THREADS,),
    ),
    model.Tally(ACCESS, T0 + 9, kinds_of(CELLS), (), (QUERY,), QUERY, CELLS, (QUERY,)),
    model.Renaming(ACCESS, {"GET /secret/secret": "GET /secret/?"}),
    model.ProcessScan(HOST, T0, T0 + 1, (TAR, TAR._replace(name="secret.sh"))),
    model.SeriesSample(Origin("", "secret.csv"), T0, {"secret.peak_ms": 1}),
    model.Settings(
        HOST,
        T0,
        {
            "host.name": "secret.example.com",
            "server.command": "java -jar /srv/secret.jar",
            "jvm.-Xmx": "2g",
            "jvm.-Dtenant": "secret",
            "jvm.-javaagent:/secret.jar": "on",
            "jvm.-XX:HeapDumpPath": "/secret",
            "fs./srv/secret.device": "secret/pool",
            "fs./srv/secret.options": "rw,subvol=secret",
            "disk.dm-0.name": "secret--vg",
            "disk.sda.scheduler": "none",
            "link.secret0.mtu": "1500",
        },
        ("Partition secret1 is misaligned",),
    ),
    *(
        model.Note(ACCESS, kind, "secret changed at 203.0.113.9", T0, wait=WAIT)
        for kind in model.NoteKind.__args__
    ),
    model.Bookmark(model.Origin("secret", "secret.log"), {"files": "secret"}),
]


def leaks(dump):
    texts = {name: name + data.decode(errors="replace") for name, data in members(dump).items()}
    texts["observations"] = repr(read_back(dump))
    return [
        (name, text[found.start() - 60 : found.end() + 20])
        for name, text in texts.items()
        for found in SECRET.finditer(text)
    ]


def web_log():
    return "".join(
        f"203.0.113.9 - secret {stamp(T0 + n // 10).replace('.000', '')} "
        f'"GET /cart/secret/203.0.113.9/{n};id=secret?token=secret HTTP/1.1" 200 5 '
        '"https://secret.example/" "secret" '
        f"{0.9 if n == 300 else 0.002:.3f}\n"
        for n in range(400)
    )


@pytest.mark.parametrize(
    "access",
    [
        opendj(base="o=Secret", value="secret*", client="203.0.113.9"),
        opendj(base="/secret"),
        web_log(),
    ],
    ids=["ldap", "a base like a path", "http"],
)
def test_no_member_holds_anything_private_and_every_number_stays(tmp_path, access):
    logs = tmp_path / "secret-logs"
    logs.mkdir()
    (logs / "secret.example.com-access.log").write_text(access)
    (logs / "secret-gc.log").write_text(GC_LOG)
    (logs / "errors").write_text(ERROR_LOG)
    plain, redacted = tmp_path / "plain.zip", tmp_path / "redacted.zip"
    output("dump", logs, "--out", plain)
    output("dump", logs, "--out", redacted, "--redact")
    assert {name for name, _ in leaks(plain)} > {"summary.md", "report.html", "raw/errors"}
    assert leaks(redacted) == []
    assert members(redacted)["seconds.csv"] == members(plain)["seconds.csv"]
    for field in ("cause", "peak_ms"):
        assert rows("outliers", redacted)[0][field] == rows("outliers", plain)[0][field]
    raw = b"".join(data for name, data in members(redacted).items() if name.startswith("raw/"))
    assert b"(G1 Evacuation Pause) 24M->4M(256M) 7.000ms" in raw
    client = rows("outliers", redacted)[0]["client"]
    assert rows("summary", redacted, "--where", f"client={client}")[0]["ops"] == 400


REQUEST = '"method":"GET","path":"/secret/{n}","status":200,"duration_ms":{ms}'
LAYOUTS = {
    "labels": "ts={at}Z tenant=secret method=GET path=/users/{n}/secret@example.com status=200 "
    "duration={ms}ms client=203.0.113.9 uid=4915177 code=4915177",
    "positions": "{at}Z secret SECRET 203.0.113.9 GET /a/secret{n}?a=secret 200 {ms}ms 4915177",
    "json": '{{"time":"{at}Z",' + REQUEST + ',"total":4915177,"size":{{"secret{n}":[4915177]}}}}',
    "a method": '203.0.113.9 - - [05/Mar/2024:09:00:01 +0000] "SECRET /{n} HTTP/1.1" 400 5 "-" "-" '
    'rt=0.{ms:03} ua="secret:80, unix:/run/secret.sock" urt="0.001, 0.001"',
    "postgresql": "2024-03-05 09:00:01.100 UTC [77] secret@secret LOG:  duration: {ms}.000 ms  "
    "statement: SELECT secret /* secret */ FROM orders WHERE id IN (4915177, 'secret', $$secret$$)",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_raw_lines_of_any_layout_keep_their_numbers_and_nothing_else(tmp_path, layout):
    lines = (layout.format(at=f"2024-03-05T09:00:{n:02}", n=n, ms=3 + n % 7) for n in range(50))
    (log := tmp_path / "access.log").write_text("\n".join(lines) + "\n")
    output("dump", log, "--out", tmp_path / "dump.zip", "--redact")
    assert leaks(tmp_path / "dump.zip") == []
    [again] = rows("summary", tmp_path / "dump.zip", "--where", "etime>=4")
    assert (again["ops"], again["peak_ms"]) == (42, 9)


def test_a_label_is_not_taken_for_part_of_the_layout_because_it_is_on_the_first_line(tmp_path):
    lines = [
        f"time=2024-03-05T09:00:{n:02}Z method=GET path=/ status=200 duration=5ms"
        + (f" secret{n}=1\n" if n % 7 == 0 else "\n")
        for n in range(50)
    ]
    (log := tmp_path / "access.log").write_text("".join(lines))
    output("dump", log, "--out", tmp_path / "dump.zip", "--redact")
    assert leaks(tmp_path / "dump.zip") == []


def test_what_is_known_of_the_host_is_redacted_too(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "secret.example.com")
    tape = Tape(tmp_path / "recording")
    tape.tick(PRIVATE[:-1])
    tape.run(3).close()
    output("dump", f"secret={tmp_path / 'recording'}", "--redact", "--out", tmp_path / "dump.zip")
    assert leaks(tmp_path / "dump.zip") == []
    settings = members(tmp_path / "dump.zip")["settings.csv"].decode()
    assert "jvm.-Xmx,2g" in settings
    assert "disk.sda.scheduler,none" in settings
    stacks = members(tmp_path / "dump.zip")["stacks/20240305T090000.000Z-7.txt"].decode()
    assert "BLOCKED (on object monitor)\n\tat code-" in stacks
    assert "\tat java.lang.Thread.run(java.base@17.0.1/Thread.java:833)" in stacks
    told = read_back(tmp_path / "dump.zip")
    [waited_for] = {wait.address for each in told for wait in getattr(each, "waits", ())}
    backends = [row["key"] for row in rows("top", tmp_path / "dump.zip", "--by", "backend")]
    assert waited_for.endswith(":5432")
    assert waited_for in backends
    assert [each.busiest[0].name for each in told if hasattr(each, "busiest")] == ["tar"]
    shapes = [row["key"] for row in rows("top", tmp_path / "dump.zip")]
    assert any(re.fullmatch(r"SELECT name-\w+ FROM orders WHERE id = name-\w+", s) for s in shapes)


def test_a_redacted_recording_holds_nothing_private_and_still_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "secret.example.com")
    inputs, bookmark = [Input("/srv/secret/gc.log")], PRIVATE[-1]
    recorder = Recorder(tmp_path, inputs, key=lasting_key())
    recorder.observed(PRIVATE)
    recorder.close()
    recording = Recording("", list(list_files(tmp_path.glob("*.lagrec"))))
    contents = list(recording.read(recording.frames))
    assert len(contents[0].observations) == len(PRIVATE)
    assert not SECRET.search(repr(contents))
    assert all(key_path().read_bytes() not in path.read_bytes() for path in tmp_path.iterdir())
    for key, expected in ((lasting_key(), {bookmark.origin: bookmark}), (b"another", {})):
        again = Recorder(tmp_path, inputs, key=key)
        again.close()
        assert again.bookmarks == expected
    with pytest.raises(CannotWrite, match="begun with --redact"):
        Recorder(tmp_path, inputs)


def test_stand_ins_follow_from_a_private_random_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    first = Redactor(lasting_key()).stand_in
    assert stat.S_IMODE(key_path().stat().st_mode) == 0o600
    assert Redactor(lasting_key()).stand_in("dn", "UID=a") == first("dn", "uid=a")
    assert first("dn", "uid=a") != first("dn", "uid=b")
    shutil.rmtree(tmp_path / "state")
    assert Redactor(lasting_key()).stand_in("dn", "uid=a") != first("dn", "uid=a")


def test_a_field_or_a_type_that_is_not_listed_is_left_out(monkeypatch):
    stop = Stop(Origin("", "gc.log"), "s1", 10.0, 0.5, "gc", "Pause Full", cpu_s=0.25)
    assert list(Redactor(b"k" * 32).observations([stop])) == [stop]
    monkeypatch.setitem(KEPT, Stop, "identity end duration_s kind name")
    assert list(Redactor(b"k" * 32).observations([stop])) == [stop._replace(cpu_s=None)]
    monkeypatch.delitem(KEPT, Stop)
    assert list(Redactor(b"k" * 32).observations([stop])) == []
