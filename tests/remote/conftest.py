import shutil
import subprocess

import pytest

from lagscope.sources.remote.hosts import host_named
from lagscope.sources.remote.paths import HOSTS


@pytest.fixture(params=["sh", "busybox"])
def shell(request, tmp_path_factory):
    """A command that gives a shell on this machine: the usual one, or BusyBox's with its tools."""
    if request.param == "sh":
        return ["sh"]
    if not (busybox := shutil.which("busybox")):
        pytest.skip("needs busybox")
    tools = tmp_path_factory.mktemp("busybox")
    subprocess.run([busybox, "--install", "-s", tools], check=True)
    return ["env", f"PATH={tools}", "sh"]


@pytest.fixture
def host(shell):
    yield host_named("far", shell)
    HOSTS.pop("far:").link.close()
