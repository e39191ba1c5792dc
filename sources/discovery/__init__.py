"""The directory and web servers that are running, and the logs that they hold open."""

from lagscope.sources.discovery.servers import Discovery, FoundServer, find_servers

__all__ = ["Discovery", "FoundServer", "find_servers"]
