"""A server, its rotation and a recorder, each acting at random on one made-up clock."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from lagscope.model.inputs import Input
from lagscope.recording.writer import Writer
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.logs.names import FollowedPath
from lagscope.sources.logs.watcher import FileWatcher
from tests.logs.logs import OPTIONS, T0, is_covered, notes, unread
from tests.logs.model.oracle import Written, totals_by_second
from tests.logs.model.rotating import NO_WRITING, RotatedLog
from tests.recording.made import read_back

_MOST_ROTATIONS = 6


class History:
    def __init__(self, chance, folder):
        self.chance, self.folder, self.now = chance, folder, T0 + 0.5
        self.log = RotatedLog(chance, folder / "var" / "logs")
        self.written = Written()
        self.told = []  # what happened, for whoever has to understand a failure
        self.half_line = b""
        self.rotation = self.rotation_step = None
        self.rotated_at = self.now
        self.following = self.writer = None
        self.races = chance.random() < 0.3

    def play(self):
        self.write()
        self.end_line()
        self.written.etimes_ms.clear()  # following begins at the end
        self.wait(4)
        self.poll()
        self.wait(2)
        self.poll()
        self.writer.write()
        steps = [self.write, self.poll, self.rotate, self.pause, self.stop, self.crash]
        with self._racing():
            count = self.chance.randrange(5, 40)
            for step in self.chance.choices(steps, [16, 12, 12, 4, 1, 1], k=count):
                self._take(step)
        while self.rotation:
            self._take(self.rotate)
        self._take(self.write)
        self.end_line()
        for _ in range(3):
            self.poll()
            self.wait(2)
        self.stop()
        self.log.file.close()

    def wait(self, seconds):
        """Files get the made-up time, since a real history is too quick to tell them apart."""
        self._sizes = {}
        for directory, _, names in os.walk(self.folder):
            for name in names:
                status = os.lstat(path := f"{directory}/{name}")
                if status.st_mtime > T0 + 10**6:
                    os.utime(path, (self.now, self.now), follow_symlinks=False)
                if not directory.endswith("kept"):
                    self._sizes[name] = status.st_size
        self.now += seconds

    def write(self):
        """Stamps may be a second old, and the last line may be only begun."""
        if self.rotation_step != NO_WRITING:
            count = self.chance.choice([1, 2, 5, 60])
            seconds = (int(self.now - self.chance.choice([0, 0, 0, 0.9])) for _ in range(count))
            content = self.half_line + b"".join(map(self.written.line, seconds))
            cut = len(content) - self.chance.choice([0, 0, 9])
            self.log.file.write(content[:cut])
            self.half_line = content[cut:]
            self.wait(self.chance.choice([0.01, 0.1, 0.4]))

    def end_line(self):
        if self.half_line:
            self.log.file.write(self.half_line)
            self.half_line = b""
            self.wait(0.01)

    def rotate(self):
        """One step of a rotation, or a few."""
        self.end_line()
        if not self.rotation and self.log.rotations < _MOST_ROTATIONS:
            if self.log.may_lose:  # nothing rotates a log twice and deletes it within moments
                self.wait(max(self.rotated_at + 3 - self.now, 0))
            self.rotation = self.log.rotate()
        for _ in range(self.chance.choice([1, 1, 2, 9])):
            if self.rotation:
                self.rotation_step = next(self.rotation, StopIteration)
                self.wait(0.01)
            if self.rotation_step is StopIteration:
                self.rotation, self.rotation_step, self.rotated_at = None, None, self.now

    def pause(self):
        self.end_line()
        self.wait(self.chance.choice([3, 10, 100]))

    def poll(self):
        if not self.writer:
            inputs = [Input(str(self.log.followed), options=OPTIONS)]
            self.writer = Writer(self.folder / "kept", inputs, now=lambda: self.now, warn=print)
            resume = self.writer.bookmarks()
            self.following = follow_logs(inputs, since=None, wake=lambda: None, resume=resume)
        for follower in self.following.followers(self.now):
            self.writer.add(follower.poll(self.now))
            while follower.behind:
                self.writer.add(follower.poll(self.now))
        if self.chance.random() < 0.3:
            self.writer.write()
        self.wait(0.05)

    def stop(self, is_clean=True):
        if self.writer:
            for follower in self.following.followers(self.now):
                follower.close()
            self.following.close()
            self.writer.close() if is_clean else self.writer.store.close()
        self.following = self.writer = None

    def crash(self):
        self.stop(is_clean=False)

    def _take(self, step, prefix=""):
        step()
        self.told.append(f"{prefix}{step.__name__} until {self.now - T0:.2f}: {self._sizes}")

    @contextmanager
    def _racing(self):
        """Between listing a directory and opening its files, anything may happen to them."""
        list_files = FollowedPath.files

        def overtaken(followed):
            files = list_files(followed)
            while self.races and self.chance.random() < 0.15:
                self._take(self.chance.choice([self.write, self.rotate]), "  meanwhile, ")
            return files

        with patch.object(FollowedPath, "files", overtaken):
            yield


def check_following(chance, folder):
    history = History(chance, folder)
    with patch.object(FileWatcher, "update"):  # it only brings polls forward
        history.play()
    seen = read_back(folder / "kept")
    try:
        return _compare(history, seen)
    except AssertionError as error:
        error.add_note("\n".join([*history.told, *notes(seen)]))
        raise


def _compare(history, seen):
    log, written = history.log, history.written
    counted, case = totals_by_second(seen), f"{log}{' with races' * history.races}"
    for second in sorted({*counted, *written.etimes_ms}):
        found, expected = counted[second], written.totals(second)
        if found != expected:
            where = f"{case}: {found[0]} of {expected[0]} lines at {second - T0}"
            assert log.may_lose, where
            assert found[0] < expected[0], where
            assert notes(seen), f"{where}, and no warning"
            # A second that the log itself had gone past was rightly zero at the time.
            is_zero = not found[0] and is_covered(seen, second + 0.5)
            assert not is_zero or second in written.passed_over, f"{where}, shown as 0"
    assert not unread(seen), f"{case}: unread lines"
    assert log.may_lose or not notes(seen), f"{case}: {notes(seen)}"
    return f"{log.style}, {'with a warning' if notes(seen) else 'whole'}"
