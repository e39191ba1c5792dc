"""The directory servers' formats.

Filters and DNs are logged with their quotes unescaped, so a rule finds a number either before any
client text, or from the right.
"""

from lagscope.parsers.access.declaration import Format, Rule, paths

_NAME_OR_CODE = r'"?(?P<result>\d++|[A-Za-z -]++)'
_LAST_ETIME = r'(?>.* etime=){etime}[^"]*+$'
_LASTING_CONTROL = r"(?:2\.16\.840\.1\.113730\.3\.4\.3|1\.3\.6\.1\.4\.1\.4203\.1\.9\.1\.1)(?!\d)"
_IF_PERSISTENT = rf"(?:.*?{_LASTING_CONTROL}(?P<untimed>))?"

_ASKED = {
    # Parentheses inside values are escaped, so the first that a quote follows ends the filter.
    "filter": r'(?>.*? filter=")(?P<filter>.*?\))"',
    "target": r'.*? (?:base|dn)="(?P<target>.*?)(?<!\\)"(?= \w++=|$)',
}
_BIND = r"[^\]]*+\] BIND "
_BOUND = _BIND + r'.*? (?:dn|authDN)="(?!")'
_USER = "(?P<user>{quoted})"
_QUEUE = r".* qtime=(?P<queue>[\d.]++){unquoted}"
_OPENDJ_ASKED = {**_ASKED, "user": _BOUND + _USER}

OPENDJ = Format(
    "opendj",
    "OpenDJ",
    "ldap",
    signs=(b" msgID=", b"CONNECT conn="),
    prefix="{bracketed_stamp} {kind}",
    rules=(
        Rule("result", " RES conn={conn} op={op}(?>.*? result=){result}" + _LAST_ETIME),
        Rule("request", r' REQ conn={conn} op={op}(?>.*")' + _IF_PERSISTENT, details=_OPENDJ_ASKED),
        Rule(  # OUD's options add fields after etime
            "result", " RES conn={conn} op={op}(?>.*? result=){result}.* etime={etime}{unquoted}"
        ),
        Rule("other", r" (?:RES conn=-|REQ conn=|conn=-)"),  # negative: the server's own work
        Rule("disconnect", r"(?<= DISCONNECT) conn={conn}"),
        Rule("connect", r'(?<= CONNECT) conn={conn} from=(?P<client>[^ "]++)'),
        # OpenDS 1.0 has neither REQ nor RES.
        Rule("result", r" conn={conn} op={op} msgID=\d++ result=" + _NAME_OR_CODE + _LAST_ETIME),
        # The combined format: the request and its result on one line.
        Rule(
            "result",
            rf' conn={{conn}} op={{op}} (?>.*"(?:[^"]*?{_LASTING_CONTROL}(?P<untimed>))?'
            r'[^"]*? result={result}{unquoted})' + _LAST_ETIME,
            details=_ASKED,
        ),
        Rule(
            "result",
            " conn={conn} op={op} (?>.* result=)" + _NAME_OR_CODE + _LAST_ETIME,
            details=_ASKED,
        ),
        Rule("request", r' conn={conn} op={op} .*"', details=_OPENDJ_ASKED),
        Rule("other", r" conn=\d++ op=\d++ msgID=\d++(?: idToAbandon=\d++)?$"),
    ),
    client_has_port=True,
    unmarked_nanoseconds=True,
    details={
        "user": _BOUND + _USER,
        "queue": _QUEUE,
        "notes": r".* (?P<notes>unindexed)(?![^ ]){unquoted}",
    },
)

