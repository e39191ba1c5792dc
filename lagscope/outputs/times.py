"""Times as they are shown. A zone of None is the local one."""

from datetime import UTC, datetime, tzinfo


def local_time(time: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time, UTC).astimezone(zone)


def iso_second(time: float, zone: tzinfo | None) -> str:
    return local_time(time, zone).isoformat(timespec="seconds")


def iso_millisecond(time: float, zone: tzinfo | None) -> str:
    return local_time(time + 0.0005, zone).isoformat(timespec="milliseconds")


def clock_text(time: float, zone: tzinfo | None, tenths: bool = False) -> str:
    """`05:34:02`, or `05:34:02.5`."""
    text = local_time(time, zone).strftime("%H:%M:%S.%f")
    return text[:10] if tenths else text[:8]
