"""JVM garbage-collection and safepoint logs.

A *reader* per dialect turns lines into records. A *run* follows one JVM from start to exit: its
*merger* decides which records are the stops, so that each counts once, and its *anchor* puts them
on the wall clock. The parser joins these, and starts a new run at each restart.
"""

from lagscope.parsers.gc.parser import GcParser, detect_gc

__all__ = ["GcParser", "detect_gc"]
