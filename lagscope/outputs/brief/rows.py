"""The fields that the user chose, with short times and units."""

import re
from collections.abc import Sequence

from lagscope.outputs.brief.layout import BRIEF_WIDTH, short_figure, table_lines
from lagscope.outputs.tables import Row, Value, text_cell

_ISO_TIME = re.compile(r"\d{4}-(\d\d-\d\d)T(\d\d:\d\d:\d\d)\S*")


def rows_text(fields: Sequence[str], rows: Sequence[Row]) -> str:
    cells = [[_cell(name, row.get(name)) for name in fields] for row in rows]
    right = [at for at, name in enumerate(fields) if any(_is_number(row.get(name)) for row in rows)]
    return "".join(line + "\n" for line in table_lines([fields, *cells], BRIEF_WIDTH, right))


def _is_number(value: Value) -> bool:
    return isinstance(value, int | float)


def _cell(name: str, value: Value) -> str:
    if isinstance(value, int | float) and name.endswith(("_ms", "_pct")):
        return short_figure(name, value)
    text = text_cell(value)
    return _ISO_TIME.sub(r"\1 \2", text) if name.endswith(("start", "end")) else text
