"""A host's files, read by name with `dd`. Nothing is held open there.

So they behave like files on NFS: one that is renamed is found again beside its old name, and one
that is deleted gives a stale handle. What has been read is kept while the file only grows.
"""

import errno
import io
import os
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from math import ceil
from posixpath import split
from shlex import quote
from threading import Lock
from typing import Any

from lagscope.sources.logs.file import HEAD_BYTES
from lagscope.sources.logs.names import stem_of
from lagscope.sources.remote.link import Link
from lagscope.sources.remote.lookups import DENIED, STAT, Lookups, is_kernel_file, statuses_in

_BLOCK = 4096
_MOST_AT_ONCE = 1 << 20  # the host's counters share the link, and must not wait long
_OVERLAP = 1024
_KEPT_BYTES = 8 << 20
_KEPT_FILES = 64
_KEPT_STATUS_S = 3

Identity = tuple[int, int]


class _Moved(Exception):
    """The name has other content now, so the rest of what was looked up is outdated too."""


class RemoteFiles:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.kernel = Lookups(link)  # /proc and /sys; a round is one sample of the host
        self.stored = Lookups(link)  # the rest; a round is one poll of the logs
        self._contents: OrderedDict[Identity, _Content] = OrderedDict()
        self._lock = Lock()

    def look_up(self, kind: str, name: str) -> Any:
        if is_kernel_file(name):
            return self.kernel.get(kind, name)
        self.stored.begin_round(unless_since=time.time() - _KEPT_STATUS_S)
        return self.stored.get(kind, name)

    def content(self, name: str) -> bytes:
        """Of a small file. Nothing if it cannot be read."""
        is_counters = is_kernel_file(name) and not name.endswith(("/cmdline", "/environ"))
        return self.look_up("counters" if is_counters else "text", name) or b""

    def links_in(self, directory: str) -> dict[str, str] | None:
        """The targets in a /proc/PID/fd. None if this user may not look."""
        found = self.look_up("descriptors", directory)
        return None if found is DENIED else found or {}

    def status(self, name: str) -> os.stat_result:
        found = self.look_up("status", name)
        if not isinstance(found, os.stat_result):
            raise _error(errno.EACCES if found is DENIED else errno.ENOENT)
        return found

    def open(self, name: str) -> "RemoteFile":
        return RemoteFile(self, name)

    @contextmanager
    def content_of(self, identity: Identity) -> Iterator["_Content"]:
        """For one thread at a time. Afterwards, what was used least lately makes room."""
        with self._lock:
            content = self._contents.pop(identity, None) or _Content(self.link)
            self._contents[identity] = content
            yield content
            if len(self._contents) > _KEPT_FILES:
                self._contents.popitem(last=False)
            excess = sum(each.kept_bytes for each in self._contents.values()) - _KEPT_BYTES
            for each in self._contents.values():
                excess -= each.forget(excess)


