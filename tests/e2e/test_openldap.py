from lab.scenarios.counting import follow
from lab.servers.openldap import openldap


def test_following_openldap_counts_every_answer_once(tmp_path, bounded_load):
    with openldap(tmp_path / "logs", entries=2000) as server:
        watch, timings = follow(server, bounded_load, tmp_path)

    assert timings.failures == 0
    assert watch.count() == timings.count == bounded_load.count
    assert any(second["peak_ms"] for second in watch.seconds())
