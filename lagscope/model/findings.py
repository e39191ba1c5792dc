"""What a check comes back with. It is all data: `analysis/wording` makes the sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from lagscope.model.observations import ProcessUse
from lagscope.model.outliers import Cause, Confidence

Span = tuple[float, float]


class Fact:
    """Something that was measured. `name` says what, and picks the sentence for it."""

    def __init__(self, name: str, /, **values: object) -> None:
        self.name = name
        self.values = values


class RuledOut(Fact):
    """A measurement that could have shown a cause, and did not."""

    @property
    def cause(self) -> object:
        return self.values.get("cause", self.name.partition(".")[0])


class NotChecked(Fact):
    """Why nothing can be said of a `subject`."""


@dataclass(frozen=True, eq=False)
class Finding:
    """A cause that explains `seconds` of the time that was lost during `spans`."""

    cause: Cause
    confidence: Confidence
    seconds: float
    spans: Sequence[Span]
    facts: Sequence[Fact]  # the first gives the headline
    culprit: ProcessUse | None = None  # another process, so no other finding brought this about
    exclusive: bool = False  # the server could do nothing else meanwhile
    own_share: float = 0  # this much of it would have been lost whatever else went on
    symptom: bool = False  # it names only the time that nothing else explains
    path: tuple[str, ...] = ()  # the back end that it is about, after those that led there
    backend_cause: Cause | None = None  # what was found inside that back end


Result = Finding | Fact
