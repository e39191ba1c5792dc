"""What each way of splitting a sample hands back, and the settings that they all share."""

from typing import NamedTuple

from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.http_formats import APACHE, COMBINED, NGINX, SERVERS
from lagscope.parsers.access.inference.splitting import CSV_SEPARATORS
from lagscope.parsers.access.inference.timing import Known, Timing
from lagscope.parsers.access.user_format import Settings


class Proposal(NamedTuple):
    timing: Timing
    settings: Settings  # of a declaration; empty if too little was found for one


def general_settings(timing: Timing, separator: str = "") -> Settings:
    stamps = timing.roles["stamp"].stamps
    assert stamps, "the role is only given to a column of stamps"
    # A comma after the seconds starts either their fraction or the next field.
    needs_layout = not stamps.is_usual or separator in CSV_SEPARATORS or ",%f" in stamps.layout
    settings = {
        "unit": timing.unit,
        "units": timing.units,
        "stamp": "start" if timing.stamps_start else "end",
        "time_format": stamps.layout if needs_layout else "",
        "zone": "UTC" if timing.convention.utc else "",
        "separator": separator,
    }
    return {key: value for key, value in settings.items() if value}


def server_of(timing: Timing, known: Known, otherwise: Format) -> Format:
    """The server whose buffering and advice apply."""
    if known.server or timing.convention.server:
        return known.server or SERVERS[timing.convention.server]
    etime = timing.roles.get("etime")
    if otherwise is not COMBINED or etime is None or "unit" in timing.roles:
        return otherwise
    if timing.unit == "s" and etime.decimals == 3 and not etime.written_unit:
        return NGINX
    return APACHE if timing.unit == "us" and timing.stamps_start else otherwise


def named_settings(timing: Timing, known: Known, otherwise: Format, suffix: str = "") -> Settings:
    """`server`, and a `title` where that says more."""
    server = server_of(timing, known, otherwise)
    title = timing.convention.title if not known.server else ""
    title = (title or server.title) + suffix * (bool(title) or server is not otherwise)
    return {"server": server.name} | ({"title": title} if title != server.title else {})
