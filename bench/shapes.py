"""One operation as each server would log it.

`SECOND` stands where the whole-second stamp goes, and `SERIAL` for the leading digits of operation
numbers, so that a second of lines can be used again under another stamp.
"""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

SECOND = "\x01" * 20
SERIAL = "\x02" * 5
_CLF_STAMP = "%d/%b/%Y:%H:%M:%S"
_PEOPLE = "ou=People,dc=example,dc=com"
_OPERATIONS_PER_CONNECTION = 200
_AGENTS = (
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/126.0.0.0 Safari/537.36",
    "curl/7.88.1",
)
_PATHS = ("/api/v1/users/{}", "/search?q=caf%C3%A9&page={}", "/static/app.{}.js", "/health")


class Event(NamedTuple):
    number: int  # within its second
    ns: int  # when in that second it ended
    etime_ns: int


class Shape(NamedTuple):
    title: str
    lines: Callable[[Event, Random], str]
    stamp: str = _CLF_STAMP


class _Ldap(NamedTuple):
    kind: str
    conn: int
    op: str
    user: str
    result: int
    client: str
    connects: bool


def _ldap(event: Event, random: Random) -> _Ldap:
    kind = random.choices(("SEARCH", "MODIFY", "BIND"), (7, 2, 1))[0]
    batch, place = divmod(event.number, _OPERATIONS_PER_CONNECTION)
    conn = batch - random.randrange(min(batch + 1, 16)) if place else batch
    result = 49 if kind == "BIND" and random.random() < 0.1 else 0
    user = f"uid=user.{random.randrange(50_000)}"
    op = f"{SERIAL}{event.number}"
    return _Ldap(kind, conn + 1, op, user, result, f"10.0.0.{conn % 250 + 1}", not place)


def _opendj(event: Event, random: Random) -> str:
    kind, conn, op, user, result, client, connects = _ldap(event, random)
    asked, told = {
        "SEARCH": (f'base="{_PEOPLE}" scope=sub filter="({user})" attrs="cn,mail"', " nentries=1"),
        "MODIFY": (f'dn="{user},{_PEOPLE}"', ""),
        "BIND": (f'version=3 type=SIMPLE dn="{user},{_PEOPLE}"', f' authDN="{user},{_PEOPLE}"'),
    }[kind]
    stamp, ids = f"[{SECOND} +0000]", f"conn={conn} op={op} msgID={op}"
    connect = f"{stamp} CONNECT conn={conn} from={client}:55230 to=10.0.1.1:389 protocol=LDAP\n"
    return (
        f"{connect * connects}{stamp} {kind} REQ {ids} {asked}\n"
        f"{stamp} {kind} RES {ids} result={result}{told} etime={event.etime_ns // 10**6}\n"
    )


def _ds389(event: Event, random: Random) -> str:
    kind, conn, op, user, result, client, connects = _ldap(event, random)
    asked, tag = {
        "SEARCH": (f'SRCH base="{_PEOPLE}" scope=2 filter="({user})" attrs="cn mail"', 101),
        "MODIFY": (f'MOD dn="{user},{_PEOPLE}"', 103),
        "BIND": (f'BIND dn="{user},{_PEOPLE}" method=128 version=3', 97),
    }[kind]
    head = f"[{SECOND}.{event.ns:09} +0000] conn={conn}"
    connect = f"{head} fd=64 slot=64 connection from {client} to 10.0.1.1\n"
    etime, waited = event.etime_ns / 1e9, random.uniform(0, 0.3)
    bound = f' dn="{user},{_PEOPLE}"' if kind == "BIND" and not result else ""
    return (
        f"{connect * connects}{head} op={op} {asked}\n"
        f"{head} op={op} RESULT err={result} tag={tag} nentries={kind == 'SEARCH':d} "
        f"wtime={etime * waited:.9f} optime={etime * (1 - waited):.9f} etime={etime:.9f}{bound}\n"
    )


def _nginx(event: Event, random: Random) -> str:
    method = random.choices(("GET", "POST", "PUT"), (8, 1, 1))[0]
    path = random.choice(_PATHS).format(random.randrange(10_000))
    status = random.choices((200, 404, 503), (970, 29, 1))[0]
    referrer = random.choice(("-", "https://www.example.com/start?from=a%20b"))
    return (
        f'192.0.2.{random.randrange(1, 255)} - - [{SECOND} +0000] "{method} {path} HTTP/1.1" '
        f'{status} {random.randrange(8000)} "{referrer}" "{random.choice(_AGENTS)}" '
        f"{event.etime_ns / 1e9:.3f}\n"
    )


def _opendj_json(event: Event, random: Random) -> str:
    kind, conn, op, user, result, client, _ = _ldap(event, random)
    asked = {
        "SEARCH": f'"dn":"{_PEOPLE}","scope":"sub","filter":"({user})","attrs":["cn","mail"]',
        "MODIFY": f'"dn":"{user},{_PEOPLE}"',
        "BIND": f'"version":"3","authType":"Simple","dn":"{user},{_PEOPLE}"',
    }[kind]
    return (
        f'{{"eventName":"DJ-LDAP","client":{{"ip":"{client}","port":55230}},'
        f'"server":{{"ip":"10.0.1.1","port":389}},"request":{{"protocol":"LDAP",'
        f'"operation":"{kind}","connId":{conn},"msgId":{op},{asked}}},"transactionId":"0",'
        f'"response":{{"status":"{"FAILED" if result else "SUCCESSFUL"}","statusCode":"{result}",'
        f'"elapsedTime":{event.etime_ns // 10**6},"elapsedTimeUnits":"MILLISECONDS"}},'
        f'"timestamp":"{SECOND}.{event.ns // 10**6:03}Z",'
        f'"_id":"b35b076b-9cbc-418f-950e-9456058f5cf3-{op}"}}\n'
    )


SHAPES = {
    "opendj": Shape("OpenDJ", _opendj),
    "389ds": Shape("389-ds", _ds389),
    "nginx": Shape("nginx", _nginx),
    "json": Shape("OpenDJ JSON", _opendj_json, "%Y-%m-%dT%H:%M:%S"),
}
