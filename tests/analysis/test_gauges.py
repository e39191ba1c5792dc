import pytest

from lagscope.analysis.figures import Second
from lagscope.analysis.gauges import GAUGES, weather_of
from lagscope.model.outliers import Outlier, Verdict


def second(**figures):
    return Second("", 1_700_000_000, figures)


@pytest.mark.parametrize(
    ("name", "value", "level"),
    [("peak", 0, 0), ("peak", 100, 0.5), ("peak", 1e9, 1), ("cpu", 25, 0.25), ("cpu", 101, 1)],
)
def test_a_needle_follows_its_scale_and_stops_at_the_ends(name, value, level):
    assert GAUGES[name].level(value) == pytest.approx(level)


def test_an_unknown_figure_has_no_level_but_an_idle_second_rests():
    idle = weather_of(second(ops=0)).needles
    assert (idle["peak"].value, idle["peak"].level) == (None, 0)
    assert idle["gc"].level is None
    assert weather_of(second(ops=10)).needles["peak"].level is None


@pytest.mark.parametrize(
    ("figures", "alarm"),
    [
        ({"peak_ms": 499, "gc_pct": 24, "cpu_pct": 100}, False),
        ({"peak_ms": 500}, True),
        ({"gc_pct": 25}, True),
        ({"ops": 0, "stall_ms": 1000}, True),
    ],
)
def test_a_slow_operation_a_long_pause_or_a_stall_raises_the_alarm(figures, alarm):
    assert weather_of(second(**figures)).alarm is alarm


@pytest.mark.parametrize(("latest", "age_s"), [(None, 0), (second(ops=5, peak_ms=900), 6)])
def test_stale_data_is_neither_calm_nor_an_alarm(latest, age_s):
    weather = weather_of(latest, age_s)
    assert weather.stale
    assert not weather.alarm
    assert {needle.level for needle in weather.needles.values()} == {None}


@pytest.mark.parametrize(
    ("figures", "sign", "alarms", "doubt"),
    [
        ({"ops": 50}, None, (), ""),
        ({"ops": 0}, None, (), "nobody was answered"),
        ({"ops": 0}, "stall", ("server stalled",), "nobody was answered"),
        ({"ops": 50, "server_errors": 1}, None, (), "some requests failed"),
        ({"ops": 50, "server_errors": 50}, None, ("server errors",), "some requests failed"),
        ({"ops": 2}, "errors", ("server errors",), "some requests are slow"),
    ],
)
def test_no_answers_and_errors_are_never_calm(figures, sign, alarms, doubt):
    now, verdict = second().epoch, Verdict("unknown", "low", "")
    lasting = Outlier("", now - 9, now - 2, None, None, 0, verdict, sign=sign, ongoing=True)
    over = lasting._replace(sign="stall", ongoing=False)

    weather = weather_of(second(**figures), outliers=[over, lasting] if sign else [over])

    assert (weather.alarms, weather.doubt, weather.calm) == (alarms, doubt, not doubt)