_OPENDJ_EVENT = ("dj-ldap",)
OPENDJ_JSON = Format(
    "opendj",
    "OpenDJ or PingDS JSON",
    "ldap",
    signs=(b'"DJ-LDAP"',),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("timestamp"),
        "event": paths("eventName"),
        "kind": paths("request.operation"),
        "conn": paths("request.connId"),
        "origin": paths("request.opType"),
        "protocol": paths("request.protocol"),
        "result": paths("response.statusCode"),
        "etime": paths("response.elapsedTime"),
        "unit": paths("response.elapsedTimeUnits"),
        "queue": paths("response.elapsedQueueingTime"),
        "persistent": paths("response.additionalItems.persistent"),
        "notes": paths("response.additionalItems"),
        "client": paths("client.ip"),
        "user": paths("userId"),
        "target": paths("request.dn"),
        "filter": paths("request.filter"),
    },
    rules=(
        Rule("other", when={"kind": ("connect", "disconnect", "tls", "unbind")}),
        Rule("other", when={"origin": ("sync", "internal")}),
        Rule("other", when={"protocol": ("internal",)}),
        Rule("result", when={"event": _OPENDJ_EVENT, "persistent": ()}, untimed=True),
        Rule("result", when={"event": _OPENDJ_EVENT, "etime": ()}),
        Rule("other", when={"event": _OPENDJ_EVENT}),
    ),
)

PINGDIRECTORY = Format(
    "pingdirectory",
    "PingDirectory",
    "ldap",
    signs=(b" resultCode=", b' from="', b" REQUEST "),
    prefix="{bracketed_stamp} {kind} ",
    rules=(
        Rule("other", r'RESULT (?:(?!msgID=)[^ ]++ )*msgID=\d++ origin="(?:internal|replication)'),
        Rule(
            "result",
            r"RESULT (?>.*?conn=){conn} op={op} "
            r'(?:(?:(?!base=|dn=)\w++=(?:"[^"]*+"|[^ "]++) )*?'
            rf'requestControls="[^"]*?{_LASTING_CONTROL}(?P<untimed>))?'
            r"(?>.* resultCode={result}{unquoted})(?>.* etime={etime}{unquoted})",
            details=_ASKED,
        ),
        Rule(
            "request",
            r"(?<!UNBIND )(?<!ABANDON )REQUEST (?>.*?conn=){conn} op={op} ",
            details=_OPENDJ_ASKED,
        ),
        Rule("disconnect", r"(?<= DISCONNECT )(?>.*?conn=){conn}"),
        Rule("connect", r'(?<= CONNECT )(?>.*?conn=){conn} from="(?P<client>[^"]++)'),
        Rule("other", r"RESULT (?>.*?conn=)-"),
        Rule("other", r"(?:REQUEST|FORWARD|ENTRY|REFERENCE|INTERMEDIATE|ASSURANCE)[A-Z-]*+ "),
    ),
    noise=r"\[[^\]]++\] (?:SECURITY-NEG|CLIENT-CERT|ENTRY-REBALANCING|INTERMEDIATE-RESPONSE)|#",
    details={
        "user": rf'(?:{_BOUND}|(?!{_BIND})(?>.*? requesterDN=")){_USER}',
        "client": r'(?>.*? requesterIP=")(?P<client>[^"]++)',
        "queue": _QUEUE,
        "notes": r".* (?P<notes>isIndexed=false|unindexed)(?![^ ]){unquoted}",
    },
    queue_outside=True,
)

PINGDIRECTORY_JSON = Format(
    "pingdirectory",
    "PingDirectory JSON",
    "ldap",
    signs=(b'"messageType"',),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("timestamp"),
        "event": paths("messageType"),
        "kind": paths("operationType"),
        "conn": paths("connectionID"),
        "origin": paths("origin"),
        "result": paths("resultCode"),
        "etime": paths("processingTimeMillis"),
        "queue": paths("workQueueWaitTimeMillis"),
        "indexed": paths("isIndexed"),
        "client": paths("fromAddress", "requesterIP"),
        "user": paths("authenticationDN", "requesterDN"),
        "target": paths("baseDN", "dn"),
        "filter": paths("filter"),
    },
    rules=(
        Rule("other", when={"origin": ("internal", "replication")}),
        Rule("result", when={"event": ("result",)}),
        Rule("connect", when={"event": ("connect",)}),
        Rule("disconnect", when={"event": ("disconnect",)}),
        Rule("other", when={"event": (), "conn": ()}),
    ),
    queue_outside=True,
)

