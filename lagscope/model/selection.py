"""Applies a condition and a grouping to tallies, as far as their cells allow."""

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Cell, Operation, Tally
from lagscope.model.tallies import cells_of, examples_among, kinds_of

_CELL_FIELDS = frozenset(("kind", "shape", "result", "backend"))
_FIELDS_OF_KEYS = {"op": "kind", "status": "result"}


class Selection:
    def __init__(self, options: ReadOptions) -> None:
        self.where, self.group_by = options.where, options.group_by
        self._key = self.group_by and _FIELDS_OF_KEYS.get(self.group_by, self.group_by)
        tested = self.where.attributes if self.where else frozenset()
        fields = tested | {self._key or "kind"}
        self.tests_cells = bool(tested - {"kind"})
        self.needs_cells = bool(fields - {"kind"})
        self.lacked_cells = False  # some tally did
        self.needs_lines = bool(fields - _CELL_FIELDS)

    def of(self, tally: Tally) -> Tally | None:
        """None if none of its operations meets the condition."""
        self.lacked_cells |= not tally.cells
        if self.where:
            cells = tuple(cell for cell in cells_of(tally) if self._meets(_like(cell)))
            if not cells:
                return None
            tally = Tally(
                tally.origin,
                tally.epoch,
                kinds_of(cells),
                (),
                tuple(filter(self._meets, tally.slowest)),
                tally.first if tally.first and self._meets(tally.first) else None,
                cells if tally.cells else (),
                tuple(filter(self._meets, tally.examples)),
            )
        if not self._key or (self._key == "shape" and tally.cells):
            return tally
        # Old recordings have no shapes, so the kind of operation is used as the shape.
        field = "kind" if self._key == "shape" else self._key
        operations = [
            each._replace(shape=_key_of(each, field)) for each in (*tally.slowest, *tally.examples)
        ]
        return tally._replace(
            slowest=(),
            cells=tuple(cell._replace(shape=_key_of(cell, field)) for cell in cells_of(tally)),
            examples=examples_among(operations),
        )

    def _meets(self, operation: Operation) -> bool:
        return self.where is None or self.where.matches(operation)


def _key_of(counted: Cell | Operation, field: str) -> str | None:
    return None if (key := getattr(counted, field)) is None else str(key)


def _like(cell: Cell) -> Operation:
    return Operation(0, None, cell.kind, "", cell.result, shape=cell.shape, backend=cell.backend)
