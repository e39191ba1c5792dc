"""An outlier without the names and values that its verdict quotes."""

from lagscope.collector.session import LEAD_IN_S, LEAD_OUT_S, Session, examine
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier, Verdict
from lagscope.outputs.redaction.observations import Redactor


def judged_again(session: Session, outlier: Outlier, redactor: Redactor) -> Outlier:
    """From redacted observations, because a verdict's sentences quote what they were made from."""
    window = Window(outlier.start, outlier.end + 0.001)
    observations = session.observations(window.widened(LEAD_IN_S, LEAD_OUT_S))
    plan = session.options._replace(window=window)
    server, verdict = redactor.host(outlier.server), outlier.verdict
    for found in examine(redactor.observations(observations), plan).outliers():
        if found.server == server:
            return found
    figures = outlier.start, outlier.end, outlier.peak_ms, outlier.stall_ms, outlier.slow_ops
    return Outlier(server, *figures, Verdict(verdict.cause, verdict.confidence, verdict.cause))
