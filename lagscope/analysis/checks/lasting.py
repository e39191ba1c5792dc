"""For a lasting slowdown: did a resource become busy when it began, and stay so?"""

from collections.abc import Iterator, Mapping
from math import inf
from statistics import median

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.busy import BUSY
from lagscope.model.findings import Fact, Finding, Result
from lagscope.model.outliers import Cause
from lagscope.model.readings import HOST_READINGS

_READINGS: Mapping[str, Cause] = {
    "memory_pressure_pct": "memory",
    "disk_util_pct": "disk",
    "cpu_pct": "cpu",
    "server_throttled_ms": "cpu",
    "net_util_pct": "network",
}


def check(context: EpisodeContext) -> Iterator[Result]:
    counters = context.counters
    if not counters.samples and (unknown := counters.cannot_tell("CPU, disk, memory")):
        yield unknown
    for name, cause in _READINGS.items():
        values = [sample.means[name] for sample in counters.samples if name in sample.means]
        usual = counters.usual(name)
        if values and usual is not None and median(values) >= max(BUSY[name], 1.5 * usual):
            fact = Fact("lasting", reading=HOST_READINGS[name], now=median(values), usual=usual)
            yield Finding(cause, "medium", inf, [(-inf, inf)], [fact])
