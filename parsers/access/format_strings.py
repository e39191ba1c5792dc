"""A server's own format string, in each server's dialect."""

import re
from collections.abc import Callable, Iterator

from lagscope.model.errors import UsageError
from lagscope.parsers.access import http_formats as servers
from lagscope.parsers.access.declaration import Format, Unit
from lagscope.parsers.access.template import (
    ANY_STAMP,
    BRACKETED_STAMP,
    SKIPPED_NUMBER,
    STATUS,
    TEXT,
    Field,
    Piece,
    etime,
    templated,
)

_CLIENT = Field("client", "[^ ]*?", rank=1)
_FORWARDED_FOR, _USER, _KIND = Field("client"), Field("user"), Field("kind")
_REQUEST, _TARGET, _QUERY = Field("request"), Field("target"), Field("query")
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
    "upstream_response_time": Field("etime", _UPSTREAM_TIMES, "s"),
    **dict.fromkeys(
        (
            f"upstream_{name}"
            for name in ("connect_time", "header_time", "status", "response_length")
        ),
        Field(pattern=_UPSTREAM_TIMES),
    ),
    "upstream_addr": Field("text", r'[^ ",]*+(?>(?:(?:, | : )[^ ",]++)*)'),
    **_numbers("body_bytes_sent bytes_sent request_length connection connection_requests pid"),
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
    **_numbers("b B O p k P"),
}
_TIME_UNITS: dict[str, Unit] = {"s": "s", "fracsec": "s", "ms": "ms", "us": "us", "ns": "ns"}
_FINENESS = ("s", "ms", "us", "ns")
_EPOCH_LAYOUTS = {"sec": "%s", "msec": "%s%f", "usec": "%s%f", "msec_frac": "%f", "usec_frac": "%f"}
_JAVA_LETTERS = {"d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_JAVA_LETTERS |= {"Z": "%z", "X": "%z", "z": "%Z", "E": "%a"}
_HAPROXY = {
    "ci": _CLIENT,
    "t": ANY_STAMP,
    "tr": ANY_STAMP._replace(rank=1),
    "trg": ANY_STAMP,
    "trl": ANY_STAMP,
    "T": ANY_STAMP,
    "Tl": ANY_STAMP,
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
    "Tr": etime("ms"),
    **_numbers("cp B U TR Tq Tw Tc Th Ti Td ac fc bc sc rc sq bq"),
}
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
    **_numbers("BYTES_RECEIVED BYTES_SENT RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)"),
}
_COMMON = '%h %l %u %t "%r" %>s %b'
_NICKNAMES = {"common": _COMMON, "combined": _COMMON + ' "%{Referer}i" "%{User-Agent}i"'}


def format_from_string(text: str, name: str | None) -> Format:
    """The format for `--log-format`, in the dialect of `--format` or the one it looks like."""
    text = _NICKNAMES.get(text, _without_configuration(text))
    if name is None or name in ("json", "combined"):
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
        return declared._replace(prefix=servers.HAPROXY_SYSLOG)
    return declared


def _without_configuration(text: str) -> str:
    """The string alone, if it was pasted with the directive and quotes around it."""
    text = text.strip("\r\n")
    if re.match(r"\s*log_format\s", text):
        quoted = re.findall(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""", text)
        text = "".join(single or double for single, double in quoted)
    elif directive := re.match(r'\s*(?:LogFormat|log-format)\s+"(.*)"', text):
        text = directive[1]
    for written, meant in (('\\"', '"'), ("&quot;", '"'), ("\\t", "\t"), ("\\ ", " ")):
        text = text.replace(written, meant)
    return text.removesuffix("\\n")


def _dialect_of(text: str) -> str:
    if re.search(r"\$\{?[a-z]", text):
        return "nginx"
    if "%START_TIME" in text:
        return "envoy"
    return "haproxy" if re.search(r"%(?:ci|Ta|ST|tr)\b", text) else "apache"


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
    # Captured headers are left out, with their space, when none are configured.
    text = re.sub(r"(?: %h[rs]l?)+ ", " %[captures]", text)
    for part in _split(text, r"%(?:\{([^}]*)\})?(\[[^\]]*\]|[A-Za-z]+)"):
        if isinstance(part, str):
            yield part
        elif part[2] == "[captures]":
            yield Field(pattern=r"(?>(?:\{[^}]*+\} )*)")
        elif "+Q" in (part[1] or "") and (field := _HAPROXY.get(part[2], TEXT)).pattern is None:
            yield from ('"', field, Field(pattern='"?'))  # a long line is cut before its quote
        else:
            yield _HAPROXY.get(part[2], TEXT)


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
    "haproxy": (servers.HAPROXY, _haproxy_pieces),
    "envoy": (servers.ENVOY, _envoy_pieces),
}
