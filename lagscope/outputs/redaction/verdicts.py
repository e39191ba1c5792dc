"""An outlier without the names and values that its verdict quotes."""

from lagscope.collector.session import LEAD_IN_S, LEAD_OUT_S, Session, examine
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier, Verdict
from lagscope.outputs.redaction.observations import Redactor

# A lasting slowdown may be days old, and its verdict rests on how it began.
_LONGEST_JUDGED_S = 600


def judged_again(session: Session, outlier: Outlier, redactor: Redactor) -> Outlier:
    """Judge the outlier again from redacted observations, since a verdict quotes its evidence."""
    window = Window(outlier.start, min(outlier.end + 0.001, outlier.start + _LONGEST_JUDGED_S))
    observations = session.observations(window.widened(LEAD_IN_S, LEAD_OUT_S))
    plan = session.options._replace(window=window)
    server, verdict = redactor.host(outlier.server), outlier.verdict
    found = examine(redactor.observations(observations), plan).outliers()
    for each in found:
        if each.server == server and (each.sign == "shift") == (outlier.sign == "shift"):
            return each._replace(end=max(each.end, outlier.end), ongoing=outlier.ongoing)
    figures = outlier.start, outlier.end, outlier.peak_ms, outlier.stall_ms, outlier.slow_ops
    bare = Verdict(verdict.cause, verdict.confidence, verdict.cause)
    return Outlier(
        server, *figures, bare, sign=outlier.sign, errors=outlier.errors, ongoing=outlier.ongoing
    )
