"""A made-up web service with mixed requests, written out as nginx would log it.

Each seed draws other routes: quick ones, slow ones, some with a second speed or a long tail, and a
rare export. `/lookup/?` is always the busiest, and takes about 20 ms.
"""

import random
import time
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import exp, floor, inf, log

from lagscope.analysis.silence import Silences
from lagscope.analysis.tracker import OutlierTracker
from lagscope.model.inputs import ALL_TIME
from lagscope.model.observations import Coverage, Origin
from lagscope.model.timeline import Timeline
from lagscope.parsers.access import detect_access
from lagscope.parsers.protocol import LogContext

START = 1_800_000_000
ACCESS = Origin("", "access")
LOOKUP, EXPORT = "lookup", "export"
KEPT_S = 720


@dataclass
class Route:
    name: str
    weight: float
    median_ms: float
    spread: float
    miss_share: float = 0
    miss_times: float = 1

    def draw_ms(self, chance):
        times = self.miss_times if chance.random() < self.miss_share else 1
        return self.median_ms * chance.lognormvariate(0, self.spread) * times


@dataclass
class Request:
    start: float  # seconds from START
    ms: float
    route: str
    status: int = 200
    upstream: int = 0

    @property
    def end(self):
        return self.start + self.ms / 1000


def routes_of(chance):
    routes = [Route(LOOKUP, 30, 20, 0.25), Route(EXPORT, 0.3, 2000, 0.2)]
    for name in ("cart", "feed", "inbox", "login", "map", "news", "photo"):
        median_ms = exp(chance.uniform(log(2), log(400)))
        second_speed = chance.choice([(0, 1), (0, 1), (0.02, 15), (0.05, 6), (0.2, 4)])
        routes.append(
            Route(name, chance.uniform(2, 15), median_ms, chance.uniform(0.15, 0.6), *second_speed)
        )
    return routes


class Service:
    def __init__(self, seed=1, seconds=600, rate=20, error_share=0, together=1, routes=None):
        """Clients ask for up to `together` things at once, as a browser does."""
        self.seconds = seconds
        self.chance = chance = random.Random(seed)
        routes = routes or routes_of(chance)
        weights = list(accumulate(route.weight for route in routes))
        self.requests, self.others, now = [], [], 0
        while (now := now + chance.expovariate(2 * rate / (1 + together))) < seconds:
            for route in chance.choices(routes, cum_weights=weights, k=chance.randint(1, together)):
                status = 500 if chance.random() < error_share else 200
                upstream = chance.randrange(2)
                self.add(now, route.draw_ms(chance), route.name, status, upstream)

    def add(self, start, ms, route=LOOKUP, status=200, upstream=0):
        self.requests.append(Request(start, ms, route, status, upstream))

    def during(self, start, end, route=None):
        return [r for r in self.requests if start <= r.start < end and route in (None, r.route)]

    def slow_down(self, start, end, times, route=None):
        for each in self.during(start, end, route):
            each.ms *= times

    def fail(self, start, end, share=1, status=502, ms=1):
        for each in self.during(start, end):
            if self.chance.random() < share:
                each.status, each.ms = status, ms

    def hang(self, start, end):
        """Nothing is answered meanwhile, and the proxy times the whole wait."""
        for each in self.requests:
            if each.end >= start and each.start < end:
                each.ms += 1000 * (end - max(each.start, start))

    def leave(self, start, end=inf):
        self.requests = [each for each in self.requests if not start <= each.end < end]

    def lines(self):
        """With the second in which each is written."""
        for number, each in enumerate(sorted(self.requests, key=lambda each: each.end)):
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + each.end))
            took = f"{each.ms / 1000:.3f}"
            yield (
                floor(START + each.end),
                f'10.0.0.{1 + number % 9} - - [{stamp}] "GET /{each.route}/{number} HTTP/1.1" '
                f'{each.status} 512 "-" "app/1" rt={took} urt="{took}" '
                f'ua="10.1.0.{1 + each.upstream}:8080"\n',
            )

    def log(self):
        return "".join(line for _, line in self.lines()).encode()

    def timeline(self):
        timeline, log = Timeline(""), self.log()
        parser = _parser(log)
        parser.feed(log)
        for observation in (*parser.finish(), *self.others):
            timeline.add(observation)
        return timeline

    def outliers(self, threshold_ms=None, **options):
        """As an archive gives them, in order of time."""
        timeline = self.timeline()
        tracker = OutlierTracker(timeline, Silences(timeline), threshold_ms, ALL_TIME, **options)
        tracker.revise(-inf, inf)
        return sorted(tracker.outliers(), key=lambda each: each.start)

    def follow(self, tail=None, every_s=1):
        """Yields the time, the tracker, and the outliers that were announced just then."""
        timeline, written = Timeline(""), list(self.lines())
        parser = _parser("".join(line for _, line in written[:200]).encode())
        by_step = {
            step: "".join(line for _, line in lines).encode()
            for step, lines in groupby(written, key=lambda pair: (pair[0] - START) // every_s)
        }
        silences = Silences(timeline)
        tracker = OutlierTracker(timeline, silences, None, ALL_TIME)
        if tail:
            tracker.learn_from(tail)
        for step in range(self.seconds // every_s):
            now = START + (step + 1) * every_s
            parser.feed(by_step.get(step, b""))
            sampled = [each for each in self.others if now - every_s <= each.epoch < now]
            for observation in (*parser.drain(), *sampled, Coverage(ACCESS, START, now)):
                timeline.add(observation)
            silences.forget()
            tracker.revise(timeline.take_revision() - 3, now, written_until=now)
            yield now - START, tracker, tracker.conclude(now)
            if step % 60 == 0:
                timeline.forget_before(now - KEPT_S)


def _parser(log):
    return detect_access(log[:20_000].rpartition(b"\n")[0] + b"\n", LogContext(ACCESS))
