"""The web servers' and proxies' formats, as far as a line shows them without a format string."""

from lagscope.parsers.access.declaration import Format, Rule, paths

_REQUEST = r'(?P<request>(?P<kind>[^ "\\]*+){quoted})'
# An optional virtual host, the client or a list of proxies, and a user that may hold spaces.
_WHO_AND_WHEN = (
    r"(?:[^ ]++ )??(?P<client>[^ ,]++)(?:, [^ ,]++)* - (?>(?P<user>.*?) {bracketed_stamp} \")"
)
_STATUS_AND_SIZE = r'" (?P<result>[\d-]{1,3}+) [\d-]++'
_COMMON = _WHO_AND_WHEN + _REQUEST + _STATUS_AND_SIZE
# Jetty and Traefik escape nothing, so the request ends where a status first follows.
_UNESCAPED = _WHO_AND_WHEN + rf'(?>(?P<request>(?P<kind>[^ "]*+).*?){_STATUS_AND_SIZE})'
_SIGNS = (b'] "',)
_ERROR_LOG = r"\d{4}/\d\d/\d\d [\d:]{8} \[\w++\] |/docker-entrypoint|\d\d-[\w-]++\.sh: "
_ERROR_LOG += r"|\[\w{3} \w{3} \d\d [\d:.]++ \d{4}\] \[|AH\d{5}: "

_NO_LATENCY = Rule("result", r'(?:$| (?!"{quoted}$))')
_SECONDS = Rule(
    "result",
    r'(?: "{quoted}" "{quoted}")?(?: "{quoted}"| [^ "]++(?:"{quoted}")?)*? '
    r'(?:(?:rt|request_time|req_time|reqtime)[=:]"?)?(?P<etime>\d++\.\d{3})(?![^ "])',
    unit="s",
    stamps_start=False,
    title="nginx",
    assumption="the first number with three decimals is read as nginx's $request_time; "
    "if it is not, pass --log-format",
)
_LAST_INTEGER = r'(?: ".*")? (?P<etime>\d++)$'
_MICROSECONDS = Rule(
    "result",
    _LAST_INTEGER,
    unit="us",
    stamps_start=True,
    title="Apache httpd",
    assumption="the last number is read as Apache's %D, in microseconds, and the stamp as the "
    "start; otherwise pass --format tomcat9, tomcat10 or jetty, or --log-format",
)


def _plainly(rule: Rule, tail: str) -> Rule:
    """The rule for a combined line without a virtual host, a user or an escape."""
    plain = r'[^"\\]*+'
    pattern = (
        rf'(?P<client>[^ ,]++) - - {{bracketed_stamp}} "(?P<request>(?P<kind>[A-Z]++) {plain})" '
        rf'(?P<result>\d{{3}}) [\d-]++ "{plain}" "{plain}"{tail}'
    )
    return rule._replace(pattern=pattern, is_short_cut=True)


COMBINED = Format(
    "combined",
    "Common or combined log",
    "http",
    signs=_SIGNS,
    prefix=_COMMON,
    rules=(_plainly(_NO_LATENCY, "$"), _SECONDS, _MICROSECONDS, _NO_LATENCY),
    noise=_ERROR_LOG,
    latency_advice="add $request_time to nginx's log_format, or %D to the pattern of Apache, "
    "Tomcat or Jetty",
    words=frozenset(["rt", "uct", "uht", "urt", "request_time", "req_time", "reqtime"]),
)
NGINX = COMBINED._replace(
    name="nginx",
    title="nginx",
    rules=(_plainly(_SECONDS, r" (?:rt=)?(?P<etime>\d++\.\d{3})(?![^ ])"), _SECONDS, _NO_LATENCY),
    unit="s",
    latency_advice="add $request_time to the end of log_format",
)
# A client can put a number into a quoted field, so this fits only a log where every line has one.
NGINX_QUOTED = NGINX._replace(
    signs=(b' "0.',),
    rules=(
        _SECONDS._replace(
            pattern=r' "{quoted}" "{quoted}"(?: .*)? "(?P<etime>\d++\.\d{3})"$',
            assumption="the last field is read as nginx's $request_time; "
            "if it is not, pass --log-format",
        ),
    ),
)
APACHE = COMBINED._replace(
    name="apache",
    title="Apache httpd",
    rules=(_plainly(_MICROSECONDS, r" (?P<etime>\d++)$"), _MICROSECONDS, _NO_LATENCY),
    unit="us",
    stamps_start=True,
    latency_advice="add %D to the end of LogFormat",
)
TOMCAT9 = COMBINED._replace(
    name="tomcat9",
    title="Tomcat 9",
    rules=(
        Rule("result", _LAST_INTEGER),
        Rule("result", r'(?: ".*")? (?P<etime>\d++\.\d++)$', unit="s"),
        _NO_LATENCY,
    ),
    buffer_s=10,
    buffer_advice='set buffered="false" on the AccessLogValve',
    latency_advice="add %D to the end of the AccessLogValve's pattern",
)
TOMCAT10 = TOMCAT9._replace(name="tomcat10", title="Tomcat 10 or later", unit="us")
JETTY = COMBINED._replace(
    name="jetty",
    title="Jetty",
    prefix=_UNESCAPED,
    rules=(
        Rule(
            "result",
            _LAST_INTEGER,
            assumption="the last number is read as milliseconds; for %D pass --etime-unit us",
        ),
        Rule("result", "(?:$| )"),
    ),
    stamps_start=True,
    latency_advice="add %{ms}T to the end of the request log's format",
)
TRAEFIK = Format(
    "traefik",
    "Traefik",
    "http",
    signs=(b"ms\n", b"ms\r"),
    prefix=_UNESCAPED,
    rules=(Rule("result", r' ".* (?P<etime>\d++)ms$'),),
    noise=r'time="|\S++ (?:INF|WRN|ERR|DBG) ',
    stamps_start=True,
    words=frozenset(["ms"]),
)

