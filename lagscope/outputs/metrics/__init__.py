"""Prometheus metrics: `totals` counts, `families` names the counts, `exporter` is the sink."""
