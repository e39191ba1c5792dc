"""The native scanner behind the executor's interface. `native/src/plan.rs` reads its plan."""

import os
from array import array
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Literal

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.model.observations import SLOWEST_KEPT
from lagscope.parsers.access.declaration import expanded
from lagscope.parsers.access.fields import COUNTED_FIELDS, joined_pattern
from lagscope.parsers.access.plan import (
    LONGEST_CONNECT_BYTES,
    LONGEST_REQUEST_BYTES,
    MOST_CLOSED_CONNECTIONS,
    MOST_CONNECTIONS,
    MOST_PENDING_REQUESTS,
    MOST_RECENT_STAMPS,
    RECENT_STAMPS_S,
    UNIT_WORDS,
    KindCounts,
    Resolve,
    ScanPlan,
    Second,
    Unmatched,
)

_MOST_THREADS = 4  # beyond this, the part that goes in file order is what takes the time

_Line = Sequence[str | int | bytes]


def kernel_name() -> Literal["native", "portable"]:
    if os.environ.get("LAGSCOPE_PORTABLE", "") not in ("", "0"):
        return "portable"
    try:
        import_module("lagscope.parsers.access._kernel")
    except ImportError:  # installed without a Rust compiler
        return "portable"
    return "native"


def usable_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


class NativeExecutor:
    def __init__(self, plan: ScanPlan, threads: int) -> None:
        """Raises ValueError for a format that only the portable executor can run."""
        from lagscope.parsers.access._kernel import Kernel

        self._kernel = Kernel(program_of(plan), BUCKET_FLOORS_NS, threads)

    @property
    def forgotten(self) -> int:
        return self._kernel.forgotten

    def set_unit(self, unit_ns: int) -> None:
        self._kernel.set_unit(unit_ns)

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None:
        self._kernel.feed(lines, resolve, unmatched)

    def drain(self, held_from: int, held_to: int) -> list[Second]:
        return [
            (epoch, [_kind_counts(*cell) for cell in cells], slots, slowest, first)
            for epoch, cells, slots, slowest, first in self._kernel.drain(held_from, held_to)
        ]


def _kind_counts(
    kind: int, ops: int, errors: int, server_errors: int, buckets: bytes, counts: bytes, *sums: int
) -> KindCounts:
    etimes = EtimeTable._make((array("H", buckets), array("I", counts), *sums))
    return kind, ops, errors, server_errors, etimes


def program_of(plan: ScanPlan) -> str:
    return "".join(map(_written, _lines(plan)))


def _written(line: _Line) -> str:
    return " ".join([_word(word) for word in line]) + "\n"


def _word(word: str | int | bytes) -> str:
    if isinstance(word, int):
        return str(int(word))
    return word if isinstance(word, str) else f"x{word.hex()}"


def _lines(plan: ScanPlan) -> Iterator[_Line]:
    declared, vocabulary = plan.format, plan.vocabulary
    pattern = f"(?:{expanded(declared.prefix)})$" if declared.keys else joined_pattern(declared)
    yield ["names", *COUNTED_FIELDS]
    yield ["pattern", pattern.encode()]
    tested = (name for rule in declared.rules for name in rule.when)
    fields = list(dict.fromkeys([*COUNTED_FIELDS, *tested]))
    for name in fields if declared.keys else ():
        yield ["field"]
        for path in declared.keys.get(name, ()):
            yield ["place", *map(str.encode, path)]
    for rule, action in zip(declared.rules, plan.actions, strict=True):
        yield ["action", *action]
        for name, values in rule.when.items():
            yield ["test", fields.index(name), *map(str.encode, values)]
    yield from (("kind", *item) for item in vocabulary.spellings.items())
    yield from (("outcome", *item) for item in vocabulary.outcomes.items())
    yield from (("unit", *item) for item in UNIT_WORDS.items())
    yield ["wanted", *plan.wanted_kinds]
    fractions = declared.hex_fraction, declared.nanosecond_fraction
    yield ["settings", vocabulary.other_outcome, plan.shift_ns, *fractions]
    yield [
        "limits",
        MOST_PENDING_REQUESTS,
        MOST_CONNECTIONS,
        MOST_CLOSED_CONNECTIONS,
        LONGEST_REQUEST_BYTES,
        LONGEST_CONNECT_BYTES,
        MOST_RECENT_STAMPS,
        RECENT_STAMPS_S,
        SLOWEST_KEPT,
    ]
