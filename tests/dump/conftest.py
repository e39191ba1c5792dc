import pytest

from tests.dump.incidents import opendj
from tests.in_process import output


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "logs" / "access"
    path.parent.mkdir()
    path.write_text(opendj())
    return path


@pytest.fixture
def dump(log, tmp_path):
    output("dump", log, "--out", tmp_path / "dump.zip")
    return tmp_path / "dump.zip"
