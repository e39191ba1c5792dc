"""Random histories of a log, checked against a plain list of what was written.

Every line must be counted once, or the output must say that it was not. `test_model.py` runs a few
seeds; `python -m tests.logs.model 10000` runs that many.
"""

import gzip
import os
import random
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from math import inf
from pathlib import Path
from unittest.mock import patch

from lagscope.collector.replay import REPLAY_SETTLE_S, merged
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Bookmark, Tally
from lagscope.sources.logs import archive, seek
from lagscope.sources.logs.watcher import FileWatcher
from tests.logs.logs import (
    T0,
    Watcher,
    archives_of,
    is_covered,
    notes,
    of_type,
    result,
    totals,
    unread,
)
from tests.logs.server import KINDS, Server


class CarelessServer(Server):
    """Also has its old files moved away, or deleted."""

    def old(self, folder="old", suffix=""):
        (self.directory / folder).mkdir(exist_ok=True)
        return self.directory / folder / f"access.log.{self.rotations}{suffix}"

    def rename_to_olddir(self):
        self.path.rename(self.old())
        self.reopen(self.path)

    def compress_to_olddir(self):
        self.old("../archive", ".gz").write_bytes(gzip.compress(self.path.read_bytes(), 1))
        self.path.unlink()
        self.reopen(self.path)

    def copytruncate_to_olddir(self):
        shutil.copyfile(self.path, self.old())
        os.truncate(self.path, 0)

    def symlink_and_rename(self):
        """The old target is rotated once more, and written to, before the link moves on."""
        if self.followed.is_symlink():
            self.path.rename(f"{self.path}.1")
            self.reopen(self.path)
            self.write_some()
        self.reopen(self.directory / f"target-{chr(96 + self.rotations)}.log")
        (self.directory / "new").symlink_to(self.path)
        (self.directory / "new").replace(self.followed)

    def truncate(self):
        os.truncate(self.path, 0)

    def delete(self):
        self.path.unlink()
        self.reopen(self.path)

    def keep_one(self):
        self.path.rename(self.directory / "access.log.1")
        self.reopen(self.path)


RECOVERABLE = [*KINDS, "rename_to_olddir", "compress_to_olddir", "copytruncate_to_olddir"]
LOSSY = ["truncate", "delete", "keep_one", "symlink_and_rename"]


class History:
    """A server, its rotation and a recorder, each acting at random on one made-up clock."""

    def __init__(self, chance, folder):
        self.chance, self.folder, self.now = chance, folder, T0 + 0.5
        self.kind = chance.choice(RECOVERABLE + LOSSY)
        self.written = defaultdict(list)  # the etimes of each second
        self.lines = self.rotations_unseen = 0
        self.half_line = b""
        self.seen, self.watcher = [], None
        (folder / "logs").mkdir()
        self.server = CarelessServer(folder / "logs", self.kind)
        self.server.write_some = lambda: self.write(whole=True)

    def play(self):
        self.write(whole=True)
        self.written.clear()  # following begins at the end
        self.wait(2)
        self.start()
        steps = [self.write, self.poll, self.rotate, self.pause, self.stop]
        for step in self.chance.choices(steps, [8, 6, 3, 2, 1], k=self.chance.randrange(5, 30)):
            step()
        self.write(whole=True)
        for _ in range(3):
            self.poll()
            self.wait(1.5)
        self.stop()
        self.server.file.close()

    def wait(self, seconds):
        """Files get the made-up time, since a real history is too quick to tell them apart."""
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file() and path.stat().st_mtime > T0 + 10**6:
                    os.utime(path, (self.now, self.now))
        self.now += seconds

    def write(self, whole=False):
        content = self.half_line
        for _ in range(self.chance.choice([1, 2, 5, 60])):
            self.lines += 1
            self.written[int(self.now)].append(self.lines)
            content += result(self.lines, int(self.now), etime=self.lines)
        cut = len(content) - (0 if whole or self.chance.random() < 0.7 else 9)
        self.server.file.write(content[:cut])
        self.half_line = content[cut:]
        self.wait(self.chance.choice([0.01, 0.1, 0.4]))

    def end_line(self):
        if self.half_line:
            self.server.file.write(self.half_line)
            self.half_line = b""
            self.wait(0.01)

    def rotate(self):
        self.end_line()
        if self.rotations_unseen and self.kind in LOSSY:
            self.wait(3)  # nothing rotates and deletes twice within moments
        if self.server.rotations < 6:
            self.rotations_unseen += 1
            self.server.rotate()
            self.wait(0.01)

    def pause(self):
        self.end_line()
        self.wait(self.chance.choice([3, 10, 100]))

    def start(self):
        resume = {each.origin: each for each in of_type(self.seen, Bookmark)}
        self.watcher = Watcher(self.server.followed, now=self.now, resume=resume)

    def poll(self):
        if not self.watcher:
            self.start()
        self.watcher.now, self.rotations_unseen = self.now, 0
        self.watcher.poll(0)
        self.wait(0.05)

    def stop(self):
        if self.watcher:
            self.seen += self.watcher.stop()
        self.watcher = None


