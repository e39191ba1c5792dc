import pytest

from lagscope.model.errors import UsageError
from lagscope.model.observations import Operation
from lagscope.model.where import Where

SEARCH = Operation(
    0,
    120_000_000,
    "SEARCH",
    "",
    32,
    client="10.0.0.7",
    target="ou=People,o=x",
    shape="SEARCH (uid=?)",
    user="cn=app,o=x",
    backend="10.1.0.5:389",
    notes="unindexed (A), paged (P)",
)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("op=search", True),
        ("op!=SEARCH", False),
        ("client=10.0.0.7", True),
        ("client=10.0.0.70", False),
        ("client=10.0.0.0/8 and etime>100", True),
        ("client=10.1.0.0/16", False),
        ("etime<=119.9", False),
        ("base=ou=People,*", True),
        ("base~people result=32", True),
        ("shape='(uid=?)'", True),
        ("shape=(?id=?)", False),
        ("conn!=5", False),
        ("shape='SEARCH (uid=?)'", True),
        ("status=3x", True),
        ("status=3xx", False),
        ("status=0,32 op=bind,search", True),
        ("status!=0,32", False),
        ("user=cn=app,o=x", True),
        ("user=cn=app,o=y", False),
        ("backend=10.1.0.5 backend=10.1.0.5:389 backend=10.1.0.0/24", True),
        ("notes=unindexed notes=P", True),
        ("notes=U", False),
        ("host!=a", False),
    ],
)
def test_conditions(text, holds):
    assert Where(text).matches(SEARCH) is holds


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "write it like"),
        ("SEARCH", "write it like"),
        ("colour=red", "use one of"),
        ("etime>fast", "needs a number"),
        ("status=failed", "is no code"),
        ("client>5", "cannot be compared"),
        ("client=10.0.0/99", "not a network"),
    ],
)
def test_a_bad_condition_says_how_to_write_it(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        Where(text)
