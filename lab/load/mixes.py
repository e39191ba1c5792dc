"""What the clients ask for: each kind of request, and its share of the traffic."""

from collections.abc import Mapping

Mix = Mapping[str, float]

UNIFORM: Mix = {"read": 0.9, "write": 0.1}
READS: Mix = {"read": 1}
SCANS: Mix = {"scan": 1}

# `find` and `find-slowly` look the same in the log: one shape with two speeds, like a cache miss.
# `report` is heavy by nature, and comes about every 20 s at the protocol's usual rate.
_MIXED: Mapping[str, Mix] = {
    "ldap": {
        "read": 0.69,
        "write": 0.1,
        "find": 0.2,
        "find-slowly": 0.003,
        "list": 0.005,
        "report": 0.000125,
    },
    "http": {
        "health": 0.05,
        "read": 0.45,
        "write": 0.1,
        "find": 0.28,
        "find-slowly": 0.015,
        "list": 0.1,
        "report": 0.002,
    },
}


def mixed(protocol: str) -> Mix:
    """Quick, slow, two-speed and rare heavy requests."""
    return _MIXED[protocol]
