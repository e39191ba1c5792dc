"""A terminal's cells as an SVG picture.

Textual's own export leaves seams between block characters, and asks the network for its font.
Here blocks and rules are shapes, as a good terminal draws them.
"""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from lagscope.tui.palette import BARS

WIDTH, HEIGHT, MARGIN = 9, 18, 12
_SHADES = {"░": 0.25, "▒": 0.45, "▓": 0.7}
# The arms of each rule, from the middle of its cell: left, right, up, down.
_RULES = {"─": "lr", "│": "ud", "┤": "lud", "├": "rud", "┴": "lru", "└": "ru", "━": "lr"}
_ARMS = {"l": "h-4.5", "r": "h4.5", "u": "v-9", "d": "v9"}
_CORNERS = {
    "╭": "m0 9v-4q0-5 4.5-5",
    "╮": "m0 9v-4q0-5-4.5-5",
    "╰": "m0-9v4q0 5 4.5 5",
    "╯": "m0-9v4q0 5-4.5 5",
}


class Theme(NamedTuple):
    background: str
    foreground: str
    colours: str  # the first eight; the bright ones are drawn the same


DARK = Theme("#15181e", "#d8dee9", "#333 #f0717a #7cc87f #e8c26e #64a8f0 #c68ae6 #58c4d0 #ddd")
LIGHT = Theme("#fcfcfa", "#24292f", "#000 #cf222e #1f883d #a87400 #0969da #8250df #1b7c83 #777")


def picture(rows: Sequence[Iterable[Segment]], columns: int, theme: Theme) -> str:
    width, height = columns * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    shapes: list[str] = []
    for row, segments in enumerate(rows):
        x, y = MARGIN, MARGIN + row * HEIGHT
        for text, style, _ in segments:
            shapes += _run(text, style or Style.null(), x, y, theme)
            x += cell_len(text) * WIDTH
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="DejaVu Sans Mono, monospace" font-size="14.5">'
        f'<rect width="100%" height="100%" rx="8" fill="{theme.background}"/>'
        f"{''.join(shapes)}</svg>"
    )


def _run(text: str, style: Style, x: int, y: int, theme: Theme) -> Iterator[str]:
    number = style.color.number if style.color else None
    colour = theme.foreground if number is None else theme.colours.split()[number % 8]
    if style.reverse:
        width = cell_len(text) * WIDTH
        yield f'<rect x="{x}" y="{y}" width="{width}" height="{HEIGHT}" fill="{colour}"/>'
        colour = theme.background
    weight = "bold" if style.bold else "normal"
    yield f'<g color="{colour}" fill="{colour}" font-weight="{weight}"'
    yield ' opacity="0.6">' if style.dim else ">"
    for character in text:
        if character != " ":
            yield _glyph(character, x, y)
        x += cell_len(character) * WIDTH
    yield "</g>"


def _glyph(character: str, x: int, y: int) -> str:
    if character in BARS or character in _SHADES:
        height = round(HEIGHT * BARS.index(character) / 8) if character in BARS else HEIGHT
        opacity = _SHADES.get(character, 1)
        place = f'x="{x}" y="{y + HEIGHT - height}" width="{WIDTH}" height="{height}"'
        return f'<rect {place} fill-opacity="{opacity}" shape-rendering="crispEdges"/>'
    if character in _RULES or character in _CORNERS:
        middle = f"M{x + WIDTH / 2} {y + HEIGHT / 2}"
        arms = "".join(middle + _ARMS[arm] for arm in _RULES.get(character, ""))
        path = arms or middle + _CORNERS[character]
        thickness = 4 if character == "━" else 1
        return f'<path d="{path}" fill="none" stroke="currentColor" stroke-width="{thickness}"/>'
    return f'<text x="{x}" y="{y + 14}">{escape(character)}</text>'
