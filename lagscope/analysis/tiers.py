"""Follows an outlier into the next server: from `web=` to `app=` to `db=`.

Servers are taken in the order in which they were named, except that a database is always last.
Servers that write the same kind of log are taken for peers, and never for one another's back end.
"""

from collections.abc import Sequence

from lagscope.analysis import wording
from lagscope.model.outliers import Cause, Outlier, Share
from lagscope.model.spans import overlap

_DATABASES = ("postgresql", "mysql", "mariadb")
# Stamps may be cut to the second, and two hosts' clocks differ a little.
_BLUR_S = 1
_LEAST_SIZE = 0.3  # of the outer outlier's; the rest is queueing in between
_KEPT_AS_CAUSE: tuple[Cause, ...] = ("queue", "restart")


def followed(outliers: Sequence[Outlier]) -> list[Outlier]:
    """Follow each outlier inwards. Tiers are ordered by their first appearance in `outliers`."""
    servers = dict.fromkeys(each.server for each in sorted(outliers, key=_is_database))
    result = list(outliers)
    behind: list[Outlier] = []  # nearest tier first, each already followed to its own root
    for server in reversed(servers) if len(servers) > 1 else ():
        near = _by_minute(behind)
        result = [_followed(each, near) if each.server == server else each for each in result]
        behind = [each for each in result if each.server == server] + behind
    return result


def _by_minute(outliers: Sequence[Outlier]) -> dict[int, list[Outlier]]:
    index: dict[int, list[Outlier]] = {}
    for each in outliers:
        # A lasting slowdown is matched by when it began.
        end = each.start if each.sign == "shift" else each.end
        for minute in range(int(each.start) // 60 - 1, int(end) // 60 + 2):
            index.setdefault(minute, []).append(each)
    return index


def _followed(outer: Outlier, near: dict[int, list[Outlier]]) -> Outlier:
    verdict = outer.verdict
    fitting = [each for each in near.get(int(outer.start) // 60, ()) if _is_behind(each, outer)]
    if not fitting:
        return outer
    inner = max((e for e in fitting if e.server == fitting[0].server), key=lambda e: e.size_ms)
    root = inner.verdict.backend_cause or inner.verdict.cause
    if verdict.backend_cause and root in ("unknown", "request"):
        return outer  # the kernel showed more than that server's log does
    cause: Cause = "request" if verdict.cause == "request" else "backend"
    if root in _KEPT_AS_CAUSE and cause == "backend":
        cause = root
    merged = sum(pct for name, pct in verdict.shares if name in (verdict.cause, cause))
    others = [share for share in verdict.shares if share.cause not in (verdict.cause, cause)]
    # Without a timer or a socket, the two are linked only by their times.
    was_seen = verdict.cause in ("backend", "request", "restart")
    path = (inner.server, *inner.verdict.path)
    verdict = wording.followed(outer, inner)._replace(
        cause=cause,
        confidence=verdict.confidence if was_seen else "medium",
        shares=(Share(cause, merged), *others),
        chain=tuple(dict.fromkeys((cause, "backend", *(verdict.chain if was_seen else ())))),
        backend=path[-1],
        backend_cause=None if root in ("unknown", "backend") else root,
        path=path,
    )
    return outer._replace(verdict=verdict)


def _is_behind(inner: Outlier, outer: Outlier) -> bool:
    if inner.log_format == outer.log_format or _is_database(outer) or not _coincide(inner, outer):
        return False
    verdict = outer.verdict
    if verdict.cause == "backend" or (verdict.cause == "restart" and verdict.backend_cause):
        return True
    requests = {each.request for each in outer.operations} - {None}
    is_linked = _is_database(inner) or any(each.request in requests for each in inner.operations)
    is_open = (
        verdict.cause in ("unknown", "stall", "lock", "queue") and verdict.confidence != "high"
    )
    return is_linked and (is_open or verdict.cause == "request")


def _coincide(inner: Outlier, outer: Outlier) -> bool:
    if "shift" in (inner.sign, outer.sign):
        return inner.sign == outer.sign and abs(inner.start - outer.start) <= 60
    together_s = overlap(outer.start - _BLUR_S, outer.end + _BLUR_S, inner.start, inner.end)
    if outer.sign == "errors":
        return together_s > 0 and (inner.sign == "errors" or inner.verdict.cause == "restart")
    is_large = inner.size_ms >= _LEAST_SIZE * outer.size_ms
    return is_large and together_s >= min(inner.end - inner.start, inner.size_ms / 1000) / 2 > 0


def _is_database(outlier: Outlier) -> bool:
    return outlier.log_format.startswith(_DATABASES)
