"""Which parts of each family of line are private. `redact.py` is the way in."""

import re
from collections.abc import Callable
from typing import Literal

from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.fields import COUNTED_FIELDS, FieldReader, TextReader, compiled
from lagscope.parsers.access.safe_words import is_measure, is_safe_name
from lagscope.parsers.access.vocabulary import LDAP_RESULT_NAMES, VOCABULARIES

# `value` is one value of an LDAP filter; `text` is anything else that a client may have chosen.
# In a path, an `id` is what a shape folds at once, and a `name` is any other segment.
PrivateKind = Literal["dn", "value", "address", "user", "host", "query", "id", "name", "text"]
Replace = Callable[[PrivateKind, str], str]

_MOST_REMEMBERED = 1000
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_UNSAFE = re.compile(r"[^\w.:@=,-]", re.ASCII)
_NUMBER = re.compile(rb":?[+-]?\d*\.?\d*|[-:]*")
# Without a label, only ports, small counts and times are safe to keep.
_SMALL_NUMBER = re.compile(rb":\d{1,5}|[+-]?\d{1,3}(?:\.\d{1,9})?|[-:]*")
_ID = re.compile(rb"(?=\D*\d)[^A-Za-z]*\Z|(?:\D*\d){4}|.*(?:@|%40)|.{65}", re.DOTALL)
_SQL_NAME = re.compile(r"""(["`]).*?(?:\1|\Z)|[\w$]+""", re.DOTALL)
_TIMERS = re.compile(rb"(?:-|\d{1,3}|\d+\.\d+)(?:(?:, | : )(?:-|\d{1,3}|\d+\.\d+))*|")
_ADDRESS = re.compile(rb"\d+(?:\.\d+){3}(?::\d+)?|\[?[\da-fA-F.]*:[\da-fA-F.]*:[\da-fA-F:.\]]*")
_WITH_PORT = re.compile(rb"(\[)(.*)(\](?::\d+)?)|()([^:]+|(?:[^:]*:){7}[^:]+)(:\d+)")
_REQUEST = re.compile(rb"([A-Z]{3,9} )([^ ]+)( HTTP/[\d.]{1,3})?")
_URL = re.compile(rb"(?:(\w+://)([^/?]*))?([/*][^?;#]*)?(?:([?;#])(.*))?")
_FILTER_TERM = re.compile(rb"(\((?:[&|!]|[\w;.:-]*[~<>]?=)?|\)|\*)|[^()*]+")

_MEASURES = ("queue", "upstream", "connect", "header", "bytes")
_MEASURE = re.compile(rb"[\d.,:/ +-]*(?:(?:[mnu]|\xc2\xb5)?s)?")
_WORD = re.compile(rb'[^\s"/,=\[\]{}<>|()]+')
_FLAGS = {  # how a proxy says what became of a request
    "haproxy": re.compile(rb"[A-Za-z-]{2}(?:--|[NIDVEOU-][NIUPRD-])|[A-Z]{2,3}"),
    "envoy": re.compile(rb"[A-Z]{2,3}"),
    "squid": re.compile(rb"NONE|[A-Z]+(?:_[A-Z]+)+"),
}

_LDAP_FIELD = re.compile(
    rb'(?P<key>[\w.]+=)(?:"(?P<quoted>(?:[^\\]|\\.)*?)(?:"(?= +\w+=| +\w+$|,|$)|$)'
    rb"|'(?P<single>.*)'|(?P<bare>[^ ]*?)(?=[ ,)]* |\)?$))|(?P<word>[^ (]+)"
)
_LDAP_WORDS = frozenset(
    b"""ABANDON ACCEPT ADD BIND CMP COMPARE CONNECT DEL DELETE DISCONNECT EXT EXTENDED MOD MODDN
    MODIFY MODIFYDN MODRDN REQ REQUEST RES RESPONSE RESULT SEARCH SRCH UNBIND ENTRY REFERENCE
    FORWARD OPERATION SERVER_OP PROFILE INFO WARN ERROR LDAP LDAPS SSL TLS STARTTLS WHOAMI PASSMOD
    Internal Internal) Disconnect anonymous closed closed. closing connection from to unindexed
    slapd starting stopped.""".split()
)
_LDAP_KEPT = frozenset(
    b"""scope type authType method mech protocol attr attrs notes options oid op conn targetop
    requestControls responseControls origin isIndexed deleteOldRDN""".split()
)
_LDAP_COUNTERS = frozenset(
    b"""fd slot err tag result resultCode msgId msgID msgid messageID operationID connectionID
    connId opId conn_id op_id threadID nentries entriesReturned wtime optime qtime version deref
    ssf""".split()
)
_LDAP_PLAIN = re.compile(rb"[\w,;.+*()-]*(?: [a-zA-Z][\w;-]*)*")
_LDAP_ADDRESSES = frozenset(b"from to client server IP requesterIP client_ip".split())

