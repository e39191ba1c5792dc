"""Injecting faults into a loaded server, and scoring the verdicts of lagscope on them."""
