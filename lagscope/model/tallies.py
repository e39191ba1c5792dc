"""Arithmetic on tallies."""

from collections.abc import Iterable
from operator import add

from lagscope.model.etimes import Distribution, merge_tables
from lagscope.model.observations import SLOWEST_KEPT, KindTally, Operation, Tally


def ops_of(tally: Tally) -> int:
    return sum(kind.ops for kind in tally.kinds.values())


def distribution_of(tallies: Iterable[Tally]) -> Distribution:
    return Distribution(kind.etimes for tally in tallies for kind in tally.kinds.values())


def merge_tallies(earlier: Tally, later: Tally) -> Tally:
    """The tally that one pass over both parts of a second would have given."""
    kinds = dict(earlier.kinds)
    for name, kind in later.kinds.items():
        kinds[name] = _merge_kinds(kinds[name], kind) if name in kinds else kind
    slots = tuple(map(add, earlier.slots, later.slots))  # empty if either is
    slowest = sorted(earlier.slowest + later.slowest, key=_etime_ns, reverse=True)
    first = earlier.first or later.first
    return Tally(earlier.origin, earlier.epoch, kinds, slots, tuple(slowest[:SLOWEST_KEPT]), first)


def _merge_kinds(one: KindTally, other: KindTally) -> KindTally:
    return KindTally(
        one.ops + other.ops,
        one.errors + other.errors,
        one.server_errors + other.server_errors,
        merge_tables((one.etimes, other.etimes)),
    )


def _etime_ns(operation: Operation) -> int:
    return operation.etime_ns or 0
