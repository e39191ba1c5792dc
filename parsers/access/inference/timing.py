"""The request's duration with its unit, what the stamp marks, and what had to be assumed."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from lagscope.parsers.access.declaration import STANDS_IN, Format, Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.conventions import (
    HAPROXY,
    TRAEFIK,
    Convention,
    convention_of,
    customary_unit,
    is_from_go,
)
from lagscope.parsers.access.inference.names import names_the_start
from lagscope.parsers.access.inference.order import explains_order, marks_start, slowest_marks_start
from lagscope.parsers.access.inference.roles import Roles
from lagscope.parsers.access.inference.stamps import Stamps
from lagscope.parsers.access.inference.timers import Timers
from lagscope.parsers.access.inference.units import (
    UNIT_NAMES,
    in_seconds,
    likely_units,
    possible_units,
)
from lagscope.parsers.access.separated import TIMERS


class Known(NamedTuple):
    """What the user, a header or a closer look has said about the log."""

    server: Format | None = None
    unit: Unit | None = None
    convention: Convention = Convention()
    stamps_start: bool | None = None
    is_sole_layout: bool = False  # every line of the sample has these fields


class Timing(NamedTuple):
    roles: Roles  # those given, with the timers added
    convention: Convention
    unit: Unit | None = None
    stamps_start: bool = False
    is_start_assumed: bool = False
    units: dict[str, Unit] = {}  # of the other timers, where they differ
    assumption: str = ""
    doubt: str = ""  # why a number that may be the duration is not used


def timing_of(columns: Sequence[Column], roles: Roles, known: Known, by_place: bool) -> Timing:
    """`by_place` allows a field with no name to be the duration."""
    return _Reading(columns, dict(roles), known).timing(by_place)


class _Reading:
    def __init__(self, columns: Sequence[Column], roles: Roles, known: Known) -> None:
        stamps = roles["stamp"].stamps
        assert stamps, "the role is only given to a column of stamps"
        self._stamps: Stamps = stamps
        self._has_apaches_stamp = "%b/%Y:" in stamps.layout
        self._columns = columns
        self._roles = roles
        self._known = known
        self._timers = Timers(columns, roles, stamps, known.is_sole_layout)
        found = convention_of(columns)
        self._convention = found if found.title else known.convention

    def timing(self, by_place: bool) -> Timing:
        roles, timers = self._roles, self._timers
        timers.take_named()
        if "etime" not in roles and by_place and timers.take_haproxys():
            self._convention = HAPROXY
        elif "etime" not in roles and by_place:
            server = self._known.server
            timers.take_placed(self._known.unit or (server.unit if server else None))
            if timers.is_traefiks():
                self._convention = TRAEFIK
        if "etime" not in roles:
            timers.take_unlisted()
        if stands_in := "etime" not in roles and "upstream" in roles and roles["upstream"].present:
            roles["etime"] = roles.pop("upstream")
        is_table = not by_place and bool(self._columns[-1].before)
        cells = roles.get("etime") or next(
            (it for it in self._columns if "etime" in it.roles), None
        )
        if is_table and cells and (grouped := cells.grouped_number):
            timers.doubt = f"{grouped} may have a thousands mark: save the file without those"
            roles.pop("etime", None)
        etime = roles.get("etime")
        unit, is_certain = self._unit(etime) if etime else (None, False)
        if not (etime and unit):
            untimed = {role: column for role, column in roles.items() if role not in TIMERS}
            start, doubt = bool(self._start_known()), timers.doubt or self._coarse_ends()
            return Timing(untimed, self._convention, stamps_start=start, doubt=doubt)
        if by_place:
            timers.take_upstream(is_nginx=unit == "s" and etime.decimals == 3)
        if word := timers.unit_word(etime):
            roles["unit"] = word
        start, is_assumed = self._start(etime, unit)
        assumption = self._assumption(etime, unit, is_certain, start if is_assumed else None)
        if stands_in:
            assumption = f"{etime.label} {STANDS_IN}"
        units = self._other_units(etime, unit)
        return Timing(roles, self._convention, unit, start, is_assumed, units, assumption)

    def _coarse_ends(self) -> str:
        named = {names_the_start(each.name) for each in self._columns if each.stamps}
        if self._stamps.step_s < 1 or not {True, False} <= named:
            return ""
        return "the start and the end are in whole seconds: log them with a fraction"

    def _unit(self, column: Column) -> tuple[Unit | None, bool]:
        """The unit, and whether it is certain."""
        if stated := self._timers.stated_unit(column) or self._known.unit:
            return stated, True
        server, expected = self._known.server, self._convention.units
        if server:  # where it writes whole numbers, a fraction is its other field, in seconds
            return ("s" if column.decimals else server.unit), True
        if len(expected) == 1:
            return expected[0], True
        if "s" in expected:  # the other unit is written in whole numbers
            return ("s" if column.decimals else expected[0]), True
        possible = possible_units(column, self._stamps)
        explaining = [u for u in possible if explains_order(in_seconds(column, u), self._stamps)]
        if len(explaining) == 1:
            return explaining[0], True
        if (customary := customary_unit(column)) in possible:
            return customary, True
        likely = self._likely_units(column)
        if len(plausible := [unit for unit in likely if unit in possible] or possible) == 1:
            return plausible[0], False
        either = " or ".join(UNIT_NAMES[unit] for unit in plausible or likely)
        self._timers.doubt = (
            f"{self._called(column)}, such as {column.present[-1]}, may be the latency in "
            f"{either}: say which with --etime-unit"
        )
        return None, False

    def _likely_units(self, column: Column) -> list[Unit]:
        quick = column.sorted_numbers[len(column.sorted_numbers) // 10]
        if not column.name and column.decimals in (3, 6) and quick < 2:
            return ["s"]  # nginx's $request_time, gunicorn's %(L)s
        # Apache's %D (µs) is seldom under 100, and Tomcat 9's or Jetty's (ms) seldom all over 100.
        # In between, the only sign of Apache is the position that its manual gives the field.
        if self._has_apaches_stamp and not column.decimals and quick >= 100:
            is_last = column is self._columns[-1] and not column.name
            is_usual = quick >= 1000 or is_last or "us" in self._convention.units
            return ["us"] if is_usual else ["ms", "us"]
        return likely_units(column, is_from_go(self._columns))

    def _other_units(self, etime: Column, unit: Unit) -> dict[str, Unit]:
        """A timer whose unit is unknown, and cannot be the duration's, is left out."""
        units: dict[str, Unit] = {}
        for role in [role for role in TIMERS[1:] if role in self._roles]:
            timer = self._roles[role]
            own = self._timers.stated_unit(timer) or customary_unit(timer) or unit
            if not any(timer.sorted_numbers):
                own = self._timers.stated_unit(timer) or unit
            pairs = zip(in_seconds(timer, own), in_seconds(etime, unit), strict=True)
            if sum((part or 0) - 2 * (whole or 0) - 0.002 for part, whole in pairs) > 0:
                del self._roles[role]
            elif own != unit:
                units[role] = own
        return units

    def _start_known(self) -> bool | None:
        server = self._known.server
        sources = (
            names_the_start(self._roles["stamp"].name),
            server and server.stamps_start,
            self._convention.stamps_start,
            self._known.stamps_start,
        )
        return next((start for start in sources if isinstance(start, bool)), None)

    def _start(self, etime: Column, unit: Unit) -> tuple[bool, bool]:
        """Whether the stamp marks the start, and whether that is only assumed."""
        start = self._start_known()
        # The lines' order overrules a server's custom: Tomcat 11.0.14 stamps the start by mistake.
        if not start and (shown := marks_start(in_seconds(etime, unit), self._stamps)) is not None:
            start = shown
        if start is not None:
            return start, False
        if (hint := slowest_marks_start(in_seconds(etime, unit), self._stamps)) is not None:
            return hint, hint or (self._has_apaches_stamp and unit != "s")
        is_apaches = unit == "us" and not etime.decimals
        # nginx has Apache's stamp too, and counts in seconds.
        if self._has_apaches_stamp or (is_apaches and not etime.name and "request" in self._roles):
            return is_apaches, unit != "s"
        return False, False  # a logger stamps a line as it writes it

    def _called(self, column: Column) -> str:
        if column.name:
            return column.label
        if column is self._columns[-1]:
            return "the last field"
        return f"field {self._columns.index(column) + 1}"

    def _assumption(self, etime: Column, unit: Unit, is_certain: bool, start: bool | None) -> str:
        """`start` is None unless it was assumed."""
        is_stated = self._timers.stated_unit(etime)
        if server := self._known.server:
            return "" if is_stated or etime.decimals else server.assumption
        moment = "" if start is None else "start" if start else "end"
        is_placed = not (etime.name or is_stated or self._convention.title)
        if is_certain and not is_placed:
            return moment and f"the stamp is read as a request's {moment}; otherwise pass --stamp"
        text = f"{self._called(etime)} is read as {'the latency in ' * is_placed}{UNIT_NAMES[unit]}"
        if not is_certain and unit == "us" and median_low(etime.sorted_numbers) < 1000:
            text += " (milliseconds would fit as well)"
        if is_placed and unit == "s":
            text += ", like nginx's $request_time"
        text += moment and f", and the stamp as the {moment}"
        if not is_placed:
            return f"{text}; otherwise pass --etime-unit{moment and ' or --stamp'}"
        if etime.decimals:
            return f"{text}; otherwise pass --etime-unit or --log-format"
        return (
            f"{text}; otherwise pass --format tomcat9, tomcat10, jetty or apache, or --log-format"
        )
