"""The rows of the outlier table: their order, their folding and the one selected."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from lagscope.model.outliers import Outlier

NEW_FOR_S = 60
_FOLDED_FROM = 3


class Order(NamedTuple):
    words: str
    key: Callable[[Outlier], str | float]  # ties go to the worst


# By the heading that a click sorts on. `s` goes round the first four.
ORDERS: Mapping[str, Order] = {
    "peak": Order("worst first", lambda _: 0),
    "start": Order("newest first", lambda each: -each.start),
    "cause": Order("by cause", lambda each: each.verdict.cause),
    "what happened": Order("most operations first", lambda each: -each.slow_ops - each.errors),
    "why": Order("by reason", lambda each: each.verdict.headline),
    "server": Order("by server", lambda each: each.server),
    "sure": Order("surest first", lambda each: "hml".index(each.verdict.confidence[0])),
    "GC": Order("longest pause first", lambda each: -(each.during.gc_ms or 0)),
    "CPU": Order("busiest CPU first", lambda each: -(each.during.cpu_pct or 0)),
    "disk": Order("busiest disk first", lambda each: -(each.during.disk_util_pct or 0)),
    "slowest request": Order("by request", lambda each: each.shape or ""),
}


def _problem(outlier: Outlier) -> Hashable:
    """What repeats of one problem have in common."""
    verdict = outlier.verdict
    shape = outlier.shape if verdict.cause in ("request", "unknown") else None
    blamed = verdict.backend, verdict.backend_cause, verdict.culprit and verdict.culprit.name
    return outlier.server, outlier.sign, verdict.cause, shape, blamed


def _words(outlier: Outlier) -> str:
    verdict = outlier.verdict
    words = [outlier.server, outlier.who, verdict.cause, verdict.confidence, verdict.headline]
    for operation in outlier.operations[:1]:
        words += [operation.request or operation.kind, operation.client or ""]
    return " ".join(words).casefold()


class OutlierList:
    """While it is held, rows keep their places and newcomers join at the end."""

    def __init__(self) -> None:
        self.found: list[Outlier] = []  # in order, with the repeats that are folded away
        self.rows: list[Outlier] = []
        self.order = "peak"
        self.search = ""
        self.held = False
        self.newcomers = 0
        self.place: int | None = None  # of the selected row
        self._given: Sequence[Outlier] = ()
        self._scope: tuple[str | None, float, float] = (None, inf, inf)
        self._repeats: dict[int, int] = {}  # by the id of the row that stands for them
        self._opened: set[Hashable] = set()

    @property
    def selected(self) -> Outlier | None:
        return None if self.place is None else self.rows[self.place]

    def update(
        self, given: Sequence[Outlier], server: str | None, until: float, now: float
    ) -> None:
        """Show those of one server, or of all, that began before `until`.

        Those that are going on at `now`, or have just ended, come first.
        """
        if given is not self._given or (server, until, now) != self._scope:
            afresh = not self.held or server != self._scope[0]
            self._given, self._scope = given, (server, until, now)
            self._arrange(afresh)

    def select(self, place: int) -> None:
        if self.rows:
            self.place, self.held = max(0, min(place, len(self.rows) - 1)), True

    def select_episode(self, outlier: Outlier | None) -> None:
        """One that is folded away opens its row."""
        place = _place_of(outlier, self.found) if outlier else None
        chosen = None if place is None else self.found[place]
        if chosen and not any(each is chosen for each in self.rows):
            self._opened.add(_problem(chosen))
            self._fold()
        self.place = next((n for n, each in enumerate(self.rows) if each is chosen), None)

    def repeats(self, outlier: Outlier) -> int:
        return self._repeats.get(id(outlier), 0)

    def is_open(self, outlier: Outlier) -> bool:
        return _problem(outlier) in self._opened

    def toggle_repeats(self, outlier: Outlier) -> None:
        self._opened ^= {_problem(outlier)}
        self._fold()
        same = (each for each in self.rows if _problem(each) == _problem(outlier))
        self.select_episode(max(same, key=self.repeats))

    def release(self) -> None:
        self.held, self.place = False, None
        self._arrange(afresh=True)

    def sort_by(self, heading: str) -> None:
        self.order = heading
        self._arrange(afresh=True)

    def next_order(self) -> None:
        names = list(ORDERS)[:4]
        self.sort_by(dict(pairwise(names)).get(self.order, names[0]))

    def find(self, words: str) -> None:
        self.search = words.strip()
        self._arrange(afresh=True)

    def is_going_on(self, outlier: Outlier) -> bool:
        """A replay that stands still has no present, even if its log ends in an incident."""
        return self._scope[2] < inf and (outlier.ongoing or outlier.end >= self._scope[2])

    def is_new(self, outlier: Outlier) -> bool:
        return self.is_going_on(outlier) or outlier.end > self._scope[2] - NEW_FOR_S

    def _arrange(self, afresh: bool) -> None:
        selected, (server, until, _) = self.selected, self._scope
        found = [
            each for each in self._given if server in (None, each.server) and each.start < until
        ]
        for word in self.search.casefold().split():
            found = [each for each in found if word in _words(each)]
        key = ORDERS[self.order].key
        found.sort(key=lambda each: (key(each), -each.size_ms, each.start))
        found.sort(key=lambda each: (not self.is_going_on(each), -each.start * self.is_new(each)))
        if afresh:
            self.found, self.newcomers = found, 0
        else:
            self._keep_places(found)
        self._fold()
        self.select_episode(selected)

    def _fold(self) -> None:
        """The first of a problem stands for the rest, which follow it when it is opened."""
        problems = [None if self.is_new(each) else _problem(each) for each in self.found]
        counts = Counter(filter(None, problems))
        groups: dict[Hashable, list[Outlier]] = {}
        for outlier, problem in zip(self.found, problems, strict=True):
            folds = counts[problem] >= _FOLDED_FROM
            groups.setdefault(problem if folds else id(outlier), []).append(outlier)
        self._repeats = {id(group[0]): len(group) - 1 for group in groups.values()}
        self.rows = [
            each
            for problem, group in groups.items()
            for each in (group if problem in self._opened else group[:1])
        ]

    def _keep_places(self, found: list[Outlier]) -> None:
        fresh = {(each.server, each.start, each.sign): each for each in found}
        matched = [fresh.pop((old.server, old.start, old.sign), None) for old in self.found]
        others = list(fresh.values())
        kept = []
        for old, new in zip(self.found, matched, strict=True):
            if new:
                kept.append(new)
            elif (place := _place_of(old, others)) is not None:
                kept.append(others.pop(place))
        self.found = kept + others
        self.newcomers += len(others)


def _place_of(outlier: Outlier, rows: Sequence[Outlier]) -> int | None:
    places = [place for place, each in enumerate(rows) if each.is_same_as(outlier)]
    return min(places, key=lambda place: abs(rows[place].start - outlier.start), default=None)
