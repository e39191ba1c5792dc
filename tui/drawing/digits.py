"""Numbers in large block digits, which unlike line-drawn ones also scale and survive ASCII."""

from lagscope.tui.drawing.boxes import Room

_FONT = {
    "0": "### #.# #.# #.# ###",
    "1": ".#. ##. .#. .#. ###",
    "2": "### ..# ### #.. ###",
    "3": "### ..# ### ..# ###",
    "4": "#.# #.# ### ..# ..#",
    "5": "### #.. ### ..# ###",
    "6": "### #.. ### #.# ###",
    "7": "### ..# ..# ..# ..#",
    "8": "### #.# ### #.# ###",
    "9": "### #.# ### ..# ###",
    ".": ". . . . #",
    "-": "... ... ### ... ...",
    "<": "..# .#. #.. .#. ..#",
    "?": "### ..# .## ... .#.",
}
_DOTS_HIGH = 5
# Four digits. Sizing for these keeps a gauge from jumping as its number grows and shrinks.
_DOTS_WIDE = 15


def large(number: str, room: Room) -> list[str]:
    """As large as the room allows, or the plain number where it allows nothing."""
    if room.rows < _DOTS_HIGH or room.width < _DOTS_WIDE or not set(number) <= _FONT.keys():
        return [number]
    tall = max(1, min(room.rows // _DOTS_HIGH, room.width // (2 * _DOTS_WIDE)))
    wide = min(2 * tall, room.width // _DOTS_WIDE)
    rows = map(".".join, zip(*(_FONT[each].split() for each in number), strict=True))
    return [
        row.replace(".", " " * wide).replace("#", "█" * wide) for row in rows for _ in range(tall)
    ]
