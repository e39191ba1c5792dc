from contextlib import ExitStack, closing

import pytest

from tests.waits.live import Answering


@pytest.fixture
def serve():
    with ExitStack() as started:
        yield lambda *args, **options: started.enter_context(closing(Answering(*args, **options)))
