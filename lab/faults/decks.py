"""Which faults a run has, in what order and at what size."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from random import Random

from lab.faults.resources import RESOURCE_FAULTS
from lab.faults.target import STRENGTHS, Dose, Kind
from lab.faults.waits import REGRESSION, WAIT_FAULTS

KINDS = (*RESOURCE_FAULTS, *WAIT_FAULTS, REGRESSION)
_SHORTEST_S, _LONGEST_S = 0.1, 3
_OVERLAPS_A_ROUND = 2
# Faults that clients always feel even alone, so that both of a pair do some of the harm.
_PAIRED = ("gc", "safepoint", "freeze", "hog", "throttle", "disk", "loss")
_PAIRED_WAITS = ("monitor", "table-lock", "stopped-back-end")

Card = Sequence[tuple[Kind, Dose]]  # faults that overlap
Dealer = Callable[[Sequence[Kind], int, Random], Iterator[Card]]


def one_at_a_time(kinds: Sequence[Kind], rounds: int, chance: Random) -> Iterator[Card]:
    """Each round has every resource fault once. Strengths go round from the middle one."""
    kinds = [kind for kind in kinds if kind in RESOURCE_FAULTS]
    for number in range(rounds):
        for kind in chance.sample(kinds, len(kinds)):
            yield [(kind, Dose((number + 1) % STRENGTHS))]


def two_at_once(kinds: Sequence[Kind], rounds: int, chance: Random) -> Iterator[Card]:
    """Each round has every pair of resource faults with different causes once."""
    pairs = _pairs([kind for kind in kinds if kind.name in _PAIRED])
    for _ in range(rounds):
        for pair in chance.sample(pairs, len(pairs)):
            yield [(kind, Dose(chance.randrange(1, STRENGTHS))) for kind in chance.sample(pair, 2)]


def everything(kinds: Sequence[Kind], rounds: int, chance: Random) -> Iterator[Card]:
    """Each round has every fault once and a few pairs, at any size. A regression comes last."""
    singles = [(kind,) for kind in kinds if kind is not REGRESSION]
    pairs = _pairs([kind for kind in kinds if kind.name in _PAIRED + _PAIRED_WAITS])
    for _ in range(rounds):
        cards = [*singles, *chance.sample(pairs, min(len(pairs), _OVERLAPS_A_ROUND))]
        for card in chance.sample(cards, len(cards)):
            yield [(kind, _any_size(chance)) for kind in card]
    if REGRESSION in kinds:
        yield [(REGRESSION, Dose(0))]


def _pairs(kinds: Sequence[Kind]) -> list[tuple[Kind, ...]]:

    return [(one, other) for one, other in combinations(kinds, 2) if one.cause != other.cause]


def _any_size(chance: Random) -> Dose:
    seconds = _SHORTEST_S * (_LONGEST_S / _SHORTEST_S) ** chance.random()
    return Dose(chance.randrange(STRENGTHS), round(seconds, 3))
