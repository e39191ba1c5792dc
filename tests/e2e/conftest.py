import pytest

from lab.load.generator import Load


@pytest.fixture
def bounded_load():
    """Ends by its count, so that a slow machine makes it longer but no smaller."""
    return Load(seconds=200, rate=500, count=2000)
