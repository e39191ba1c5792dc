"""A list that is longer than its place on screen."""


class Scroller:
    """Keys move it freely; drawing, which knows the lengths, brings it back within bounds."""

    def __init__(self) -> None:
        self.top = 0
        self.rows = 1  # as last drawn

    def shown(self, total: int, rows: int, keep: int | None = None) -> range:
        """The items to draw. `keep` is one that must be among them."""
        self.rows = rows = max(rows, 1)
        if keep is not None:
            self.top = max(min(self.top, keep), keep - rows + 1)
        self.top = max(0, min(self.top, total - rows))
        return range(self.top, min(total, self.top + rows))
