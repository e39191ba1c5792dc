"""Which stretch of time is on screen, and where in it the cursor stands."""

from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from lagscope.model.inputs import ALL_TIME, Window


class Zoom(NamedTuple):
    step: int  # seconds a cell
    stretch: Fraction | int = 1  # columns a cell

    @property
    def pace(self) -> float:
        return float(self.step / self.stretch)


# From 10 s up, each is a multiple of a tier of the history.
_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)
ZOOMS = (
    Zoom(1, 3),
    Zoom(1, 2),
    *(Zoom(seconds) for seconds in (1, 2, 3, 5, 10, 20, 30)),
    *(Zoom(60 * minutes) for minutes in _MINUTES),
)
_EDGE_SHARE = 0.25
# Bars of one width look best, unless they fill less of the plot than this.
_LEAST_FILL = 0.8
_WIDEST_BAR = 12


class Axis(NamedTuple):
    start: int
    step: int
    cells: int
    stretch: Fraction | int = 1

    @property
    def width(self) -> int:
        return self.left_of(self.cells)

    @property
    def window(self) -> Window:
        return Window(self.start, self.start + self.step * self.cells)

    def index_of(self, time: float) -> int:
        return floor((time - self.start) / self.step)

    def column_of(self, time: float) -> int:
        index = self.index_of(time)
        return (self.left_of(index) + self.left_of(index + 1)) // 2

    def left_of(self, index: int) -> int:
        """The first column of a cell."""
        return ceil(index * self.stretch)

    def time_at(self, column: int) -> int:
        return self.start + column // self.stretch * self.step

    def stretched(self, row: str) -> str:
        """From a character a cell to a character a column."""
        if self.stretch == 1:
            return row
        cells, columns = self.stretch.denominator, self.stretch.numerator
        return "".join(row[column * cells // columns] for column in range(self.width))

    def cell_at(self, time: float) -> Window:
        start = self.start + self.index_of(time) * self.step
        return Window(start, start + self.step)


def axis_over(span: Window, columns: int) -> Axis:
    """The closest view that holds all of the span."""
    seconds = ceil(span.end) - floor(span.start)
    step = 1 if seconds <= columns else ceil(seconds / max(1, columns - 1))
    # Long steps must be made of the history's coarse cells, which are all it has of old times.
    grain = 1 if step <= 60 else 10 if step <= 300 else 60
    step = ceil(step / grain) * grain
    cells = max(1, ceil(span.end / step) - floor(span.start / step))
    exact = Fraction(min(columns, cells * _WIDEST_BAR), cells)
    even = max(1, floor(exact))
    return _axis(span.start, Zoom(step, even if even >= _LEAST_FILL * exact else exact), columns)


def _axis(start: float, zoom: Zoom, columns: int) -> Axis:
    first = floor(start / zoom.step) * zoom.step
    return Axis(first, zoom.step, max(1, columns // zoom.stretch), zoom.stretch)


class Viewport:
    """Follows the newest second until the cursor is put somewhere."""

    def __init__(self) -> None:
        self.span = Window(0, 0)  # all that may be shown
        self.columns = 1
        self.cursor: float | None = None
        self.chosen: Window | None = None  # a range that was dragged on the charts
        self._zoom: Zoom | None = Zoom(1)  # None: whatever shows all of `whole`
        self.whole = ALL_TIME
        self._start = 0.0

    @property
    def following(self) -> bool:
        return self.cursor is None

    @property
    def moment(self) -> float:
        return self.span.end - 1 if self.cursor is None else self.cursor

    @property
    def axis(self) -> Axis:
        if self._zoom is None:
            return axis_over(self.whole.within(self.span), self.columns)
        step, cells = self._zoom.step, max(1, self.columns // self._zoom.stretch)
        if self.cursor is None:
            return _axis((ceil(self.span.end / step) - cells) * step, self._zoom, self.columns)
        # A terminal made narrower must not lose the cursor.
        return _axis(max(self._start, self.cursor - (cells - 1) * step), self._zoom, self.columns)

    @property
    def visible(self) -> Window:
        return self.axis.window.within(self.span)

    def follow(self) -> None:
        self.cursor = self.chosen = None

    def show_all(self, part: Window = ALL_TIME) -> None:
        self._zoom, self.whole = None, part

    def show_seconds(self, stretch: int = 1) -> None:
        self._zoom = Zoom(1, max(1, min(stretch, ZOOMS[0].stretch)))

    def point_at(self, time: float) -> None:
        """A step off the edge scrolls; a leap puts the cursor in the middle."""
        axis = self.axis
        self.cursor = time = max(self.span.start, min(time, self.span.end - 0.001))
        self._start = axis.start
        index = axis.index_of(time)
        if not 0 <= index < axis.cells:
            self._zoom = Zoom(axis.step, axis.stretch)
        if index in (-1, axis.cells):
            self._start += axis.step if index > 0 else -axis.step
        elif not 0 <= index < axis.cells:
            self._place(0.5)

    def centre(self) -> None:
        self._place(0.5)

    def scroll(self, screens: float) -> None:
        axis = self.axis
        share = self._cursor_share()
        self.point_at(self.moment + round(screens * axis.cells) * axis.step)
        self._place(share)

    def zoom(self, direction: int) -> None:
        """Positive is further out. The cursor keeps its place, unless that hides its context."""
        axis, share = self.axis, self._cursor_share()
        now = Zoom(axis.step, axis.stretch)
        beyond = (each for each in ZOOMS[::direction] if (each.pace - now.pace) * direction > 0)
        self._zoom = next(beyond, now)
        self._place(max(_EDGE_SHARE, min(share, 1 - _EDGE_SHARE)))

    def _cursor_share(self) -> float:
        axis = self.axis
        return axis.index_of(self.moment) / axis.cells

    def _place(self, share: float) -> None:
        """Put the cursor that far across, without showing more emptiness than need be."""
        axis = self.axis
        last_start = (ceil(self.span.end / axis.step) - axis.cells) * axis.step
        start = self.moment - round(share * axis.cells) * axis.step
        self._start = max(self.span.start, min(start, last_start))
