"""What an outlier looked like from outside, in a few words. The verdict says why."""

from lagscope.model.outliers import Outlier
from lagscope.model.text import counted


def what_happened(outlier: Outlier) -> str:
    """`62 slow, GET /api/orders/?`. It may hold log text."""
    errors = counted(outlier.errors, "error") if outlier.errors else ""
    slow = f"{outlier.slow_ops:,} slow" if outlier.slow_ops else ""
    request = outlier.shape or next((each.kind for each in outlier.operations), "")
    parts = {
        "slow": (slow, errors or request),
        "stall": ("no answers", errors or slow),
        "errors": (errors, slow),
        "shift": (f"{request} got slower",),
    }[outlier.sign]
    return ", ".join(filter(None, parts)) or "a pause"
