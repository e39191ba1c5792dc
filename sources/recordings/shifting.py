"""Moves observations in time, for a host whose clock was wrong."""

from lagscope.model.observations import (
    Coverage,
    HostSample,
    Note,
    Observation,
    ProcessScan,
    SeriesSample,
    Settings,
    Stop,
    Tally,
)


def shifted(seen: Observation, seconds: int) -> Observation:
    match seen:
        case Tally():
            slowest = tuple(each._replace(end=each.end + seconds) for each in seen.slowest)
            first = seen.first and seen.first._replace(end=seen.first.end + seconds)
            return seen._replace(epoch=seen.epoch + seconds, slowest=slowest, first=first)
        case HostSample() | SeriesSample():
            return seen._replace(epoch=seen.epoch + seconds)
        case Stop():
            return seen._replace(end=seen.end + seconds)
        case Coverage() | ProcessScan():
            return seen._replace(start=seen.start + seconds, end=seen.end + seconds)
        case Settings() | Note() if seen.time is not None:
            return seen._replace(time=seen.time + seconds)
    return seen
