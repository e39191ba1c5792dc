"""Lines of text: one rule or more for each layout that the sample shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lagscope.parsers.access.fields import compiled
from lagscope.parsers.access.http_formats import COMBINED, TEXT
from lagscope.parsers.access.inference.conventions import TRAEFIK
from lagscope.parsers.access.inference.layouts import Layout, Templates, layout_of, outline
from lagscope.parsers.access.inference.proposal import Proposal, general_settings, named_settings
from lagscope.parsers.access.inference.roles import is_access_log, placed_roles
from lagscope.parsers.access.inference.splitting import (
    Token,
    has_stamp,
    rows_of,
    separator_of,
)
from lagscope.parsers.access.inference.timing import Known, Timing, timing_of
from lagscope.parsers.access.separated import LinePattern
from lagscope.parsers.access.template import stamp_pattern
from lagscope.parsers.access.user_format import Settings, has_etime

_MOST_LAYOUTS = 4
_MOST_TRIED = 8
_MOST_FIELDS = 80
_TCP_SESSION = '"- - -"'  # Envoy's request field, for a line whose duration is a lifetime

_Rows = list[tuple[str, list[Token]]]


def text_proposal(lines: Sequence[str], known: Known) -> Proposal | None:
    is_noise = compiled(TEXT.noise).match
    lines = [line for line in lines if has_stamp(line) and not is_noise(line.encode())]
    if not lines:
        return None
    lines = [line for line in lines if _TCP_SESSION not in line] or lines
    separator = separator_of(lines)
    groups: dict[object, _Rows] = defaultdict(list)
    for line, tokens in zip(lines, rows_of(lines, separator), strict=True):
        if len(tokens) <= _MOST_FIELDS:
            groups[outline(tokens)].append((line, tokens))
    rules = _Rules(lines, known._replace(is_sole_layout=len(groups) == 1))
    for rows in sorted(groups.values(), key=lambda rows: (-len(rows), len(rows[0][1])))[
        :_MOST_TRIED
    ]:
        if len(rules.layouts) < _MOST_LAYOUTS and not all(rules.is_timed(line) for line, _ in rows):
            rules.consider(layout_of([tokens for _, tokens in rows], separator), rows[0][0])
    return rules.proposal()


class _Rules:
    """Gathers the layouts, the commonest first."""

    def __init__(self, lines: Sequence[str], known: Known) -> None:
        self.layouts: list[tuple[Layout, Timing]] = []
        self._lines = lines
        self._known = known
        self._closest: Timing | None = None
        self._settings: Settings = {}
        self._wholes: list[Settings] = []
        self._timed: list[Settings] = []
        self._untimed: list[Settings] = []

    def is_timed(self, line: str) -> bool:
        return any(self._reads(rule, line, "etime") for rule in self._timed)

    def consider(self, layout: Layout, example: str) -> None:
        roles = placed_roles(layout.columns)
        if "stamp" not in roles:
            return
        timing = timing_of(layout.columns, roles, self._known, by_place=True)
        self._closest = self._closest or timing
        if not is_access_log(timing.roles):
            return
        is_counted = any(self._reads(rule, example) for rule in (*self._timed, *self._untimed))
        if is_counted and (not timing.unit or self._a_client_can_add_fields()):
            return
        if any(self._reads(whole, example) for whole in self._wholes):
            return
        if not self.layouts:
            self._settings = general_settings(timing, layout.separator)
        templates = Templates(layout, timing.roles)
        whole = {"template": templates.whole()}
        if not self._reads(whole, example):  # its stamp is of another shape than the first layout's
            return
        self.layouts.append((layout, timing))
        self._wholes.append(whole)
        strict, loose = (list(templates.lenient(loose)) for loose in (False, True))
        lenient = (
            loose
            if loose != strict and self._count(loose[-1]) > self._count(strict[-1])
            else strict
        )
        for rule in (whole, *lenient):
            kept = self._timed if has_etime(rule) else self._untimed
            own = _own_settings(timing, self._settings) if kept is self._timed else {}
            if rule | own not in kept:
                kept.append(rule | own)

    def proposal(self) -> Proposal | None:
        if not self.layouts:
            return self._closest and Proposal(self._closest, {})
        layout, timing = next((each for each in self.layouts if each[1].unit), self.layouts[0])
        settings, rules = self._settings, [*self._timed, *self._untimed]
        if not self._timed and _is_common_format(layout, timing) and not timing.doubt:
            whole, *others = self._untimed
            rules = [whole, *self._once_latency_is_added(whole["template"]), *others]
        if self._timed and self._untimed:
            rules = [*_for_lifetimes(self._untimed[0]["template"], timing), *rules]
        family = COMBINED if _is_common_format(layout, timing, exactly=False) else TEXT
        named = named_settings(timing, self._known, family)
        return Proposal(
            timing, named | settings | (rules[0] if len(rules) == 1 else {"rules": rules})
        )

    def _a_client_can_add_fields(self) -> bool:
        """Where a header is logged without quotes, one with spaces makes a layout of its own."""
        for layout, timing in self.layouts:
            last = timing.roles.get("result", timing.roles["stamp"])
            rest = layout.columns[layout.columns.index(last) + 1 :]
            unknown = [each for each in rest if each not in timing.roles.values()]
            if "host" in timing.roles or "client" in timing.roles:
                unknown += [
                    each for each in rest if each.share("host name") or each.share("address")
                ]
            if any(not each.is_quoted and not each.is_duration for each in unknown):
                return True
        return False

    def _once_latency_is_added(self, template: str) -> Iterator[Settings]:
        """Also read the line with a latency at its end, which the user is advised to add."""
        server = (
            self._known.server
            if self._known.server and self._known.server.name != "apache"
            else None
        )
        in_seconds = {"unit": "s", "stamp": "end", "title": "nginx"}
        yield {"template": f"{template} {{etime:decimal}} {{...}}"} | in_seconds
        yield {"template": f"{template} rt={{etime}} {{...}}"} | in_seconds
        whole = {"unit": "us", "stamp": "start", "title": "Apache httpd"}
        if server is None or server.unit != "s":
            yield {"template": f"{template} {{etime:integer}}"} | (
                {"unit": server.unit} if server else whole
            )

    def _count(self, rule: Settings) -> int:
        return sum(self._reads(rule, line) for line in self._lines)

    def _reads(self, rule: Settings, line: str, field: str = "stamp") -> bool:
        layout = self._settings.get("time_format")
        lines = LinePattern(self._settings["separator"], layout and stamp_pattern(layout))
        found = compiled(lines.of(rule["template"], rule.get("keys", {}))).match(line.encode())
        return bool(found and found[field])


def _own_settings(timing: Timing, general: Settings) -> Settings:
    """Where a later layout differs from the first."""
    own = {"unit": timing.unit, "stamp": "start" if timing.stamps_start else "end"}
    return {key: value for key, value in own.items() if general.get(key) != value}


def _for_lifetimes(untimed: str, timing: Timing) -> Iterator[Settings]:
    """The rule for Envoy's TCP sessions, or for Traefik's WebSockets, which have the status 0."""
    stamp = timing.roles["stamp"]
    if timing.convention is TRAEFIK and "{result}" in untimed:
        yield {"template": untimed.replace("{result}", "0")}
    elif stamp.before.endswith("[") and stamp.present[0].endswith("Z") and '"{request}"' in untimed:
        yield {"template": untimed.replace('"{request}"', _TCP_SESSION)}


def _is_common_format(layout: Layout, timing: Timing, exactly: bool = True) -> bool:
    """`exactly`: with nothing after its size but quoted headers."""
    roles = timing.roles
    if not ({"request", "result", "bytes"} <= set(roles) and roles["stamp"].before.endswith("[")):
        return False
    rest = layout.columns[layout.columns.index(roles["bytes"]) + 1 :]
    return not exactly or all(column.is_quoted for column in rest)
