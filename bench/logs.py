"""Seeded logs of any size, kept for the next run. Busy ones are made at the speed of a copy."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import BinaryIO

from isal import igzip

from bench import everyday, shapes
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
        recipes = (__file__, shapes.__file__, everyday.__file__)
        recipe = sha256(b"".join(Path(each).read_bytes() for each in recipes))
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

    def shop(self, seconds: int) -> Path:
        return self._written(f"shop-{seconds}.log", everyday.shop_lines(FIRST_SECOND, seconds))

    def quiet(self, minutes: int) -> Path:
        return self._written(f"quiet-{minutes}.log", everyday.quiet_lines(FIRST_SECOND, minutes))

    def scanned(self, count: int, is_varied: bool) -> Path:
        lines = everyday.scanner_lines(FIRST_SECOND, count, is_varied)
        return self._written(f"scanned-{count}-{is_varied}.log", lines)

    def gzipped_days(self, first: Path, days: int) -> list[Path]:
        """One day's log under each date, as logrotate leaves them. The oldest comes first."""
        folder = first.with_suffix("")
        folder.mkdir(exist_ok=True)
        paths = [folder / f"access.log.{days - day}.gz" for day in range(days)]
        for day, path in enumerate(paths):
            if not path.exists():
                old, new = (
                    time.strftime(everyday.DATE, time.gmtime(FIRST_SECOND + n * everyday.DAY_S))
                    for n in (0, day)
                )
                lines = first.read_bytes().replace(old.encode(), new.encode())
                with _completely(path) as file:
                    file.write(igzip.compress(lines))
        return paths

    def _written(self, name: str, lines: Iterator[str]) -> Path:
        if not (path := self._folder / name).exists():
            with _completely(path) as file:
                file.writelines(map(str.encode, lines))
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
