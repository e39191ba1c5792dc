"""The level from which a resource counts as busy, for verdicts, load tests and the sampler alike.

Busy is not yet harmful: a cause also needs something to have waited.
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
