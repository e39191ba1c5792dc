"""Conventions of the loggers that can be recognised by their field names."""

from collections.abc import Sequence
from typing import NamedTuple

from lagscope.parsers.access.declaration import Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.names import plain


class Convention(NamedTuple):
    title: str = ""
    signs: str = ""  # plain names that are all present; `|` between alternatives
    units: tuple[Unit, ...] = ()  # of its duration; several, where releases differ
    stamps_start: bool | None = None
    server: str = ""  # the name that --format takes
    utc: bool = False


HAPROXY = Convention("HAProxy", "", ("ms",), True, "haproxy")
TRAEFIK = Convention("Traefik", "", ("ms",), True, "traefik")
_LOG_ENTRY = "insertid|logname|resourcetype|receivetimestamp|jsonpayloadtype|"
_LOG_ENTRY += "jsonpayloadstatusdetails"
_CONVENTIONS = (
    Convention("Envoy", "responseflags|upstreamcluster", ("ms",), True, "envoy"),
    Convention("Cloud Foundry router", "goroutertime|vcaprequestid", ("s",), True),
    Convention("Google Cloud", f"httprequestlatency {_LOG_ENTRY}", (), True),
    Convention("Kong", "latencieskong", ("ms",)),
    Convention("Cloudflare", "edgestarttimestamp|edgeendtimestamp"),
    Convention("CloudFront", "xedgelocation", ("s",), False, "w3c", utc=True),
    Convention("JMeter", "timestamp elapsed label|threadname|responsemessage", ("ms",), True),
    Convention("Tomcat", "elapsedtime time statuscode", ("ms", "us"), False, "tomcat10"),
    Convention("Rails", "controller action", ("ms",), False),
    Convention("Serilog", "mt|messagetemplate|sourcecontext", ("ms",), False),
    Convention("pino", "responsetime resstatuscode", ("ms",), False),
    Convention("OpenTelemetry spans", "spandurationns"),
    Convention("Heroku router", "dyno service", (), False),
)
# Names that carry their unit by custom, unless the values say otherwise.
_NGINX_NAMES = ("requesttime", "reqtime", "rt", "upstreamresponsetime", "urt", "apptime")


def convention_of(columns: Sequence[Column]) -> Convention:
    names = {plain(column.label) for column in columns}
    for known in _CONVENTIONS:
        if all(names.intersection(sign.split("|")) for sign in known.signs.split()):
            return known
    return Convention()


def customary_unit(column: Column) -> Unit | None:
    name = plain(column.label)
    if name.endswith("eventduration"):  # Elastic Common Schema
        return "ns"
    has_fraction = 0 < column.decimals <= 3 or not any(column.sorted_numbers)
    return "s" if name.endswith(_NGINX_NAMES) and has_fraction else None


def is_from_go(columns: Sequence[Column]) -> bool:
    """slog, logrus and zap all write these two."""
    return {"level", "msg"} <= {column.label for column in columns}