_NETSCAPE_REQUEST = (
    r"(?:SRCH .*+(?:(?<=ions=persistent)(?P<untimed>))?"
    rf'|BIND(?: dn="{_USER})?|MOD|ADD|DEL|CMP|EXT)'
)
_NETSCAPE_CONNECT = r"fd=\d++ slot=\d++ (?:\w++ )?connection from {client}"
_NETSCAPE_BANNER = r"\t"


def _netscape_rules(message: str) -> tuple[Rule, ...]:
    """389-ds and DSEE share an ancestor, and differ in what follows the operation's number."""
    return (
        Rule(
            "result",
            " op={op} " + message + r"RESULT err={result} tag=(?P<kind>\d++)"
            r"(?: nentries=\d++ wtime=(?P<queue>[\d.]++))?(?>.*? etime=){etime}",
            details={
                "user": r'(?>.*? tag=)97 (?>.*? dn=")' + _USER,
                "notes": r'[^"]*? notes=(?P<notes>[A-Z,]++)',
            },
        ),
        Rule("request", " op={op} " + message + _NETSCAPE_REQUEST, details=_ASKED),
        Rule("connect", rf" (?:op=-1 {message})?" + _NETSCAPE_CONNECT),
        Rule("disconnect", rf" op=-?\d++ {message}(?:fd=\d++ )?(?:closed|Disconnect)"),
        Rule("other", rf"Internal|-\d| op=-?\d++ {message}(?!RESULT|msgId)| (?!op=)"),
    )


DS389 = Format(
    "389ds",
    "389 Directory Server",
    "ldap",
    signs=(b"] conn=",),
    prefix=r"{bracketed_stamp} conn=(?P<conn>\d*+)",
    rules=_netscape_rules(""),
    noise=_NETSCAPE_BANNER,
    unit="s",
    nanosecond_fraction=True,
    buffer_s=30,
    buffer_advice="set nsslapd-accesslog-logbuffering: off",
    coarse_advice="add 131072 to nsslapd-accesslog-level",
)

DSEE = DS389._replace(
    name="dsee",
    title="Sun or Oracle DSEE",
    signs=(b" msgId=",),
    client_has_port=True,
    rules=_netscape_rules(r"msgId=-?\d++ - ++"),
    buffer_advice="run dsconf set-log-prop access buffering-enabled:off",
)

_DS389_REQUESTS = ("search", "bind", "modify", "add", "delete", "modrdn", "compare", "extended_op")
DS389_JSON = DS389._replace(
    title="389 Directory Server JSON",
    signs=(b'"local_time"',),
    prefix="{any_stamp}",
    keys={
        "stamp": paths("local_time"),
        "event": paths("operation"),
        "kind": paths("tag"),
        "conn": paths("conn_id"),
        "op": paths("op_id"),
        "internal": paths("internal_op"),
        "persistent": paths("psearch"),
        "result": paths("err"),
        "etime": paths("etime"),
        "queue": paths("wtime"),
        "notes": paths("notes"),
        "client": paths("client_ip"),
        "user": paths("bind_dn"),
        "target": paths("base_dn", "target_dn", "bind_dn"),
        "filter": paths("filter"),
    },
    rules=(
        Rule("other", when={"internal": ("true",)}),
        Rule("result", when={"event": ("result",)}),
        Rule("request", when={"event": ("search",), "persistent": ("true",)}, untimed=True),
        Rule("request", when={"event": _DS389_REQUESTS}),
        Rule("connect", when={"event": ("connection",)}),
        Rule("disconnect", when={"event": ("disconnect",)}),
        Rule("other", when={"event": (), "conn": ()}),
    ),
    noise=r'\{\s*"header"',
)

