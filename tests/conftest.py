import os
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
