"""lagscope lays a server's response times over its JVM pauses and its host's counters.

The commands, output fields and file formats are the public interface. These modules are not.
"""

__version__ = "1.0.0"
