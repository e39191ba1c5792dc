"""Any CSV file with a time column, such as a load generator's own figures."""

from lagscope.parsers.series.parser import SeriesParser, detect_series

__all__ = ["SeriesParser", "detect_series"]
