"""File system events, as a hint to poll now. Following works without them too.

Writes are watched only while every log is idle, since on a busy one the events would cost a third
of a core. A watch covers a whole directory, so it is paused if another file there is busy.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from math import inf
from pathlib import Path

from watchdog.events import (
    FileCreatedEvent,
    FileDeletedEvent,
    FileModifiedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from lagscope.sources.logs.names import stem_of

_ROTATION_EVENTS: list[type[FileSystemEvent]] = [FileCreatedEvent, FileMovedEvent, FileDeletedEvent]
_MAX_EVENTS_PER_S = 30
_RETRY_S = 60


class _Watch(FileSystemEventHandler):
    def __init__(self, kinds: list[type[FileSystemEvent]], wake: Callable[[], None]) -> None:
        self._kinds = kinds
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._paths: frozenset[Path] = frozenset()
        self._stems: Collection[str] = ()
        self._has_woken = False
        self._events = 0
        self._counted_from = -inf
        self._retry_at = -inf

    def on_any_event(self, event: FileSystemEvent) -> None:
        self._events += 1
        if self._events == _MAX_EVENTS_PER_S + 1:
            self._wake()  # so as to be switched off
        elif not self._has_woken and stem_of(Path(str(event.src_path)).name) in self._stems:
            self._has_woken = True
            self._wake()

    def update(self, paths: frozenset[Path], now: float) -> None:
        self._has_woken = False
        if self._events > _MAX_EVENTS_PER_S:
            self._retry_at = now + _RETRY_S
        if abs(now - self._counted_from) >= 1:
            self._events, self._counted_from = 0, now
        if now < self._retry_at:
            paths = frozenset()
        if paths != self._paths:
            self.stop()
            self._paths, self._stems = paths, {stem_of(path.name) for path in paths}
            if paths:
                self._start()

    def stop(self) -> None:
        if observer := self._observer:
            self._observer = None
            with suppress(OSError):
                observer.stop()

    def _start(self) -> None:
        with suppress(OSError):  # no inotify, or its limits are used up
            self._observer = observer = Observer()
            observer.start()
            for directory in {path.parent for path in self._paths}:
                with suppress(OSError):
                    observer.schedule(self, str(directory), event_filter=self._kinds)


class FileWatcher:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._rotations = _Watch(_ROTATION_EVENTS, wake)
        self._writes = _Watch([FileModifiedEvent], wake)

    def update(self, paths: frozenset[Path], are_idle: bool, now: float) -> None:
        self._rotations.update(paths, now)
        self._writes.update(paths if are_idle else frozenset(), now)

    def close(self) -> None:
        self._rotations.stop()
        self._writes.stop()
