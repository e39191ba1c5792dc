"""The members of a dump that lagscope reads again: the recording and the raw lines."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from itertools import chain
from math import ceil, floor, inf
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from lagscope.collector.session import LEAD_IN_S, LEAD_OUT_S, Session
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, ReadOptions, Window
from lagscope.model.observations import (
    Block,
    Bookmark,
    Coverage,
    HostSample,
    Note,
    Observation,
    Origin,
    ProcessScan,
    Renaming,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.model.spans import Spans
from lagscope.model.text import bytes_text, counted
from lagscope.model.waits import ThreadDump
from lagscope.outputs.dump.checksum import Checksum
from lagscope.outputs.dump.zones import local_zone
from lagscope.outputs.redaction.lines import redacted_lines
from lagscope.outputs.redaction.observations import Redactor
from lagscope.outputs.times import local_time
from lagscope.recording.buffer import FrameBuffer, without_blocks
from lagscope.recording.codec import frames_of
from lagscope.recording.deflating import deflating
from lagscope.recording.dumps import (
    MAX_RAW_BYTES,
    MAX_RECORDING_BYTES,
    RECORDING_MEMBER,
    Manifest,
)
from lagscope.recording.frames import file_header
from lagscope.recording.schema import (
    KINDS_WITH_LINES,
    About,
    Contents,
    LogPlace,
    StoredOptions,
    times_of,
)
from lagscope.sources.protocol import RawLog

Write = Callable[[bytes], int]

_FRAME_OBSERVATIONS = 600
_MOST_THREAD_DUMPS = 100
_HIDDEN_LINE = re.compile(rb"^text-[\da-f]+\r?$", re.MULTILINE)


@contextmanager
def new_member(archive: ZipFile, name: str, is_quick: bool = False) -> Iterator[Write]:
    """A quick one is a little larger, in a fraction of the time."""
    info = ZipInfo(name, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
    info.compress_type = ZIP_DEFLATED
    info.external_attr = 0o100600 << 16
    if is_quick:
        with deflating(archive, info) as write:
            yield write
    else:
        with archive.open(info, "w", force_zip64=name.startswith("raw/")) as member:
            yield member.write


class Cut:
    """One window of a session, on its way into a zip."""

    def __init__(
        self,
        session: Session,
        window: Window,
        redactor: Redactor | None,
        check_room: Callable[[], None],
        counted_from_raw: bool = False,
    ) -> None:
        """`check_room` is called before each piece is written, and may raise OSError."""
        self.left_to_raw = Checksum()
        self._counted_from_raw = counted_from_raw
        self._session = session
        self._check_room = check_room
        self._asked = window
        self._redactor = redactor
        self._sources: dict[Origin, Source] = {}
        self._layouts: defaultdict[Origin, Counter[str]] = defaultdict(Counter)  # by declaration
        self._covered: dict[Origin, Spans] = {}
        self._filled = Window(inf, -inf)
        self._thread_dumps: list[ThreadDump] = []

    def write(self, archive: ZipFile) -> Manifest:
        with new_member(archive, RECORDING_MEMBER) as write:
            self._write_recording(write)
        window = Window(
            floor(max(self._asked.start, min(self._filled.start, self._asked.end, 1e18))),
            ceil(min(self._asked.end, max(self._filled.end, self._asked.start, -1e18))),
        )
        if window.start >= window.end:
            raise UnusableInput("there is nothing in that window to dump: check the date and --tz")
        places: list[LogPlace] = []
        notes: list[str] = []
        logs = {log.source.origin: log for log in self._session.raw_logs()}
        for origin, source in self._sources.items():
            is_from_jvm_counters = source.kind == "gc" and not source.path and origin not in logs
            if source.kind in KINDS_WITH_LINES and not is_from_jvm_counters:
                remarks = self._write_lines(archive, source, logs.get(origin), window, places)
                redactor = self._redactor
                notes += [redactor.sentence(each, source) if redactor else each for each in remarks]
        for dump in dict.fromkeys(self._thread_dumps):
            stamp = local_time(dump.time, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3]
            with new_member(archive, f"stacks/{stamp}Z-{dump.pid}.txt") as write:
                write(dump.text.encode(errors="replace"))
        threshold_ms = self._session.options.threshold_ms
        return Manifest(*window, threshold_ms, tuple(places), tuple(notes), self._counted_from_raw)

    def _write_recording(self, write: Write) -> None:
        size = write(file_header(os.urandom(16)))
        number = 0
        for buffer in self._buffers():
            frames = frames_of(Contents(self._about(), buffer.observations()), number)
            number += len(frames)
            self._check_room()
            size += write(b"".join(frames))
            if size > MAX_RECORDING_BYTES:
                raise UnusableInput(
                    f"this window is past a dump's limit of {bytes_text(MAX_RECORDING_BYTES)} "
                    "of recording: narrow it with --from and --to"
                )

    def _buffers(self) -> Iterator[FrameBuffer]:
        wide = self._asked.widened(LEAD_IN_S, LEAD_OUT_S)
        buffer = FrameBuffer()
        told = self._session.observations(wide)
        told = self._without_operations(told) if self._counted_from_raw else without_blocks(told)
        for seen in self._within(told, wide):
            if len(buffer) >= _FRAME_OBSERVATIONS:
                yield buffer
                buffer = FrameBuffer(buffer.standing.values())
            for kept in self._redactor.observations([seen]) if self._redactor else [seen]:
                buffer.add([kept])
                if isinstance(kept, HostSample) and self._asked.holds(kept.epoch):
                    self._thread_dumps += kept.dumps[: _MOST_THREAD_DUMPS - len(self._thread_dumps)]
        yield buffer

    def _without_operations(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for seen in observations:
            if isinstance(seen, Block):
                self.left_to_raw.add(seen)
                start, end = self._filled
                self._filled = Window(min(start, seen.start), max(end, seen.end))
            elif not isinstance(seen, Renaming):
                yield seen

    def _within(self, observations: Iterable[Observation], wide: Window) -> Iterator[Observation]:
        for seen in observations:
            times = times_of(seen)
            if isinstance(seen, Source):
                self._sources[seen.origin] = seen
            elif isinstance(seen, Tally) and self._asked.holds(seen.epoch):
                source = self._sources.get(seen.origin) or Source(seen.origin, "access")
                self._layouts[seen.origin][source.declaration] += 1
            if isinstance(seen, Coverage):
                yield from self._new_coverage(seen, wide)
            elif isinstance(seen, Settings | Stop) and not times:
                if (seen.time if isinstance(seen, Settings) else seen.end) < wide.end:
                    yield seen
            elif not isinstance(seen, Bookmark) and (not times or wide.touches(*times)):
                if times and not isinstance(seen, Note | ProcessScan):
                    start, end = self._filled
                    self._filled = Window(min(start, times.start), max(end, times.end))
                yield seen

    def _new_coverage(self, coverage: Coverage, wide: Window) -> Iterator[Coverage]:
        """Only the new part of a span.

        A log repeats all of it, which would delay a replay's clock.
        """
        spans = self._covered.setdefault(coverage.origin, Spans())
        start, end = max(coverage.start, wide.start), min(coverage.end, wide.end)
        start = next((known.end for known in spans if known.start <= start <= known.end), start)
        if start < end:
            spans.add(start, end)
            yield Coverage(coverage.origin, start, end)

    def _about(self) -> About:
        host = next((source.host for source in self._sources.values() if source.host), "")
        return About(
            self._redactor.host(host) if self._redactor else host,
            redacted=self._redactor is not None,
            filtered=self._session.options.filtered,
        )

    def _write_lines(
        self,
        archive: ZipFile,
        source: Source,
        log: RawLog | None,
        window: Window,
        places: list[LogPlace],
    ) -> Iterator[str]:
        """Write a log's raw lines, and add them to `places`.

        Yields notes on any that are missing.
        """
        name = source.origin.source
        if log is None:
            yield f"The lines of {name} are gone, or were not kept."
            return
        if self._redactor and source.kind == "events":
            yield f"The lines of {name} are left out: free text cannot be redacted."
            return
        if gone := log.missing(window):
            yield gone
        if len(layouts := self._layouts[source.origin]) > 1:
            yield (
                f"The layout of {name} changes in this window. Filters on its raw lines know only "
                "one layout, and may miss or misread the others."
            )
        origin = self._redactor.origin(source.origin) if self._redactor else source.origin
        declaration = max(layouts, key=layouts.__getitem__, default=log.source.declaration)
        options = _self_contained(log, declaration, window, self._redactor)
        blocks = filter(None, self._blocks(log, options, window))
        if first := next(blocks, None):
            places.append(LogPlace(origin, _member_name(origin, places), StoredOptions.of(options)))
            with new_member(archive, places[-1].path, self._counted_from_raw) as write:
                size = hidden = 0
                for block in chain([first], blocks):
                    if size + len(block) > MAX_RAW_BYTES:
                        yield f"The lines of {name} end at the limit, {bytes_text(MAX_RAW_BYTES)}."
                        break
                    self._check_room()
                    size += write(block)
                    if self._redactor and source.kind == "access":
                        hidden += len(_HIDDEN_LINE.findall(block))
            if hidden:
                yield (
                    f"In {name}, {counted(hidden, 'line')} could not be redacted part by part, and "
                    "became a stand-in as a whole. Filters on the raw lines skip those."
                )

    def _blocks(self, log: RawLog, options: ReadOptions, window: Window) -> Iterator[bytes]:
        if not self._redactor:
            is_whole = self._counted_from_raw and log.source.kind == "access"
            return log.lines(ALL_TIME if is_whole else window)
        return redacted_lines(log.lines(window), log.source, options, self._redactor.stand_in)


def _self_contained(
    log: RawLog, declaration: str, window: Window, redactor: Redactor | None
) -> ReadOptions:
    """Options that let the dump's lines be read anywhere.

    The dump may be opened in another zone or year. Its few lines may also lack the header, or the
    range of values, from which their layout was learnt.
    """
    options = log.options._replace(declaration=declaration or log.options.declaration)
    if redactor:
        options = options._replace(shapes=tuple(map(redactor.operations.path, options.shapes)))
    written = window.widened(options.shift_s, -options.shift_s)
    options = options._replace(
        year=options.year or local_time(written.start, options.log_tz).year,
        log_tz=options.log_tz or local_zone(written),
    )
    # Beside a declaration, the format is only the path that it was read from.
    return options._replace(format=None) if redactor and options.declaration else options


def _member_name(origin: Origin, taken: Iterable[LogPlace]) -> str:
    parts = (re.sub(r"^\.|[^\w.-]", "_", part)[:100] for part in origin if part)
    name = "/".join(["raw", *parts])
    names = {place.path for place in taken}
    return f"{name}.{len(names) + 1}" if name in names else name
