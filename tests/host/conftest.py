import pytest

from tests.host.made_up import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def log(machine):
    return machine.write("var/log/access.log", "")