_DPS_OPERATION = r"OPERATION ++- \w++ ++- conn={conn} op={op} "
DPS = Format(
    "dps",
    "Directory Proxy Server",
    "ldap",
    signs=(b" - INFO ",),
    prefix="{bracketed_stamp} - ",
    rules=(
        Rule("result", _DPS_OPERATION + "{kind} RESPONSE err={result}" + _LAST_ETIME),
        Rule(
            "request",
            _DPS_OPERATION + r'(?:msgid=\d++ )?[A-Z]++ (?!RESPONSE).*"',
            details={**_ASKED, "user": r'(?>.*? op=)\d++ (?:msgid=\d++ )?BIND dn="' + _USER},
        ),
        Rule(
            "forward",
            r"SERVER_OP ++- \w++ ++- conn={conn} op={op} (?>.* s_conn=)(?P<backend>[^ :]++)",
        ),
        Rule("connect", r"CONNECT ++- \w++ ++- conn={conn} client={client}"),
        Rule("disconnect", r"DISCONNECT ++- \w++ ++- conn={conn}"),
        Rule(
            "other", r"[A-Z_]++ ++- \w++ ++- conn=\d++ (?!op=\d++ \w++ RESPONSE)|SERVER_OP|PROFILE"
        ),
    ),
    client_has_port=True,
    buffer_s=2.5,
    assumption="etime is read as milliseconds; with log-etimes-in-seconds, pass --etime-unit s",
)

_OPENLDAP_SYSLOG = Format(
    "openldap",
    "OpenLDAP",
    "ldap",
    signs=(b" ACCEPT from ", b" RESULT tag=", b" RESULT oid=", b" deref=", b"slapd"),
    prefix=r"(?:<\d++>(?:1 )?)?(?P<stamp>[^:]{8,16}+:[\d:]{5}+)(?:\.(?P<fraction>\d++))?"
    r"(?P<zone>[^ ]{0,6}+) [^ ]++ (?:[^ ]++(?<=:) |slapd \d++ - - ++|(?<=: ))",
    rules=(
        Rule(
            "result",
            r"conn={conn} op={op} (?:SEARCH )?RESULT (?:tag=)?(?P<kind>\d++|oid)[^ ]*+ err={result}"
            r"(?: qtime=(?P<queue>[\d.]++) etime={etime})?",
        ),
        Rule(
            "request",
            r"conn={conn} op={op} (?:SRCH base=|(?:MOD|ADD|DEL|MODRDN|CMP) dn=|EXT oid="
            r'|BIND dn="(?P<user>.*)" (?:method=|mech=(?!SIMPLE))[^"]*+$)',
            details=_ASKED,
        ),
        Rule("connect", r"conn={conn} fd=\d++ ACCEPT from (?:IP=|PATH=){client}"),
        Rule("disconnect", r"conn={conn} fd=\d++ closed"),
        Rule("other", r"conn=-?\d++ (?!op=\d++ (?:SEARCH )?RESULT)|slapd st|@\(#\) \$OpenLDAP"),
    ),
    noise=r"{syslog_stamp} (?!.*conn=\d++ op=\d++ (?:SEARCH )?RESULT)|\t",
    unit="s",
    latency_advice="OpenLDAP writes etime from 2.5 on",
)
_OPENLDAP_STDERR = _OPENLDAP_SYSLOG._replace(
    prefix=r"(?P<stamp>[0-9a-f]{8})(?:\.(?P<fraction>[0-9a-f]{1,8}+) [^ ]++)? ",
    noise=r"[0-9a-f]{8}[. ](?!.*conn=\d++ op=\d++ (?:SEARCH )?RESULT)|\t",
    hex_fraction=True,
)

LDAP_FORMATS = (
    OPENDJ,
    OPENDJ_JSON,
    PINGDIRECTORY,
    PINGDIRECTORY_JSON,
    DS389,
    DS389_JSON,
    DSEE,
    DPS,
    _OPENLDAP_SYSLOG,
    _OPENLDAP_STDERR,
)
