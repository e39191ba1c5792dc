"""An outlier is followed from one server into the next."""

import pytest

from lagscope.analysis.tiers import followed
from lagscope.model.observations import Operation
from lagscope.model.outliers import Outlier, Share, Verdict
from lagscope.outputs.verdict import verdict_text


def outlier(server, log_format, cause, start=1000, ms=4000, request=None, confidence="high"):
    shares = (Share(cause, 100),)
    verdict = Verdict(
        cause, confidence, f"{cause} on {server}", (f"{server} saw it.",), shares=shares
    )
    operations = (Operation(start + ms / 1000, ms * 10**6, "GET", "", request=request),)
    return Outlier(
        server,
        start,
        start + ms / 1000,
        ms,
        None,
        9,
        verdict,
        "",
        operations,
        log_format=log_format,
    )


WEB = outlier("web", "nginx", "backend")
APP = outlier("app", "tomcat", "unknown", confidence="low")
DB = outlier("db", "postgresql", "lock", ms=3800)


@pytest.mark.parametrize("order", [(WEB, APP, DB), (DB, WEB, APP)])
def test_the_path_leads_to_the_root(order):
    found = {each.server: each for each in followed(order)}

    web, app = found["web"].verdict, found["app"].verdict
    assert (web.cause, web.backend, web.backend_cause) == ("backend", "db", "lock")
    assert web.headline == "lock on db, on db"
    assert "web > app > db (lock)" in verdict_text(found["web"], None)
    assert "On db: db saw it." in app.evidence
    assert (app.cause, app.confidence, app.shares) == ("backend", "medium", (("backend", 100),))
    assert found["db"] == DB


@pytest.mark.parametrize(
    "pair",
    [
        (WEB, outlier("web2", "nginx", "gc")),
        (outlier("web", "nginx", "gc"), DB),
        (WEB, DB._replace(start=1010, end=1014)),
        (WEB, outlier("db", "postgresql", "lock", ms=200)),
        (outlier("mail", "apache", "unknown", confidence="low"), outlier("app", "tomcat", "gc")),
    ],
    ids=["peers", "own cause", "later", "much shorter", "no link"],
)
def test_a_coincidence_is_not_followed(pair):
    assert followed(pair) == list(pair)


def test_the_same_slow_request_links_two_logs_without_timers():
    web = outlier("web", "apache", "unknown", request="GET /cart/7", confidence="low")
    app = outlier("app", "tomcat", "gc", request="GET /cart/7")

    verdict = followed([web, app])[0].verdict
    assert (verdict.cause, verdict.backend, verdict.backend_cause) == ("backend", "app", "gc")
