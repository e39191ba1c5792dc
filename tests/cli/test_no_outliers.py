from tests.dump.incidents import opendj
from tests.in_process import command


def test_a_condition_that_hides_every_outlier_is_named_as_the_reason(tmp_path):
    (log := tmp_path / "access").write_text(opendj())
    assert "no outlier" not in command("outliers", log)[2]
    assert "--where; leave it out" in command("outliers", log, "--where", "op=BIND")[2]
