"""A server's own format string, in each server's dialect."""

import re
from collections.abc import Callable, Iterator

from lagscope.model.errors import UsageError
from lagscope.parsers.access import http_formats as servers
from lagscope.parsers.access.declaration import Format, Rule, Unit
from lagscope.parsers.access.template import (
    ANY_STAMP,
    BRACKETED_STAMP,
    NUMBER,
    SKIPPED_NUMBER,
    STATUS,
    TEXT,
    Field,
    Piece,
    etime,
    templated,
)

_CLIENT = Field("client", '[^ "]*?', rank=1)
_FORWARDED_FOR, _USER, _KIND = Field("client"), Field("user"), Field("kind")
_REQUEST, _TARGET, _QUERY = Field("request"), Field("target"), Field("query")
_HOST, _BYTES = Field("host"), Field("bytes", NUMBER)
_UPSTREAM_TIMES = r"[\d.-]*+(?>(?:(?:, | : )[\d.-]++)*)"


def _numbers(names: str) -> dict[str, Field]:
    return dict.fromkeys(names.split(), SKIPPED_NUMBER)


_NGINX = {
    "remote_addr": _CLIENT,
    "http_x_forwarded_for": _FORWARDED_FOR,
    "remote_user": _USER,
    "time_local": ANY_STAMP,
    "time_iso8601": ANY_STAMP,
    "msec": ANY_STAMP._replace(rank=1),
    "request": _REQUEST,
    "request_method": _KIND,
    "request_uri": Field("target", rank=1),
    "uri": _TARGET,
    "args": _QUERY,
    "query_string": _QUERY,
    "status": STATUS,
    "request_time": etime("s", rank=1),
    "upstream_response_time": Field("upstream", _UPSTREAM_TIMES, "s"),
    "upstream_connect_time": Field("connect", _UPSTREAM_TIMES, "s"),
    "upstream_header_time": Field("header", _UPSTREAM_TIMES, "s"),
    "upstream_queue_time": Field("queue", _UPSTREAM_TIMES, "s"),
    "upstream_status": Field(pattern=_UPSTREAM_TIMES),
    "upstream_response_length": Field(pattern=_UPSTREAM_TIMES),
    "upstream_addr": Field("backend", r'[^ ",]*+(?>(?:(?:, | : )[^ ",]++)*)'),
    "host": _HOST._replace(rank=1),
    "server_name": _HOST,
    "http_host": _HOST,
    "body_bytes_sent": _BYTES._replace(rank=1),
    "bytes_sent": _BYTES,
    **_numbers("request_length connection connection_requests pid"),
    **_numbers("server_port remote_port gzip_ratio"),
}
_APACHE = {
    "h": _CLIENT,
    "a": _CLIENT,
    "u": _USER,
    "r": _REQUEST,
    "m": _KIND,
    "U": Field("target", r'[^ "?]*+'),
    "q": _QUERY,
    "s": STATUS,
    "v": _HOST,
    "V": _HOST,
    **dict.fromkeys("bBO", _BYTES),
    **_numbers("p k P"),
}
_GUNICORN = {
    **{letter: _APACHE[letter] for letter in "hurmUqsbB"},
    "t": BRACKETED_STAMP,
    "T": etime("s"),
    "M": etime("ms", rank=1),
    "D": etime("us", rank=2),
    "L": etime("s", rank=2),
    "{x-forwarded-for}i": _FORWARDED_FOR,
    "{host}i": _HOST,
}
_TIME_UNITS: dict[str, Unit] = {"s": "s", "fracsec": "s", "ms": "ms", "us": "us", "ns": "ns"}
_FINENESS = ("s", "ms", "us", "ns")
_EPOCH_LAYOUTS = {"sec": "%s", "msec": "%s%f", "usec": "%s%f", "msec_frac": "%f", "usec_frac": "%f"}
_JAVA_LETTERS = {"d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_JAVA_LETTERS |= {"Z": "%z", "X": "%z", "z": "%Z", "E": "%a"}
_HAPROXY = {
    "ci": _CLIENT,
    **dict.fromkeys(("t", "T", "Tl"), ANY_STAMP),
    "tr": ANY_STAMP._replace(rank=2),
    "trg": ANY_STAMP._replace(rank=1),
    "trl": ANY_STAMP._replace(rank=1),
    "Ts": Field("stamp", layout="%s"),
    "ms": Field("stamp", layout="%f"),
    "r": _REQUEST,
    "HM": _KIND,
    "HU": Field("target", rank=1),
    "HP": Field("target", r'[^ "?]*+'),
    "HQ": _QUERY,
    "ST": STATUS,
    "Ta": etime("ms", rank=3),
    "Tu": etime("ms", rank=2),
    "Tt": etime("ms", rank=1),
    "Tr": Field("upstream", NUMBER, "ms"),
    "Tc": Field("connect", NUMBER, "ms"),
    "Tw": Field("queue", NUMBER, "ms"),
    "s": Field("backend"),
    "B": _BYTES,
    **_numbers("cp U TR Tq Th Ti Td ac fc bc sc rc sq bq"),
}
# These mark when the connection was accepted or fell idle, and %Tt counts from there. %Ta counts
# from the request's first byte, which may be any time later.
_HAPROXY_ACCEPT_STAMPS = {"t", "T", "Tl", "Ts"}
_HAPROXY_REQUEST_STAMPS = {"tr", "trg", "trl"}
_FROM_ACCEPT = (
    "the stamp is when the connection was accepted or fell idle, so a request on one that is kept "
    "alive is placed too early: log %tr instead"
)
_CAPTURES = r"(?>(?: \{[^}]*+\})*)(?: $)?"
_QUOTED_CAPTURES = r'(?: "[^"]*+"| \{[^}]*+\}| -| )*?'
_TEXT = r'(?>(?<=")[^"]*+|[^ "]*+)'  # in quotes or not
_ENVOY = {
    "START_TIME": ANY_STAMP,
    "REQ(:METHOD)": _KIND,
    "REQ(:PATH)": _TARGET,
    "REQ(X-ENVOY-ORIGINAL-PATH?:PATH)": _TARGET,
    "REQ(X-FORWARDED-FOR)": _FORWARDED_FOR,
    "DOWNSTREAM_REMOTE_ADDRESS": _CLIENT,
    "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT": _CLIENT,
    "RESPONSE_CODE": STATUS,
    "DURATION": etime("ms"),
    "RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)": Field("upstream", NUMBER, "ms"),
    "UPSTREAM_HOST": Field("backend"),
    "REQ(:AUTHORITY)": _HOST,
    "BYTES_SENT": _BYTES,
    "BYTES_RECEIVED": SKIPPED_NUMBER,
}
_COMMON = '%h %l %u %t "%r" %>s %b'
_NICKNAMES = {"common": _COMMON, "combined": _COMMON + ' "%{Referer}i" "%{User-Agent}i"'}


def format_from_string(text: str, name: str | None) -> Format:
    """The format for `--log-format`, in the dialect of `--format` or the one it looks like."""
    text = _NICKNAMES.get(text, _without_configuration(text))
    if name is None or name in ("json", "combined", "text"):
        name = _dialect_of(text)
    if name not in _DIALECTS:
        raise UsageError(
            f"--log-format cannot be used with --format {name}: "
            f"it is for {', '.join(sorted(_DIALECTS))}"
        )
    base, pieces_of = _DIALECTS[name]
    escapes = name not in ("jetty", "envoy") or text.startswith("{")
    declared = templated(base, pieces_of(text, name), "--log-format", escapes)
    if base is servers.HAPROXY:
        return _from_haproxy(declared, set(re.findall(r"%(?:\{[^}]*\})?(\w+)", text)))
    if base is servers.ENVOY:
        return _without_tcp_sessions(declared)
    return declared._replace(assumption="")


def _from_haproxy(declared: Format, variables: set[str]) -> Format:
    declared = declared._replace(prefix=servers.HAPROXY_SYSLOG)
    if variables & _HAPROXY_REQUEST_STAMPS or not variables & _HAPROXY_ACCEPT_STAMPS:
        return declared
    is_from_accept = "Tt" in variables and not variables & {"Ta", "Tu"}
    return declared if is_from_accept else declared._replace(assumption=_FROM_ACCEPT)


def _without_tcp_sessions(declared: Format) -> Format:
    """Envoy logs them with a dash for the method, and their lifetime as the duration."""
    [rule] = declared.rules
    session = rule.pattern.replace("(?P<kind>", "(?=-|null)(?P<kind>")
    if session == rule.pattern:
        return declared
    return declared._replace(rules=(Rule("result", session, untimed=True), rule))


def _without_configuration(text: str) -> str:
    """The string alone, if it was pasted with the directive and quotes around it."""
    text = text.strip("\r\n")
    if re.match(r"\s*log_format\s", text):
        quoted = re.findall(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""", text)
        text = "".join(single or double for single, double in quoted)
    elif directive := re.match(r'\s*(?:LogFormat|log-format)\s+"(.*)"', text):
        text = directive[1]
    elif setting := re.match(r"""\s*access_log_format\s*=\s*(['"])(.*)\1""", text):
        text = setting[2]
    for written, meant in (('\\"', '"'), ("&quot;", '"'), ("\\t", "\t"), ("\\ ", " ")):
        text = text.replace(written, meant)
    return text.removesuffix("\\n")


def _dialect_of(text: str) -> str:
    if re.search(r"\$\{?[a-z]", text):
        return "nginx"
    if re.search(r"%\([^)]+\)s", text):
        return "gunicorn"
    if "%START_TIME" in text:
        return "envoy"
    return "haproxy" if re.search(r"%(?:ci|Ta|Tt|ST|tr)\b|%\{[+-][QEX]", text) else "apache"


def _split(text: str, directive: str) -> Iterator[str | re.Match[str]]:
    position = 0
    for match in re.finditer(directive, text):
        yield text[position : match.start()]
        yield match
        position = match.end()
    yield text[position:]


def _nginx_pieces(text: str, _: str) -> Iterator[Piece]:
    for part in _split(text, r"\$(?:\{(\w+)\}|(\w+))"):
        yield part if isinstance(part, str) else _NGINX.get(part[1] or part[2], TEXT)


def _apache_pieces(text: str, name: str) -> Iterator[Piece]:
    for part in _split(text, r"%[<>]?!?[\d,]*[<>]?(?:\{([^}]*)\})?[<>]?(\^t[io]|[A-Za-z%])"):
        if isinstance(part, str):
            yield part
            continue
        argument, letter = part[1] or "", part[2]
        if letter == "%":
            yield "%"
        elif letter == "t":
            yield from _apache_stamp(argument, name)
        elif letter in "DT":
            yield _apache_etime(letter, argument, name)
        elif letter == "i" and argument.lower() == "x-forwarded-for":
            yield _FORWARDED_FOR
        else:
            yield _APACHE.get(letter, TEXT)


def _gunicorn_pieces(text: str, _: str) -> Iterator[Piece]:
    for part in _split(text, r"%\(([^)]+)\)[\d.-]*[sdf]"):
        if isinstance(part, str):
            yield part
        else:
            yield _GUNICORN.get(part[1].lower() if len(part[1]) > 1 else part[1], TEXT)


def _apache_etime(letter: str, argument: str, name: str) -> Field:
    if letter == "T" and argument and argument not in _TIME_UNITS:
        raise UsageError(f"--log-format: %{{{argument}}}T has no known unit: use s, ms, us or ns")
    unit = _TIME_UNITS[argument or "s"] if letter == "T" else "ms" if name == "tomcat9" else "us"
    return etime(unit, rank=_FINENESS.index(unit))


def _apache_stamp(argument: str, name: str) -> Iterator[Piece]:
    moment = re.match(r"(begin|end)(?::|$)", argument)
    start = moment[1] == "begin" if moment else None
    layout = argument[moment.end() :] if moment else argument
    if name == "jetty":  # format|zone|locale, and always in brackets
        layout = layout.partition("|")[0]
    if not layout:
        yield BRACKETED_STAMP._replace(stamps_start=start)
        return
    layout = _EPOCH_LAYOUTS.get(layout) or (layout if name == "apache" else _from_java(layout))
    stamp = Field("stamp", layout=layout, stamps_start=start)
    yield from ("[", stamp, "]") if name == "jetty" else (stamp,)


def _from_java(pattern: str) -> str:
    """A SimpleDateFormat pattern as a strftime layout."""

    def translated(match: re.Match[str]) -> str:
        letter, count = match[2], len(match[0])
        if not letter:
            return match[1].replace("%", "%%")
        if letter in "yu":
            return "%y" if count == 2 else "%Y"
        if letter == "M":
            return "%m" if count < 3 else "%b"
        if letter not in _JAVA_LETTERS:
            raise UsageError(f"--log-format: cannot read {match[0]} in the time format {pattern}")
        return _JAVA_LETTERS[letter]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, pattern)


def _haproxy_pieces(text: str, _: str) -> Iterator[Piece]:
    # `%o` prints nothing, not even its space. It sets the flags for all that follows.
    text = re.sub(r"(%\{[^}]*\}o) ", r"\1", text)
    # Captured headers are left out, with their space, when none are configured.
    text = re.sub(r"(?: %h[rs]l?)+(?= |$)", "%[captures]", text)
    quotes_all = False
    for part in _split(text, r"%(?:\{([^}]*)\})?(\[[^\]]*\]|o|[A-Za-z]+)"):
        if isinstance(part, str):
            yield part
            continue
        flags, field = part[1] or "", _HAPROXY.get(part[2], TEXT)
        is_quoted = "+Q" in flags or (quotes_all and "-Q" not in flags)
        if part[2] == "o":
            quotes_all = is_quoted
        elif part[2] == "[captures]":
            yield Field(pattern=_QUOTED_CAPTURES if quotes_all else _CAPTURES)
        elif is_quoted and field.name in ("request", "target"):
            yield from ('"', field, Field(pattern='"?'))  # a long line is cut before its quote
        elif is_quoted:  # which of the others get quotes has changed between releases
            bare = (
                field if field.name == "stamp" or field.pattern else field._replace(pattern=_TEXT)
            )
            yield from (Field(pattern='(?>"?)'), bare, Field(pattern='(?>"?)'))
        else:
            yield field


def _envoy_pieces(text: str, _: str) -> Iterator[Piece]:
    for part in _split(text, r"%([A-Z_]+)(\([^)]*\))?(?::\d+)?%"):
        if isinstance(part, str):
            yield part
        elif part[1] == "START_TIME" and part[2]:
            layout = re.sub(r"%E\dS|%E\*S", "%S.%f", re.sub(r"%\df", "%f", part[2][1:-1]))
            yield Field("stamp", layout=layout)
        else:
            yield _ENVOY.get(part[1] + (part[2] or "").upper(), TEXT)


_DIALECTS: dict[str, tuple[Format, Callable[[str, str], Iterator[Piece]]]] = {
    "nginx": (servers.NGINX, _nginx_pieces),
    "apache": (servers.APACHE, _apache_pieces),
    "tomcat9": (servers.TOMCAT9, _apache_pieces),
    "tomcat10": (servers.TOMCAT10, _apache_pieces),
    "jetty": (servers.JETTY, _apache_pieces),
    "gunicorn": (servers.GUNICORN, _gunicorn_pieces),
    "haproxy": (servers.HAPROXY, _haproxy_pieces),
    "envoy": (servers.ENVOY, _envoy_pieces),
}
