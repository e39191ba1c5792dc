"""The one widget: it holds the lines of a frame, and repaints only the rows that changed."""

from functools import lru_cache
from itertools import groupby

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip

from lagscope.tui.drawing.lines import Line, Target, target_at
from lagscope.tui.drawing.palette import in_ascii
from lagscope.tui.textual_fixes import PlainWidget


@lru_cache(maxsize=256)
def _style(words: str, colours: bool) -> Style:
    style = Style.parse(words) if words.strip() else Style.null()
    return style if colours else style.without_color


class Canvas(PlainWidget):
    def __init__(self, *, ascii_only: bool, colours: bool) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._strips: list[Strip] = []
        self._ascii_only = ascii_only
        self._colours = colours

    def show(self, lines: list[Line]) -> None:
        if len(lines) != len(self.lines):
            self.lines, self._strips = lines, list(map(self._strip, lines))
            self.refresh()
            return
        for row, (old, new) in enumerate(zip(self.lines, lines, strict=True)):
            if old != new:
                self._strips[row] = strip = self._strip(new)
                self.refresh(Region(0, row, strip.cell_length, 1))
        self.lines = lines

    def target_at(self, column: int, row: int) -> Target | None:
        return target_at(self.lines[row], column) if 0 <= row < len(self.lines) else None

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width, Style.null())

    def _strip(self, line: Line) -> Strip:
        segments = []
        for style, run in groupby((each for each in line if each.text), lambda each: each.style):
            text = "".join(each.text for each in run)
            visible = text.strip() or "reverse" in style
            shown = _style(style if visible else "", self._colours)
            segments.append(Segment(in_ascii(text) if self._ascii_only else text, shown))
        return Strip(segments)
