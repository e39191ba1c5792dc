"""What changed by shape, or by another key, as rows for programs and as lines for people."""

from collections.abc import Iterator, Sequence

from lagscope.analysis.top_changes import KeyChange
from lagscope.model.inputs import GroupKey
from lagscope.model.observations import Source
from lagscope.model.text import counted, duration_text, printable
from lagscope.outputs.tables import Value, rounded
from lagscope.outputs.terms import key_heading, key_text, terms_for

KEY_CHANGE_COLUMNS = (
    "key",
    "metric",
    "before",
    "after",
    "change_pct",
    "low_pct",
    "high_pct",
    "verdict",
    "before_ops",
    "after_ops",
    "extra_ms",
    "before_run",
    "after_run",
)
_MOST_OF_EACH = 10
_FEWEST_TO_NAME = 10  # a key that is new or gone with fewer operations may just be rare


def key_change_row(change: KeyChange, before_run: str, after_run: str) -> dict[str, Value]:
    def percent(ratio: float | None) -> float | None:
        return None if ratio is None else rounded(100 * (ratio - 1))

    figures = (
        *map(rounded, (change.before, change.after)),
        *map(percent, (change.ratio, change.low_ratio, change.high_ratio)),
    )
    counts = change.before_ops, change.after_ops, rounded(change.extra_ms)
    values = change.key, change.metric, *figures, change.verdict, *counts, before_run, after_run
    return dict(zip(KEY_CHANGE_COLUMNS, values, strict=True))


def key_changes_text(
    changes: Sequence[KeyChange], by: GroupKey, source: Source, limit: int | None
) -> str:
    lines = _lines(changes, by, source, _MOST_OF_EACH if limit is None else limit or len(changes))
    return "".join(printable(line) + "\n" for line in lines)


def _lines(changes: Sequence[KeyChange], by: GroupKey, source: Source, limit: int) -> Iterator[str]:
    named = [
        each
        for each in changes
        if each.verdict != "unclear" and each.before_ops + each.after_ops >= _FEWEST_TO_NAME
    ]
    yield f"By {key_heading(by, source.protocol)}:"
    for change in named[:limit]:
        yield f"  {key_text(change.key, by, source)}"
        yield f"    {_sentence(change, terms_for(source.protocol).request)}"
    if len(named) > limit:
        yield f"  {len(named) - limit:,} more changed; --limit 0 lists them."
    if rest := len(changes) - len(named):
        yield f"  No clear change in {'the other' if named else 'any of the'} {rest:,}."


def _sentence(change: KeyChange, request: str) -> str:
    if change.verdict in ("new", "gone"):
        return f"{change.verdict}: {counted(change.before_ops + change.after_ops, request)}"
    counts = f"({change.before_ops:,} and {counted(change.after_ops, request)})"
    if change.metric == "error_pct":
        how = "more" if change.verdict == "higher" else "fewer"
        return f"{how} errors: from {change.before:.3g}% to {change.after:.3g}% {counts}"
    less, more = sorted((change.before, change.after))
    times = f"{more / less:,.1f} times " if less else ""
    how = "slower" if change.verdict == "higher" else "faster"
    figure = "median" if change.metric == "p50_ms" else "p95"
    span = f"from {duration_text(change.before)} to {duration_text(change.after)}"
    return f"{times}{how}: {figure} {span} {counts}"
