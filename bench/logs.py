"""Seeded logs of any size, made at the speed of a copy and kept for the next run."""

import gzip
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import BinaryIO

from bench import shapes
from bench.shapes import SECOND, SERIAL, SHAPES, Event

FIRST_SECOND = 1_767_225_600  # 2026-01-01T00:00:00Z
OPS_PER_S = 7000
_OUTLIER_EVERY_S = 97
_LAST_NS = 10**9 - 1


def ordinary_etime_ns(random: Random) -> int:
    """Half are under 0.7 ms, and one in a hundred is over 5 ms."""
    return round(random.lognormvariate(13.5, 0.85))


class Traffic:
    """A few distinct seconds, dealt at random. Each gets one more operation, all its own."""

    def __init__(self, shape: str, ops_per_s: int = OPS_PER_S, variants: int = 12) -> None:
        self._shape = SHAPES[shape]
        self._random = Random(shape)
        self._counts = [round(self._random.gauss(1, 0.02) * ops_per_s) for _ in range(variants)]
        self._variants = [self._lines(count) for count in self._counts]

    def second(self, epoch: int) -> bytes:
        random = self._random
        variant = random.randrange(len(self._variants))
        low_ms, high_ms = (15, 45) if epoch % _OUTLIER_EVERY_S else (300, 900)
        slow = Event(self._counts[variant], _LAST_NS, round(random.uniform(low_ms, high_ms) * 1e6))
        lines = self._variants[variant] + self._shape.lines(slow, random).encode()
        stamp = time.strftime(self._shape.stamp, time.gmtime(epoch)).encode()
        serial = b"%d" % (10_000 + epoch % 10_000)
        return lines.replace(SECOND.encode(), stamp).replace(SERIAL.encode(), serial)

    def _lines(self, count: int) -> bytes:
        random = self._random
        ends = sorted(random.randrange(_LAST_NS) for _ in range(count))
        events = (Event(number, ns, ordinary_etime_ns(random)) for number, ns in enumerate(ends))
        return "".join(self._shape.lines(event, random) for event in events).encode()


class Store:
    def __init__(self, folder: Path) -> None:
        recipe = sha256(Path(__file__).read_bytes() + Path(shapes.__file__).read_bytes())
        self._folder = folder / recipe.hexdigest()[:8]
        self._folder.mkdir(parents=True, exist_ok=True)

    def plain(self, shape: str, size: float, ops_per_s: int = OPS_PER_S) -> Path:
        """Whole seconds, until it has at least `size` bytes."""
        path = self._folder / f"{shape}-{ops_per_s}-{size:.0f}.log"
        if not path.exists():
            traffic, epoch = Traffic(shape, ops_per_s), FIRST_SECOND
            with _completely(path) as file:
                while file.tell() < size:
                    file.write(traffic.second(epoch))
                    epoch += 1
        return path

    def gzipped(self, plain: Path) -> Path:
        """At gzip's default level, as logrotate leaves it."""
        path = plain.with_suffix(".gz")
        if not path.exists():
            with (
                plain.open("rb") as source,
                _completely(path) as file,
                gzip.GzipFile(fileobj=file, mode="wb", compresslevel=6) as packed,
            ):
                shutil.copyfileobj(source, packed, 1 << 20)
        return path


@contextmanager
def _completely(path: Path) -> Iterator[BinaryIO]:
    """An interrupted run must not leave a short log under the name of a long one."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())  # or writing it back would disturb the first measurement
    partial.rename(path)
