import pytest

from tests.tui.user import USERS


@pytest.fixture(autouse=True)
def with_colours(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def users_leave():
    yield
    while USERS:
        USERS.pop().leave()
