import pytest

from tests.in_process import output, refusal, rows
from tests.top.shop import ROUTES, requests, written

SPLIT = ("--split", "2024-03-05T09:02:00Z")


def deployed(path, after):
    return written(path, [*requests(120), *after])


def changed(*arguments):
    table = rows("compare", *arguments, "--by", "shape")
    return {row["key"]: row for row in table if row["verdict"] != "unclear"}


def test_a_split_names_the_shape_that_became_slower_and_no_other(tmp_path):
    after = requests(120, seed=2, routes=ROUTES | {"GET /api/users/?": (60, 80)}, first=120)
    log = deployed(tmp_path / "access.log", after)
    [(key, row)] = changed(log, *SPLIT).items()
    assert (key, row["metric"], row["verdict"]) == ("GET /api/users/?", "p50_ms", "higher")
    assert row["low_pct"] < 300 < row["high_pct"]
    assert row["extra_ms"] == pytest.approx(row["after_ops"] * 63, rel=0.05)
    text = output("compare", log, *SPLIT)
    assert "  GET /api/users/?\n    4.0 times slower: median from 20 ms to 8" in text
    assert "elapsed_s" not in text
    metrics = {row["metric"]: row for row in rows("compare", log, *SPLIT)}
    assert metrics["ops"]["before"] == metrics["ops"]["after"] == 20


@pytest.mark.parametrize("seed", range(2, 7))
def test_the_same_traffic_has_no_change(tmp_path, seed):
    assert changed(deployed(tmp_path / "log", requests(120, seed=seed, first=120)), *SPLIT) == {}


def test_errors_tails_and_shapes_that_come_or_go_are_named(tmp_path):
    def broken(number, each):
        if each.shape == "POST /api/orders" and number % 3 == 0:
            return each._replace(status=500)
        return each._replace(ms=900) if "products" in each.shape and number % 5 == 0 else each

    routes = {shape.replace("health", "status"): usual for shape, usual in ROUTES.items()}
    after = [broken(*each) for each in enumerate(requests(120, seed=2, routes=routes, first=120))]
    table = changed(deployed(tmp_path / "access.log", after), *SPLIT)
    assert {key: (row["metric"], row["verdict"]) for key, row in table.items()} == {
        "GET /products/?": ("p95_ms", "higher"),
        "POST /api/orders": ("error_pct", "higher"),
        "GET /status": ("ops", "new"),
        "GET /health": ("ops", "gone"),
    }


def test_slugs_that_only_one_run_has_folded_are_still_one_shape(tmp_path):
    before = written(tmp_path / "before.log", requests(120))
    after = written(tmp_path / "after.log", requests(2, seed=2))
    assert "GET /products/?" not in [row["key"] for row in rows("top", after)]
    table = rows("compare", before, after, "--by", "shape")
    assert [row["key"] for row in table if "products" in row["key"]] == ["GET /products/?"]


def test_a_split_outside_the_log_is_refused(tmp_path):
    log = written(tmp_path / "access.log", requests(10))
    assert "has no operations" in refusal("compare", log, *SPLIT, "--by", "shape")
    assert "--split soon is not a time" in refusal("compare", log, "--split", "soon")
