"""A plan as the text that the kernel reads. `native/src/plan.rs` is the other side."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from lagscope.model.observations import SLOWEST_KEPT
from lagscope.parsers.access import plan as limits
from lagscope.parsers.access.declaration import expanded
from lagscope.parsers.access.fields import COUNTED_FIELDS, joined_pattern
from lagscope.parsers.access.plan import ScanPlan
from lagscope.parsers.access.steps import steps_of

_Line = Sequence[str | int | bytes]


def program_of(plan: ScanPlan) -> str:
    """Raises `BeyondKernel` for a format that only the portable executor can run."""
    declared = plan.format
    pattern = f"(?:{expanded(declared.prefix)})$" if declared.keys else joined_pattern(declared)
    return "".join(map(_written, _lines(plan))) + _step_lines(pattern)


@lru_cache(maxsize=64)
def _step_lines(pattern: str) -> str:
    return "".join(_written(["step", *step]) for step in steps_of(pattern))


def _written(line: _Line) -> str:
    return " ".join([_word(word) for word in line]) + "\n"


def _word(word: str | int | bytes) -> str:
    if isinstance(word, int):
        return str(int(word))
    return word if isinstance(word, str) else f"x{word.hex()}"


def _lines(plan: ScanPlan) -> Iterator[_Line]:
    declared, vocabulary = plan.format, plan.vocabulary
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
    yield from (("unit", *item) for item in limits.UNIT_WORDS.items())
    yield ["wanted", *plan.wanted_kinds]
    fractions = declared.hex_fraction, declared.nanosecond_fraction
    yield ["settings", vocabulary.other_outcome, plan.shift_ns, *fractions]
    yield [
        "limits",
        limits.MOST_PENDING_REQUESTS,
        limits.MOST_CONNECTIONS,
        limits.MOST_CLOSED_CONNECTIONS,
        limits.LONGEST_REQUEST_BYTES,
        limits.LONGEST_CONNECT_BYTES,
        limits.MOST_RECENT_STAMPS,
        limits.RECENT_STAMPS_S,
        SLOWEST_KEPT,
    ]
