"""What a field's name says: its role, and perhaps its unit."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from lagscope.parsers.access.declaration import Path, Unit
from lagscope.parsers.access.separated import TIMERS

# Best first, in lower case and without punctuation. Names joined by `|` are equally good.
_ROLES = {
    "stamp": "msec starttime|startedat|start|begintime|requeststart|edgestarttimestamp timestamp "
    "time|timeiso8601|timelocal|ts|datetime|t|asctime endtime|edgeendtimestamp date|eventtime",
    "result": "status|statuscode|responsecode|responsestatus|responsestatuscode|scstatus|"
    "edgeresponsestatus|elbstatuscode|downstreamstatus code|response|st|result",
    "request": "request|requestline|req|firstline message|msg",
    "kind": "method|requestmethod|verb|csmethod|clientrequestmethod",
    "target": "requesturi|originalurl|urloriginal|clientrequesturi uri|path|url|requestpath|"
    "requesturl|urlpath|csuristem|csuri|clientrequestpath|target|urlfull request|req "
    "endpoint|route|label|resourcepath|page",
    "query": "args|querystring|query|csuriquery|urlquery",
    "client": "remoteaddr|remoteaddress|clientip|remoteip|client|clientaddr|clientaddress|cip "
    "remotehost|ip|sourceip|remote|downstreamremoteaddress xforwardedfor|forwardedfor|xff|fwd host",
    "user": "remoteuser|csusername|authuser user|username",
    "host": "vhost|virtualhost|servername|xhostheader|clientrequesthost host|requesthost|authority|"
    "cshost|urldomain",
    "bytes": "bodybytessent|bytessent|sentbytes|bytesread|bytesout|scbytes|responsesize|"
    "responsebytes bytes|size",
    "backend": "upstreamaddr|upstreamaddress|upstreamhost|ua|sentto|serviceaddr|backendaddr|"
    "serverrouted upstream|backend|dyno",
    "etime": "requesttime|requestduration|reqtime|rt|totaltime|totalduration|timetaken|"
    "latenciesrequest|ta|eventduration duration|elapsed|elapsedtime|dur "
    "responsetime|resptime|latency|responselatency|took|service|servetime|timetoserve|"
    "processingtime|processtime|executiontime|exectime|runtime|cost|taken|takentime "
    "time|d|t|total|response|tt",
    "upstream": "upstreamresponsetime|urt|upstreamtime|upstreamservicetime|apptime|latenciesproxy|"
    "upstreamduration|upstreamlatency|targetprocessingtime|originresponseduration|"
    "integrationlatency|tr",
    "connect": "upstreamconnecttime|uct|connect|connecttime|tc",
    "header": "upstreamheadertime|uht",
    "queue": "queuetime|upstreamqueuetime|queueduration|tw",
}
UNIT_WORDS: Mapping[str, Unit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "msecs", "milli", "millis", "millisec", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "usec", "usecs", "micro", "micros", "microsec"), "us"),
    **dict.fromkeys(("microsecs", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nano", "nanos", "nanoseconds"), "ns"),
}
_RANKS = {
    role: {name: rank for rank, equal in enumerate(names.split()) for name in equal.split("|")}
    for role, names in _ROLES.items()
}
_SHORT_FORMS = {
    r"^(?:ups?|backend|origin|proxy)(?=addr|host|res|conn|time|dur|lat)": "upstream",
    r"^server(?=responselatency|conn)": "upstream",
    r"resp(?!onse)|res(?=time)": "response",
    r"conn(?=time)|^dial": "connect",
    r"^req(?=time|t$|dur)": "request",
    r"(?<=request)t$|(?<=response)(?:latency|duration)$": "time",
}
_UNLISTED_RANK = 3
_SHORTENED_RANK = 5  # added where only the end of a nested key is known
_ANY_DURATION = re.compile(r"duration|latency|elapsed|timetaken|(?:request|response)time(?!out)")
# A timer or status with one of these in its name is not that of the whole request.
_PARTS = re.compile(
    r"upstream|origin|backend|target|db|sql|view|cache|redis|connect|queue|tls|ssl|dns|gc|cpu|"
    r"file|session|timeout|uptime|ttl|firstbyte|ttfb|avg|mean|max|min(?!g)|p\d\d"
)


class Named(NamedTuple):
    rank: int  # lower is better
    unit: Unit | None = None


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower().replace("µ", "u"))


def names_the_start(path: Path) -> bool | None:
    """Whether a timestamp's name says that it is the start. False: the end. None: neither."""
    moment = re.search(r"(start|begin)|(?:^|edge)end|finish", plain(path[-1]) if path else "")
    return bool(moment[1]) if moment else None


def names_a_part(path: Path) -> bool:
    """Of a timer: whether it measures something other than the whole request."""
    return bool(_PARTS.search(plain("".join(path))))


@lru_cache(maxsize=4096)
def roles_named(path: Path) -> Mapping[str, Named]:
    """Every role that a field of this name may have. A nested key has several parts."""
    parts = [plain(part) for key in path for part in key.split(".")]
    roles: dict[str, Named] = {}
    for dropped in range(len(parts)):
        if _PARTS.search("".join(parts[:dropped])):
            break
        name = "".join(parts[dropped:])
        for spelling in (name, name.removeprefix("http"), _written_out(name)):
            for role, (rank, unit) in _roles_of(spelling).items():
                roles.setdefault(role, Named(rank + _SHORTENED_RANK * dropped, unit))
    return roles


def _written_out(name: str) -> str:
    for short, word in _SHORT_FORMS.items():
        name = re.sub(short, word, name)
    return name


def _roles_of(name: str) -> dict[str, Named]:
    roles = {role: Named(ranks[name]) for role, ranks in _RANKS.items() if name in ranks}
    name = name.removesuffix("human")
    stems: list[tuple[str, Unit | None]] = [(name, None)]
    for word, unit in sorted(UNIT_WORDS.items(), key=lambda item: -len(item[0])):
        if name.endswith(word):
            stems.append((name.removesuffix(word).removesuffix("in"), unit))
    for stem, unit_named in stems:
        for role in TIMERS:
            if stem in _RANKS[role] and (unit_named is None or len(stem) > 1):
                roles.setdefault(role, Named(_RANKS[role][stem], unit_named))
    if not roles and len(stems) > 1 and not stems[1][0] and name != "s":  # just `ms`
        roles["etime"] = Named(_UNLISTED_RANK, stems[1][1])
    if not roles and _ANY_DURATION.search(name) and not _PARTS.search(name):
        units = [unit for stem, unit in stems if unit and len(name) - len(stem) > 1]
        roles["etime"] = Named(_UNLISTED_RANK, units[0] if units else None)
    return roles
