"""Cutting a line of text into fields, and the fixed text between them."""

import re
from collections.abc import Iterator, Sequence
from statistics import median_low
from typing import NamedTuple

from lagscope.parsers.access.inference.columns import ADDRESS, LIST_GAP, METHOD
from lagscope.parsers.access.inference.names import UNIT_WORDS, roles_named
from lagscope.parsers.access.inference.stamps import STAMP, is_stamp, stamp_at
from lagscope.parsers.access.separated import TIMERS

CSV_SEPARATORS = (",", ";")
_LEAST_SEPARATORS = 3

_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*'
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_LABELLED = rf"[a-z_]+(?:=|: ?)(?:{_NUMBER}[nuµm]?s?|-)"
_TIMERS_TEXT = rf"{_NUMBER}(?: [nuµm]?s|(?:[/ ]{_NUMBER})+)|{_LABELLED}(?:,? {_LABELLED})*"
_WORD_AND_TIME = rf"[a-z]+:? {_NUMBER} ?(?:{'|'.join(UNIT_WORDS)})"
_ATTEMPT = rf"(?:{ADDRESS}|unix:[^ ,]+|\d+(?:\.\d+)?|-)"
_END = r"(?=(?:[,;:]|\*+|(?<=[\ds])>)?(?:[\s\])|]|$))"
_PUNCTUATION = r"\*[*\d]|(?<=\*)\*|(?<=\S)[:>](?:\s|$)|<\d"
# Each named group is one way for a field that is no stamp to begin. The first that fits is taken.
_FIELD = re.compile(
    "|".join(
        (
            rf'"(?P<quoted>{_QUOTED})"',
            rf"(?P<list>{_ATTEMPT}(?:(?:{LIST_GAP}){_ATTEMPT})+)(?=\s|$)",
            r"(?P<address>\[[\da-f]*:[\da-f]*:[\da-f:.]*\](?::\d+)?)",
            rf"(?P<numbers>(?!HTTP/)(?:[A-Z_]+|{_NUMBER})(?:[/|]{_NUMBER})+"
            rf"|{_NUMBER}[nuµm]?s(?:ec)?(?:/{_NUMBER}[a-z]*)+){_END}",
            r"(?P<glued>\d+(?:\.\d+)?)(?=(?:u?rt|u[ch]t|[a-z_]+_time)=)",  # to nginx's next label
            r"\{(?P<braced>[^{}]*)\}",
            r"\[(?P<empty>)\]",
            rf"\((?!{_WORD_AND_TIME}\))(?P<remark>[^\d()][^()]*[^\d()]|)\)",
            r'(?P<url>(?:/|https?://)[^\s"]*[^\s"\]),])',
            rf'(?P<word>(?!{_PUNCTUATION})[^\s"\[\]()|,;][^\s"]*?)(?:{_END}|(?="|\[\d\d(?:\d\d-|/\w{{3}}/)))',
        )
    )
)
_SPACED_NAME = r"(?i:(?:(?:upstream|request|response|connect|header|total) ){1,3}time)(?=[=:])"
_LABEL = re.compile(rf"({_SPACED_NAME}|[A-Za-z_@][\w.-]*)(=| = |: ?| (?=[^\s\]]+\]|\d|-(?: |$)))")
_STAMP_CELL = rf'(?:[^/"]{{0,60}} )?"?\[?(?:{STAMP})'  # slow to compile, and seldom needed
_HAS_METHOD = re.compile(rf"\b(?:{METHOD})\b").search
_METHOD_AND_QUOTE = re.compile(rf'(?:{METHOD}) +"').match
_SENTENCE = rf"[^\"]*?\b(?:{METHOD}) /\S* [^\"]*\d ?[nuµm]?s\b[^\"]*"
_IS_TIMER = re.compile(rf"{_NUMBER}[nuµm]?s|\d+\.\d+").fullmatch
_REMARKS = re.compile(rf'(?<![^\s=])"{_QUOTED}"(?![^\s])|\([^()]*\)')


class Token(NamedTuple):
    before: str  # punctuation and a label; a run of spaces is written as one
    value: str
    label: str = ""
    kind: str = "word"  # or stamp, quoted, or end: what follows the last field


def has_stamp(line: str) -> bool:
    return any(stamp_at(line, place.start()) for place in re.finditer(r"(?<![\w.])", line))


def separator_of(lines: Sequence[str]) -> str:
    """The separator between the fields of most of these lines."""
    bare = [_REMARKS.sub("", line) for line in lines]
    for separator in ("\t", "|", *CSV_SEPARATORS):
        if median_low(line.count(separator) for line in bare) < _LEAST_SEPARATORS:
            continue
        # Otherwise it only separates the items of a list, late in a space-separated line.
        cells = [cell for line in lines for cell in line.split(separator) if has_stamp(cell)]
        if not cells or 2 * sum(bool(_HAS_METHOD(cell)) for cell in cells) < len(cells):
            return separator
    return " "


def rows_of(lines: Sequence[str], separator: str) -> list[list[Token]]:
    """A client could have written a field such as `"12 ms"` or `"rt=0.012"`, so that is split only
    if every line has one in the same place.
    """
    rows = [list(_words(line) if separator == " " else _cells(line, separator)) for line in lines]
    timers = [_quoted_timers(row) for row in rows]
    shared = set.intersection(*map(set, timers)) if len(rows) > 2 else set()
    for row, places in zip(rows, timers, strict=True):
        for at, token in sorted((places[nth] for nth in shared), reverse=True):
            row[at : at + 1] = token.before, *_with_label(_words(token.value), token.label)
    return list(_without_stray_labels([_tokens(row) for row in rows]))


