"""Clients that count and time their answers, as the truth to compare lagscope with."""
