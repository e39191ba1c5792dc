from lab.scenarios.counting import follow
from lab.servers.ds389 import ds389


def test_following_389ds_counts_what_its_buffer_held_back(tmp_path, bounded_load):
    with ds389(tmp_path / "logs") as server:
        watch, timings = follow(server, bounded_load, tmp_path)

    assert timings.failures == 0
    assert watch.count() == timings.count == bounded_load.count
