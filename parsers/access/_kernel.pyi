from collections.abc import Sequence
from typing import TypeAlias

from lagscope.parsers.access.plan import Pick, Resolve, Unmatched

# Kind, operations, errors, server errors, then an EtimeTable's fields with its arrays as bytes.
_Cell: TypeAlias = tuple[int, int, int, int, bytes, bytes, int, int, int, int]

class Kernel:
    def __init__(self, plan: str, floors: Sequence[int], threads: int) -> None: ...
    @property
    def forgotten(self) -> int: ...
    def set_unit(self, unit_ns: int) -> None: ...
    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None: ...
    def drain(
        self, held_from: int, held_to: int
    ) -> list[tuple[int, list[_Cell], tuple[int, ...], list[Pick], Pick]]: ...
