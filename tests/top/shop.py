"""A made-up web log whose requests the test knows."""

import random
import time
from typing import NamedTuple

from lagscope.model.inputs import Input
from tests.recording.made import T0, Tape, read_back

ROUTES = {  # the shape, with its share of the traffic and its usual time
    "GET /api/users/?": (60, 20),
    "POST /api/orders": (15, 60),
    "GET /products/?": (20, 35),
    "GET /health": (4, 1),
    "GET /export": (1, 2000),
}


class Request(NamedTuple):
    epoch: int
    shape: str
    path: str
    ms: int
    status: int
    client: str
    user: str | None
    backend: str

    @property
    def op(self):
        return self.shape.split()[0]

    @property
    def line(self):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(self.epoch))
        return (
            f'{self.client} - {self.user or "-"} [{stamp}] "{self.op} {self.path} HTTP/1.1" '
            f'{self.status} 512 "-" "curl/8" rt={self.ms / 1000:.3f} ua="{self.backend}" '
            f'urt="{self.ms / 1000:.3f}"\n'
        )


def requests(seconds=200, rate=20, seed=1, routes=ROUTES, first=0):
    chance = random.Random(seed)
    weights = [share for share, _ in routes.values()]
    for number in range(first * rate, (first + seconds) * rate):
        [shape] = chance.choices(list(routes), weights)
        slug = "-".join("".join(chance.choices("aeioubcdfg", k=5)) for _ in range(3))
        value = slug if "products" in shape else str(chance.randrange(10**6))
        yield Request(
            T0 + number // rate,
            shape,
            shape.split()[1].replace("?", value),
            round(routes[shape][1] * chance.lognormvariate(0, 0.3)),
            chance.choices([200, 404, 502], [96, 3, 1])[0] if "users" in shape else 200,
            f"192.0.2.{chance.randrange(1, 6)}",
            chance.choice([None, "ann", "bo"]),
            f"10.0.0.{chance.randrange(1, 3)}:8080",
        )


def written(path, made):
    path.write_text("".join(each.line for each in made))
    return path


def recorded(directory, log, keeps_log=False):
    tape = Tape(directory, inputs=[Input(str(log))] if keeps_log else [], sources=[])
    tape.tick(read_back(log))
    tape.close()
    return directory
