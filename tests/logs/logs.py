"""Made-up logs, and what reading them gives."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from functools import cache

from lagscope.model.inputs import Input, ReadOptions
from lagscope.model.observations import Coverage, Note, Source, Stop, Tally
from lagscope.model.tallies import merge_tallies, ops_of
from lagscope.recording.buffer import without_blocks
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.logs.replay import open_archives
from tests import simulation

T0 = 1_709_629_200  # 2024-03-05 09:00:00 UTC
OPTIONS = ReadOptions(log_tz=UTC)
HOLE = bytes(100_000)


@cache
def stamp(epoch):
    return simulation.stamp(epoch, milliseconds=False)


def request(number, epoch):
    return (
        f"{stamp(epoch)} SEARCH REQ conn={number % 7} op={number} msgID={number + 1} "
        f'base="dc=example,dc=com" scope=sub filter="(cn=Zoë {number})" attrs="ALL"\n'
    ).encode()


def result(number, epoch, etime=None):
    return (
        f"{stamp(epoch)} SEARCH RES conn={number % 7} op={number} msgID={number + 1} "
        f"result=0 nentries=1 etime={number * 37 % 101 if etime is None else etime}\n"
    ).encode()


def ldap(first, count, rate=10):
    """Operations number `first` onwards, `rate` a second from T0."""
    return b"".join(
        request(number, epoch) + result(number, epoch)
        for number in range(first, first + count)
        for epoch in [T0 + int(number / rate)]
    )


def ldap_json(first, count, etime=lambda number: number * 37 % 101):
    def record(number):
        return {
            "eventName": "DJ-LDAP",
            "request": {
                "protocol": "LDAP",
                "operation": "SEARCH",
                "connId": number % 7,
                "msgId": number + 1,
                "dn": "dc=example,dc=com",
            },
            "response": {
                "status": "SUCCESSFUL",
                "statusCode": "0",
                "elapsedTime": etime(number),
                "elapsedTimeUnits": "MILLISECONDS",
            },
            "timestamp": f"{datetime.fromtimestamp(T0 + number // 10, UTC):%FT%T}.100Z",
        }

    records = map(record, range(first, first + count))
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records).encode()


def numbered(first, count):
    """Results whose etime is their number, so that sums show any one lost or doubled."""
    return b"".join(result(n, T0 + n // 1000, etime=n % 5000) for n in range(first, first + count))


def numbered_totals(numbers):
    etimes = [number % 5000 * 1_000_000 for number in numbers]
    return len(etimes), sum(etimes), sum(etime * etime for etime in etimes)


def http(first, count, host="192.0.2.17", latency=True):
    return "".join(
        f'{host} - - {stamp(T0 + n // 10)} "GET /a/{n} HTTP/1.1" 200 5 "-" "curl"'
        + (f" 0.{n % 900:03}\n" if latency else "\n")
        for n in range(first, first + count)
    ).encode()


def gc(first, count, dated=True):
    def line(number):
        date = datetime.fromtimestamp(T0 + number + 0.5, UTC).isoformat(timespec="milliseconds")
        return (
            f"{f'[{date[:-6]}+0000]' if dated else ''}[{number + 0.5:.3f}s][info][gc] GC({number}) "
            f"Pause Young (Normal) (G1 Evacuation Pause) 24M->4M(256M) {number % 50 + 1}.000ms\n"
        )

    return "".join(map(line, range(first, first + count))).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def archives_of(*paths, **keywords):
    return open_archives([Input(str(path), options=OPTIONS) for path in paths], **keywords)


def read_all(archives):
    observations = []
    for archive in archives:
        while not archive.ended:
            observations += archive.read()
    return observations


def replay(*paths, window=None):
    archives = archives_of(*paths)
    for archive in archives if window else ():
        archive.seek(window)
    return read_all(archives)


def seconds(observations):
    """Everything that the tallies say, whatever the log was called and however it was cut."""
    merged = {}
    for tally in of_type(observations, Tally):
        tally = tally._replace(origin=None)
        earlier = merged.get(tally.epoch)
        merged[tally.epoch] = merge_tallies(earlier, tally) if earlier else tally
    return merged


def totals(observations):
    tables = [kind.etimes for each in of_type(observations, Tally) for kind in each.kinds.values()]
    return ops(observations), sum(t.sum_ns for t in tables), sum(t.sum_squares for t in tables)


def ops(observations):
    return sum(map(ops_of, of_type(observations, Tally)))


def ops_by_source(observations):
    counts = Counter()
    for tally in of_type(observations, Tally):
        counts[tally.origin.source] += ops_of(tally)
    return counts


def of_type(observations, wanted):
    return [seen for seen in without_blocks(observations) if isinstance(seen, wanted)]


def stop_ends(observations):
    return [round(stop.end - T0, 1) for stop in of_type(observations, Stop)]


def notes(observations, kind="warning"):
    return [note.text for note in of_type(observations, Note) if note.kind == kind]


def unread(observations):
    return sum(note.lines for note in of_type(observations, Note))


def is_covered(observations, moment):
    return any(span.start <= moment < span.end for span in of_type(observations, Coverage))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


class Watcher:
    """Polls as the collector does, on a clock of its own."""

    def __init__(self, *paths, since=None, now=T0, wake=lambda: None, **keywords):
        inputs = [Input(str(path), options=OPTIONS) for path in paths]
        self.following = follow_logs(inputs, since=since, wake=wake, **keywords)
        self.now = now
        self.seen = []
        self.poll(0)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        for follower in self.followers:
            follower.close()
        self.following.close()
        return self.seen

    @property
    def followers(self):
        return self.following.followers(self.now)

    @property
    def source(self):
        return of_type(self.seen, Source)[-1]

    def poll(self, after_s=0.2):
        self.now += after_s
        for follower in self.followers:
            self.seen += follower.poll(self.now)
            while follower.behind:
                self.seen += follower.poll(self.now)
        return self.seen
