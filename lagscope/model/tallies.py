"""Arithmetic on tallies."""

from collections.abc import Iterable
from operator import add

from lagscope.model.etimes import Distribution, merge_tables
from lagscope.model.observations import SLOWEST_KEPT, KindTally, Operation, Tally
from lagscope.model.where import Where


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


def only_kinds(tally: Tally, where: Where) -> Tally | None:
    """What remains of a tally under a condition on the kind of operation."""
    kinds = {name: kind for name, kind in tally.kinds.items() if where.matches_kind(name)}
    if not kinds:
        return None
    slowest = tuple(operation for operation in tally.slowest if operation.kind in kinds)
    first = tally.first if tally.first and tally.first.kind in kinds else None
    return Tally(tally.origin, tally.epoch, kinds, (), slowest, first)
