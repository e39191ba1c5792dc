"""Which outliers a dump's report lists."""

from collections.abc import Sequence

from lagscope.collector.session import Session
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.outputs.redaction.observations import Redactor
from lagscope.outputs.redaction.verdicts import judged_again


def outliers_to_report(
    session: Session, window: Window, in_dump: Sequence[Outlier], redactor: Redactor | None
) -> list[Outlier]:
    """Those of the session that made the dump, if it has been looking for any. Worst first.

    The dump holds only a few minutes to learn from, so by itself it misses a slowdown that began
    before them. `in_dump` are the outliers that it gives by itself.
    """
    snapshot = session.snapshot
    if not (session.options.outliers and snapshot.servers()):
        return list(in_dump)
    found = [each for each in snapshot.outliers() if window.touches(each.start, each.end)]
    if redactor:
        found = [_redacted(session, each, in_dump, redactor) for each in found]
    # A followed log's last seconds may be in the dump before the session has judged them.
    missed = [
        each
        for each in in_dump
        if each.sign in ("errors", "stall") and not any(each.is_same_as(it) for it in found)
    ]
    return sorted([*found, *missed], key=lambda each: (-each.size_ms, each.start))


def _redacted(
    session: Session, outlier: Outlier, in_dump: Sequence[Outlier], redactor: Redactor
) -> Outlier:
    """The dump's own are redacted already, and judging one again takes as long as a replay."""
    renamed = outlier._replace(server=redactor.host(outlier.server))
    for each in in_dump:
        if each.is_same_as(renamed) and each.sign == outlier.sign:
            return each._replace(ongoing=outlier.ongoing)
    return judged_again(session, outlier, redactor)