def sums_of(etimes_ms):
    etimes = [each * 1_000_000 for each in etimes_ms]
    return len(etimes), sum(etimes), sum(each * each for each in etimes)


def by_second(observations):
    tallies = defaultdict(list)
    for tally in of_type(observations, Tally):
        tallies[tally.epoch].append(tally)
    return defaultdict(lambda: (0, 0, 0), {at: totals(each) for at, each in tallies.items()})


def check_following(chance, folder):
    history = History(chance, folder)
    with patch.object(FileWatcher, "update"):  # it only brings polls forward
        history.play()
    seen, kind = history.seen, history.kind
    counted = by_second(seen)
    assert counted.keys() <= history.written.keys(), f"{kind}: lines from before the start"
    for second, etimes in history.written.items():
        if counted[second] != sums_of(etimes):
            where = f"{kind}: {counted[second][0]} of {len(etimes)} lines at {second - T0}"
            assert kind in LOSSY, where
            assert counted[second][0] < len(etimes), where
            assert notes(seen), f"{where}, and no warning"
            assert counted[second][0] or not is_covered(seen, second + 0.5), f"{where}, shown as 0"
    assert kind in LOSSY or not (notes(seen) or unread(seen)), f"{kind}: {notes(seen)}"
    return kind


def check_replay(chance, folder):
    """Stretches of a log, joined in any order or with a wrong clock, and a window on them."""
    is_searched = chance.random() < 0.5  # as a large log is; short stretches are then not found
    lengths = [600, 900] if is_searched else [1, 3, 40, 400]
    step_s, at, lines, written = chance.choice([0.25, 1, 7]), T0, [], defaultdict(list)
    for _ in range(chance.randrange(1, 5)):
        for _ in range(chance.choice(lengths)):
            second = int(at := at + step_s) - chance.choice([0, 0, 0, 2])
            written[second].append(len(lines))
            lines.append(result(len(lines), second, etime=len(lines)))
        at = chance.choice([at, at + 2000, T0, T0 - 5000, T0 + 86_400, T0 + 10**8])
    form = chance.choice(["plain", "plain", "gzip", "utf-16"])
    content = b"".join(lines)
    saved = {
        "gzip": lambda: gzip.compress(content, 1),
        "utf-16": lambda: content.decode().encode("utf-16"),
    }
    (folder / "access").write_bytes(saved.get(form, lambda: content)())
    start = chance.choice(list(written)) - chance.choice([0, 10])
    window = chance.choice([ALL_TIME, Window(start, start + 30), Window(start, start + 600)])
    archives, on_time, late, settled = archives_of(folder / "access"), [], [], -inf
    limit = 0 if is_searched else archive.READ_WHOLE_BYTES
    with patch.object(archive, "READ_WHOLE_BYTES", limit), patch.object(seek, "CHEAP_BYTES", 0):
        if window != ALL_TIME:
            archives[0].seek(window.widened(60, 60))
        for batch, clock in merged(archives, window.end + REPLAY_SETTLE_S):
            for tally in of_type(batch, Tally):
                (late if tally.epoch < settled else on_time).append(tally)
            settled = max(settled, clock - REPLAY_SETTLE_S)
    if window == ALL_TIME and not is_searched:
        on_time += late  # they are reported as late, with a warning
    counted = by_second(on_time)
    for second in filter(window.holds, {*written, *counted}):
        assert counted[second] == sums_of(written[second]), (
            f"{form}, {window}: {counted[second][0]} of {len(written[second])} at {second - T0}"
        )
    return form


def check(seed):
    with tempfile.TemporaryDirectory(prefix="lagscope-model-") as folder:
        return (check_following if seed % 4 else check_replay)(random.Random(seed), Path(folder))


def main(count, first=0):
    kinds, failures = Counter(), 0
    for seed in range(first, first + count):
        try:
            kinds[check(seed)] += 1
        except AssertionError as error:
            failures += 1
            print(f"seed {seed}: {error}", flush=True)
    print(f"{failures} of {count} cases failed; passed: {dict(kinds)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
