"""Opens the recordings and dumps among the arguments so that they make one picture."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import combinations
from math import inf

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import (
    UNNAMED_SERVER,
    Note,
    Observation,
    ProcessScan,
    Stop,
    Tally,
)
from lagscope.model.tallies import ops_of
from lagscope.model.text import printable
from lagscope.parsers.recording.frames import Damaged
from lagscope.sources.logs.archives import open_archives
from lagscope.sources.logs.files import unreadable
from lagscope.sources.protocol import Archive
from lagscope.sources.recordings.archive import RecordingArchive
from lagscope.sources.recordings.dumps import open_dump
from lagscope.sources.recordings.finding import Found
from lagscope.sources.recordings.index import Listing, Recording, list_files

_REMEMBERED = 100_000
_Second = tuple[str, int]


def open_recordings(found: Sequence[Found]) -> tuple[list[Archive], list[Input]]:
    """The archives, and the arguments that turn out to hold logs. Raises `UnusableInput`."""
    recordings = list(_recordings_in(found))
    logs = []
    for each in found:
        dumps = [dump for path in each.zips if (dump := open_dump(path))]
        kinds = _kinds_of_logs(each) if dumps or each.segments else {"access"}
        if kinds:
            logs.append(each.given)
        # Dumps that lie among access logs were most likely cut from them, and would count twice.
        if "access" not in kinds:
            recordings += [RecordingArchive(dump.recording, each.given, dump) for dump in dumps]
    for archive in recordings:
        if archive.extent.start == inf and not any(each.extent.start < inf for each in recordings):
            raise _nothing_in(archive.recording)
    recordings = [archive for archive in recordings if archive.extent.start < inf]
    if not recordings and not logs:
        raise _nothing_in(Recording(found[0].given.path, []))
    _name_after_hosts(recordings)
    repeats = _Repeats(recordings)
    for archive in recordings:
        archive.is_new = partial(repeats.is_new, archive)
    filtered = [lines for archive in recordings for lines in archive.filtered_lines()]
    return [*recordings, *filtered], logs


def _nothing_in(recording: Recording) -> UnusableInput:
    if recording.faults:
        return UnusableInput(f"{recording.faults[0]}, and nothing else is there; copy it again")
    return UnusableInput(f"{recording.name}: nothing is recorded there yet; give it a few seconds")


def _recordings_in(found: Sequence[Found]) -> Iterator[RecordingArchive]:
    """The files of one recording belong together, however many arguments they came in."""
    parts: dict[tuple[str, bytes], tuple[Input, list[Listing]]] = {}
    for each in found:
        try:
            for listing in list_files(each.segments):
                key = (each.given.server, listing.recording_id)
                parts.setdefault(key, (each.given, []))[1].append(listing)
        except (OSError, Damaged) as error:
            raise unreadable(each.given.path, OSError(*error.args)) from None
    for given, listings in parts.values():
        yield RecordingArchive(Recording(given.path, listings), given)


def _kinds_of_logs(found: Found) -> set[str]:
    """Of the logs that lie beside recordings or dumps. A sysstat export counts as `host`."""
    try:
        archives = open_archives([found.given]) if found.others else []
    except UnusableInput:
        return set()
    kinds = {log.source.kind for archive in archives for log in archive.raw_logs}
    for archive in archives:
        archive.close()
    return {*kinds, "host"} if archives else set()


def _name_after_hosts(archives: Sequence[RecordingArchive]) -> None:
    unnamed = [archive for archive in archives if archive.server == UNNAMED_SERVER]
    hosts = {archive.recording.about.host for archive in unnamed}
    if len(hosts) < 2:
        return
    short = {host: host.partition(".")[0] for host in hosts}
    distinct = len(set(short.values())) == len(hosts)
    for archive in unnamed:
        host = archive.recording.about.host
        name = (short[host] if distinct else host) or "unnamed"
        archive.server = printable(name).replace(" ", "_")


class _Repeats:
    """Knows what has been told twice: by overlapping dumps, or by a log that was read again."""

    def __init__(self, archives: Sequence[RecordingArchive]) -> None:
        self._outdone: dict[RecordingArchive, set[_Second]] = {each: set() for each in archives}
        self._tellers: dict[Hashable, RecordingArchive] = {}
        for one, other in combinations(archives, 2):
            start = max(one.extent.start, other.extent.start)
            end = min(one.extent.end, other.extent.end)
            if one.server == other.server and start < end:
                self._share_out(one, other, Window(start, end))

    def is_new(self, archive: RecordingArchive, seen: Observation) -> bool:
        match seen:
            case Tally():
                return (seen.origin.server, seen.epoch) not in self._outdone[archive]
            case Stop():
                key = (seen.origin, seen.identity, seen.replaces, seen.name, round(seen.end))
                return self._first_teller(key, archive) is None
            case Note() | ProcessScan() if len(self._outdone) > 1:
                return self._first_teller(seen, archive) in (None, archive)
        return True

    def _first_teller(self, key: Hashable, archive: RecordingArchive) -> RecordingArchive | None:
        if len(self._tellers) > _REMEMBERED:
            self._tellers = dict(list(self._tellers.items())[_REMEMBERED // 2 :])
        earlier = self._tellers.get(key)
        self._tellers.setdefault(key, archive)
        return earlier

    def _share_out(self, one: RecordingArchive, other: RecordingArchive, window: Window) -> None:
        """A second goes to the one that has more of it, if the two are of the same log at all."""
        ours, theirs = _operations(one, window), _operations(other, window)
        shared = ours.keys() & theirs.keys()
        if 2 * sum(ours[second] == theirs[second] for second in shared) >= len(shared):
            for second in shared:
                self._outdone[other if ours[second] >= theirs[second] else one].add(second)


def _operations(archive: RecordingArchive, window: Window) -> dict[_Second, tuple[int, int]]:
    """Count and summed etime, which two servers will not have in common by chance."""
    seconds: dict[_Second, tuple[int, int]] = {}
    for tally in archive.tallies(window):
        ops, sum_ns = seconds.get((tally.origin.server, tally.epoch), (0, 0))
        sum_ns += sum(kind.etimes.sum_ns for kind in tally.kinds.values())
        seconds[tally.origin.server, tally.epoch] = (ops + ops_of(tally), sum_ns)
    return seconds
