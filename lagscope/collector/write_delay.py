"""Learns how late a followed log's lines appear, so that a buffered log is not a silent one.

nginx's `flush=5s`, NFS and log shippers all hold lines back, and the log does not say so.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from heapq import nlargest
from math import ceil, floor, inf

from lagscope.model.blocks import Block
from lagscope.model.observations import Coverage, Observation, Origin, Source, Tally

# Any line can look this old without buffering: stamps are cut to the second, and logs are polled.
_PROMPT_S = 2.1
# Older lines are taken for a wrong clock or zone, which has a warning of its own.
_LONGEST_S = 120
_REMEMBERED_S = 600
_IN_FLIGHT_S = 1


class WriteDelay:
    """Passes on one log's observations, with its sources and coverage allowing for the delay."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()  # when, and how old the oldest new line was
        self._sources: dict[Origin, Source] = {}
        self._told_s = 0
        self._held: list[Coverage] = []
        self._polled_at = self._newest = -inf

    def adjusted(
        self, polled: Sequence[Observation], now: float, behind: bool
    ) -> list[Observation]:
        self._learn(polled, now)
        self._polled_at = -inf if behind else now
        news = {each.origin: each for each in polled if isinstance(each, Source)}
        self._sources |= news
        if (delay_s := self._delay_s(now)) != self._told_s:
            self._told_s, news = delay_s, self._sources
        sources = (each._replace(buffer_s=max(each.buffer_s, delay_s)) for each in news.values())
        self._held += [each for each in polled if isinstance(each, Coverage)]
        written = max(self._newest, floor(now - delay_s - _IN_FLIGHT_S)) if delay_s else inf
        others = (each for each in polled if not isinstance(each, Source | Coverage))
        return [*sources, *self._release(written), *others]

    def _learn(self, polled: Sequence[Observation], now: float) -> None:
        epochs = [each.epoch for each in polled if isinstance(each, Tally)]
        epochs += [at for each in polled if isinstance(each, Block) for at in each.seconds.epoch]
        # A line from before the newest one so far is out of order, which is not a delay.
        if new := [each for each in epochs if self._newest <= each <= now + _PROMPT_S]:
            age_s, self._newest = now - min(new), max(new)
            if now - self._polled_at < _PROMPT_S < age_s <= _LONGEST_S:
                self._seen.append((now, ceil(age_s) - 1))

    def _delay_s(self, now: float) -> int:
        """A delay that was seen only once, as after a pause of the server, is soon forgotten."""
        while self._seen and not 0 <= now - self._seen[0][0] < _REMEMBERED_S:
            self._seen.popleft()
        repeated = nlargest(2, (delay_s for _, delay_s in self._seen))[1:]
        fresh = (delay_s for at, delay_s in self._seen if now - at < 2 * delay_s + _PROMPT_S)
        return max([0, *repeated, *fresh])

    def _release(self, until: float) -> Iterator[Coverage]:
        held, self._held = self._held, []
        for each in held:
            if each.start < until:
                yield each._replace(end=min(each.end, until))
            if each.end > until:
                self._held.append(each._replace(start=max(each.start, until)))
