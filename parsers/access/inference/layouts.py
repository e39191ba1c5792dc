"""Lines that have the same fields in the same order, and the rules that read them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.roles import Roles
from lagscope.parsers.access.inference.splitting import Token
from lagscope.parsers.access.user_format import Settings

_ESSENTIAL = ("stamp", "request", "kind", "target", "result")


class Layout(NamedTuple):
    columns: list[Column]
    ending: str  # fixed text after the last field
    separator: str


def outline(tokens: Sequence[Token]) -> tuple[tuple[str, bool], ...]:
    """A key that is equal for all lines of one layout."""
    return tuple((token.before, token.kind == "stamp") for token in tokens)


def layout_of(rows: Sequence[Sequence[Token]], separator: str) -> Layout:
    columns = [
        Column(
            [token.value for token in tokens],
            (tokens[0].label,) if tokens[0].label else (),
            tokens[0].before,
            tokens[0].kind == "quoted",
        )
        for tokens in zip(*rows, strict=True)
    ]
    return Layout(columns[:-1], columns[-1].before, separator)


class Templates:
    """From the strictest, which describes the whole line, to the one that only counts it."""

    def __init__(self, layout: Layout, roles: Roles) -> None:
        self._layout = layout
        self._columns = layout.columns
        self._roles = roles
        self._role_of = {column: role for role, column in roles.items()}

    def whole(self) -> str:
        return self._span(0, len(self._columns)) + self._layout.ending

    def lenient(self, loose: bool) -> Iterator[Settings]:
        """For lines with more or fewer fields. `loose` lets unused text be of any length."""
        keys = self._keys()
        placed = [
            self._roles[role] for role in _ESSENTIAL if role in self._roles and role not in keys
        ]
        end = max(map(self._columns.index, placed), default=-1) + 1
        keys = {role: key for role, key in keys.items() if self._at(role) >= end}
        if "etime" in self._roles and "etime" not in keys and self._at("etime") >= end:
            yield from ({"template": template} for template in self._reaching_etime(end, loose))
        head = self._opening(end, loose)
        if "request" not in self._roles and self._layout.separator == " ":
            # A logger may announce each request too, with a dash where the status will be.
            head = head.replace("{result}", "{result:integer}")
        yield {"template": head, "keys": keys} if keys else {"template": head}

    def _at(self, role: str) -> int:
        return self._columns.index(self._roles[role])

    def _keys(self) -> dict[str, str]:
        """The labelled fields that can be found wherever they are."""
        keys = {}
        for column, role in self._role_of.items():
            lead, label, sign = column.before.rstrip('"[').rpartition(column.label or "\n")
            if label and lead[-1:] in ("", '"', self._layout.separator) and sign != " ":
                keys[role] = label + sign.removesuffix("=")
        if "unit" in self._roles:  # it has no label to be found by
            keys.pop("etime", None)
        return dict(sorted(keys.items(), key=lambda item: self._at(item[0])))

    def _reaching_etime(self, end: int, loose: bool) -> Iterator[str]:
        """Count fields from the end of the line that has only the server's own numbers before the
        etime.
        """
        at, columns = self._at("etime"), self._columns
        last = self._at("unit") if "unit" in self._roles else at
        quotes = [n for n in range(end, at) if columns[n].is_quoted]
        is_last = all(each.is_duration and not each.is_quoted for each in columns[last + 1 :])
        # Whole numbers may be Jetty's, where a header can close its own quote.
        may_be_unescaped = bool(quotes) and is_last and not columns[at].decimals
        if all(map(_is_the_servers, columns[end:at])) and not may_be_unescaped:
            yield self._opening(last + 1, loose)
        elif is_last and not columns[at].is_quoted:
            start = at
            if quotes and all(each.is_duration for each in columns[quotes[-1] + 1 : at]):
                start = quotes[-1] + 1
            tail = self._span(start, len(columns)) + self._layout.ending
            yield self._opening(end, loose) + tail.lstrip(")]};,")  # which may close free text

    def _opening(self, end: int, loose: bool) -> str:
        """The first fields, and then anything."""
        following = [*(column.before for column in self._columns), self._layout.ending][end]
        closing = following[: len(following) - len(following.lstrip('"])}'))] if end else ""
        # The separator shows that the last of them has ended. Text may be glued to a quote.
        mark = self._layout.separator
        gap = re.match(f" ?{re.escape(mark)}", following[len(closing) :])
        parting = gap[0] if gap and end else mark * (end == len(self._columns))
        return f"{self._span(0, end, loose)}{closing}{parting}{{...}}"

    def _span(self, start: int, end: int, loose: bool = False) -> str:
        text, is_free = "", False
        for at in range(start, end):
            column = self._columns[at]
            if not (loose and self._is_free_text(at, end)):
                text, is_free = text + column.before + self._field(column), False
            elif not is_free:
                text, is_free = text + column.before + "{...}", True
        return text

    def _is_free_text(self, at: int, end: int) -> bool:
        """Whether it is among unused words that a quote, a bracket or a label follows."""
        for later in range(at, end):
            column = self._columns[later]
            if column.before.strip(" "):
                return later > at
            if column in self._role_of:
                return False
        return False

    def _field(self, column: Column) -> str:
        role = self._role_of.get(column, "")
        if role == "user" and not column.name:
            return "{user...}"
        if role == "etime" and not column.name and column.is_complete:
            # A bare number is identified only by its position, so its form must fit as well.
            kinds = [kind for kind in ("integer", "decimal") if column.holds(kind)]
            if kinds and "unit" not in self._roles and column.before != "/":
                return f"{{etime:{kinds[0]}}}"
        if not role and not column.is_quoted and column.share("stamp"):
            return " ".join("{}" for _ in column.present[0].split())
        return f"{{{role}}}"


def _is_the_servers(column: Column) -> bool:
    """Whether the server writes this field, so that a client cannot split it into several."""
    return column.is_quoted or column.is_duration or column.before.endswith("[")
