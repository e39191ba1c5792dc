"""What a log can and cannot show, learnt from its first results and put into words."""

import re
from collections.abc import Iterable
from itertools import compress

from lagscope.model.etimes import NS_PER_MS, Distribution
from lagscope.model.observations import SLOWEST_KEPT, Block, Source
from lagscope.parsers.access.declaration import Rule
from lagscope.parsers.access.fields import FieldReader
from lagscope.parsers.access.numbers import duration_ns
from lagscope.parsers.access.plan import UNIT_WORDS, Action, ScanPlan
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader

# No operation takes under 2 µs, and no server's typical one takes 20 s.
_NEVER_NANOSECONDS = 2000
_TYPICAL_NANOSECONDS = 20_000
_RESULTS_TO_JUDGE = 200


class UnitJudge:
    """Tells unmarked nanoseconds from a format's usual unit, by the first results' size."""

    def __init__(self, reader: FieldReader, usual_ns: int) -> None:
        self.values: list[int] = []
        self._reader = reader
        self._usual_ns = usual_ns

    def verdict_after(self, lines: Iterable[bytes]) -> int | None:
        """The unit in nanoseconds, as soon as the results so far settle it."""
        for found in map(self._reader.fields, lines):
            if found and (etime := found[1].get("etime", b"")[:18]):
                if not etime.isdigit() or int(etime) < _NEVER_NANOSECONDS:
                    return self._usual_ns
                self.values.append(int(etime))
                if len(self.values) == _RESULTS_TO_JUDGE:
                    return self.verdict()
        return None

    def verdict(self) -> int:
        typical = sorted(self.values)[(len(self.values) - 1) // 2] if self.values else 0
        return 1 if typical >= _TYPICAL_NANOSECONDS else self._usual_ns


def changed_unit(block: Block, unit_ns: int) -> int | None:
    """The first second whose etimes are all far out of scale, as after a change of the setting."""
    peaks, least_ns = block.seconds.peak_ns, _TYPICAL_NANOSECONDS * unit_ns
    is_odd = _NEVER_NANOSECONDS.__gt__ if unit_ns == 1 else least_ns.__le__
    for at in compress(range(len(peaks)), map(is_odd, peaks)):
        etimes = Distribution(cell.etimes for cell in block.cells_in(at))
        all_odd = unit_ns == 1 or etimes.count_from(least_ns / NS_PER_MS) == etimes.timed
        if all_odd and etimes.timed >= SLOWEST_KEPT:
            return block.seconds.epoch[at]
    return None


class Traits:
    def __init__(self, plan: ScanPlan, reader: FieldReader, context: LogContext) -> None:
        self.judged_unit_ns: int | None = None
        self.has_results = False
        self.has_etime = False
        self._plan = plan
        self._reader = reader
        self._context = context
        self._rule = Rule("result")
        self._action = next(action for action in plan.actions if action.role == "result")
        self._unit_ns: int | None = None
        self._etime_decimals = 0
        self._stamp_step_s = 1.0

    def learn(self, line: bytes) -> None:
        """Learn the log's resolution and remarks from a line, until one has had an etime.

        A shipper may write 0.000 as 0, so one whole number does not prove a resolution of seconds.
        """
        is_settled = self.has_etime and self._etime_step_ms(self._action) != 1000
        found = None if is_settled else self._reader.fields(line)
        if not found:
            return
        rule, fields = found
        declared, action = self._plan.format, self._plan.actions[rule]
        digits = len(fields.get("fraction", b""))
        if declared.hex_fraction and digits:
            digits = 6 if digits == 5 else 9
        self._stamp_step_s = 10.0 ** -min(digits, 9)
        if action.role != "result":
            return
        self.has_results = True
        if (etime := fields.get("etime", b""))[:1].isdigit():
            self.has_etime = True
            self._rule, self._action = declared.rules[rule], action
            suffix = etime.lstrip(b"0123456789.")
            written_ns = duration_ns(b"1" + suffix, 0) if suffix.endswith(b"s") else None
            self._unit_ns = written_ns or UNIT_WORDS.get(fields.get("unit", b""))
            fraction = etime.partition(b".")[2]
            self._etime_decimals = min(len(fraction) - len(fraction.lstrip(b"0123456789")), 9)
        elif not self._plan.format.rules[rule].unit:
            self._action = action

    def source(self, stamps: StampReader) -> Source:
        declared, step_ms = self._plan.format, self._etime_step_ms(self._action)
        return Source(
            self._context.origin,
            "access",
            declared.name,
            self._rule.title
            if declared.name == "combined" and self._rule.title
            else declared.title,
            self._context.path,
            assumptions=tuple(filter(None, self._assumptions(stamps))),
            advice=tuple(self._advice(step_ms)),
            protocol=declared.protocol,
            buffer_s=declared.buffer_s,
            etime_step_ms=step_ms,
            stamp_step_s=self._stamp_step_s,
            stamps_start=self._action.stamps_start,
            declaration=declared.declaration,
        )

    def _etime_step_ms(self, action: Action) -> float | None:
        if self.has_results and not self.has_etime:
            return None
        unit_ns = self._unit_ns or self.judged_unit_ns or action.unit_ns
        step_ns: float = max(unit_ns / 10**self._etime_decimals, 1)
        return step_ns / NS_PER_MS

    def _assumptions(self, stamps: StampReader) -> Iterable[str]:
        options = self._context.options
        if not options.etime_unit:
            yield self._plan.format.assumption
            yield self._rule.assumption
        if self.judged_unit_ns == 1:
            yield "etime is read as nanoseconds, from its size; otherwise pass --etime-unit"
        if stamps.lacks_zone and options.log_tz is None and not self._plan.format.utc:
            yield "the stamps name no zone and are read as local time; otherwise pass --log-tz"
        if stamps.lacks_year and options.year is None:
            yield "the stamps have no year, so it is taken from the file's; otherwise pass --year"

    def _advice(self, step_ms: float | None) -> Iterable[str]:
        declared = self._plan.format
        if step_ms is None:
            remedy = declared.latency_advice or "add the response time to the log's format"
            is_from_a_string = not (declared.prefix or declared.declaration)
            if (
                declared.protocol == "http"
                and not is_from_a_string
                and not re.search("--|: ", remedy)
            ):
                remedy += "; if it is there already, pass --log-format"
            yield f"no latency was found, so only throughput is shown: {remedy}"
        elif step_ms >= 1000 and self.has_etime:
            remedy = declared.coarse_advice or "log it in a finer unit"
            yield f"etime is in whole seconds, so nearly all read 0: {remedy}"
        if declared.buffer_advice:
            yield (
                f"by default the server holds lines back for up to {declared.buffer_s:g} s: "
                f"to see them at once, {declared.buffer_advice}"
            )
