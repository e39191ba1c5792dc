"""Rich text that is safe to show. Log text enters through `safe`, and is never parsed as markup."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from lagscope.model.text import printable

# A log line may be a megabyte long.
_LONGEST_TEXT = 4000
LABEL_WIDTH = 12


def safe(text: str, style: str = "") -> Text:
    """With whatever a terminal would act on spelt out."""
    shown = printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")
    return Text.assemble((shown, style))


def fitted(text: Text, width: int) -> Text:
    """Exactly `width` cells."""
    text = text.copy()
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


def spread(left: Text, right: Text, width: int, fill: str = " ") -> Text:
    """`left` and `right` at either end. Where both do not fit, `left` gives way."""
    spare = width - left.cell_len - right.cell_len
    if spare >= 0:
        return Text.assemble(left, (fill * spare, "dim"), right)
    if right.cell_len >= width:
        return fitted(right, width)
    return fitted(left, width - right.cell_len) + right


def rule(title: Text, note: Text, width: int) -> Text:
    """A section's title, and a note at the far end if there is room."""
    fits = note and title.cell_len + note.cell_len + 4 <= width
    return spread(title + " ", Text(" ") + note if fits else Text(), width, "─")


def labelled(sections: Iterable[tuple[str, Iterable[Text]]]) -> Table:
    """Paragraphs beside their labels."""
    grid = Table.grid(expand=True)
    grid.add_column(width=LABEL_WIDTH, no_wrap=True)
    grid.add_column(ratio=1, overflow="fold")
    for label, paragraphs in sections:
        for number, paragraph in enumerate(filter(None, paragraphs)):
            grid.add_row(safe("" if number else label, "bold"), paragraph)
    return grid
