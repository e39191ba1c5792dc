import os
import subprocess
import sys

import pytest

from lab.load.generator import Load
from tests.e2e.namespaces import ALONE


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test that is marked `alone` runs in a second pytest, which sees no other process."""
    if not pyfuncitem.get_closest_marker("alone") or os.getpid() == 1:
        return None
    command = [*ALONE, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    done = subprocess.run(command, cwd=pyfuncitem.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return True


@pytest.fixture
def bounded_load():
    """Ends by its count, so that a slow machine makes it longer but no smaller."""
    return Load(seconds=200, rate=500, count=2000)
