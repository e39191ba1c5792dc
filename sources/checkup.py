"""A short look at logs and at this host, for `lagscope doctor`."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from lagscope.model.blocks import Block, block_of
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import Note, Origin, Settings, Source, Stop, Tally
from lagscope.parsers.access.explain import labelled_fields
from lagscope.sources.host.devices import Devices
from lagscope.sources.host.processes import Process, process_table
from lagscope.sources.host.server import Server, Watched
from lagscope.sources.host.settings import SettingsMonitor
from lagscope.sources.host.signals import Signal, host_signals, server_signals
from lagscope.sources.logs.archive import FileArchive
from lagscope.sources.opening import open_inputs
from lagscope.sources.protocol import Archive
from lagscope.sources.waits.evidence import wait_signals
from lagscope.sources.waits.sampler import WaitSampler

_MOST_BYTES = 8 << 20
_MOST_WARNINGS = 5
_LOOKS_AT_SOCKETS = 4  # each finds the back ends of those that the one before found


class LogCheck(NamedTuple):
    source: Source
    operations: int
    stops: int
    unread_lines: int
    unread_example: str
    warnings: tuple[str, ...]
    whole: bool  # false: the counts are of a part
    example: str = ""  # one of an access log's lines
    fields: Mapping[str, str] = {}  # what its parts were taken for


class ServerCheck(NamedTuple):
    name: str
    process: Process | None
    signals: list[Signal]
    settings: Settings


class HostCheck(NamedTuple):
    source: Source
    signals: list[Signal]
    servers: list[ServerCheck]


def check_logs(inputs: Sequence[Input]) -> tuple[list[LogCheck], list[UnusableInput]]:
    """Check every input, even if some are unusable."""
    try:
        archives = open_inputs(inputs) if inputs else []
        return [check for archive in archives for check in _check(archive, inputs)], []
    except UnusableInput as error:
        if len(inputs) == 1:
            return [], [error]
    each = [check_logs([one]) for one in inputs]
    return [c for checks, _ in each for c in checks], [e for _, errors in each for e in errors]


def check_host(watched: Mapping[str, Watched], root: Path = Path("/")) -> HostCheck:
    table = process_table(root)
    servers = {Origin(name, "host"): Server(each, table, root) for name, each in watched.items()}
    for server in servers.values():
        server.start(0)
    news = SettingsMonitor(servers, table, Devices(root), root).poll(time.time(), 0)
    settings = {each.origin: each for each in news if isinstance(each, Settings)}
    waits = WaitSampler(servers, table, root, time.monotonic, time.time())
    for _ in range(_LOOKS_AT_SOCKETS):
        waits.look_now(time.time())
    signals = {
        key: server_signals(server, root)
        + wait_signals(waits.services[key], waits.table_of(key), root)
        for key, server in servers.items()
    }
    return HostCheck(
        next(each for each in news if isinstance(each, Source)),
        host_signals(root),
        [
            ServerCheck(key.server, server.leader, signals[key], settings[key])
            for key, server in servers.items()
        ],
    )


def _check(archive: Archive, inputs: Sequence[Input]) -> Iterator[LogCheck]:
    sources: dict[Origin, Source] = {}
    operations: Counter[Origin] = Counter()
    stops: dict[Origin, set[str]] = {}
    examples: dict[Origin, str] = {}
    notes: list[Note] = []
    with closing(archive):
        whole = not _skip_to_end(archive)
        while not archive.ended and archive.progress[0] < 4 * _MOST_BYTES:
            for seen in archive.read():
                if isinstance(seen, Source):
                    sources[seen.origin] = seen
                elif isinstance(seen, Tally | Block):
                    block = seen if isinstance(seen, Block) else block_of([seen])
                    operations[seen.origin] += sum(block.seconds.ops)
                    last = block.tally(len(block.seconds.epoch) - 1)
                    if shown := next(iter(last.slowest), last.first):
                        examples[seen.origin] = shown.line
                elif isinstance(seen, Stop) and seen.kind != "allocation":
                    known = stops.setdefault(seen.origin, set())
                    known.difference_update(seen.replaces)
                    known.add(seen.identity)
                elif isinstance(seen, Note) and seen.kind in ("unread", "warning"):
                    notes.append(seen)
        whole = whole and archive.ended
    for origin, source in sources.items():
        own = [note for note in notes if note.origin == origin]
        unread = [note for note in own if note.kind == "unread"]
        warned = dict.fromkeys(note.text for note in own if note.kind == "warning")
        yield LogCheck(
            source,
            operations[origin],
            len(stops.get(origin, ())),
            sum(note.lines for note in unread),
            unread[0].text if unread else "",
            tuple(warned)[:_MOST_WARNINGS],
            whole,
            examples.get(origin, ""),
            labelled_fields(source, examples.get(origin, ""), [each.options for each in inputs]),
        )


def _skip_to_end(archive: Archive) -> bool:
    """Skip to the end, which shows how the server logs today.

    Returns whether anything was skipped.
    """
    size = archive.progress[1]
    extent = archive.extent if isinstance(archive, FileArchive) else None
    if size <= _MOST_BYTES or not extent:
        return False
    archive.seek(Window(extent.end - (extent.end - extent.start) * _MOST_BYTES / size / 4))
    return True
