"""What is known of each web server and proxy beyond what its lines show.

A server whose line is its administrator's choice has no rules here: they are inferred from the
log, or made from its format string. The others have a fixed line with unnamed timers.
"""

from lagscope.parsers.access.declaration import Format, Rule, paths
from lagscope.parsers.access.template import fixed_words

_ERROR_LOG = r"\d{4}/\d\d/\d\d [\d:]{8} \[\w++\] \d++#|/docker-entrypoint|\d\d-[\w-]++\.sh: "
_ERROR_LOG += r"|\[\w{3} \w{3} \d\d [\d:.]++ \d{4}\] \[|AH\d{5}: "

TEXT = Format("text", "Text access log", "http", (), noise=_ERROR_LOG)
JSON = Format(
    "json",
    "JSON access log",
    "http",
    (),
    latency_advice="add the request's duration, or name its key with --log-format",
)
CSV = Format("csv", "CSV of requests", "http", ())
W3C = Format("w3c", "W3C extended log", "http", (), noise="#", latency_advice="add time-taken")
COMBINED = TEXT._replace(
    name="combined",
    title="Common or combined log",
    latency_advice="add $request_time to nginx's log_format, or %D to the pattern of Apache, "
    "Tomcat or Jetty",
)
NGINX = TEXT._replace(
    name="nginx",
    title="nginx",
    unit="s",
    latency_advice="add $request_time to the end of log_format",
)
APACHE = TEXT._replace(
    name="apache",
    title="Apache httpd",
    unit="us",
    stamps_start=True,
    latency_advice="add %D to the end of LogFormat",
)
TOMCAT9 = TEXT._replace(
    name="tomcat9",
    title="Tomcat 9",
    buffer_s=10,
    buffer_advice='set buffered="false" on the AccessLogValve',
    latency_advice="add %D to the end of the AccessLogValve's pattern",
)
TOMCAT10 = TOMCAT9._replace(name="tomcat10", title="Tomcat 10 or later", unit="us")
JETTY = TEXT._replace(
    name="jetty",
    title="Jetty",
    stamps_start=True,
    latency_advice="add %{ms}T to the end of the request log's format",
    assumption="the whole number is read as milliseconds; for %D pass --etime-unit us",
)
GUNICORN = TEXT._replace(
    name="gunicorn",
    title="gunicorn",
    unit="us",
    noise=r"\[[\d :+-]++\] \[\d++\] \[",
    latency_advice="add %(L)s to the end of --access-logformat",
    assumption="the whole number is read as %(D)s, in microseconds; for %(M)s pass --etime-unit ms",
)

_REQUEST = r'"(?P<request>(?P<kind>[^ "]*+)[^"]*+)'
_BYTES = r"(?P<bytes>[\d-]++)"

# It escapes nothing, so the request ends where a status first follows, and the rest is read from
# the right. A WebSocket has the status 0.
_TRAEFIK_REST = (
    rf' {_BYTES} ".*" \d++ (?:"[^"]*+"|-) (?:"(?:\w++://)?(?P<backend>[^"]*+)"|-) '
    r"(?P<etime>\d++)ms$"
)
TRAEFIK = Format(
    "traefik",
    "Traefik",
    "http",
    signs=(b"ms\n", b"ms\r"),
    prefix=r'{client} - (?>(?P<user>.*?) {bracketed_stamp} ")'
    r'(?>(?P<request>(?P<kind>[^ "]*+).*?)" (?=[\d-]{1,3}+ [\d-]++ "))',
    rules=(
        Rule("result", r"(?P<result>[0-])" + _TRAEFIK_REST, untimed=True),
        Rule("result", "{result}" + _TRAEFIK_REST),
    ),
    noise=r'time="|\S++ (?:INF|WRN|ERR|DBG) ',
    stamps_start=True,
    words=frozenset(["ms"]),
)
TRAEFIK_JSON = Format(
    "traefik",
    "Traefik JSON",
    "http",
    signs=(b'"DownstreamStatus"', b'"StartUTC"', b'"StartLocal"'),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("StartUTC", "StartLocal", "time"),
        "start": paths("StartUTC", "StartLocal"),
        "kind": paths("RequestMethod"),
        "result": paths("DownstreamStatus"),
        "etime": paths("Duration"),
        "upstream": paths("OriginDuration"),
        "backend": paths("ServiceAddr"),
        "bytes": paths("DownstreamContentSize"),
        "client": paths("ClientHost", "ClientAddr"),
        "user": paths("ClientUsername"),
        "host": paths("RequestHost"),
        "target": paths("RequestPath"),
    },
    rules=(
        Rule("result", when={"start": (), "result": ("0",)}, stamps_start=True, untimed=True),
        Rule("result", when={"start": ()}, stamps_start=True),
        Rule("result", when={"result": ("0",)}, untimed=True),
        Rule("result", when={"result": ()}),
    ),
    noise=r'\{"level":.*\}$',
    unit="ns",
    latency_advice="keep the field Duration in accessLog.fields",
)

