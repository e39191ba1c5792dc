"""The rows of the outlier table: their order, their filter and the one selected."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

from lagscope.model.outliers import Outlier
from lagscope.tui.state.scrolling import Scroller

ORDERS: Mapping[str, Callable[[Outlier], tuple[str | float, ...]]] = {
    "worst first": lambda each: (-each.size_ms, each.start),
    "newest first": lambda each: (-each.start,),
    "by cause": lambda each: (each.verdict.cause, -each.size_ms),
    "most operations first": lambda each: (-each.slow_ops, -each.size_ms),
}


def same_episode(one: Outlier, other: Outlier) -> bool:
    """Late lines can move both ends of an episode."""
    return one.server == other.server and one.start <= other.end and other.start <= one.end


def _words(outlier: Outlier) -> str:
    verdict = outlier.verdict
    words = [outlier.server, outlier.who, verdict.cause, verdict.confidence, verdict.headline]
    for operation in outlier.operations[:1]:
        words += [operation.request or operation.kind, operation.client or ""]
    return " ".join(words).casefold()


class OutlierList:
    """While it is held, rows keep their places and newcomers join at the end."""

    def __init__(self) -> None:
        self.rows: list[Outlier] = []
        self.order = next(iter(ORDERS))
        self.search = ""
        self.held = False
        self.newcomers = 0
        self.place = 0  # the selected row, or the last that was
        self.has_selection = False
        self.scroller = Scroller()
        self._found: Sequence[Outlier] = ()
        self._scope: tuple[str | None, float] = (None, inf)

    @property
    def selected(self) -> Outlier | None:
        return self.rows[self.place] if self.has_selection else None

    def update(self, found: Sequence[Outlier], server: str | None, until: float) -> None:
        """Show those of one server, or of all, that began before `until`."""
        if found is not self._found or (server, until) != self._scope:
            afresh = not self.held or server != self._scope[0]
            self._found, self._scope = found, (server, until)
            self._arrange(afresh)

    def select(self, place: int) -> None:
        if self.rows:
            self.place = max(0, min(place, len(self.rows) - 1))
            self.has_selection = self.held = True

    def select_episode(self, outlier: Outlier | None) -> None:
        self.has_selection = False
        if outlier and (place := _place_of(outlier, self.rows)) is not None:
            self.place, self.has_selection = place, True

    def release(self) -> None:
        self.held = self.has_selection = False
        self.place = self.scroller.top = 0
        self._arrange(afresh=True)

    def next_order(self) -> None:
        names = list(ORDERS)
        self.order = names[(names.index(self.order) + 1) % len(names)]
        self.scroller.top = 0
        self._arrange(afresh=True)

    def find(self, words: str) -> None:
        self.search = words.strip()
        self._arrange(afresh=True)

    def _arrange(self, afresh: bool) -> None:
        selected = self.selected
        server, until = self._scope
        rows = [
            each for each in self._found if server in (None, each.server) and each.start < until
        ]
        for word in self.search.casefold().split():
            rows = [each for each in rows if word in _words(each)]
        rows.sort(key=ORDERS[self.order])
        if afresh:
            self.rows, self.newcomers = rows, 0
        else:
            self._keep_places(rows)
        self.place = max(0, min(self.place, len(self.rows) - 1))
        self.select_episode(selected)

    def _keep_places(self, rows: list[Outlier]) -> None:
        fresh = {(each.server, each.start): each for each in rows}
        matched = [fresh.pop((old.server, old.start), None) for old in self.rows]
        others = list(fresh.values())
        kept = []
        for old, new in zip(self.rows, matched, strict=True):
            if new:
                kept.append(new)
            elif (place := _place_of(old, others)) is not None:
                kept.append(others.pop(place))
        self.rows = kept + others
        self.newcomers += len(others)


def _place_of(outlier: Outlier, rows: Sequence[Outlier]) -> int | None:
    places = [place for place, each in enumerate(rows) if same_episode(each, outlier)]
    return min(places, key=lambda place: abs(rows[place].start - outlier.start), default=None)
