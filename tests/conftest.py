import fcntl
import os
import signal
import time

import pytest


@pytest.fixture(autouse=True, scope="session")
def same_surroundings_everywhere(tmp_path_factory):
    """Neither the developer's zone nor their configuration file may change a result."""
    os.environ["TZ"] = "UTC"
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ.pop("STATE_DIRECTORY", None)
    time.tzset()
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup, which children inherit
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def leased():
    """Takes a lease on a file, so that another process's open() of it blocks, as on hung NFS."""
    descriptors = []

    def lease(path):
        descriptors.append(os.open(path, os.O_RDWR))
        fcntl.fcntl(descriptors[-1], fcntl.F_SETLEASE, fcntl.F_WRLCK)

    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)  # the request to give it up
    yield lease
    for each in descriptors:
        os.close(each)
    signal.signal(signal.SIGIO, handler)
