"""Reading a log the way a source does, and the samples."""

import lzma
import os
import shlex
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Block, Coverage, Note, Origin, Renaming, Source, Tally
from lagscope.model.tallies import merge_tallies, ops_of, renamed
from lagscope.parsers.access import detect_access
from lagscope.parsers.protocol import LogContext

FIXTURES = Path(__file__).parent.parent / "fixtures" / "access"
SAMPLES = {path.parent.name: path.parent for path in sorted(FIXTURES.glob("*/*/expected.csv"))}
HAS_KERNEL = find_spec("lagscope.parsers.access._kernel") is not None
needs_kernel = pytest.mark.skipif(not HAS_KERNEL, reason="installed without a Rust compiler")


def seeded(examples):
    return settings(
        max_examples=examples * int(os.environ.get("LAGSCOPE_MORE_EXAMPLES", 1)),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def on_executor(name):
    return mock.patch.dict(os.environ, LAGSCOPE_PORTABLE=str(int(name == "portable")))


def epoch(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


@cache
def sample(name):
    """A sample's bytes, and the options it needs."""
    [path] = SAMPLES[name].glob("access.log*")
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    flags = SAMPLES[name] / "options"
    words = shlex.split(flags.read_text()) if flags.exists() else []
    pairs = zip(words[::2], words[1::2], strict=True)
    options = {flag[2:].replace("-", "_"): int(it) if it.isdigit() else it for flag, it in pairs}
    return data, options


def log(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def parser_for(data, modified="2027-01-01", following=False, **options):
    options = ReadOptions(**{"log_tz": UTC, **options})
    context = LogContext(
        Origin("", "access"), options, "access", epoch(modified), following=following
    )
    return detect_access(data[: data.rfind(b"\n", 0, 1 << 18) + 1], context)


class Reading(NamedTuple):
    seconds: dict[int, Tally]
    source: Source
    coverage: tuple[float, float] | None
    unread: int
    warnings: list[str]
    clock: float | None

    @property
    def ops(self):
        return sum(map(ops_of, self.seconds.values()))

    @property
    def numbers(self):
        return {epoch: (tally.kinds, tally.slots) for epoch, tally in self.seconds.items()}

    @property
    def slowest(self):
        kept = [operation for tally in self.seconds.values() for operation in tally.slowest]
        return sorted(kept, key=lambda operation: -operation.etime_ns)

    @property
    def etimes_ms(self):
        return [operation.etime_ns / 1e6 for operation in self.slowest]


def read(data, **options):
    return read_with(parser_for(data, **options), data)


def read_with(parser, data, chunk_lines=None):
    """`chunk_lines` gives the sizes of the chunks in turn. After an odd one, all is drained."""
    observations = []
    lines = [line + b"\n" for line in data.split(b"\n")[:-1]] if chunk_lines else [data]
    at, sizes = 0, cycle(chunk_lines or [1])
    while at < len(lines):
        size = next(sizes)
        buffer = bytearray(b"".join(lines[at : at + size]))
        parser.feed(memoryview(buffer))
        buffer[:] = bytes(len(buffer))  # the source is free to reuse it
        observations += parser.drain(everything=size % 2 == 1)
        at += size
    return gathered(observations + parser.finish(), parser.clock)


def seconds_of(counted):
    seconds = {}
    for seen in counted:
        if isinstance(seen, Renaming):
            seconds = {at: renamed(tally, seen.shapes) for at, tally in seconds.items()}
            continue
        for tally in seen.tallies():
            earlier = seconds.get(tally.epoch)
            seconds[tally.epoch] = merge_tallies(earlier, tally) if earlier else tally
    return seconds


def gathered(observations, clock):
    def only(kind):
        return [observation for observation in observations if isinstance(observation, kind)]

    spans = only(Coverage)
    return Reading(
        seconds_of(only(Block | Renaming)),
        only(Source)[-1],
        (min(span.start for span in spans), max(span.end for span in spans)) if spans else None,
        sum(note.lines for note in only(Note)),
        [note.text for note in only(Note) if note.kind == "warning"],
        clock,
    )


def opendj(text, time="09:00:01", day="05/Mar/2024", zone="+0000"):
    return f"[{day}:{time} {zone}] {text}"


def result(etime, op=1, conn=7, code=0, **when):
    fields = f"conn={conn} op={op} msgID={op + 1} result={code} nentries=1 etime={etime}"
    return opendj(f"SEARCH RES {fields}", **when)


def combined(tail="", request="GET /a HTTP/1.1", status=200, time="09:00:01"):
    return f'192.0.2.17 - - [05/Mar/2024:{time} +0000] "{request}" {status} 512 "-" "curl"{tail}'


def slapd(stamp, op=1, etime="0.001000"):
    fields = f"conn=1002 op={op} RESULT tag=97 err=0 qtime=0.000012 etime={etime} text="
    return f"{stamp} ldap1 slapd[812]: {fields}"


NINE_O_ONE = epoch("2024-03-05T09:00:01")
