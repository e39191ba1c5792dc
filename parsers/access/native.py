"""The native scanner behind the executor's interface. `native/src/plan.rs` reads its plan."""

import os
from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Literal

from lagscope.model.blocks import Block, CellColumns, LazyOperations, SecondColumns
from lagscope.model.etimes import BUCKET_FLOORS_NS
from lagscope.model.operations import SLOWEST_KEPT, Operation
from lagscope.model.where import TEXT_FIELDS
from lagscope.parsers.access.declaration import expanded
from lagscope.parsers.access.describe import Describer
from lagscope.parsers.access.fields import details_of, joined_pattern, scanned_fields
from lagscope.parsers.access.names import LONGEST_TEXT_BYTES, Names, group_name
from lagscope.parsers.access.plan import (
    LONGEST_REQUEST_BYTES,
    MOST_CELLS,
    MOST_CLOSED_CONNECTIONS,
    MOST_CONNECTIONS,
    MOST_PENDING_REQUESTS,
    MOST_RECENT_STAMPS,
    RECENT_STAMPS_S,
    UNIT_WORDS,
    Fold,
    Pick,
    Resolve,
    ScanPlan,
    Unmatched,
)
from lagscope.parsers.access.shapes import MOST_SEGMENTS_KNOWN, REFUSALS, own_shapes_pattern
from lagscope.parsers.access.vocabulary import LDAP_RESULT_NAMES

_ATTRIBUTES = ("client", "user", "target", "host", "notes")  # found only where they are needed
_OF_WAITS = ("backend", "upstream", "connect", "queue")
_LONGEST_NS = 2**63
_MOST_THREADS = 4  # beyond this, the part that goes in file order is what takes the time
# With fewer bytes than this to a second of the log, its analysis in Python needs a core to itself.
_BYTES_OF_A_QUIET_SECOND = 10_000

_Line = Sequence[str | int | bytes]


def kernel_name() -> Literal["native", "portable"]:
    if os.environ.get("LAGSCOPE_PORTABLE", "") not in ("", "0"):
        return "portable"
    return "native" if _is_built() else "portable"


@cache
def _is_built() -> bool:
    try:
        import_module("lagscope.parsers.access._kernel")
    except ImportError:  # installed without a Rust compiler
        return False
    return True


def usable_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


class NativeExecutor:
    def __init__(self, plan: ScanPlan, describer: Describer, threads: int) -> None:
        """Raises ValueError for a plan that only the portable executor can run."""
        from lagscope.parsers.access._kernel import Kernel

        self._kernel = Kernel(program_of(plan), BUCKET_FLOORS_NS, threads)
        self._threads, self._fed_bytes = threads, 0
        self._plan = plan
        self._describer = describer
        self._names = Names(plan.format)
        self._tested = _tested(plan)

    @property
    def forgotten(self) -> int:
        return self._kernel.forgotten

    def set_unit(self, unit_ns: int) -> None:
        self._kernel.set_unit(unit_ns)

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None:
        self._fed_bytes += len(lines)
        self._kernel.feed(lines, (resolve, unmatched, self._name, self._accepts), True)

    def remember(self, lines: bytes | memoryview) -> None:
        self._kernel.feed(lines, (None, None, self._name, None), False)

    def drain(self, held_from: int, held_to: int) -> tuple[list[Block], list[Fold]]:
        blocks, folds = self._kernel.drain(held_from, held_to)
        drained = [self._block(*each) for each in blocks]
        seconds = sum(len(block.seconds.epoch) for block in drained)
        is_quiet = self._fed_bytes < seconds * _BYTES_OF_A_QUIET_SECOND
        self._kernel.set_threads(self._threads - is_quiet)
        self._fed_bytes = 0
        return drained, [dict(fold) for fold in folds]

    def _block(self, columns: list["array[int]"], names: list[str], picks: Sequence[Any]) -> Block:
        describe, unescaped = self._describer.operation, self._names.unescaped

        def example(at: int) -> Operation:
            pick = picks[at]
            known = names[pick[5]] or None, pick[6], pick[7] or None, *map(unescaped, pick[8:])
            return describe(Pick._make(pick[:5] + known))

        *per_row, buckets, counts, example_shapes, example_etimes_ns = columns
        return Block(
            self._plan.origin,
            SecondColumns._make(per_row[: len(SecondColumns._fields)]),
            CellColumns._make(per_row[len(SecondColumns._fields) :]),
            buckets,
            counts,
            tuple(names),
            LazyOperations(example, range(len(picks))),
            example_shapes,
            example_etimes_ns,
            self._plan.format.queue_outside,
        )

    def _name(self, table: int, text: bytes) -> str | None:
        names = self._names
        if table < 2:
            return names.backend(text) if table else names.subject(text)
        value = names.value(TEXT_FIELDS[self._plan.group_by or "shape"], text)
        return names.capped("group", group_name(value))

    def _accepts(self, test: int, text: bytes) -> bool:
        attribute, where = self._tested[test], self._plan.where
        return not where or where.accepts(attribute, self._names.value(attribute, text))


def _tested(plan: ScanPlan) -> list[str]:
    """The attributes that the scanner has to ask about."""
    return sorted(plan.where.attributes - {"kind", "etime_ns"}) if plan.where else []