HAPROXY_SYSLOG = r"(?:{syslog_stamp} (?:[^ ]++ )??[^ ]*?(?:: |haproxy \d++ - - )|<\d++>)?"
_HAPROXY_TIMER = r"[\d-]++/"
HAPROXY = Format(
    "haproxy",
    "HAProxy",
    "http",
    signs=(b"/0 ", b"haproxy["),
    prefix=HAPROXY_SYSLOG + "{client} {bracketed_stamp} [^ ]++",
    rules=(
        Rule(
            "result",
            rf" [^ ]++ {_HAPROXY_TIMER * 4}\+?(?P<etime>\d++) (?P<result>[\d-]++) "
            r'(?:[^"]*+"(?P<request>(?P<kind>[^ "]*+)[^"]*+))?',
        ),
        Rule(  # option tcplog: the session's lifetime, which is no response time
            "result", rf" [^ ]++ {_HAPROXY_TIMER * 2}\+?\d++ \+?\d++ \S\S "
        ),
        Rule("other", r"(?<=:) "),  # a connection that failed before any request
    ),
    noise=r"{syslog_stamp} (?!.*\] \S++ \S++ [\d-]++/)|\[(?:NOTICE|WARNING|ALERT)\]"
    r"|(?:Server|Proxy|backend|Backup Server|Stopping|Pausing) |Health check ",
    stamps_start=True,
    client_has_port=True,
    latency_advice="use option httplog",
    words=frozenset(["haproxy", "NOSRV", "BADREQ"]),
)

ENVOY = Format(
    "envoy",
    "Envoy",
    "http",
    signs=(b'Z] "',),
    prefix="{bracketed_stamp} ",
    rules=(
        Rule(
            "result",
            # Istio puts three more fields after the flags.
            r'"(?P<request>(?P<kind>[^ "]*+) [^ ]++ [^ "]++)" {result} [^ ]++ '
            r'(?:[^ ]++ [^ ]++ "[^"]*+" |"[^"]*+" "[^"]*+" )??\d++ \d++ (?P<etime>[\d-]++) [\d-]++'
            r'(?: "(?P<client>[^", ]*+))?',
        ),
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
    signs=(b'"ts"',),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("ts"),
        "event": paths("msg"),
        "kind": paths("request.method"),
        "result": paths("status"),
        "etime": paths("duration", "latency"),
        "client": paths("request.client_ip", "request.remote_ip", "request.remote_addr"),
        "target": paths("request.uri"),
    },
    rules=(Rule("result", when={"event": ("handled request", "nop"), "kind": ()}),),
    noise=r'\{"level":"\w++","ts":(?!.*"msg":"handled request")',
    unit="s",
    unmarked_nanoseconds=True,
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
        "client": paths("ClientHost", "ClientAddr"),
        "target": paths("RequestPath"),
    },
    rules=(
        Rule("result", when={"start": ()}, stamps_start=True),
        Rule("result", when={"result": ()}),
    ),
    noise=r'\{"level":.*\}$',
    unit="ns",
    latency_advice="keep the field Duration in accessLog.fields",
)

# The first of those that read a sample equally well is taken.
HTTP_FORMATS = (TRAEFIK, NGINX, APACHE, COMBINED, NGINX_QUOTED, HAPROXY, ENVOY, CADDY, TRAEFIK_JSON)
NAMED_ONLY = (TOMCAT9, TOMCAT10, JETTY)  # their lines look like Apache's
