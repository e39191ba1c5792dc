"""Made-up requests with known values, written as any server would write them."""

import random
from datetime import UTC, datetime
from typing import NamedTuple

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Origin
from lagscope.parsers.detect import detect_log
from lagscope.parsers.protocol import LogContext
from tests.access.support import NINE_O_ONE, read_with

AGENTS = [
    "curl/8.5.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko)",
    "-",
]


class Request(NamedTuple):
    start_ms: int
    ms: int
    method: str
    path: str
    status: int
    size: int
    client: str
    agent: str
    number: int

    def values(self):
        """What a line's template can name. `up` is the part of it spent in the back end."""
        up = self.ms - 1 - self.ms // 10
        times = {}
        for name, ms in (("start", self.start_ms), ("end", self.start_ms + self.ms)):
            moment = datetime.fromtimestamp(ms / 1000, UTC)
            times |= {
                name: moment,
                f"{name}_clf": f"{moment:%d/%b/%Y:%H:%M:%S %z}",
                f"{name}_iso": moment.isoformat(timespec="milliseconds")[:-6] + "Z",
                f"{name}_s": f"{ms / 1000:.3f}",
                f"{name}_ms": ms,
                f"{name}_frac": f"{ms % 1000:03}",
            }
        return times | {
            **self._asdict(),
            "request": f"{self.method} {self.path} HTTP/1.1",
            "s": f"{self.ms / 1000:.3f}",
            "whole_s": self.ms // 1000,
            "frac": f"{self.ms % 1000:03}",
            "nanos": self.ms % 1000 * 10**6,
            "us": self.ms * 1000,
            "ns": self.ms * 10**6,
            "go": f"{self.ms}ms" if self.ms < 1000 else f"{self.ms / 1000:g}s",
            "up_s": f"{up / 1000:.3f}",
            "up_ms": up,
            "sent": self.size + 310,
            "received": 380 + len(self.path) + len(self.agent),
            "port": 40_000 + self.number * 7919 % 20_000,
            "id": f"{self.number * 2654435761 % 16**8:08x}a{self.size:x}",
        }


def requests(seed, count=10, typical_ms=180, gap_ms=1000, agents=AGENTS):
    """One of them is slow. They are in the order in which they ended, as in a log."""
    chance = random.Random(seed)
    slow = chance.randrange(count // 4, count // 2)
    made = [
        Request(
            NINE_O_ONE * 1000 + number * gap_ms + chance.randrange(200),
            chance.randrange(3, 6) * 1000 + chance.randrange(200, 600)
            if number == slow
            else chance.randint(max(typical_ms // 30, 2), typical_ms),
            chance.choice(["GET", "GET", "POST"]),
            chance.choice(["/api/orders/%d", "/search?q=item%d", "/img/%d.png"]) % number,
            chance.choice([200, 200, 200, 200, 404, 502]),
            chance.randrange(200, 60_000),
            f"192.0.2.{chance.randrange(1, 250)}",
            chance.choice(agents),
            number,
        )
        for number in range(count)
    ]
    return sorted(made, key=lambda request: request.start_ms + request.ms)


def written(template, made, header=""):
    """`template` is for `str.format`, with « and » around a name so that JSON stays legible."""
    template = template.translate({ord("{"): "{{", ord("}"): "}}", ord("«"): "{", ord("»"): "}"})
    lines = [template.format(**request.values()) for request in made]
    return "".join(f"{line}\n" for line in (*header.splitlines(), *lines)).encode()


def detected(data, **options):
    options = ReadOptions(**{"log_tz": UTC, **options})
    return detect_log(data, LogContext(Origin("", "access"), options, "access", NINE_O_ONE + 9999))


def reading_of(data, **options):
    parser = detected(data, **options)
    return parser and read_with(parser, data)


def slowest_of(made):
    """Its duration in ms, and the second in which it ended."""
    slow = max(made, key=lambda request: request.ms)
    return slow.ms, (slow.start_ms + slow.ms) // 1000


def slowest_in(reading):
    return reading.etimes_ms[0], int(reading.slowest[0].end)
