"""Help with typing a condition."""

from lagscope.model.where import TEXT_FIELDS, condition_for
from lagscope.tui.state.screen_state import State

_USUAL = ("status=5xx", "status=4xx", "etime>100")
_SECONDS_SAMPLED = 60


def condition_words(state: State) -> list[str]:
    """The fields, and then the values that they had around the cursor."""
    around = state.viewport.axis.cell_at(state.viewport.moment).widened(_SECONDS_SAMPLED, 0)
    detail = state.loader.detail(state.server, around)
    tallies = detail.tallies(state.server, around)[-_SECONDS_SAMPLED:] if detail else []
    seen = (
        condition_for(field, str(value))
        for tally in tallies
        for operation in tally.slowest
        for field in ("op", "method", "shape", "client", "user", "backend", "host", "status")
        if (value := getattr(operation, TEXT_FIELDS[field])) is not None
    )
    return [*(f"{field}=" for field in TEXT_FIELDS), *_USUAL, *dict.fromkeys(filter(None, seen))]
