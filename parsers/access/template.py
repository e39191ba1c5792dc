"""A line as fixed text and fields, turned into a rule. Format strings and templates end up here."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lagscope.model.errors import UsageError
from lagscope.parsers.access.declaration import Format, Rule, Unit, expanded
from lagscope.parsers.timestamps import layout_pattern

NUMBER = r"[\d.+-]*+"


class Field(NamedTuple):
    name: str = ""  # as in `declaration.py`; empty for one that is only skipped
    pattern: str | None = None  # None: any text
    unit: Unit | None = None
    rank: int = 0  # of several fields with one name, the highest is used
    layout: str | None = None  # of a stamp: strftime, with %f for the fraction
    stamps_start: bool | None = None


Piece = str | Field

TEXT = Field()
SKIPPED_NUMBER = Field(pattern=NUMBER)
STATUS = Field("result", r"[\d-]{1,3}+")
BRACKETED_STAMP = Field("stamp", "{bracketed_stamp}")
ANY_STAMP = Field("stamp", "{any_stamp}")


def etime(unit: Unit, rank: int = 0) -> Field:
    return Field("etime", NUMBER, unit, rank)


def templated(base: Format, pieces: Iterable[Piece], source: str, escapes: bool = True) -> Format:
    """The base format with these pieces as its only rule. `source` is named in errors."""
    merged = _merged_stamps([piece for piece in pieces if piece != ""])
    chosen: dict[str, int] = {}
    for at, piece in enumerate(merged):
        if isinstance(piece, Field) and piece.name and piece.layout != "%f":
            rival = merged[chosen[piece.name]] if piece.name in chosen else None
            if not isinstance(rival, Field) or _rank(piece) > _rank(rival):
                chosen[piece.name] = at
    if "stamp" not in chosen:
        raise UsageError(f"{source} has no time stamp: give the whole format, as the server has it")
    if "etime" not in chosen and "upstream" in chosen:  # the nearest thing to it
        chosen["etime"] = chosen.pop("upstream")
        merged = [_as_etime(piece) for piece in merged]
    if "request" in chosen:
        chosen.pop("kind", None)
    fields = {name: piece for name, at in chosen.items() if isinstance(piece := merged[at], Field)}
    stamp = fields["stamp"]
    try:
        pattern = _line_pattern(merged, set(chosen.values()), escapes)
    except ValueError as error:
        raise UsageError(f"{source}: cannot read the time directive {error}") from None
    literals = " ".join(piece for piece in merged if isinstance(piece, str))
    return base._replace(
        prefix="",
        keys={},
        rules=(Rule("result", pattern),),
        unit=fields.get("etime", TEXT).unit or base.unit,
        stamps_start=base.stamps_start if stamp.stamps_start is None else stamp.stamps_start,
        stamp_layout=stamp.layout and re.sub(r"[.,]?%f", "", stamp.layout),
        words=fixed_words(literals),
    )


def fixed_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r'[^\s"/,=\[\]{}<>|()]+', text))


def stamp_pattern(layout: str) -> str:
    """The groups `stamp`, `fraction` and `zone` for a layout."""
    before, separator, after = [*re.split(r"([.,]?)%f", layout, maxsplit=1), None, None][:3]
    pattern = f"(?P<stamp>{layout_pattern(before or '')})"
    if after is None:
        return pattern
    # Go and Java leave out a fraction that is zero.
    fraction = rf"(?:{re.escape(separator or '')}(?P<fraction>\d++))?"
    return f"{pattern}{fraction}(?P<zone>{layout_pattern(after)})"


def _as_etime(piece: Piece) -> Piece:
    if isinstance(piece, Field) and piece.name == "upstream":
        return piece._replace(name="etime")
    return piece


def _rank(field: Field) -> int:
    return field.rank + ("%f" in (field.layout or ""))


def _merged_stamps(pieces: list[Piece]) -> list[Piece]:
    """`%{%F %T}t.%{msec_frac}t %{%z}t` is one stamp."""
    merged: list[Piece] = []
    for piece in pieces:
        gap = merged[-1] if merged and isinstance(merged[-1], str) else ""
        earlier = merged[-1 - bool(gap)] if len(merged) > bool(gap) else None
        if isinstance(piece, str) and gap:
            merged[-1] = gap + piece
        elif isinstance(earlier, Field) and len(gap) < 2 and _continues(earlier, piece):
            assert isinstance(piece, Field)
            layout = f"{earlier.layout}{gap.replace('%', '%%')}{piece.layout}"
            merged[-1 - bool(gap) :] = [earlier._replace(layout=layout)]
        else:
            merged.append(piece)
    return merged


def _continues(earlier: Field, piece: Piece) -> bool:
    if not (earlier.layout and isinstance(piece, Field) and piece.layout):
        return False
    directives = [set(re.findall("%.", layout)) for layout in (earlier.layout, piece.layout)]
    return "%s" not in directives[1] and not directives[0] & directives[1]


def _line_pattern(pieces: list[Piece], chosen: set[int], escapes: bool) -> str:
    """Each field of free text ends where the fixed parts after it first fit, and stays there."""
    stretches = [""]
    for at, piece in enumerate(pieces):
        if isinstance(piece, str):
            stretches[-1] += re.escape(piece)
            continue
        following = pieces[at + 1] if at + 1 < len(pieces) else ""
        if piece.name == "stamp":
            pattern = stamp_pattern(piece.layout) if piece.layout else piece.pattern or ""
            stretches[-1] += pattern if at in chosen else _unnamed(pattern)
        elif piece.pattern is not None:
            stretches[-1] += f"(?P<{piece.name}>{piece.pattern})" if at in chosen else piece.pattern
        else:
            is_quoted = escapes and isinstance(following, str) and following.startswith('"')
            text = "{quoted}" if is_quoted else ".*?"
            if piece.name == "request" and at in chosen:
                text = r'(?P<kind>[^ "\\]*+)' + text
            if not is_quoted:
                stretches.append("")
            stretches[-1] += f"(?P<{piece.name if at in chosen else f'text{at}'}>{text})"
    stretches[-1] += "$"
    return stretches[0] + "".join(f"(?>{stretch})" for stretch in stretches[1:])


def _unnamed(pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", expanded(pattern))
