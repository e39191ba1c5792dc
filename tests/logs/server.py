"""A stand-in for a server and for whatever rotates its log."""

import gzip
import os
import random
import shutil

from tests.logs.logs import T0, Watcher, notes, numbered, numbered_totals, totals, unread


class Server:
    """Writes to a log, and rotates it in each of the usual ways."""

    def __init__(self, directory, kind):
        self.directory, self.rotations = directory, 0
        self.rotate_by = getattr(self, kind)
        self.path = self.followed = directory / "access.log"
        self.file = self.path.open("wb" if kind == "truncate_with_hole" else "ab", buffering=0)
        if kind in ("symlink", "dated", "current"):
            self.path.unlink()
            self.rotate_by()
        if kind == "dated":
            self.followed = self.path

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.file.close()

    def rotate(self):
        self.rotations += 1
        self.rotate_by()

    def reopen(self, path):
        self.file.close()
        self.path, self.file = path, path.open("ab", buffering=0)

    def shifted(self, suffix=""):
        for age in range(self.rotations - 1, 0, -1):
            old = self.directory / f"access.log.{age}{suffix}"
            old.rename(self.directory / f"access.log.{age + 1}{suffix}")
        return self.directory / f"access.log.1{suffix}"

    def rename(self):
        self.path.rename(self.shifted())
        self.reopen(self.path)

    def rename_and_compress(self):
        self.shifted(".gz").write_bytes(gzip.compress(self.path.read_bytes(), 1))
        self.path.unlink()
        self.reopen(self.path)

    def copytruncate(self):
        shutil.copyfile(self.path, self.shifted())
        os.truncate(self.path, 0)

    def copytruncate_and_compress(self):
        self.shifted(".gz").write_bytes(gzip.compress(self.path.read_bytes(), 1))
        os.truncate(self.path, 0)

    def truncate_with_hole(self):
        content = self.path.read_bytes().lstrip(b"\0")
        with self.shifted().open("wb") as copy:
            copy.seek(self.path.stat().st_size - len(content))
            copy.write(content)
        os.truncate(self.path, 0)

    def symlink(self):
        (self.directory / "real").mkdir(exist_ok=True)
        self.reopen(self.directory / "real" / f"access.{T0 + self.rotations}")
        (self.directory / "new").symlink_to(self.path)
        (self.directory / "new").replace(self.followed)

    def dated(self):
        month, day = divmod(self.rotations, 28)
        self.reopen(self.directory / f"access.2024-{month + 1:02}-{day + 1:02}.txt")

    def current(self):
        if self.rotations:
            self.path.rename(self.path.with_suffix(""))
        (self.directory / f"access.log.{self.rotations % 7}").unlink(missing_ok=True)
        self.reopen(self.directory / f"access.log.{self.rotations % 7}.current")


KINDS = [
    "rename",
    "rename_and_compress",
    "copytruncate",
    "copytruncate_and_compress",
    "truncate_with_hole",
    "symlink",
    "dated",
    "current",
]


def check_50_rotations(server, results):
    """Polls fall anywhere: within a line, just before a rotation, or only after several."""
    chance, each = random.Random(results), results // 50
    with Watcher(server.followed) as watcher, server:
        for index in range(50):
            lines = numbered(index * each, each)
            cut = chance.randrange(1, len(lines))
            for part in (lines[:cut], lines[cut:], None):
                server.file.write(part) if part else server.rotate()
                if index % 10 == 0 or (index % 10 < 7 and chance.random() < 0.5):
                    watcher.poll()
        watcher.poll(3)
    assert totals(watcher.seen) == numbered_totals(range(results))
    assert unread(watcher.seen) == 0
    assert notes(watcher.seen, "rotation")
    assert not notes(watcher.seen)
