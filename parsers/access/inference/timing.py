"""Finding the request's duration among the numbers of a line, with its unit and its parts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from lagscope.parsers.access.declaration import Format, Unit
from lagscope.parsers.access.inference import units
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.conventions import (
    Convention,
    convention_of,
    customary_unit,
    is_from_go,
)
from lagscope.parsers.access.inference.names import TIMERS, UNIT_WORDS, names_the_start
from lagscope.parsers.access.inference.roles import Roles, free
from lagscope.parsers.access.inference.stamps import Stamps

_LINES_TO_JUDGE = 5
_CLOCK_TICK_S = 0.002  # nginx's timers can exceed the whole request's by this much
_MOST_HEADER_BYTES = 2000
_HAPROXY_TIMERS = ("", "queue", "connect", "upstream", "etime")
_NUMBER_AS_FLAG = "pass --log-format, or --format with the server's name"


class Told(NamedTuple):
    """What the user, or a header, has said about the log."""

    server: Format | None = None
    unit: Unit | None = None
    convention: Convention = Convention()


class Timing(NamedTuple):
    roles: Roles  # those given, with the timers added
    convention: Convention
    unit: Unit | None = None
    stamps_start: bool = False
    units: dict[str, Unit] = {}  # of the other timers, where they differ
    assumption: str = ""
    doubt: str = ""  # why a number that may be the duration is not used


def timing_of(columns: Sequence[Column], roles: Roles, told: Told, by_place: bool) -> Timing:
    """`by_place` allows a field with no name to be the duration."""
    return _Reading(columns, dict(roles), told).timing(by_place)


class _Reading:
    def __init__(self, columns: Sequence[Column], roles: Roles, told: Told) -> None:
        stamps = roles["stamp"].stamps
        assert stamps, "the role is only given to a column of stamps"
        self._stamps: Stamps = stamps
        self._columns = columns
        self._roles = roles
        self._told = told
        found = convention_of(columns)
        self._convention = found if found.title else told.convention
        self._doubt = ""

    def timing(self, by_place: bool) -> Timing:
        roles = self._roles
        for role in TIMERS:
            if named := self._named(role):
                roles[role] = named
        if "etime" not in roles and by_place and (placed := self._placed()):
            roles["etime"] = placed
        stands_in = "etime" not in roles and "upstream" in roles and roles["upstream"].present
        if stands_in:
            roles["etime"] = roles.pop("upstream")
        etime = roles.get("etime")
        unit, is_stated = self._unit(etime) if etime else (None, False)
        if not (etime and unit):
            untimed = {role: column for role, column in roles.items() if role not in TIMERS}
            return Timing(
                untimed, self._convention, None, self._start_told() or False, doubt=self._doubt
            )
        if etime is roles.get("bytes"):
            del roles["bytes"]
        if by_place and not etime.name and etime.decimals == 3 and not is_stated:
            self._place_upstream(etime)
        if word := self._unit_word(etime):
            roles["unit"] = word
        start, is_known = self._start(etime, unit)
        others = {role: self._stated_unit(roles[role]) for role in TIMERS[1:] if role in roles}
        assumption = self._assumption(etime, unit, is_stated, start if not is_known else None)
        if stands_in:
            assumption = f"{etime.label} stands in for the request's own time, which is not logged"
        differing = {role: other for role, other in others.items() if other and other != unit}
        return Timing(roles, self._convention, unit, start, differing, assumption)

    def _named(self, role: str) -> Column | None:
        named = [column for column in free(self._columns, self._roles) if role in column.roles]
        named = [
            each for each in named if each.is_duration or (role != "etime" and not each.present)
        ]
        most = max((len(column.present) for column in named), default=0)
        return min(
            named,
            key=lambda column: (
                2 * len(column.present) < most,
                column.roles[role].rank,
                self._stated_unit(column) == "s" and not column.decimals,  # whole seconds
                self._stated_unit(column) is None,
            ),
            default=None,
        )

    def _placed(self) -> Column | None:
        """A written unit is the best sign, then a fraction, and last a whole number."""
        bare = [each for each in free(self._columns, self._roles) if not each.name]
        bare = [each for each in bare if each.is_duration and not self._may_be_the_clients(each)]
        if timers := self._haproxy_timers():
            self._convention = Convention("HAProxy", "", ("ms",), True, "haproxy")
            self._roles |= {
                role: each for role, each in zip(_HAPROXY_TIMERS, timers, strict=True) if role
            }
            servers = [each for each in free(self._columns, self._roles) if each.holds("pair")]
            if servers:
                self._roles["backend"] = servers[0]
            return timers[-1]
        size = [self._roles["bytes"]] if "bytes" in self._roles else []
        if with_unit := [each for each in (*size, *bare) if self._stated_unit(each)]:
            return self._whole_of(with_unit)
        # A ratio or a protocol's version has fewer decimals than a timer.
        fractions = [each for each in bare if each.decimals and not _is_constant(each, but=0)]
        if fine := [each for each in fractions if each.decimals >= 3]:
            return self._whole_of(fine)
        wholes = [each for each in bare if each.holds("integer") and each.is_complete]
        return self._whole_number(wholes, size) or self._whole_of(
            [each for each in fractions if each.is_complete and _varies(each)]
        )

    def _may_be_the_clients(self, column: Column) -> bool:
        """A client can put a number into a quoted field, but not into every line of a log."""
        if not column.is_quoted:  # or into the user's name, which may have spaces
            client, stamp = self._roles.get("client", column), self._roles["stamp"]
            places = [self._columns.index(each) for each in (client, column, stamp)]
            return stamp.before == " [" and places[0] < places[1] < places[2]
        earlier = self._columns[: self._columns.index(column)]
        after_headers = sum(each.is_quoted for each in earlier) >= 3
        is_sole = not any(each.is_duration and each.decimals for each in earlier)
        return (is_sole and not column.is_complete) or not (
            column.holds("number") and (after_headers or len(column.values) > 2)
        )

    def _haproxy_timers(self) -> Sequence[Column]:
        """Five joined by slashes, but not the counts of connections, which two queues follow."""
        for at in range(len(self._columns) - 4):
            run = self._columns[at : at + 5]
            is_joined = all(each.before == "/" for each in run[1:]) and run[0].before != "/"
            is_before_pair = [each.before for each in self._columns[at + 6 : at + 7]] == ["/"]
            if is_joined and run[-1].holds("integer") and not is_before_pair:
                return run
        return ()

    def _whole_of(self, timers: Sequence[Column]) -> Column | None:
        """The whole request's timer is never left out, and none of its parts exceeds it."""
        timers = [each for each in timers if each.is_complete and not _has_lists(each)] or timers
        scales = {each: units.seconds_per(self._stated_unit(each) or "s") for each in timers}

        def excess(column: Column) -> int:
            return sum(
                (part or 0) * scales[other] > (whole or 0) * scales[column] + _CLOCK_TICK_S
                for other in timers
                for part, whole in zip(other.numbers, column.numbers, strict=True)
            )

        return min(timers, key=excess, default=None)

    def _whole_number(self, wholes: list[Column], size: list[Column]) -> Column | None:
        is_told = bool(self._told.server or self._told.unit)
        wholes = [each for each in wholes if not self._is_something_else(each, wholes)]
        explaining = [
            each
            for each in (*wholes, *size)
            if each.present
            and any(
                units.explains_order(each, unit, self._stamps)
                for unit in units.possible_units(each, self._stamps)
            )
        ]
        if len(explaining) == 1:
            return explaining[0]
        varied = [each for each in wholes if _varies(each)]
        varied = varied or (wholes if is_told else [])
        if not varied:
            return None
        after_size = (
            bool(size) and self._columns.index(varied[0]) == self._columns.index(size[0]) + 1
        )
        is_last = varied[-1] is self._columns[-1]
        if is_last and (
            is_told or len(varied) == 1 or _spread(varied[-1]) == max(map(_spread, varied))
        ):
            return varied[-1]
        if len(varied) == 1 and (is_told or not after_size):
            return varied[0]
        examples = " or ".join(each.present[0] for each in varied)
        self._doubt = f"a number such as {examples} may be the latency or a size: {_NUMBER_AS_FLAG}"
        return None

    def _is_something_else(self, column: Column, others: Sequence[Column]) -> bool:
        """The same time in whole seconds, a second status, the bytes with headers, a counter."""
        numbers = column.numbers
        for other in others:
            coarse = [number and number // 1_000_000 for number in other.numbers]
            if other is not column and coarse == numbers and any(other.numbers):
                return True
        if len(numbers) < _LINES_TO_JUDGE:
            return False
        if "result" in self._roles and column.values == self._roles["result"].values:
            return True
        if (size := self._roles.get("bytes")) and _spread(size) > 2:
            extra = [
                (ours or 0) - (body or 0) for ours, body in zip(numbers, size.numbers, strict=True)
            ]
            spread = size.sorted_numbers[-1] - size.sorted_numbers[0]
            if (
                min(extra) >= 0
                and max(extra) < _MOST_HEADER_BYTES
                and max(extra) - min(extra) < spread / 4
            ):
                return True
        rises = sum((later or 0) > (earlier or 0) for earlier, later in pairwise(numbers))
        return rises >= 0.9 * (len(numbers) - 1) and len(numbers) > 2 * _LINES_TO_JUDGE

    def _place_upstream(self, etime: Column) -> None:
        """nginx's other timers, told apart by size, and the address that they are about."""
        bare = [each for each in free(self._columns, self._roles) if not each.name]
        timers = [each for each in bare if each.is_duration and each.decimals == 3]
        timers.sort(key=lambda column: sum(column.sorted_numbers), reverse=True)
        if "upstream" not in self._roles and timers:
            # By itself, a timer that is next to nothing would be the time to connect.
            if 10 * sum(timers[0].sorted_numbers) >= sum(etime.sorted_numbers):
                self._roles["upstream"] = timers[0]
            if len(timers) == 3:
                self._roles |= {"header": timers[1], "connect": timers[2]}
        after = self._columns[self._columns.index(self._roles.get("result", etime)) :]
        sockets = [each for each in bare if each in after and each.share("socket") > 0.9]
        sockets = [each for each in sockets if not each.mostly_holds("host name")]
        if sockets and timers:
            self._roles.setdefault("backend", sockets[0])

    def _unit_word(self, column: Column) -> Column | None:
        following = self._columns[self._columns.index(column) + 1 :][:1]
        return next((each for each in following if each.before == " " and each.holds("unit")), None)

    def _stated_unit(self, column: Column) -> Unit | None:
        if column.written_unit:
            return column.written_unit
        if word := self._unit_word(column):
            return UNIT_WORDS[max(set(word.present), key=word.present.count)]
        return next((named.unit for named in column.roles.values() if named.unit), None)

    def _unit(self, column: Column) -> tuple[Unit | None, bool]:
        """The unit, and whether it is certain."""
        if stated := self._stated_unit(column) or self._told.unit:
            return stated, True
        server, expected = self._told.server, self._convention.units
        if server:  # where it writes whole numbers, a fraction is its other field, in seconds
            return ("s" if column.decimals and server.name != "envoy" else server.unit), True
        if len(expected) == 1:
            return expected[0], True
        if "s" in expected:  # the other unit is written in whole numbers
            return ("s" if column.decimals else expected[0]), True
        possible = units.possible_units(column, self._stamps)
        explaining = [each for each in possible if units.explains_order(column, each, self._stamps)]
        if len(explaining) == 1:
            return explaining[0], True
        if (customary := customary_unit(column)) in possible:
            return customary, True
        likely = self._likely_units(column)
        if len(plausible := [unit for unit in likely if unit in possible] or possible) == 1:
            return plausible[0], False
        either = " or ".join(units.UNIT_NAMES[unit] for unit in plausible or likely)
        self._doubt = (
            f"{self._called(column)}, such as {column.present[-1]}, may be the latency in "
            f"{either}: say which with --etime-unit"
        )
        return None, False

    def _likely_units(self, column: Column) -> list[Unit]:
        quick = column.sorted_numbers[len(column.sorted_numbers) // 10]
        if not column.name and column.decimals in (3, 6) and quick < 2:
            return ["s"]  # nginx's $request_time, gunicorn's %(L)s
        # %D is seldom under 100 µs, and Tomcat 9's or Jetty's seldom all over 100 ms.
        if self._is_like_apache(column) and not column.decimals and quick >= 100:
            return ["us"]
        return units.likely_units(column, is_from_go(self._columns))

    def _is_like_apache(self, column: Column) -> bool:
        is_placed = not column.name or self._convention.title == "Tomcat"
        return is_placed and "%b/%Y:" in self._stamps.layout

    def _start_told(self) -> bool | None:
        if (named := names_the_start(self._roles["stamp"].name)) is not None:
            return named
        if self._told.server:
            return self._told.server.stamps_start
        return self._convention.stamps_start

    def _start(self, etime: Column, unit: Unit) -> tuple[bool, bool]:
        """Whether the stamp marks the start, and whether that is known rather than assumed."""
        start = self._start_told()
        if start is None:
            start = units.marks_start(etime, unit, self._stamps)
        if start is not None:
            return start, True
        is_apache = unit == "us" and "%b/%Y:" in self._stamps.layout
        return is_apache, not is_apache and (bool(etime.name) or unit == "s")

    def _called(self, column: Column) -> str:
        if column.name:
            return column.label
        if column is self._columns[-1]:
            return "the last field"
        return f"field {self._columns.index(column) + 1}"

    def _assumption(self, etime: Column, unit: Unit, is_stated: bool, start: bool | None) -> str:
        is_placed = not etime.name and not self._stated_unit(etime) and not self._convention.title
        if self._told.server and self._told.server.assumption:
            return (
                "" if self._stated_unit(etime) or etime.decimals else self._told.server.assumption
            )
        if self._told.server or (is_stated and not is_placed):
            moment = "start" if start else "end"
            return f"the stamp is read as the {moment} of a request; otherwise pass --stamp" * (
                start is not None
            )
        meaning = "" if etime.name else "the latency in "
        text = f"{self._called(etime)} is read as {meaning}{units.UNIT_NAMES[unit]}"
        if start is not None:
            text += f", and the stamp as the {'start' if start else 'end'}"
        if not is_placed:
            return f"{text}; otherwise pass --etime-unit" + " or --stamp" * (start is not None)
        if etime.decimals:
            return f"{text}; otherwise pass --etime-unit or --log-format"
        return (
            f"{text}; otherwise pass --format tomcat9, tomcat10, jetty or apache, or --log-format"
        )


def _spread(column: Column) -> float:
    numbers = column.sorted_numbers
    return (numbers[-1] + 1e-9) / (numbers[0] + 1e-9) if numbers else 1


def _varies(column: Column) -> bool:
    """A port, a process id or a request's length stays within narrower bounds than a duration."""
    return len(column.present) < _LINES_TO_JUDGE or _spread(column) >= 2


def _is_constant(column: Column, but: float) -> bool:
    numbers = set(column.sorted_numbers)
    return column.decimals < 3 and len(numbers) == 1 and numbers != {but}


def _has_lists(column: Column) -> bool:
    return any(" " in value for value in column.present)
