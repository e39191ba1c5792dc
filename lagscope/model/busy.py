"""The level at which a resource counts as busy, for verdicts, load tests and the sampler.

Being busy is not enough to make it a cause: something must also have waited for it.
"""

from lagscope.model.observations import Readings

BUSY: Readings = {
    "cpu_pct": 90,
    "cpu_pressure_pct": 50,
    "disk_util_pct": 70,
    "io_pressure_pct": 20,
    "memory_pressure_pct": 5,
    "direct_reclaim_pages": 1,
    "net_util_pct": 90,
    "server_memory_limit_hits": 1,
    "server_throttled_ms": 50,
}
