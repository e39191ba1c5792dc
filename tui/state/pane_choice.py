"""Which panes the user has hidden, picked or enlarged."""

from collections.abc import Sequence


class PaneChoice:
    def __init__(self) -> None:
        self.hidden: set[str] = set()
        self.picked: str | None = None
        self.enlarged = False
        self.offered: list[str] = []  # those of the page, as last drawn
        self._first = 0  # of those in sight

    def shown(self, names: Sequence[str], keep: str | None, room: int) -> range:
        """Which of a list that is too long to draw. Picking one beyond them scrolls."""
        room = max(room, 1)
        if keep in names:
            self._first = max(min(self._first, names.index(keep)), names.index(keep) - room + 1)
        self._first = max(0, min(self._first, len(names) - room))
        return range(self._first, min(len(names), self._first + room))

    def pick_next(self, by: int) -> None:
        if not self.offered:
            return
        if self.picked in self.offered:
            place = self.offered.index(self.picked) + by
        else:
            place = self._first if by > 0 else -1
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
        self.picked, self.enlarged, self._first = None, False, 0
