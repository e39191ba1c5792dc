"""Opens the recordings and dumps among the arguments so that they make one picture."""

from collections.abc import Iterator, Sequence
from math import inf

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, with_options
from lagscope.model.observations import UNNAMED_SERVER
from lagscope.model.text import printable
from lagscope.recording.dumps import open_dump
from lagscope.recording.frames import Damaged
from lagscope.recording.reader import Listing, Recording, list_files
from lagscope.sources.logs.errors import unreadable
from lagscope.sources.logs.replay import open_archives
from lagscope.sources.protocol import Archive
from lagscope.sources.recordings.archive import RecordingArchive
from lagscope.sources.recordings.finding import Found
from lagscope.sources.recordings.repeats import without_repeats


def open_together(found: Sequence[Found], logs: list[Input], keep_stdin: bool) -> list[Archive]:
    """`logs` are the other arguments. Raises `UnusableInput`."""
    recordings = list(_recordings_in(found))
    for each in found:
        dumps = [dump for path in each.zips if (dump := open_dump(path))]
        kinds = _kinds_of_logs(each) if dumps or each.segments else {"access"}
        if kinds:
            logs = [*logs, each.given]
        # Dumps that lie among access logs were most likely cut from them, and add nothing.
        if "access" not in kinds:
            recordings += [RecordingArchive(dump.recording, each.given, dump) for dump in dumps]
    if recordings and all(archive.extent.start == inf for archive in recordings):
        raise _nothing_in(recordings[0].recording)
    recordings = [archive for archive in recordings if archive.extent.start < inf]
    if not recordings and not logs:
        raise _nothing_in(Recording(found[0].given.path, []))
    _name_after_hosts(recordings)
    logs = with_options(logs, only_totals=False)  # repeats are found second by second
    others = open_archives(logs, keep_stdin=keep_stdin) if logs else []
    archives = without_repeats(recordings, others)
    return [*archives, *(lines for each in recordings for lines in each.filtered_lines())]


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
