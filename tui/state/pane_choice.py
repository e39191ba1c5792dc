"""Which panes the user has hidden, picked or enlarged."""

from lagscope.tui.state.scrolling import Scroller


class PaneChoice:
    def __init__(self) -> None:
        self.hidden: set[str] = set()
        self.picked: str | None = None
        self.enlarged = False
        self.offered: list[str] = []  # those of the page, as last drawn
        self.scroller = Scroller()

    def pick_next(self, by: int) -> None:
        if not self.offered:
            return
        if self.picked in self.offered:
            place = self.offered.index(self.picked) + by
        else:
            place = self.scroller.top if by > 0 else -1
        self.picked = self.offered[place % len(self.offered)]

    def toggle_size(self) -> None:
        if self.picked not in self.offered:
            self.pick_next(1)
        self.enlarged = not self.enlarged and self.picked is not None

    def hide_picked(self) -> str | None:
        name = self.picked
        if name not in self.offered or name is None:
            return None
        self.hidden.add(name)
        self.let_go()
        return name

    def let_go(self) -> None:
        self.picked, self.enlarged, self.scroller.top = None, False, 0
