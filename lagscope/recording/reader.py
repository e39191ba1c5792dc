"""Lists the frames of a recording from their headers alone, and reads them one by one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import IO, NamedTuple

from lagscope.model.inputs import Window
from lagscope.model.observations import Origin, Source
from lagscope.recording import JOURNAL_NAME
from lagscope.recording.codec import decode
from lagscope.recording.frames import (
    FILE_HEADER_BYTES,
    FRAME_HEADER_BYTES,
    FRAME_MARK,
    Damaged,
    FrameHeader,
    read_file_header,
    read_frame_header,
)
from lagscope.recording.schema import About, Contents

MAX_FRAMES = 500_000
_SEARCH_BYTES = 1 << 16
_JOURNAL_BYTES_HELD = 64 << 20


class Segment(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class Frame(NamedTuple):
    header: FrameHeader
    segment: Segment
    offset: int  # of the payload
    payload: bytes | None = None  # a journal's is read at once, because it will soon be replaced


class Listing(NamedTuple):
    recording_id: bytes
    frames: list[Frame]
    faults: list[str]
    sound_bytes: int  # where its last whole frame ends


def list_frames(segment: Segment) -> Listing:
    """Raises `Damaged` without a file header, and `UnusableInput` for a newer format."""
    frames: list[Frame] = []
    faults: dict[str, None] = {}
    with segment.open() as file:
        recording_id = read_file_header(file.read(FILE_HEADER_BYTES), segment.name)
        position = sound = FILE_HEADER_BYTES
        while position + FRAME_HEADER_BYTES <= segment.size and len(frames) < MAX_FRAMES:
            file.seek(position)
            header = read_frame_header(file.read(FRAME_HEADER_BYTES))
            if header is None:
                faults[f"{segment.name}: skipped a damaged part"] = None
                position = _next_frame(file, position + 1, segment.size)
                continue
            position += FRAME_HEADER_BYTES
            if position + header.length > segment.size:
                break
            hold = header.provisional and position < _JOURNAL_BYTES_HELD
            frames.append(
                Frame(header, segment, position, file.read(header.length) if hold else None)
            )
            position = sound = position + header.length
    if len(frames) == MAX_FRAMES:
        faults[f"{segment.name}: read only up to the limit of {MAX_FRAMES:,} frames"] = None
    elif sound < segment.size and not faults and not segment.name.endswith(JOURNAL_NAME):
        faults[f"{segment.name}: cut short; read as far as it goes"] = None
    return Listing(recording_id, frames, list(faults), sound)


def _next_frame(file: IO[bytes], position: int, size: int) -> int:
    file.seek(position)
    block = b""
    while more := file.read(_SEARCH_BYTES):
        kept = block[-FRAME_HEADER_BYTES:]
        position, block = position + len(block) - len(kept), kept + more
        found = -1
        while (found := block.find(FRAME_MARK, found + 1)) >= 0:
            if read_frame_header(block[found : found + FRAME_HEADER_BYTES]):
                return position + found
    return size


def segment_at(path: Path) -> Segment:
    return Segment(str(path), path.stat().st_size, lambda: path.open("rb"))


def list_files(paths: Iterable[Path]) -> Iterator[Listing]:
    """Journals come first: one that is replaced meanwhile has then become part of a segment."""
    for path in sorted(paths, key=lambda path: (path.name != JOURNAL_NAME, path)):
        try:
            segment = segment_at(path)
            if segment.size >= FILE_HEADER_BYTES:
                yield list_frames(segment)
        except FileNotFoundError:
            continue  # a running recorder has removed it


class Recording:
    """The frames of one recording, in the order in which they were written."""

    def __init__(self, name: str, listings: Sequence[Listing]) -> None:
        self.name = name
        self.faults = [fault for listing in listings for fault in listing.faults]
        listed = [frame for listing in listings for frame in listing.frames]
        final = {each.header.number: each for each in listed if not each.header.provisional}
        newest = max(final, default=-1)
        journal = {
            (each.header.number, each.offset): each
            for each in listed
            if each.header.provisional and each.header.number > newest
        }
        self.frames = [final[key] for key in sorted(final)]
        self.frames += [journal[key] for key in sorted(journal)]
        numbers = {frame.header.number for frame in self.frames}
        # The oldest frames are deleted to keep within the caps. Any other gap means deletion or
        # damage.
        self.after_a_gap = {number for number in numbers if number and number - 1 not in numbers}
        for before, after in pairwise(self.frames if not self.faults else ()):
            if after.header.number > before.header.number + 1:
                self.complain(
                    f"{name}: a part is missing before {Path(after.segment.name).name}, "
                    "and that time is unknown"
                )
        spans = [frame.header.span for frame in self.frames]
        self.extent = Window(
            min((span.start for span in spans), default=inf),
            max((span.end for span in spans), default=-inf),
        )

    @property
    def about(self) -> About:
        return self._latest[-1].about if self._latest else About()

    @property
    def sources(self) -> dict[Origin, Source]:
        latest = (each for contents in self._latest for each in contents.observations)
        return {each.origin: each for each in latest if isinstance(each, Source)}

    @cached_property
    def _latest(self) -> list[Contents]:
        """Enough of the end to know what is being recorded: one whole frame, and the last."""
        journal = [frame for frame in self.frames if frame.header.provisional]
        opening = next(
            filter(None, self.read(reversed(self.frames[: len(self.frames) - len(journal)]))), None
        )
        return list(filter(None, [opening, *self.read(journal[:1] + journal[1:][-1:])]))

    def complain(self, fault: str) -> None:
        if fault not in self.faults:
            self.faults.append(fault)

    def touching(self, window: Window) -> list[Frame]:
        return [
            frame
            for frame in self.frames
            if frame.header.provisional or window.touches(*frame.header.span)
        ]

    def read(self, frames: Iterable[Frame]) -> Iterator[Contents | None]:
        """None stands for a frame that cannot be read, and `faults` then says why."""
        file: IO[bytes] | None = None
        segment = None
        try:
            for frame in frames:
                try:
                    if frame.payload is None and frame.segment is not segment:
                        if file:
                            file.close()
                        file, segment = None, None
                        file, segment = frame.segment.open(), frame.segment
                    yield decode(frame.header, _payload(frame, file))
                except (Damaged, OSError) as error:
                    reason = error.strerror if isinstance(error, OSError) else None
                    self.complain(f"{frame.segment.name}: skipped a frame: {reason or error}")
                    yield None
        finally:
            if file:
                file.close()


def _payload(frame: Frame, file: IO[bytes] | None) -> bytes:
    if frame.payload is not None or file is None:
        return frame.payload or b""
    file.seek(frame.offset)
    return file.read(frame.header.length)
