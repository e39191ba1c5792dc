"""A server's log and its rotation. Each rotation is a generator, so it can be caught half-way."""

import gzip
import os
from math import inf

from tests.logs.logs import T0

NO_WRITING = "a line written now would be in no file"
_FAR_AWAY = "../../far/away"


class RotatedLog:
    def __init__(self, chance, directory):
        self.chance, self.directory, self.rotations = chance, directory, 0
        self.style = chance.choice(
            ["logrotate"] * 8 + ["symlink", "symlink_and_rename", "dated", "current", "hole"]
        )
        self.methods = chance.choice([["create"], ["copytruncate"], ["create", "copytruncate"]])
        self.compress = chance.choice([None, "at once", "delayed"])
        self.dateext = chance.random() < 0.3
        self.olddir, self.keep = ".", inf
        if self.style == "logrotate":
            self.olddir = chance.choice([".", ".", ".", "old", "../archive", _FAR_AWAY])
            self.keep = chance.choice([inf, inf, inf, 0, 1, 2])
        self.may_lose = (
            self.keep < inf or self.olddir == _FAR_AWAY or self.style == "symlink_and_rename"
        )
        self.old = []  # newest first
        self.path = self.followed = directory / "access.log"
        self.file = None
        for each in (directory, directory / "real", directory / self.olddir):
            each.mkdir(parents=True, exist_ok=True)
        if self.style in ("logrotate", "hole"):
            self.reopen(self.path)
        else:
            list(self.rotate())
        if self.style == "dated":
            self.followed = self.path

    def __str__(self):
        if self.style != "logrotate":
            return self.style
        names = ("methods", "compress", "dateext", "olddir", "keep")
        return " ".join(f"{name}={getattr(self, name)}" for name in names)

    def rotate(self):
        self.rotations += 1
        return getattr(self, self.style)()

    def reopen(self, path):
        if self.file:
            self.file.close()
        self.path, self.file = path, path.open("wb" if self.style == "hole" else "ab", buffering=0)

    def logrotate(self):
        if self.compress == "delayed" and self.old:
            yield from self._compress_newest()
        for age in () if self.dateext else range(len(self.old), 0, -1):
            old = self.old[age - 1]
            self.old[age - 1] = old.rename(str(old).replace(f".log.{age}", f".log.{age + 1}"))
        name = f"access.log-202403{self.rotations:02}" if self.dateext else "access.log.1"
        self.old.insert(0, self.directory / self.olddir / name)
        yield from getattr(self, f"_{self.chance.choice(self.methods)}")(self.old[0])
        if self.compress == "at once":
            yield from self._compress_newest()
        while len(self.old) > self.keep:
            self.old.pop().unlink()

    def hole(self):
        """The server does not append, so it goes on at its old offset after the truncation."""
        self.methods = ["copytruncate"]
        return self.logrotate()

    def symlink(self):
        return self._point_at(self.directory / "real" / f"access.{T0 + self.rotations}")

    def symlink_and_rename(self):
        """The old target is itself rotated, and written to again, before the link moves on."""
        if self.file:
            yield from self._create(self.path.with_suffix(".log.1"))
            yield
        yield from self._point_at(self.directory / f"target-{chr(96 + self.rotations)}.log")

    def dated(self):
        self.reopen(self.directory / f"access.2024-03-{self.rotations:02}.txt")
        yield

    def current(self):
        if self.file:
            self.path.rename(self.path.with_suffix(""))
            yield
        self.reopen(self.directory / f"access.log.{self.rotations - 1}.current")

    def _point_at(self, target):
        target.touch()
        (self.directory / "new").symlink_to(target)
        (self.directory / "new").replace(self.followed)
        yield
        self.reopen(target)

    def _create(self, old):
        self.path.rename(old)
        yield
        self.path.touch()
        yield  # the server still writes to the old file
        self.reopen(self.path)

    def _copytruncate(self, old):
        yield from _written_in_halves(old, self.path.read_bytes(), NO_WRITING)
        os.truncate(self.path, 0)

    def _compress_newest(self):
        plain = self.old[0]
        self.old[0] = plain.with_name(f"{plain.name}.gz")
        yield from _written_in_halves(self.old[0], gzip.compress(plain.read_bytes(), 1))
        os.utime(self.old[0], (plain.stat().st_mtime,) * 2)
        plain.unlink()


def _written_in_halves(path, content, meanwhile=None):
    with path.open("wb", buffering=0) as file:
        for half in (content[: len(content) // 2], content[len(content) // 2 :]):
            file.write(half)
            yield meanwhile
