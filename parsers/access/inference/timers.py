"""Which of a line's numbers is the request's duration, and which are parts of it."""

from collections.abc import Sequence
from itertools import pairwise, permutations

from lagscope.parsers.access.declaration import Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.likeness import (
    LINES_TO_JUDGE,
    adds_headers,
    has_lists,
    is_coarser,
    is_like_a_timer,
    is_part,
    is_usual,
    repeats,
    spread,
    total,
    tracks,
    typical,
    varies,
    without_parts,
)
from lagscope.parsers.access.inference.names import UNIT_WORDS, names_a_part
from lagscope.parsers.access.inference.order import explains_order
from lagscope.parsers.access.inference.roles import Roles, free, without_a_body
from lagscope.parsers.access.inference.stamps import Stamps
from lagscope.parsers.access.inference.units import in_seconds, possible_units
from lagscope.parsers.access.separated import TIMERS

_CLOCK_TICK_S = 0.002  # nginx's timers can exceed the whole request's by this much
_FEWEST_HEADER_BYTES = 100
_LONG_S = 0.5  # for the typical request


class Timers:
    """Adds the timers to `roles`."""

    def __init__(
        self, columns: Sequence[Column], roles: Roles, stamps: Stamps, is_sole_layout: bool
    ) -> None:
        self._is_sole_layout = is_sole_layout
        self.doubt = ""  # why a number that may be the duration is not used
        self._columns = columns
        self._roles = roles
        self._stamps = stamps

    def unit_word(self, column: Column) -> Column | None:
        """The next field, if it is this one's unit."""
        following = self._columns[self._at(column) + 1 :][:1]
        return next((each for each in following if each.before == " " and each.holds("unit")), None)

    def stated_unit(self, column: Column) -> Unit | None:
        """Written with the values, or in the name."""
        if column.written_unit:
            return column.written_unit
        if word := self.unit_word(column):
            return UNIT_WORDS[max(word.present, key=word.present.count)]
        return next((named.unit for named in column.roles.values() if named.unit), None)

    def take_named(self) -> None:
        for role in TIMERS:
            if found := self._named(role):
                self._roles[role] = found

    def _named(self, role: str) -> Column | None:
        named = [column for column in free(self._columns, self._roles) if role in column.roles]
        may_be_unused = role != "etime"
        named = [each for each in named if each.is_duration or (may_be_unused and not each.present)]

        def is_rarer(column: Column) -> bool:
            """Another has more values where this one has none than this one has in all."""
            gaps = [at for at, number in enumerate(column.numbers) if number is None]
            filled = (sum(other.numbers[at] is not None for at in gaps) for other in named)
            return max(filled) > len(column.present)

        return min(
            named,
            key=lambda column: (
                is_rarer(column),
                self.stated_unit(column) == "s" and not column.decimals,  # whole seconds
                column.roles[role].rank,
                self.stated_unit(column) is None,
                -total(column) if role == "upstream" else 0,  # HAProxy's Tr, and not its TR
            ),
            default=None,
        )

    def take_unlisted(self) -> None:
        """Take a field with an unknown name, if its unit, parts or the lines' order prove it."""
        fields = [each for each in free(self._columns, self._roles) if each.name]
        fields = [each for each in fields if each.is_duration and each.is_complete]
        upstream = self._roles.get("upstream")
        wholes = [each for each in fields if upstream and is_part(upstream, each)]
        fields = [each for each in fields if not names_a_part(each.name)]
        timers = [each for each in fields if each.written_unit or self.unit_word(each)]
        found = wholes or timers or [each for each in fields if self._explains_order(each)]
        if len(found := without_parts(found)) == 1:
            self._roles["etime"] = found[0]

    def take_haproxys(self) -> bool:
        """Take HAProxy's five or more timers, joined by slashes.

        Connection counts look alike, but small.
        """
        runs: list[list[Column]] = []
        for column in self._columns:
            if column.before != "/" or not runs:
                runs.append([])
            runs[-1].append(column)
        # In HAProxy's own format, two queues follow the counts.
        runs = [run for run, later in pairwise([*runs, []]) if len(run) >= 5 and len(later) != 2]
        runs = [run for run in runs if run[-1].holds("integer")]
        if not runs:
            return False
        run = max(runs, key=lambda run: total(run[-1]))
        if len(run) > 5 and is_part(run[-3], run[-2]):  # the request's time, then the session's
            run = run[:-1]
        names = ("etime", "upstream", "connect", "queue")
        is_usual = len(run) == 5 or is_part(run[-2], run[-1])
        self._roles |= zip(names if is_usual else names[:1], reversed(run), strict=False)
        if servers := [each for each in free(self._columns, self._roles) if each.holds("pair")]:
            self._roles["backend"] = servers[0]
        return True

    def is_traefiks(self) -> bool:
        """Whether the duration is in ms and follows a quoted router and its server's URL."""
        etime = self._roles.get("etime")
        if not etime or etime.written_unit != "ms" or self._at(etime) < 3:
            return False
        count, router, server = self._columns[self._at(etime) - 3 : self._at(etime)]
        return count.holds("integer") and router.is_quoted and server.mostly_holds("path")

    def take_placed(self, expected: Unit | None) -> None:
        """A written unit is the best sign, then a fraction, and last a whole number.

        `expected` is the unit, if the user has named it or the server: then there is one to find.
        """
        bare = [each for each in self._bare() if each.is_duration]
        bare = [each for each in bare if not self._may_be_the_clients(each)]
        size = [self._roles["bytes"]] if "bytes" in self._roles else []
        fractions = [each for each in bare if each.decimals]
        wholes = [each for each in bare if each.holds("integer") and each.is_complete]
        # Timers count in ms, µs or ns. A ratio has fewer decimals, and a latitude has four or five.
        fine = [each for each in fractions if each.decimals >= 3]
        fine = [each for each in fine if each.decimals % 3 == 0] or fine
        etime = self._whole_of([each for each in (*size, *bare) if self.stated_unit(each)])
        if not etime and fine:
            etime = self._in_microseconds(fine, wholes) or self._fraction(fine)
        elif not etime:
            etime = self._whole_number(wholes, size, expected) or self._whole_of(
                [each for each in fractions if is_like_a_timer(each)]
            )
        if etime:
            if etime in size:
                del self._roles["bytes"]
            self._roles["etime"] = etime

    def take_upstream(self, is_nginx: bool) -> None:
        """A proxy's other timers, told apart by size, and the address that they are about."""
        roles, etime = self._roles, self._roles["etime"]
        sockets = [each for each in self._bare() if each.share("socket") > 0.9]
        sockets = [each for each in sockets if not each.mostly_holds("host name")]
        sockets = [each for each in sockets if self._at(each) > self._at(roles["stamp"])]
        timers = [each for each in self._bare() if each.is_duration]
        if is_nginx:
            timers = [each for each in timers if each.decimals == 3]
        else:  # with no back end named, it may be the time to the first byte
            timers = [each for each in timers if sockets and is_part(each, etime)][:1]
        timers.sort(key=total, reverse=True)
        # A timer that is next to nothing is the time to connect.
        if "upstream" not in roles and timers and 10 * total(timers[0]) >= total(etime):
            roles["upstream"] = timers[0]
            if len(timers) == 3:
                roles |= {"header": timers[1], "connect": timers[2]}
            elif len(timers) == 2 and 10 * total(timers[1]) < total(etime):
                roles["connect"] = timers[1]
        if sockets and (timers or "upstream" in roles):
            roles.setdefault("backend", sockets[0])
        if sockets and "upstream" in roles and self._stamps.step_s < 1 and not is_nginx:
            self._take_bytes_sent()

    def _take_bytes_sent(self) -> None:
        """Envoy and Cloud Foundry's router log the bytes received, and then those sent."""
        sizes = [each for each in (self._roles.get("bytes"), *self._bare()) if each]
        sizes = [each for each in sizes if each.holds("integer") and not each.name]
        if len(sizes) > 1 and self._at(sizes[0]) + 1 == self._at(sizes[1]):
            self._roles["bytes"] = sizes[1]

    def _at(self, column: Column) -> int:
        return self._columns.index(column)

    def _bare(self) -> list[Column]:
        return [column for column in free(self._columns, self._roles) if not column.name]

    def _may_be_the_clients(self, column: Column) -> bool:
        """Whether a client may have written the number.

        It can do so in some lines, but not in all.
        """
        if not column.is_quoted:  # or into the user's name, which may have spaces
            client, stamp = self._roles.get("client", column), self._roles["stamp"]
            places = [self._at(each) for each in (client, column, stamp)]
            is_in_every_line = self._is_sole_layout and len(column.present) >= LINES_TO_JUDGE
            is_among_names = stamp.before == " [" and places[0] < places[1] < places[2]
            return is_among_names and not (is_in_every_line and places[1] > places[0] + 2)
        earlier = self._columns[: self._at(column)]
        after_headers = sum(each.is_quoted for each in earlier) >= 3
        is_sole = not any(each.is_duration and each.decimals for each in earlier)
        is_believable = column.holds("number") and (after_headers or len(column.values) > 2)
        return (is_sole and not column.is_complete) or not is_believable

    def _whole_of(self, timers: Sequence[Column]) -> Column | None:
        """The timer of the whole request: it is never missing, and no other timer exceeds it."""
        timers = [each for each in timers if each.is_complete and not has_lists(each)] or timers
        seconds = {each: in_seconds(each, self.stated_unit(each) or "s") for each in timers}

        def excess(column: Column) -> tuple[float, bool]:
            over = [
                (part or 0) - (whole or 0)
                for other in timers
                for part, whole in zip(seconds[other], seconds[column], strict=True)
            ]
            # Being a tick short counts only if it is so on many lines.
            is_often_short = 3 * sum(each > 0 for each in over) > len(column.values)
            return sum(each for each in over if each > _CLOCK_TICK_S + 1e-9), is_often_short

        return min(timers, key=excess, default=None)

    def _fraction(self, fractions: Sequence[Column]) -> Column | None:
        """The largest, unless that is long, no other follows it, and another looks like a timer."""
        whole = self._whole_of(fractions)
        others = [each for each in fractions if each is not whole]
        if not whole or typical(whole) < _LONG_S or any(tracks(each, whole) for each in others):
            return whole
        others = [each for each in others if is_like_a_timer(each)]
        if len(whole.present) < LINES_TO_JUDGE or not (rival := self._whole_of(others)):
            return whole
        rows = zip(rival.numbers, whole.numbers, strict=True)
        is_over = any((ours or 0) > (theirs or 0) + _LONG_S for ours, theirs in rows)
        is_unrelated = is_over or rival.decimals != whole.decimals
        if is_unrelated and not is_like_a_timer(whole):
            return rival
        is_usual_order = self._at(whole) < self._at(rival)
        if not is_unrelated and (is_usual_order or typical(rival) <= _CLOCK_TICK_S):
            return whole  # the other is an upstream's time beside slow clients, or its connecting
        self.doubt = (
            f"{rival.present[0]} or {whole.present[0]} may be the latency: pass --log-format"
        )
        return None

    def _in_microseconds(self, parts: Sequence[Column], wholes: Sequence[Column]) -> Column | None:
        """Varnish logs the time to the first byte in seconds, and the whole request's in µs."""
        scaled = [
            Column([f"{n * 1e6:.0f}" if n is not None else "-" for n in part.numbers])
            for part in parts
            if part.decimals == 6
        ]
        return next((each for each in wholes if any(is_part(it, each) for it in scaled)), None)

    def _whole_number(
        self, wholes: list[Column], size: list[Column], expected: Unit | None
    ) -> Column | None:
        pairs = permutations(wholes, 2)
        twice = [fine for coarse, fine in pairs if any(coarse.numbers) and is_coarser(coarse, fine)]
        wholes = [each for each in wholes if not self._is_something_else(each, wholes)]
        # Of two that are equal, a named server's first is its %D, as in Tomcat's `%D %F`.
        wholes = without_parts(wholes[::-1])[::-1] if expected else without_parts(wholes)
        explaining = [each for each in (*wholes, *size) if self._explains_order(each)]
        if len(explaining) == 1:
            return explaining[0]
        varied = [each for each in wholes if varies(each)] or (wholes if expected else [])
        if len(proven := [each for each in varied if each in twice]) == 1:
            return proven[0]
        varied = [each for each in varied if not repeats(each)] or (varied if expected else [])
        if expected and varied:  # a size, read as milliseconds, is unusually long
            rivals = [each for each in size if each.present and each.is_complete and varies(each)]
            usual = [each for each in varied if is_usual(each, expected)]
            possible = [each for each in usual if expected in possible_units(each, self._stamps)]
            usual = possible or usual
            varied = usual or [each for each in rivals if is_usual(each, expected)] or varied
        if not varied:
            return None
        is_widest = spread(varied[-1]) == max(map(spread, varied))
        if (
            varied[-1] is self._columns[-1]
            and is_widest
            and not any(map(is_like_a_timer, varied[:-1]))
        ):
            return varied[-1]
        # Straight after the size, it may itself be the size, and that field the duration.
        before = self._columns[self._at(varied[0]) - 1]
        if len(varied) == 1 and (expected or before not in size or self._is_the_size(before)):
            return varied[0]
        examples = " or ".join(each.present[0] for each in varied)
        self.doubt = (
            f"a number such as {examples} may be the latency or a size: pass --log-format"
            + ("" if expected else ", or --format with the server's name")
        )
        return None

    def _explains_order(self, column: Column) -> bool:
        units = possible_units(column, self._stamps) if column.present else []
        return any(explains_order(in_seconds(column, unit), self._stamps) for unit in units)

    def _is_the_size(self, column: Column) -> bool:
        """Whether the field is the response size, as answers without a body show."""
        bodiless = without_a_body(column, self._roles["result"])
        return bool(bodiless) and not any(bodiless)

    def _is_something_else(self, column: Column, others: Sequence[Column]) -> bool:
        """The same time in a larger unit, a second status, the bytes with headers, a counter."""
        numbers = [number or 0 for number in column.numbers]
        if any(is_coarser(column, other) for other in others if other is not column):
            return True
        if len(numbers) < LINES_TO_JUDGE:
            return False
        if "result" in self._roles and column.values == self._roles["result"].values:
            return True
        if (size := self._roles.get("bytes")) and adds_headers(column, size, 0):
            return True
        pairs = (pair for other in others for pair in permutations((column, other), 2))
        if any(adds_headers(sent, body, _FEWEST_HEADER_BYTES) for sent, body in pairs):
            return True
        rises = sum(later > earlier for earlier, later in pairwise(numbers))
        return rises >= 0.9 * (len(numbers) - 1) and len(numbers) > 2 * LINES_TO_JUDGE
