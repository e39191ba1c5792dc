"""The logs that most servers have: a web shop's day at 20 requests a second, and a quiet year."""

import math
import time
import uuid
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

DAY_S = 86_400
DATE = "%d/%b/%Y"
LAST_REQUEST_S = 7.7  # in the quiet year: an outlier that shows when all of it has been read
_AGENT = "Mozilla/5.0 (X11; Linux x86_64)"
_WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kelp larch moss".split()  # noqa: SIM905
_SCANNERS_SHARE = 0.01


def _number(random: Random) -> object:
    return random.randrange(10**6)


def _uuid(random: Random) -> object:
    return uuid.UUID(int=random.getrandbits(128))


def _hash(random: Random) -> object:
    return f"{random.getrandbits(80):020x}{random.randrange(10_000):04}"


def _slug(random: Random) -> object:
    return "-".join(random.sample(_WORDS, 3))


class _Route(NamedTuple):
    path: str
    value: Callable[[Random], object]
    weight: float
    median_ms: float
    miss_share: float = 0  # of requests that take eight times as long


_ROUTES = (
    _Route("/api/v2/users/{}", _number, 8, 15),
    _Route("/api/v2/orders/{}", _uuid, 5, 40, 0.04),
    _Route("/api/v2/files/{}", _hash, 3, 8),
    _Route("/posts/{}/detail", _slug, 4, 25),
    _Route("/items/{}/detail", _number, 4, 60, 0.04),
    _Route("/carts?q={}&page=2", _uuid, 2, 18),
    _Route("/search?q={}&page=2", _slug, 3, 150),
    _Route("/teams/{}/detail", _hash, 2, 5),
    _Route("/api/v2/invoices/{}", _number, 0.15, 1800),
)


def shop_lines(start: int, seconds: int, rate: float = 20) -> Iterator[str]:
    """nginx with three back ends, busier by day than by night, and a scanner's guesses."""
    random, weights = Random("shop"), [route.weight for route in _ROUTES]
    now, stamped, stamp = random.random(), -1, ""
    while now < seconds:
        if int(now) != stamped:
            stamped = int(now)
            stamp = time.strftime(f"{DATE}:%T +0000", time.gmtime(start + stamped))
        if random.random() < _SCANNERS_SHARE:
            path, status, ms = f"/{random.choice(_WORDS)}{random.randrange(999)}.php", 404, 2.0
        else:
            [route] = random.choices(_ROUTES, weights)
            path, status = route.path.format(route.value(random)), 200
            ms = route.median_ms * random.lognormvariate(0, 0.35)
            ms *= 8 if random.random() < route.miss_share else 1
        client, took = f"10.0.{random.randrange(4)}.{random.randrange(1, 250)}", f"{ms / 1000:.3f}"
        yield (
            f'{client} - - [{stamp}] "GET {path} HTTP/1.1" {status} {random.randrange(9000)} "-" '
            f'"{_AGENT}" rt={took} ua="10.1.0.{random.randrange(11, 14)}:8080" uct="0.000" '
            f'uht="{took}" urt="{took}"\n'
        )
        now += random.expovariate(rate * (1 + 0.5 * math.sin(now * math.tau / DAY_S)))


def quiet_lines(start: int, minutes: int) -> Iterator[str]:
    """One request in each minute."""
    random = Random("quiet")
    for minute in range(minutes):
        stamp = time.gmtime(start + 60 * minute + random.randrange(60))
        path, median_s = random.choice((("/", 0.004), ("/health", 0.02), ("/users/{}", 0.06)))
        took_s = median_s * random.lognormvariate(0, 0.3)
        yield (
            f"10.0.0.{random.randrange(1, 250)} - - [{time.strftime(f'{DATE}:%T', stamp)} +0000] "
            f'"GET {path.format(minute)} HTTP/1.1" 200 512 "-" "curl/7.88.1" '
            f"{took_s if minute + 1 < minutes else LAST_REQUEST_S:.3f}\n"
        )


def scanner_lines(start: int, count: int, is_varied: bool) -> Iterator[str]:
    """A hundred a second: each to a path never seen before, or all to a few."""
    random = Random("scanner")
    for number in range(count):
        stamp = time.strftime(f"{DATE}:%T", time.gmtime(start + number // 100))
        letters = "abcdefghijklmnopqrstuvwxyz" if is_varied else random.choice("abc")
        path = "/".join("".join(random.choices(letters, k=size)) for size in (1, 2, 6))
        yield (
            f'10.0.0.9 - - [{stamp} +0000] "GET /{path} HTTP/1.1" {random.choice((200, 404))} 512 '
            f'"-" "curl/7.88.1" rt=0.00{random.randrange(10)}\n'
        )
