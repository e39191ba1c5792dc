from array import array
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from lagscope.model.blocks import Block

# Resolve a stamp, ask about an unmatched line, name a text in a table, test a text.
_Callbacks: TypeAlias = tuple[
    Callable[[bytes], int | None] | None,
    Callable[[bytes], tuple[bytes, int] | None] | None,
    Callable[[int, bytes], str | None],
    Callable[[int, bytes], bool] | None,
]
# A `Pick`, with a place in the names for its shape, and escapes as they were logged.
_Pick: TypeAlias = tuple[int, int, int | None, int, int, int, bytes, bytes, bytes, bytes, bytes]
# The columns in their order, the names and the examples.
_Block: TypeAlias = tuple[list[array[int]], list[str], Sequence[_Pick]]
# Blocks, each with the places of the first second wanted and of the one after the last.
_Parts: TypeAlias = list[tuple[Block, int, int]]

def rows(parts: Sequence[object], count: int) -> list[str]: ...

class Kernel:
    def __init__(self, plan: str, floors: Sequence[int], threads: int) -> None: ...
    @property
    def forgotten(self) -> int: ...
    def set_threads(self, threads: int) -> None: ...
    def set_unit(self, unit_ns: int) -> None: ...
    def feed(self, lines: bytes | memoryview, callbacks: _Callbacks, counts: bool) -> None: ...
    def drain(
        self, held_from: int, held_to: int
    ) -> tuple[list[_Block], list[list[tuple[str, str]]]]:
        """The blocks and the folds."""

class Sums:
    def __init__(self, floors: Sequence[int], lane_floors: Sequence[int]) -> None: ...
    def figures(self, parts: _Parts) -> list[array[Any]]: ...
    def breakdown(
        self, parts: _Parts, edges: Sequence[int]
    ) -> tuple[dict[str, array[float]], list[array[float]]]: ...
    def combined(
        self,
        epochs: array[int],
        values: array[Any],
        edges: array[int],
        zeros: list[tuple[int, int]],
        how: str,
        type_code: str,
    ) -> tuple[array[float], array[int]]: ...
    def totals(
        self, parts: _Parts, by: str
    ) -> list[tuple[str, int, int, int, tuple[Any, ...]]]: ...
    def periods(self, parts: _Parts, step_s: int) -> list[tuple[int, str, int, int, int, int]]: ...
    def gaps(self, parts: _Parts, least_ms: float) -> list[tuple[float, float]]: ...
