"""The patterns for a declaration that has a `separator`: its template, and its labelled fields.

A field holds no separator unless it is quoted, so text that a client chose cannot move a later
field. `{name...}` is the exception, for free text.
"""

import re
from collections.abc import Iterator, Mapping

from lagscope.parsers.access.declaration import expanded

FIELD = re.compile(r"\{(\w*)(\.\.\.|:\w+|)\}")
TIMERS = ("etime", "upstream", "connect", "header", "queue")
TYPES = {"integer": r"\d++", "decimal": r"\d++\.\d++"}

_INSIDE_BRACKETS = expanded("{bracketed_stamp}").removeprefix(r"\[").removesuffix(r"\]")
_CSV = (",", ";")
# After retries nginx writes `a, b`, and after a redirect `a : b`.
_MORE_ITEMS = r'(?>(?:(?<=,) [^ "]++| : [\du-][^ "]*+)*)'
_MORE_TIMES = r"(?>(?:(?:, | : )[\d.-]++)*)"
_UNIT_LETTERS = ("c", "e", "h", "m", "n", "s", "u", r"\xc2", r"\xb5")


class LinePattern:
    def __init__(self, separator: str, stamp: str | None, escapes: bool = True) -> None:
        """`stamp` is the pattern of a `time_format`. Jetty and Envoy have no `escapes`."""
        self._separator = separator
        self._stamp = stamp
        self._escapes = escapes

    def of(self, template: str, keys: Mapping[str, str], plain: bool = False) -> str:
        """`plain` is for a short cut: no escapes, lists, units, padding, or spaces in free text."""
        parts = FIELD.split(template)
        is_open = parts[-3:] == ["", "...", ""]
        if is_open:
            parts = parts[:-3]
            at_separator = parts[-1].endswith(self._separator)
            parts[-1] = parts[-1].removesuffix(self._separator)
            plain &= at_separator  # or a short cut could stop before a time's unit
        stretches = [self._literal(parts[0], plain)]
        for at in range(1, len(parts), 3):
            before, name, manner, after = parts[at - 1 : at + 3]
            in_quotes = before.endswith('"') and after.startswith('"')
            is_free = manner == "..." or (in_quotes and name == "request" and not self._escapes)
            if plain and before.endswith(" ") and (name == "stamp" or (is_free and not name)):
                stretches[-1] += " *+"  # these could take padding for their own
            if is_free and not (plain and name):
                stretches.append(_group(name, ".*?"))
            elif name == "stamp":
                bracketed = before.endswith("[") and after.startswith("]") and not self._stamp
                stretches[-1] += self._stamp_field(bracketed)
            elif in_quotes:
                stretches[-1] += self._quoted(name or f"text{at}", manner, plain)
            else:
                field = self._bare(name, manner, before, after, plain)
                # Redaction has to know where a value begins that is glued to its label.
                is_glued = not name and before.endswith((":", "*"))
                stretches[-1] += _group(f"text{at}", field) if is_glued else field
            stretches[-1] += self._literal(after, plain)
        if not is_open:
            stretches[-1] += " *+$"
        elif at_separator:
            stretches[-1] += f"(?![^{re.escape(self._separator)}])"
        # Free text ends where what follows it first fits, and stays there.
        head = stretches[0] + "".join(f"(?>{stretch})" for stretch in stretches[1:])
        return head + "".join(self._labelled(keys))

    def _literal(self, text: str, plain: bool) -> str:
        if plain and self._separator == " ":
            return re.escape(text)
        spaces = " ++" if self._separator == " " else " *+"
        return spaces.join(map(re.escape, re.split(" +", text)))

    def _stamp_field(self, bracketed: bool) -> str:
        pattern = _INSIDE_BRACKETS if bracketed else self._stamp or "{any_stamp}"
        return f'"?{pattern}"?' if self._separator in _CSV else pattern

    def _quoted(self, name: str, manner: str, plain: bool) -> str:
        if manner[1:] in TYPES:
            return _group(name, TYPES[manner[1:]])
        if name in TIMERS:
            return _group(name, self._duration("", plain) + _MORE_TIMES * (not plain))
        return _group(name, r'[^"\\]*+' if plain else "{quoted}" if self._escapes else '[^"]*+')

    def _bare(self, name: str, manner: str, before: str, after: str, plain: bool) -> str:
        separator = self._separator
        ending = (
            after.lstrip(" ")[:1]
            if name in ("", "request", "user") and separator != " "
            else after[:1]
        )
        stops = re.escape("".join(sorted({separator, ending} - {""})))
        may_be_list = separator == " " and ending != "," and not plain
        if manner[1:] in TYPES:
            pattern = TYPES[manner[1:]]
        elif name in TIMERS and separator not in _CSV:
            pattern = self._duration(ending, plain) + _MORE_TIMES * (ending != "," and not plain)
        elif name in TIMERS:
            return f'"?{_group(name, self._duration(ending))}"?'
        elif separator in _CSV:
            cell = rf'(?<=")(?>[^"]*+(?:""[^"]*+)*)|[^{stops}]*+'
            return f'(?>"?){_group(name, f"(?>{cell})")}"?'
        elif separator != " ":
            pattern = (
                rf'(?>"{{quoted}}"(?![^{stops}])|[^{stops}]*+)' if not name else f"[^{stops}]*+"
            )
        elif name == "result":
            pattern = r"[\d-]{1,3}+"
        elif before[-1:] in ("[", "(", "{") and ending in ("]", ")", "}"):
            pattern = f"[^{re.escape(ending)}]*+"
        else:
            quote = "" if name == "target" else '"'
            pattern = f"[^{stops}{quote}]{'*+' if before[-1:] in ('=', ':') else '++'}"
            if ending != " " and after[1:2] == " ":  # it may be inside too, as in `10.0.0.5:80: `
                marks = re.escape(ending)
                pattern = f"{marks}*+{pattern}(?>(?:{marks}++[^{stops}{quote}]++)*)"
            pattern += _MORE_ITEMS * may_be_list
            if name in ("", "client") and not plain:  # some quote a value only if it needs that
                pattern = f'(?>{pattern}|"{{quoted}}")'
        return _group(name, pattern)

    @staticmethod
    def _duration(ending: str, plain: bool = False) -> str:
        """A number, perhaps with its unit, such as `1m2.5s`; or a dash, or nothing."""
        letters = "".join(letter for letter in _UNIT_LETTERS if letter != ending)
        return r"[\d.-]++" if plain else rf"(?>[\d+-][\d.{letters}+-]*+|)"

    def _labelled(self, keys: Mapping[str, str]) -> Iterator[str]:
        """One look along the rest of the line for each key, so that their order does not matter."""
        mark = re.escape(self._separator)
        skipped = (
            f'(?:[^{mark}"]*+(?:{mark}|"{{quoted}}"))*?'
            if mark == r"\ "
            else f"(?:[^{mark}]*+{mark})*?"
        )
        required = next((name for name in ("result", "etime") if name in keys), "")
        for name, key in keys.items():
            label = skipped + re.escape(key if key.endswith((":", " ")) else f"{key}=")
            if name == "stamp":
                yield rf'(?={label}"?\[?{self._stamp or "{any_stamp}"})'
                continue
            if name in TIMERS:
                value = self._duration("") + _MORE_TIMES
            elif name == "result":
                value = r"[\w-]*+"
            else:
                value = rf'(?>(?<="){{quoted}}|[^{mark}]*+{_MORE_ITEMS * (name == "backend")})'
            search = f'{label}(?>"?){_group(name, value)}'
            if name == "etime":  # of two, one was written by a client, and nothing says which
                search += rf'(?![^{mark}",;|)\]])"?(?!{label})'
            is_needed = name == required and "stamp" in keys
            yield f"(?={search})" if is_needed else f"(?>(?={search})|)"


def _group(name: str, pattern: str) -> str:
    if name == "request":
        pattern = r'(?P<kind>[^ "\\|\t]*+)' + pattern
    return f"(?P<{name}>{pattern})" if name else pattern
