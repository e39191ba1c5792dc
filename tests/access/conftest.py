import pytest

from tests.access.support import needs_kernel


@pytest.fixture(params=["portable", pytest.param("native", marks=needs_kernel)])
def executor(request, monkeypatch):
    """Runs a test once on each executor."""
    monkeypatch.setenv("LAGSCOPE_PORTABLE", "1" if request.param == "portable" else "0")
