"""The command itself, given only Tomcat's logs, while Tomcat and its PostgreSQL are held up."""

import os
import time
from zipfile import ZipFile

import pytest

from lab.load.clients import clients
from lab.processes import run, wait_for
from lab.product import LAGSCOPE, RECORDING, ask, recording
from lab.servers.stacks import STACKS, Setup
from tests.e2e.incidents import worst_between

HELD_S = 2.5

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="PostgreSQL is started as its own user")


def is_recorded(folder, epoch):
    return any(each["ops"] for each in ask("replay", folder / RECORDING) if each["epoch"] >= epoch)


@pytest.fixture(scope="module")
def incidents(tmp_path_factory):
    folder, held = tmp_path_factory.mktemp("shop"), {}
    with STACKS["tomcat"](Setup(folder / "logs", warm_up_s=3)) as stack:

        def hold_a_monitor():
            stack.order(f"hold {HELD_S}")
            time.sleep(HELD_S)

        def lock_a_table():
            stack.database.execute(f"begin; lock users; select pg_sleep({HELD_S}); commit")

        def stop_the_database():
            with stack.back_ends[0].frozen():
                time.sleep(HELD_S)

        logs = stack.server.logs
        with recording([*logs, "--stacks"], folder):
            with clients(stack.server, stack.load(600), folder) as busy:
                time.sleep(8)
                doctor = run([LAGSCOPE, "doctor", *logs])
                for fault in (hold_a_monitor, lock_a_table, stop_the_database):
                    time.sleep(6)
                    began = time.time()
                    fault()
                    held[fault.__name__] = began, time.time()
                time.sleep(4)
                last = busy.finish().answers[-1].answered
            # Tomcat writes its log every 10 s.
            wait_for(lambda: is_recorded(folder, int(last) - 1), "the last lines")
        database = f"127.0.0.1:{stack.database.service.port}"
    rows = {name: worst_between(folder, *span).row for name, span in held.items()}
    return rows | {"doctor": " ".join(doctor.split()), "database": database, "folder": folder}


def test_a_held_monitor_is_named_with_its_holder(incidents):
    row = incidents["hold_a_monitor"]

    assert row["cause"] == "lock"
    assert "held by main" in row["why"]


def test_the_thread_dump_goes_into_a_dump(incidents, tmp_path):
    run([LAGSCOPE, "dump", incidents["folder"] / RECORDING, "--out", tmp_path / "incident.zip"])

    with ZipFile(tmp_path / "incident.zip") as dump:
        stacks = [dump.read(name) for name in dump.namelist() if "stacks/" in name]
    assert any(b"Shop.reloadCatalogue" in text for text in stacks)


@pytest.mark.parametrize(
    ("fault", "inside"), [("lock_a_table", "lock"), ("stop_the_database", "stall")]
)
def test_a_wait_is_followed_into_the_database(incidents, fault, inside):
    row = incidents[fault]

    assert (row["cause"], row["backend_cause"]) == ("backend", inside)
    assert row["backend"] == incidents["database"]
    assert "postgres" in row["why"]


@pytest.mark.parametrize(
    "evidence",
    ["unread requests", "age of unanswered", "and postgres (pid", "JVM pauses without a GC log"],
)
def test_doctor_lists_the_evidence(incidents, evidence):
    assert evidence in incidents["doctor"]
    assert f"missing {evidence}" not in incidents["doctor"]