HAPROXY_SYSLOG = r"(?:{syslog_stamp} (?:[^ ]++ )??[^ ]*?(?:: |haproxy \d++ - - )|<\d++>)?"
_TIMER = r"[\d-]++"
_SERVER = r" (?:[^ /]++/<[A-Z]++>|(?P<backend>[^ ]++)) "
_OUTCOME = rf' (?P<result>[\d-]++) \+?{_BYTES}(?:[^"]*+{_REQUEST})?'
HAPROXY = Format(
    "haproxy",
    "HAProxy",
    "http",
    signs=(b"/0 ", b"haproxy["),
    prefix=HAPROXY_SYSLOG + "{client} {bracketed_stamp} [^ ]++",
    rules=(
        Rule(  # as in nginx, the upstream time includes connecting
            "result",
            rf"{_SERVER}{_TIMER}/(?P<queue>\d++)/(?P<upstream>(?P<connect>\d++)/\d++)/"
            rf"\+?(?P<etime>\d++){_OUTCOME}",
        ),
        Rule(  # connected at once and never answered: all the time went to the server
            "result",
            rf"{_SERVER}\d/(?P<queue>0)/(?P<connect>\d++)/-1/(?P<upstream>(?P<etime>\d++)){_OUTCOME}",
        ),
        Rule(  # never connected
            "result",
            rf"{_SERVER}\d/(?P<queue>0)/-1/-1/(?P<upstream>(?P<connect>(?P<etime>\d++))){_OUTCOME}",
        ),
        Rule(
            "result",
            rf"{_SERVER}{_TIMER}/(?P<queue>{_TIMER})/(?P<connect>{_TIMER})/{_TIMER}/"
            rf"\+?(?P<etime>\d++){_OUTCOME}",
        ),
        Rule(  # option tcplog: the session's lifetime, which is no response time
            "result", rf"{_SERVER}{_TIMER}/{_TIMER}/\+?\d++ \+?\d++ \S\S "
        ),
        Rule("other", r"(?<=:) "),  # a connection that failed before any request
    ),
    noise=r"{syslog_stamp} (?!.* [\d-]++/[\d-]++/\+?[\d-]++[ /])|\[(?:NOTICE|WARNING|ALERT)\]"
    r"|(?:Server|Proxy|backend|Backup Server|Stopping|Pausing) |Health check ",
    stamps_start=True,
    client_has_port=True,
    latency_advice="use option httplog",
    words=frozenset(["haproxy", "NOSRV", "BADREQ"]),
)
HAPROXY_CLF = HAPROXY._replace(  # option httplog clf
    signs=(b'" "" ',),
    prefix=HAPROXY_SYSLOG + "{client} - - {bracketed_stamp} ",
    rules=(
        Rule(
            "result",
            rf'{_REQUEST}" (?P<result>[\d-]++) \+?{_BYTES} "[^"]*+" "[^"]*+" \d++ \d++ "[^"]*+" '
            rf'"[^"]*+" "(?:<[A-Z]++>|(?P<backend>[^"]*+))" {_TIMER} (?P<queue>{_TIMER}) '
            rf"(?P<connect>{_TIMER}) (?P<upstream>{_TIMER}) \+?(?P<etime>\d++) [\w-]{{4}} ",
        ),
    ),
    client_has_port=False,
)

