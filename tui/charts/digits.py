"""Numbers in large block digits, which unlike line-drawn ones also scale and survive ASCII."""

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


def large(number: str, width: int, height: int) -> list[str]:
    """As large as the room allows, or the plain number where it allows nothing."""
    if height < _DOTS_HIGH or width < _DOTS_WIDE or not set(number) <= _FONT.keys():
        return [number]
    tall = max(1, min(height // _DOTS_HIGH, width // (2 * _DOTS_WIDE)))
    wide = min(2 * tall, width // _DOTS_WIDE)
    rows = map(".".join, zip(*(_FONT[each].split() for each in number), strict=True))
    return [
        row.replace(".", " " * wide).replace("#", "█" * wide) for row in rows for _ in range(tall)
    ]