_JSON_TOKEN = re.compile(rb"""(%s)(\s*:)?|[{}]|[^\s{}\[\],:]+""" % _STRING)
_JSON_KEPT = frozenset(
    b"""level logger logType proto protocol scope attrs status version resultCodeName note
    authType""".split()
)
_JSON_PLAIN = re.compile(rb"(?i)debug|info|warn(?:ing)?|error|https?(?:/[\d.]{1,3})?|\d{3}")
_PERSONAL_KEY = re.compile(rb"user|uid|account|customer|session|login", re.IGNORECASE)


class Masks:
    def __init__(self, replace: Replace, zeros: bool = False) -> None:
        """`zeros` is for a format that needs a number wherever one stood."""
        self._replace = replace
        self._zeros = zeros
        self._remembered: dict[tuple[str, bytes], bytes] = {}
        self._remembered_for: Format | None = None

    def hidden(self, kind: PrivateKind, text: bytes) -> bytes:
        if text in (b"", b"-"):
            return text
        return _UNSAFE.sub("_", self._replace(kind, text.decode(errors="replace"))).encode()

    def line(self, declared: Format, reader: FieldReader, line: bytes) -> bytes:
        if not isinstance(reader, TextReader):
            return self._json(declared, line)
        spans = reader.spans(line) or {}
        if declared.protocol == "ldap" and declared.signs:
            return self._ldap(line, max(spans.get(name, (0, 0))[1] for name in ("stamp", "zone")))
        return self._by_spans(declared, line, spans)

    def _field(self, declared: Format, name: str, text: bytes) -> bytes:
        if name == "request":
            return self._request(text)
        if name == "target":
            return self.url(text) if declared.protocol == "http" else self.hidden("dn", text)
        if name == "kind" and text not in VOCABULARIES[declared.protocol].spellings:
            if declared.protocol == "http" and text.isupper():  # a client may send any word
                return b"UNKNOWN"
            is_plain = re.fullmatch(rb"[A-Z_]{3,12}|\d{1,3}", text) or _is_safe(text)
            return text if is_plain else self.hidden("text", text)
        if name in COUNTED_FIELDS or (name in _MEASURES and _MEASURE.fullmatch(text)):
            return text
        if name == "backend":
            return re.sub(rb"(?!: )[^ ,]+", lambda each: self.address(each[0]), text)
        if name == "host":
            return self.hidden("host", text)
        if name == "client":
            return b", ".join(self.address(each.strip()) for each in text.split(b","))
        if name == "notes":
            return self.names(text.decode(errors="replace")).encode()
        if name == "filter":
            return self._filter(text)
        if name in ("user", "query"):
            return self.hidden("user" if name == "user" else "query", text)
        return self._unknown(text)

    def _unknown(self, text: bytes) -> bytes:
        if _ADDRESS.fullmatch(text):
            return self.address(text)
        is_host = re.fullmatch(rb"[a-z][a-z\d.-]*(?::\d+)?", text)
        return self.hidden("host" if is_host else "text", text)

    def address(self, text: bytes) -> bytes:
        if not (match := _WITH_PORT.fullmatch(text)):
            return self.hidden("address", text)
        before, address, after = (part for part in match.groups() if part is not None)
        return before + self.hidden("address", address) + after

    def _request(self, text: bytes) -> bytes:
        if match := _REQUEST.fullmatch(text):
            is_known = match[1].strip() in VOCABULARIES["http"].spellings
            return (match[1] if is_known else b"UNKNOWN ") + self.url(match[2]) + (match[3] or b"")
        method, space, rest = text.partition(b" ")
        if method in VOCABULARIES["http"].spellings:
            return method + space + self.hidden("text", rest)
        return self.hidden("text", text)

    def url(self, text: bytes) -> bytes:
        if not (match := _URL.fullmatch(text)):
            return self.hidden("text", text)
        scheme, host, path, mark, query = match.groups(b"")
        path = self.path(path)
        return scheme + self.hidden("host", host) + path + mark + self.hidden("query", query)

    def path(self, text: bytes) -> bytes:
        return b"/".join(
            each if _is_safe(each) else self.hidden("id" if _ID.match(each) else "name", each)
            for each in text.split(b"/")
        )

    def names(self, text: str) -> str:
        """A statement's shape, or other text that has no values, with its unusual names hidden."""

        def name(found: re.Match[str]) -> str:
            is_safe = is_safe_name(found[0].strip('"`'))
            return found[0] if is_safe else self._replace("name", found[0])

        return _SQL_NAME.sub(name, text)

    def _number(self, text: bytes, label: bytes) -> bytes:
        """`uid=471` is as private as a name, and `rt=0.471` is not."""
        digits = len(text.strip(b":+-").partition(b".")[0])
        is_plain = label in _LDAP_COUNTERS or is_measure(label.decode("latin-1"), digits)
        if is_plain or not text.strip(b":.+-") or (not label and _SMALL_NUMBER.fullmatch(text)):
            return text
        return re.sub(rb"\d+", b"0", text) if self._zeros else self.hidden("id", text)

    def _filter(self, text: bytes) -> bytes:
        return _FILTER_TERM.sub(lambda term: term[1] or self.hidden("value", term[0]), text)

    def _by_spans(self, declared: Format, line: bytes, spans: dict[str, tuple[int, int]]) -> bytes:
        """Named fields are masked by their meaning, and what lies between them word by word."""
        syslog = compiled("{syslog_stamp}").match(line)
        position = syslog.end() if syslog and spans["stamp"][0] > syslog.end() else 0
        parts = [line[:position]]
        for name, (start, end) in sorted(spans.items(), key=lambda item: (item[1][0], -item[1][1])):
            if start >= position:
                parts.append(self._part(declared, "", line[position:start]))
                parts.append(self._part(declared, name, line[start:end]))
                position = end
        return b"".join([*parts, self._part(declared, "", line[position:])])

    def _part(self, declared: Format, name: str, text: bytes) -> bytes:
        """A named field, or the text between two. Most come again on the next line."""
        if declared is not self._remembered_for or len(self._remembered) > _MOST_REMEMBERED:
            self._remembered, self._remembered_for = {}, declared
        if (known := self._remembered.get((name, text))) is None:
            known = self._field(declared, name, text) if name else self._between(declared, text)
            self._remembered[name, text] = known
        return known

    def _between(self, declared: Format, between: bytes) -> bytes:
        label = b""  # of the next word
        fixed = {*map(str.encode, declared.words), *_WORD.findall(b" ".join(declared.signs))}

        def is_label(text: bytes) -> bool:
            return text in fixed or _is_safe(text)

        def word(found: re.Match[bytes]) -> bytes:
            nonlocal label
            text, own_label, label = found[0], label, b""
            if found.string[found.end() : found.end() + 1] == b"=":
                label = text
                return text if is_label(text) else self.hidden("name", text)
            name, colon, rest = text.partition(b":")
            if not own_label and colon and len(name) > 1 and is_label(name):
                return name + colon + value(rest, name)
            return value(text, own_label)

        def value(text: bytes, label: bytes) -> bytes:
            is_flags = declared.name in _FLAGS and _FLAGS[declared.name].fullmatch(text)
            if is_flags or text in fixed:
                return text
            return self._number(text, label) if _NUMBER.fullmatch(text) else self._unknown(text)

        def token(found: re.Match[bytes]) -> bytes:
            nonlocal label
            inner = found[0][1:-1]
            has_fixed_words = found[0].startswith(b"{") and not fixed.isdisjoint(inner.split())
            if not found[1] or _TIMERS.fullmatch(inner) or inner in fixed or has_fixed_words:
                return _WORD.sub(word, found[0])
            label = b""
            return found[0][:1] + self._unknown(inner) + found[0][-1:]

        # A quote opens a string only after a space or a sign: otherwise it closes a named field.
        enclosed = rb'((?<=[ =:,\t])%s(?=[ ,}\t]|$)|(?<= )\{[^"}]*\})|[^"{]+' % _STRING
        return re.sub(enclosed, token, between)

    def _ldap(self, line: bytes, position: int) -> bytes:
        parts = [line[:position]]
        while match := _LDAP_FIELD.search(line, position):
            parts.append(line[position : match.start()])
            key, position = match["key"], match.end()
            if key == b"text=":  # OpenLDAP's message runs to the end of the line
                return b"".join([*parts, key, self.hidden("text", line[match.end("key") :])])
            if key == b"filter=" and match["quoted"] is not None:
                position = _filter_end(line, match.start("quoted"))
                parts += key, b'"', self._filter(line[match.start("quoted") : position]), b'"'
                position += line[position : position + 1] == b'"'
            elif key:
                group = match.lastgroup or "bare"
                parts.append(line[match.start() : match.start(group)])
                parts += self._ldap_value(key[:-1], match[group]), line[match.end(group) : position]
            else:
                parts.append(self._ldap_word(match[0]))
        return b"".join([*parts, line[position:]])

    def _ldap_word(self, word: bytes) -> bytes:
        is_own = re.fullmatch(
            rb"[])]|-|0x[\da-f]+|\.[\da-f]+|[A-Z]\d|[\w/-]*slapd(?:\[\d+\])?:", word
        )
        return word if is_own or word in _LDAP_WORDS else self._unknown(word)

    def _ldap_value(self, key: bytes, value: bytes) -> bytes:
        if key in _LDAP_ADDRESSES:
            return self.address(value)
        if key.lower().endswith((b"dn", b"base", b"superior")) and key not in _LDAP_KEPT:
            return self.hidden("dn", value)
        if key.lower() in (b"authcid", b"authzid", b"user", b"id", b"uid"):
            return self.hidden("user", value)
        is_plain = key in _LDAP_KEPT and _LDAP_PLAIN.fullmatch(value)
        if is_plain or value in LDAP_RESULT_NAMES:
            return value
        return self._number(value, key) if _NUMBER.fullmatch(value) else self.hidden("text", value)

    def _json(self, declared: Format, line: bytes) -> bytes:
        """A value is known by its whole path, since a client may choose the keys of a part."""
        # Where one place serves two fields, the later of these wins.
        names = sorted(declared.keys, key=lambda name: (name == "request", name in COUNTED_FIELDS))
        fields = {
            tuple(key.encode() for key in path): name
            for name in names
            for path in declared.keys[name]
        }
        own_keys = {key for path in fields for key in path} | _JSON_KEPT | _LDAP_COUNTERS
        tested = {
            text.encode() for rule in declared.rules for each in rule.when.values() for text in each
        }
        path: list[bytes] = []

        def token(found: re.Match[bytes]) -> bytes:
            text = found[1][1:-1] if found[1] else found[0]
            if found[2] and path:
                path[-1] = text
                is_plain = text in own_keys or _is_safe(text)
                return found[0] if is_plain else b'"%s"%s' % (self.hidden("name", text), found[2])
            if found[0] in (b"{", b"}"):
                path[:] = [*path, b""] if text == b"{" else path[:-1]
                return text
            if text in (b"true", b"false", b"null") or (
                tuple(path) in fields and text.lower() in tested
            ):
                return found[0]
            masked = self._json_value(declared, fields.get(tuple(path)), path, text)
            return b'"%s"' % masked if found[1] or masked != text else text

        return _JSON_TOKEN.sub(token, line)

    def _json_value(
        self, declared: Format, name: str | None, path: list[bytes], text: bytes
    ) -> bytes:
        key, is_ldap = path[-1] if path else b"", declared.protocol == "ldap"
        is_plain = _LDAP_PLAIN.fullmatch(text) if is_ldap else _JSON_PLAIN.fullmatch(text)
        if text.strip() == b"unindexed" or (key in _JSON_KEPT and is_plain):
            return text
        if name:
            return self._field(declared, name, text)
        if _PERSONAL_KEY.search(key) and b"agent" not in key.lower():
            return self.hidden("dn" if b"=" in text else "user", text)
        if _NUMBER.fullmatch(text) or _TIMERS.fullmatch(text):
            return self._number(text, key if all(map(_is_safe, path[:-1])) and key else b"?")
        return self._unknown(text)


def _is_safe(name: bytes) -> bool:
    return is_safe_name(name.decode("latin-1"))


def _filter_end(line: bytes, start: int) -> int:
    """Parentheses inside values are escaped, so they show the end where quotes cannot."""
    depth = 0
    for parenthesis in re.finditer(rb"[()]", line[start:]):
        depth += 1 if parenthesis[0] == b"(" else -1
        end = start + parenthesis.end()
        if depth <= 0 and line[end : end + 1] == b'"':
            return end
    return max(line.rfind(b'"'), start) if line.count(b'"', start) else len(line)