class RemoteFile(io.RawIOBase):
    def __init__(self, files: RemoteFiles, name: str) -> None:
        self._files = files
        self._name = name
        self._identity = _identity(files.status(name))
        self._position = 0

    def status(self) -> os.stat_result:
        for name in self._places():
            status = self._files.look_up("status", name)
            if isinstance(status, os.stat_result) and _identity(status) == self._identity:
                self._name = name
                return status
        raise _error(errno.ESTALE)

    def read_at(self, offset: int, size: int) -> bytes:
        for _ in range(3):
            status = self.status()
            try:
                with self._files.content_of(self._identity) as content:
                    return content.read(self._name, status, offset, size)
            except _Moved:
                self._files.stored.begin_round()
        raise _error(errno.ESTALE)

    def read_ahead(self, offsets: Iterable[int], size: int) -> None:
        """Fetch small parts that are about to be read, in one round trip."""
        self.read_at(0, 1)
        with suppress(_Moved), self._files.content_of(self._identity) as content:
            content.read_ahead(self._name, offsets, size)

    def read(self, size: int = -1) -> bytes:
        data = self.read_at(self._position, _MOST_AT_ONCE if size < 0 else size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence not in (os.SEEK_SET, os.SEEK_END):
            raise _error(errno.EINVAL)
        self._position = offset + (self.status().st_size if whence == os.SEEK_END else 0)
        return self._position

    def _places(self) -> Iterator[str]:
        yield self._name
        directory, own = split(self._name)
        for _ in range(2):  # it may be renamed again between the listing and the look
            self._files.stored.begin_round()
            names = self._files.look_up("names", directory) or ()
            yield from (f"{directory}/{name}" for name in names if stem_of(name) == stem_of(own))


class _Content:
    """What is cached of one file.

    Its first bytes are read again with every part, to identify it.
    """

    def __init__(self, link: Link) -> None:
        self.kept_bytes = 0
        self._link = link
        self._head = b""
        self._parts: list[tuple[int, bytes]] = []  # by offset, the latest last
        self._size, self._modified = -1, 0
        self._is_followed = False

    def read(self, name: str, status: os.stat_result, offset: int, size: int) -> bytes:
        """Never beyond the size in `status`, so that finding the end takes no round trip."""
        end = min(offset + size, offset + _MOST_AT_ONCE, status.st_size)
        if (status.st_size, status.st_mtime_ns) != (self._size, self._modified):
            if not (self._is_followed and self._fetch_growth(name, status)):
                self._fetch(name, status, offset, end)
            self._size, self._modified = status.st_size, status.st_mtime_ns
            self._is_followed = False
        self._is_followed |= offset + size >= status.st_size
        if end <= offset:
            return b""
        if len(data := self._kept(offset, end)) < end - offset:
            self._fetch(name, status, offset, end)
            data = self._kept(offset, end)
        return data

    def read_ahead(self, name: str, offsets: Iterable[int], size: int) -> None:
        spans = ((offset, min(offset + size, self._size)) for offset in offsets)
        if wanted := [(at, end) for at, end in spans if len(self._kept(at, end)) < end - at]:
            self._fetch_known(name, wanted)

    def forget(self, wanted: int) -> int:
        """Drop the oldest parts, and say how many bytes that freed."""
        before = self.kept_bytes
        while self._parts and before - self.kept_bytes < wanted:
            self.kept_bytes -= len(self._parts.pop(0)[1])
        return before - self.kept_bytes

    def _kept(self, offset: int, end: int) -> bytes:
        """As much from the offset on as one part has."""
        best = self._head[offset:end]
        for start, part in reversed(self._parts):
            if len(best) == end - offset:
                break
            if start <= offset and min(start + len(part), end) - offset > len(best):
                best = part[offset - start : end - start]
        return best

    def _fetch_growth(self, name: str, status: os.stat_result) -> bool:
        """One `dd` will do if what it reads begins with the end that is known."""
        known = self._kept(self._size - _OVERLAP, self._size) if self._size > HEAD_BYTES else b""
        if len(known) < _OVERLAP or 0 in known or status.st_size <= self._size:
            return False
        start = (self._size - _OVERLAP) // _BLOCK * _BLOCK
        (data,) = self._link.run(_dd(name, start, min(status.st_size, start + _MOST_AT_ONCE)))
        if len(self._head) < HEAD_BYTES or not data.startswith(
            known, self._size - _OVERLAP - start
        ):
            return False
        self.forget(self.kept_bytes - _MOST_AT_ONCE)
        self._keep(start, data)
        return True

    def _fetch(self, name: str, status: os.stat_result, offset: int, end: int) -> None:
        if not self._head or status.st_size < self._size:
            self._start_afresh(name, status)
            if end <= len(self._head):
                return
        self._fetch_known(name, [(offset, end)] if end > HEAD_BYTES else [])

    def _start_afresh(self, name: str, status: os.stat_result) -> None:
        scripts = _dd(name, 0, HEAD_BYTES), f"[ -r {quote(name)} ] && echo yes"
        head, is_readable, after = self._link.run(*scripts, f"{STAT} {quote(name)}")
        if [_identity(each) for _, each in statuses_in(after)] != [_identity(status)]:
            raise _Moved
        if not is_readable:
            raise _error(errno.EACCES)
        self.forget(self.kept_bytes)
        self._head = head[:HEAD_BYTES]

    def _fetch_known(self, name: str, spans: list[tuple[int, int]]) -> None:
        *parts, head = self._link.run(*(_dd(name, *each) for each in [*spans, (0, HEAD_BYTES)]))
        if not head.startswith(self._head):
            self._head, self._size = b"", -1
            raise _Moved
        self._head = head[:HEAD_BYTES]
        for (offset, _), part in zip(spans, parts, strict=True):
            self._keep(offset // _BLOCK * _BLOCK, part)

    def _keep(self, start: int, data: bytes) -> None:
        if data:
            self._parts = [*self._parts[-1000:], (start, data)]
            self.kept_bytes = sum(len(part) for _, part in self._parts)


def _dd(name: str, start: int, end: int) -> str:
    """It prints the whole blocks that hold this span."""
    blocks = f"skip={start // _BLOCK} count={max(ceil(end / _BLOCK) - start // _BLOCK, 0)}"
    return f"dd if={quote(name)} ibs={_BLOCK} obs=65536 {blocks}"


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))
