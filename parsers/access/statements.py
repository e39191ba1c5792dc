"""SQL statements without their values."""

import re
from functools import lru_cache

_LONGEST_SHAPE = 300

# A literal or comment that never closes, as in a statement that was cut short, runs to the end.
STRING = r"""(?<!\w)[Ee]'(?:[^'\\]|\\.|'')*+(?:'|\\?\Z)|'(?:[^']|'')*+(?:'|\Z)"""
DOLLAR_QUOTED = r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z)"
_TOKEN = re.compile(
    rf"""(?P<value>(?:(?<!\w)(?:[BbXxNn]|[Uu]&|_\w+)(?='))?(?:{STRING})|{DOLLAR_QUOTED}
    |(?<![\w$])(?:\$\d+|(?:\d|\.\d)(?:[Ee][-+]\d|[\w.])*+|(?i:true|false)\b))
    |(?P<comment>--[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z))
    |(?P<name>"[^"]*+"|`[^`]*+`)
    |(?P<word>[^\W\d][\w$]*+)""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = frozenset(
    """
    all alter analyze and any as asc begin between by call case commit conflict copy create cross
    deallocate declare default delete desc distinct do drop else end except execute exists explain
    fetch for from full group having in index inner insert intersect into is join key left like
    limit lock not null offset on or order outer prepare release replace returning right rollback
    savepoint select set show start table then transaction truncate union update using vacuum
    values when where with
    """.split()  # noqa: SIM905 - easier to read than a list
)
_SIGNED = re.compile(r"(?<=[=<>(,])( ?)[-+] ?\?")
_COMPARISON = re.compile(r" ?(?<![-<>=!@#|&~])(<>|[<>!]?=|[<>])(?![<>=@|&~-]) ?")
_LIST = re.compile(r"\?(?:::\w+)?(?:, \?(?:::\w+)?)+(?=[)\]])")
_ROWS = re.compile(r"(\((?:[^()]|\([^()]*+\))*+\))(?:, \1)+")
_SERIAL = re.compile(r"\d{3,}\w*|(?<=_)\d+\b")


@lru_cache(maxsize=1024)  # prepared statements repeat
def statement_shape(text: str) -> str:
    """`select * from t where id in (1,2)` becomes `SELECT * FROM t WHERE id IN (?)`.

    No literal and no comment is left. Lists and rows of values fold whatever their length, and so
    do numbers in the names of partitions, cursors and savepoints.
    """
    shape = " ".join(_TOKEN.sub(_folded, text).replace(",", ", ").split())
    shape = shape.replace(" ,", ",").replace("( ", "(").replace(" )", ")").rstrip("; ")
    shape = _LIST.sub("?", _COMPARISON.sub(r" \1 ", _SIGNED.sub(r"\1?", shape)))
    if "), (" in shape:
        shape = _ROWS.sub(r"\1", shape)
    return shape if len(shape) <= _LONGEST_SHAPE else _shortened(shape)


def _folded(token: re.Match[str]) -> str:
    if token["value"] is not None:
        return "?"
    if token["comment"]:
        return " "
    word = token[0]
    return word.upper() if word.lower() in _KEYWORDS else _SERIAL.sub("?", word)


def _shortened(shape: str) -> str:
    """Shorten a long list of columns first, since tables and conditions tell statements apart."""
    columns_end = shape.find(" FROM ")
    if columns_end > _LONGEST_SHAPE // 3:
        shape = f"{shape[: _LONGEST_SHAPE // 6]}…{shape[columns_end:]}"
    return shape if len(shape) <= _LONGEST_SHAPE else f"{shape[: _LONGEST_SHAPE - 1]}…"