def program_of(plan: ScanPlan) -> str:
    return "".join(map(_written, _lines(plan)))


def _written(line: _Line) -> str:
    return " ".join([_word(word) for word in line]) + "\n"


def _word(word: str | int | bytes) -> str:
    if isinstance(word, int):
        return str(int(word))
    return word if isinstance(word, str) else f"x{word.hex()}"


def _lines(plan: ScanPlan) -> Iterator[_Line]:
    declared = plan.format
    asked_for = {*_tested(plan), *([TEXT_FIELDS[plan.group_by]] if plan.group_by else ())}
    if declared.keys and "notes" in asked_for:
        raise ValueError("a JSON record's notes may be a list or an object")
    yield from _format_lines(plan, asked_for)
    yield from _vocabulary_lines(plan)
    yield from _selection_lines(plan)
    flags = {
        "hex_fraction": declared.hex_fraction,
        "nanosecond_fraction": declared.nanosecond_fraction,
        "queue_outside": declared.queue_outside,
        "client_has_port": declared.client_has_port,
        "has_binds": plan.has_binds,
        "learns_ahead": plan.learns_ahead,
        "usual_stamps": any(t in (declared.stamp_layout or "%T") for t in ("%T", "%M:%S", "%s")),
        "wants_path": declared.protocol == "http" and "target" in asked_for,
    }
    yield from (("flag", *item) for item in flags.items())
    yield [
        "timers",
        *(plan.timer_units.get(name, "-") for name in ("upstream", "connect", "queue")),
    ]
    yield [
        "limits",
        MOST_PENDING_REQUESTS,
        MOST_CONNECTIONS,
        MOST_CLOSED_CONNECTIONS,
        LONGEST_REQUEST_BYTES,
        LONGEST_TEXT_BYTES,
        MOST_RECENT_STAMPS,
        RECENT_STAMPS_S,
        SLOWEST_KEPT,
        MOST_CELLS,
        MOST_SEGMENTS_KNOWN,
    ]


def _format_lines(plan: ScanPlan, asked_for: set[str]) -> Iterator[_Line]:
    declared, wanted = plan.format, set(asked_for)
    if any(rule.role == "connect" for rule in declared.rules):
        wanted.add("client")
    if plan.has_binds or "user" in wanted:
        wanted |= {"user", "target"} if declared.keys else {"user"}
    if declared.protocol == "http":
        wanted.discard("target")  # it is the URL, which is found anyway
    found = [*scanned_fields(declared), *(name if name in wanted else "-" for name in _ATTRIBUTES)]
    if plan.only_totals and "backend" not in asked_for:
        found = ["-" if name in _OF_WAITS else name for name in found]
    yield ["names", *found]
    pattern = f"(?:{expanded(declared.prefix)})$" if declared.keys else joined_pattern(declared)
    yield ["pattern", pattern.encode()]
    tested = dict.fromkeys(name for rule in declared.rules for name in rule.when)
    fields = [*found, *(name for name in tested if name not in found)]
    for at, name in enumerate(fields if declared.keys else ()):
        yield ["field", name in declared.keys and found.index("kind") <= at < len(found)]
        for path in declared.keys.get(name, ()):
            yield ["place", *map(str.encode, path)]
    for rule, action in zip(declared.rules, plan.actions, strict=True):
        yield ["action", *action]
        for name, values in rule.when.items():
            yield ["test", fields.index(name), *map(str.encode, values)]
        for name, detail in details_of(declared, rule).items():
            is_for_pairing = rule.role == "result" and name in ("client", "user")
            if name in found and (name != "client" or name in asked_for or not is_for_pairing):
                only_binds = is_for_pairing and name not in asked_for
                yield ["detail", found.index(name), only_binds, expanded(detail).encode()]


def _vocabulary_lines(plan: ScanPlan) -> Iterator[_Line]:
    vocabulary = plan.vocabulary
    yield ["protocol", plan.format.protocol]
    yield ["kinds", *vocabulary.kinds]
    yield from (("kind", *item) for item in vocabulary.spellings.items())
    yield from (("outcome", *item) for item in vocabulary.outcomes.items())
    yield from (("result", *item) for item in LDAP_RESULT_NAMES.items())
    yield from (("unit", *item) for item in UNIT_WORDS.items())
    yield ["refusals", *REFUSALS]
    yield ["settings", vocabulary.other_outcome, plan.shift_ns]


def _selection_lines(plan: ScanPlan) -> Iterator[_Line]:
    def key(attribute: str) -> str | int:
        return _ATTRIBUTES.index(attribute) if attribute in _ATTRIBUTES else attribute

    yield ["wanted", *plan.wanted_kinds]
    yield ["window", *plan.start, *plan.end]
    yield from (("tested", key(attribute)) for attribute in _tested(plan))
    steps = plan.where.etime_steps() if plan.where else ()
    yield from (("etime", *step) for step in steps if step[0] < _LONGEST_NS)
    yield ["step", 3600 if plan.only_totals else 1]
    if plan.group_by:
        yield ["group", key(TEXT_FIELDS[plan.group_by])]
    if plan.shapes:
        yield ["shapes", own_shapes_pattern(plan.shapes).encode(), *map(str.encode, plan.shapes)]
