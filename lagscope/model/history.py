"""Chart values over a long time, in bounded memory.

Each named series is kept in tiers of 1, 10 and 60 seconds a cell, as pages of packed floats. A
coarse cell holds the worst second beneath it, so that zooming out loses no peak and no dip.
"""

from array import array
from collections.abc import Iterable, Mapping
from copy import copy
from itertools import pairwise
from math import inf, nan

from lagscope.model.metrics import combiner_for

MAX_SERIES = 2000
_PAGE_CELLS = 360
_EMPTY_PAGE = array("f", [nan]) * _PAGE_CELLS
# Seconds a cell, and how long that detail is kept.
TIERS = ((1, 6 * 3600), (10, 2 * 86_400), (60, 45 * 86_400))


class _Tier:
    def __init__(self, step: int, keep_s: int) -> None:
        self.step = step
        self.kept_from = -inf
        self.changed: set[int] = set()  # cells that the next tier has yet to take in
        self._keep_s = keep_s
        self._pages: dict[int, dict[str, array[float]]] = {}
        self._shared: set[int] = set()  # pages that a copy holds too, so copied before a change

    def __copy__(self) -> "_Tier":
        twin = _Tier(self.step, self._keep_s)
        twin.kept_from, twin._pages = self.kept_from, dict(self._pages)
        self._shared, twin._shared = set(self._pages), set(self._pages)
        return twin

    def put(self, cell: int, values: Mapping[str, float], count: int = 1) -> None:
        self.changed.update((cell, cell + count - 1))  # the next tier is given the rest directly
        while count:
            number, place = divmod(cell, _PAGE_CELLS)
            within = min(count, _PAGE_CELLS - place)
            page = self._pages.setdefault(number, {})
            if number in self._shared:
                self._shared.remove(number)
                page = self._pages[number] = {name: column[:] for name, column in page.items()}
            for series in values.keys() - page.keys():
                page[series] = _EMPTY_PAGE[:]
            for series, column in page.items():
                if within == 1:
                    column[place] = values.get(series, nan)
                else:
                    column[place : place + within] = array("f", [values.get(series, nan)]) * within
            cell, count = cell + within, count - within

    def combined(self, first: int, count: int) -> dict[str, float]:
        """Every series over a few cells of one page."""
        number, place = divmod(first, _PAGE_CELLS)
        found = {}
        for series, column in self._pages.get(number, {}).items():
            if known := [value for value in column[place : place + count] if value == value]:
                found[series] = known[0] if len(known) == 1 else combiner_for(series)(known)
        return found

    def known(self, series: str, start: int, end: int) -> list[float]:
        first, beyond = start // self.step, -(-end // self.step)
        found: list[float] = []
        for number in range(first // _PAGE_CELLS, (beyond - 1) // _PAGE_CELLS + 1):
            if (page := self._pages.get(number)) and (column := page.get(series)):
                base = number * _PAGE_CELLS
                found += _known(column[max(first - base, 0) : beyond - base])
        return found

    def forget(self, newest: int) -> None:
        oldest = (newest - self._keep_s) // self.step // _PAGE_CELLS
        for number in [number for number in self._pages if number < oldest]:
            del self._pages[number]
            self.kept_from = oldest * _PAGE_CELLS * self.step


class History:
    def __init__(self) -> None:
        self._tiers = [_Tier(step, keep_s) for step, keep_s in TIERS]
        self.series: dict[str, None] = {}  # every name seen, in order of appearance

    def __copy__(self) -> "History":
        self._roll_up()
        twin = History()
        twin._tiers, twin.series = [copy(tier) for tier in self._tiers], dict(self.series)
        return twin

    def put(self, epoch: int, values: Mapping[str, float], seconds: int = 1) -> None:
        """Set or replace one second, or several that are alike."""
        for series in () if values.keys() <= self.series.keys() else values:
            if len(self.series) < MAX_SERIES:
                self.series[series] = None
        if len(self.series) == MAX_SERIES:
            values = {name: value for name, value in values.items() if name in self.series}
        if epoch >= self._tiers[0].kept_from:
            for tier in self._tiers if seconds > 1 else self._tiers[:1]:
                first, beyond = -(-epoch // tier.step), (epoch + seconds) // tier.step
                if first < beyond:
                    tier.put(first, values, beyond - first)

    def forget(self, newest: int) -> None:
        """Let go of the detail that has grown too old."""
        self._roll_up()
        for tier in self._tiers:
            tier.forget(newest)

    def finest_step(self, time: float) -> int:
        """Seconds a cell of the best detail still held for that time."""
        return next((tier.step for tier in self._tiers if time >= tier.kept_from), TIERS[-1][0])

    def cells(self, series: str, start: int, step: int, count: int) -> list[float | None]:
        """`count` cells of `step` seconds each. A cell of which nothing is known is None."""
        self._roll_up()
        combine = combiner_for(series)
        fitting = [tier for tier in self._tiers if step % tier.step == start % tier.step == 0]
        usable = self._tiers[self._tiers.index(fitting[-1]) :]
        cells: list[float | None] = []
        for begin in range(start, start + step * count, step):
            tier = next((tier for tier in usable if begin >= tier.kept_from), usable[-1])
            known = tier.known(series, begin, begin + step)
            cells.append(combine(known) if known else None)
        return cells

    def _roll_up(self) -> None:
        for fine, coarse in pairwise(self._tiers):
            ratio = coarse.step // fine.step
            for cell in {changed // ratio for changed in fine.changed}:
                coarse.put(cell, fine.combined(cell * ratio, ratio))
            fine.changed.clear()
        self._tiers[-1].changed.clear()


def _known(values: Iterable[float]) -> list[float]:
    return [value for value in values if value == value]  # only NaN differs from itself
