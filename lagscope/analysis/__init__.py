"""Conclusions drawn from a timeline: figures, stalls, outliers, causes and comparisons."""
