"""lagscope against its targets, side by side with mawk, DuckDB, zcat and wc: `python -m bench`."""
