"""Prometheus metrics: `totals` counts, `families` names what was counted, `exporter` serves it."""