def _quoted_timers(pieces: Sequence[Token | str]) -> dict[int, tuple[int, Token]]:
    """By their number among the quoted fields: where each is among the pieces, and its token."""
    tokens = [(at, each) for at, each in enumerate(pieces) if isinstance(each, Token)]
    quoted = [(at, token) for at, token in tokens if token.kind == "quoted"]
    return {nth: it for nth, it in enumerate(quoted) if re.fullmatch(_TIMERS_TEXT, it[1].value)}


def _tokens(pieces: Sequence[Token | str]) -> list[Token]:
    tokens, before = [], ""
    for piece in pieces:
        if isinstance(piece, str):
            before += piece
        else:
            before += piece.before
            tokens.append(
                Token(re.sub("  +", " ", before) if "  " in before else before, *piece[1:])
            )
            before = ""
    return [*tokens, Token(before.rstrip(" "), "", kind="end")]


def _without_stray_labels(rows: Sequence[list[Token]]) -> Iterator[list[Token]]:
    """An unknown `name=` that only some lines have is part of a value, such as a query."""
    in_every_line = set.intersection(*({token.label for token in row} for row in rows))

    def joined(token: Token) -> Token:
        label = f"{token.label}="
        is_known = token.label in in_every_line or roles_named((token.label,))
        if is_known or not token.before.endswith(label) or _IS_TIMER(token.value):
            return token
        return Token(token.before.removesuffix(label), label + token.value)

    return ([joined(token) for token in row] for row in rows)


def _words(text: str) -> Iterator[Token | str]:
    position, label = 0, ""
    while position < len(text):
        if text[position] == " ":
            yield " "
            position += 1
        elif not label and (found := _label_at(text, position)):
            yield found[0]
            position, label = found.end(), found[1]
            if text[position : position + 1] in ("", " "):
                yield Token("", "", label)
                label = ""
        elif found := stamp_at(text, position):
            yield Token("", found[0], label, "stamp")
            position, label = found.end(), ""
        elif found := _FIELD.match(text, position):
            yield from _field(found, label)
            position, label = found.end(), ""
        else:
            yield text[position]
            position += 1


def _label_at(text: str, position: int) -> re.Match[str] | None:
    """`name=` is always a label. `name:`, `name = ` and `name ` count only for known names."""
    found = _LABEL.match(text, position)
    if not found or found[2] == "=":
        return found
    roles = roles_named((found[1],)) if len(found[1]) > 1 else {}
    if found[2] == " " and text[position - 1 : position] != "[":
        is_timer = found[1] not in UNIT_WORDS and any(role in TIMERS for role in roles)
        is_dated = "stamp" in roles and has_stamp(text[found.end() :][:14])
        return found if is_timer or is_dated else None
    return found if roles or text[found.end() - 1 : found.end() + 1] == ':"' else None


def _field(found: re.Match[str], label: str) -> Iterator[Token | str]:
    shape = found.lastgroup or ""
    value = found[shape]
    opening = found.string[found.start() : found.start(shape)]
    closing = found.string[found.end(shape) : found.end()]
    if shape == "numbers":
        first, *rest = re.split("([/|])", value)
        yield Token("", first)
        yield from (Token(mark, part) for mark, part in zip(rest[::2], rest[1::2], strict=True))
    elif shape == "quoted" and is_stamp(value.removeprefix("[").removesuffix("]")):
        yield from (opening, *_with_label(_words(value), label), closing)
    elif label in ("msg", "message") and re.fullmatch(_SENTENCE, value):
        yield from (opening, *_words(value), closing)
    else:
        kind = shape if shape == "quoted" else "word"
        yield from (Token(opening, value, label, kind), closing)


def split_cells(line: str, separator: str) -> list[str]:
    """A quoted cell may hold the separator. Its quotes are kept."""
    inside = r'[^"]*+(?:""[^"]*+)*' if separator in CSV_SEPARATORS else _QUOTED
    mark = re.escape(separator)
    return re.findall(rf'(?:^|{mark})( *"{inside}" *(?={mark}|$)|[^{mark}]*)', line)


def _cells(line: str, separator: str) -> Iterator[Token | str]:
    cells = split_cells(line, separator)
    for at in range(len(cells) - 1):  # a date and a time in two cells
        if is_stamp(joined := separator.join(cells[at : at + 2])) and not is_stamp(cells[at]):
            cells[at : at + 2] = [joined]
            break
    for at, cell in enumerate(cells):
        text = cell.strip(" ")
        yield separator * bool(at) + " " * cell.startswith(" ")
        if separator in CSV_SEPARATORS and len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1]  # any cell may be quoted, so that is no part of the layout
        label = _LABEL.match(text)
        is_known = label and (roles_named((label[1],)) or is_stamp(text[label.end() :].strip("[]")))
        if label and (label[2] == " " or not is_known):
            label = None
        name, value = (label[1], text[label.end() :]) if label else ("", text)
        yield label[0] if label else ""
        if re.match(_STAMP_CELL, value) or _METHOD_AND_QUOTE(value):
            yield from _with_label(_words(value), name)
        elif len(value) > 1 and value[0] == value[-1] == '"':
            yield from (Token('"', value[1:-1], name, "quoted"), '"')
        else:
            yield Token("", value, name)
        yield " " * (cell.endswith(" ") and bool(text))


def _with_label(pieces: Iterator[Token | str], label: str) -> Iterator[Token | str]:
    for piece in pieces:
        if label and isinstance(piece, Token):
            piece, label = piece._replace(label=label), ""
        yield piece