_ENVOY_REST = (
    # Istio puts three more fields after the flags.
    r' {result} [^ ]++ (?:[^ ]++ [^ ]++ "[^"]*+" |"[^"]*+" "[^"]*+" )??\d++ (?P<bytes>\d++) '
    r'(?P<etime>[\d-]++) (?P<upstream>[\d-]++)(?: "(?P<client>[^", ]*+))?'
    # Headers are not escaped, so the last two count only if no header has added a quote.
    r'(?:[^"]*+" "[^"]*+" "[^"]*+" "(?P<host>[^"]*+)" "(?P<backend>[^"]*+)"[^"]*+$)?'
)
ENVOY = Format(
    "envoy",
    "Envoy",
    "http",
    signs=(b'Z] "',),
    prefix="{bracketed_stamp} ",
    rules=(
        Rule("result", '"- - -"' + _ENVOY_REST, untimed=True),  # a TCP session and its lifetime
        Rule("result", r'"(?P<request>(?P<kind>[^ "]*+) [^ ]++ [^ "]++)"' + _ENVOY_REST),
    ),
    noise=r"\[[^\]]++\]\[\d++\]\[|\d{4}-\S++\t",
    stamps_start=True,
    buffer_s=10,
    buffer_advice="lower --file-flush-interval-msec",
)

CADDY = Format(
    "caddy",
    "Caddy",
    "http",
    signs=(b'"handled request"', b'"NOP"'),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("ts", "logged"),
        "event": paths("msg"),
        "kind": paths("request.method"),
        "result": paths("status"),
        "etime": paths("duration", "latency"),
        "bytes": paths("size"),
        "client": paths("request.client_ip", "request.remote_ip", "request.remote_addr"),
        "user": paths("user_id"),
        "host": paths("request.host"),
        "target": paths("request.uri"),
    },
    rules=(Rule("result", when={"event": ("handled request", "nop"), "kind": ()}),),
    noise=r'\{"(?:level":"\w++","ts|logged)":(?!.*"msg":"handled request")',
    unit="s",
    unmarked_nanoseconds=True,
    utc=True,
)

# The three timers add up to the request's. They are -1 where the target never answered.
_ELB_REST = rf" (?P<result>[\d-]++) [\d-]++ \d++ {_BYTES} {_REQUEST}"
_ELB_PEERS = r" [^ ]++ {client} (?P<backend>[^ ]++) "
_ELB_TIMED = rf"{_ELB_PEERS}(?P<etime>[\d.]++ (?P<upstream>[\d.]++) [\d.]++)(?! - ){_ELB_REST}"
_ELB_UNTIMED = rf"{_ELB_PEERS}[\d.-]++ [\d.-]++ [\d.-]++{_ELB_REST}"
_ELB_STAMP = r"(?P<stamp>[\d-]{10}T[\d:]{8})(?:\.(?P<fraction>\d++))?(?P<zone>Z)"
APPLICATION_ELB = Format(
    "elb",
    "AWS Application Load Balancer",
    "http",
    signs=(b"Z app/",),
    prefix=r"(?:(?P<untimed>wss?)|https?|h2|grpcs) " + _ELB_STAMP,
    rules=(Rule("result", _ELB_TIMED), Rule("result", _ELB_UNTIMED)),
    unit="s",
    client_has_port=True,
    words=frozenset(["http", "https", "h2", "grpcs", "ws", "wss"]),
)
CLASSIC_ELB = APPLICATION_ELB._replace(
    title="AWS Classic Load Balancer", signs=(b"Z ",), prefix=_ELB_STAMP, stamps_start=True
)

