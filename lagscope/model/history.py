"""Chart values over a long time, in bounded memory.

Each named series is kept in tiers of 1, 10, 60 and 3,600 seconds a cell, as pages of floats. A
coarse cell holds the worst second beneath it, so that zooming out loses no peak and no dip.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise, zip_longest
from math import inf, nan

from lagscope.model.metrics import combiner_for

MAX_SERIES = 2000
_PAGE_CELLS = 360
_EMPTY_PAGE = array("f", [nan]) * _PAGE_CELLS
# Seconds a cell, and how long that detail is kept.
TIERS = ((1, 6 * 3600), (10, 2 * 86_400), (60, 45 * 86_400), (3600, 1100 * 86_400))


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

    def put(self, cell: int, count: int, columns: Mapping[str, Sequence[float]]) -> None:
        self.changed.update((cell, cell + count - 1))  # the next tier is given the rest directly
        packed = {series: array("f", values) for series, values in columns.items()}
        done = 0
        while done < count:
            number, place = divmod(cell + done, _PAGE_CELLS)
            within = min(count - done, _PAGE_CELLS - place)
            page = self._pages.setdefault(number, {})
            if number in self._shared:
                self._shared.remove(number)
                page = self._pages[number] = {name: column[:] for name, column in page.items()}
            for series in page.keys() - packed.keys():
                page[series][place : place + within] = _EMPTY_PAGE[:within]
            for series, values in packed.items():
                if series not in page:
                    page[series] = _EMPTY_PAGE[:]
                page[series][place : place + within] = values[done : done + within]
            done += within

    def combined(self, first: int, count: int) -> dict[str, list[float]]:
        """Every series over a few cells of one page, as one cell."""
        number, place = divmod(first, _PAGE_CELLS)
        found = {}
        for series, column in self._pages.get(number, {}).items():
            if known := [value for value in column[place : place + count] if value == value]:
                found[series] = known if len(known) == 1 else [combiner_for(series)(known)]
        return found

    def known(self, series: str, start: int, end: int) -> list[float]:
        first, beyond = start // self.step, -(-end // self.step)
        found: list[float] = []
        for number in range(first // _PAGE_CELLS, (beyond - 1) // _PAGE_CELLS + 1):
            if (page := self._pages.get(number)) and (column := page.get(series)):
                base = number * _PAGE_CELLS
                found += _known(column[max(first - base, 0) : beyond - base])
        return found

    def oldest_kept(self, newest: float) -> int:
        page_s = self.step * _PAGE_CELLS
        return int(newest - self._keep_s) // page_s * page_s

    def forget(self, newest: int) -> None:
        oldest = self.oldest_kept(newest)
        for number in [each for each in self._pages if each * _PAGE_CELLS * self.step < oldest]:
            del self._pages[number]
            self.kept_from = max(self.kept_from, oldest)


class History:
    def __init__(self, expected_end: float | None = None) -> None:
        """Detail that would already be too old to keep by `expected_end` is never computed."""
        self._tiers = [_Tier(step, keep_s) for step, keep_s in TIERS]
        self.series: dict[str, None] = {}  # every name seen, in order of appearance
        self._expected = expected_end

    def __copy__(self) -> "History":
        self._roll_up()
        twin = History()
        twin._tiers, twin.series = [copy(tier) for tier in self._tiers], dict(self.series)
        return twin

    def cells_to_put(self, span: range) -> Iterator[range]:
        """What `put` needs for these seconds: runs of cells, as their starts, at several steps."""
        for tier, coarser in zip_longest(self._tiers, self._tiers[1:]):
            step, parts = tier.step, [(span.start, span.stop)]
            if coarser and self._expected is not None:
                # The ends are still needed, for coarser cells that the span only partly fills.
                skip_from = span.start + -span.start % coarser.step
                skip_to = min(
                    span.stop // coarser.step * coarser.step, tier.oldest_kept(self._expected)
                )
                if skip_from < skip_to:
                    parts = [(span.start, skip_from), (skip_to, span.stop)]
                    tier.kept_from = max(tier.kept_from, skip_to)
            yield from filter(None, (range(a + -a % step, b - b % step, step) for a, b in parts))

    def put(self, cells: range, columns: Mapping[str, Sequence[float]]) -> None:
        """Set or replace these cells. Each column has a value for each of them; NaN is unknown."""
        for series in () if columns.keys() <= self.series.keys() else columns:
            if len(self.series) < MAX_SERIES:
                self.series[series] = None
        if len(self.series) == MAX_SERIES:
            columns = {name: each for name, each in columns.items() if name in self.series}
        tier = next(tier for tier in self._tiers if tier.step == cells.step)
        tier.put(cells.start // cells.step, len(cells), columns)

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
                coarse.put(cell, 1, fine.combined(cell * ratio, ratio))
            fine.changed.clear()
        self._tiers[-1].changed.clear()


def _known(values: Iterable[float]) -> list[float]:
    return [value for value in values if value == value]  # only NaN differs from itself
