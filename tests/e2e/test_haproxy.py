import time

from lab.load.clients import clients
from lab.load.generator import Load
from lab.processes import wait_for
from lab.product import RECORDING, ask, outliers, recording
from lab.servers.web import haproxy, nginx

# Far longer than anything that a busy machine does to the other back end by chance.
FROZEN_S = 5
BASELINE_S = 15


def ops_in(folder):
    return {row["server"]: row["ops"] for row in ask("summary", folder / RECORDING)}


def test_a_frozen_back_end_is_an_outlier_there_and_on_the_proxy_only(tmp_path):
    with (
        nginx(tmp_path / "a") as a,
        nginx(tmp_path / "b") as b,
        haproxy(tmp_path / "proxy", {"a": a, "b": b}) as proxy,
    ):
        logs = [f"proxy={proxy.access_log}", f"a={a.access_log}", f"b={b.access_log}"]
        with recording(logs, tmp_path), clients(proxy, Load(seconds=200), tmp_path) as busy:
            time.sleep(BASELINE_S)
            frozen_at = time.time()
            with a.service.frozen():
                time.sleep(FROZEN_S)
            time.sleep(5)
            timings = busy.finish()
            wait_for(lambda: ops_in(tmp_path)["proxy"] >= timings.count, "the last lines")

    middle = frozen_at + FROZEN_S / 2
    hit = [
        outlier.row["server"]
        for outlier in outliers(tmp_path)
        if not outlier.is_shift  # a host that gets busier slows every tier, for a while
        and outlier.start < middle < outlier.end
        and outlier.size_ms > FROZEN_S * 1000 / 2
    ]
    assert sorted(hit) == ["a", "proxy"]
    ops = ops_in(tmp_path)
    assert ops["proxy"] == ops["a"] + ops["b"] == timings.count