_SQUID_REST = (
    rf"{{result}} {_BYTES} {{kind}} (?P<target>[^ ]++) (?P<user>[^ ]++) "
    r"[A-Z_]++/(?P<backend>[^ ]++)"
)
SQUID = Format(
    "squid",
    "Squid",
    "http",
    signs=(b" TCP_", b" NONE"),
    prefix=r"(?P<stamp>\d{10})\.(?P<fraction>\d{3}) ++(?P<etime>\d++) {client} [A-Z_]++/",
    rules=(
        Rule(
            "result", r"(?=\d++ \d++ CONNECT )" + _SQUID_REST, untimed=True
        ),  # a tunnel's lifetime
        Rule("result", _SQUID_REST.replace("{kind}", r"(?P<kind>[^ ]++)")),
    ),
)

_UWSGI_REST = r"(?: via [^ ]++)? \([^ ]*+ (?P<result>[\d-]++)\)"
UWSGI = Format(
    "uwsgi",
    "uWSGI",
    "http",
    signs=(b" => generated ",),
    prefix=r"(?:[\w :/.,+-]{8,40}? - )?"  # with --log-date
    r"(?:\{[^}]*+\} )*\[pid: \d++\|app: [\d-]++\|req: [\d/-]++\] (?P<client>[^ ]*+) "
    r"\((?P<user>[^)]*+)\) \{[^}]*+\} \[(?P<stamp>[^\]]++)\] (?P<kind>[^ ]*+) "
    rf"(?P<target>.*) => generated {_BYTES} bytes in (?P<etime>\d++) ",
    rules=(
        Rule("result", "msecs" + _UWSGI_REST),
        Rule("result", "micros" + _UWSGI_REST, unit="us"),
    ),
    noise=r"(?!.*\[pid: )",  # its own messages and the application's share the log
    stamps_start=True,
    stamp_layout="%a %b %e %H:%M:%S %Y",
    words=fixed_words(
        "pid: app: req: vars in bytes generated msecs micros via sendfile HTTP headers switches on "
        "core"
    ),
)

MONGODB = Format(
    "mongodb",
    "MongoDB slow queries",
    "http",
    signs=(b'"$date"',),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("t.$date"),
        "event": paths("msg"),
        "component": paths("c"),
        "kind": paths("attr.type"),
        "etime": paths("attr.durationMillis"),
        "target": paths("attr.ns"),
        "client": paths("attr.remote"),
        "notes": paths("attr.planSummary"),
    },
    rules=(
        Rule("other", when={"component": ("write",)}),  # first: its command has a line as well
        Rule("result", when={"event": ("slow query",)}),
        Rule("other", when={"event": (), "component": ()}),
    ),
)

MONGODB_TEXT = Format(  # before release 4.4
    "mongodb",
    "MongoDB slow queries",
    "http",
    signs=(b" I COMMAND ", b" I  COMMAND ", b" I WRITE ", b" I  WRITE "),
    prefix=r"{any_stamp} [IWEFD]\d? ++",
    rules=(
        Rule("other", "WRITE "),  # first, as above
        Rule(
            "result",
            r"(?:COMMAND|WRITE) ++\[[^\]]*+\] (?P<kind>[a-z]++) (?P<target>[^ ]++) "
            r".* (?P<etime>\d++)ms$",
        ),
        Rule("other", ""),
    ),
    words=fixed_words("I COMMAND WRITE command update remove ms"),
)

# The first of those that read a sample equally well is taken.
HTTP_FORMATS = (
    *(TRAEFIK, TRAEFIK_JSON, HAPROXY, HAPROXY_CLF, ENVOY, CADDY),
    *(APPLICATION_ELB, CLASSIC_ELB, SQUID, UWSGI, MONGODB, MONGODB_TEXT),
)
# By the name that `--format` takes. Each has its lines inferred where no rule above fits them.
SERVERS = {
    server.name: server
    for server in (
        *(TEXT, JSON, CSV, W3C, COMBINED, NGINX, APACHE, TOMCAT9, TOMCAT10, JETTY, GUNICORN),
        *(TRAEFIK, HAPROXY, ENVOY, SQUID, UWSGI),
    )
}
