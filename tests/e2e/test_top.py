"""`top` on the logs of real servers, against a plain reading of the same lines."""

import json
import re
from collections import defaultdict
from decimal import Decimal

import pytest

from lab.load.clients import apply_load
from lab.load.generator import Load
from lab.load.ldap import search_unindexed
from lab.load.mixes import mixed
from lab.servers.ds389 import ds389
from lab.servers.opendj import Options, opendj
from lab.servers.web import balancing_nginx, nginx
from tests.product import lagscope

ROUTES = {
    r"(/api/users|/api/orders|/products|/reports)/.*": r"\1/?",
    r"(/health|/search).*": r"\1",
}
KINDS_389 = {"SRCH": "SEARCH", "MOD": "MODIFY"}


def load(protocol):
    return Load(seconds=200, rate=500, count=2000, mix=mixed(protocol))


def nginx_requests(log):
    for line in log.read_text().splitlines():
        words = line.split()
        method, url = words[5][1:], words[6]
        [route] = [re.sub(old, new, url) for old, new in ROUTES.items() if re.fullmatch(old, url)]
        yield {
            "shape": f"{method} {route}",
            "op": method,
            "status": words[8],
            "client": words[0],
            "backend": re.search(r'ua="(.*?)"', line)[1],
            "base": url.partition("?")[0],
            "ms": 1000 * Decimal(re.search(r" rt=(\S+)", line)[1]),
        }


def ldap_operations(log, unit_ms):
    clients, users, asked = {}, {}, {}
    for line in log.read_text().splitlines():
        fields = {key: a or b for key, a, b in re.findall(r'(\w+)=(?:"([^"]*)"|(\S+))', line)}
        conn = fields.get("conn")
        if client := re.search(r"(?:connection from |CONNECT .* from=)([\d.]+|local)", line):
            clients[conn] = client[1]
        elif kind := re.search(r"(?:op=\d+|\]) (SRCH|MOD|ADD|BIND|SEARCH|MODIFY)(?! RES) ", line):
            asked[conn, fields["op"]] = KINDS_389.get(kind[1], kind[1]), fields
        elif "etime" in fields:
            kind, request = asked.pop((conn, fields["op"]))
            if kind == "BIND":
                users[conn] = request["dn"]
            shape = re.sub(r"(?<=[=*])[^*)]+", "?", request.get("filter", ""))
            yield {
                "shape": f"{kind} {shape}".strip(),
                "op": kind,
                "status": fields.get("err") or fields["result"],
                "client": clients[conn],
                "user": users.get(conn),
                "ms": unit_ms * Decimal(fields["etime"]),
            }


def check(log, operations):
    assert len(operations) >= 2000
    for by in operations[0].keys() - {"ms"}:
        times = defaultdict(list)
        for each in operations:
            times[each[by] and each[by].lower()].append(each["ms"])
        done = lagscope("top", log, "--by", by, "--output", "jsonl")
        assert done.returncode == 0, done.stderr
        table = [json.loads(line) for line in done.stdout.splitlines()]
        found = {row["key"] and row["key"].lower(): row for row in table}
        assert {key: row["ops"] for key, row in found.items()} == {
            key: len(each) for key, each in times.items()
        }, by
        for key, each in times.items():
            figures = found[key]["total_ms"], found[key]["peak_ms"]
            assert figures == pytest.approx((float(sum(each)), float(max(each))), abs=0.001)


def test_nginx(tmp_path):
    with (
        nginx(tmp_path / "one") as one,
        nginx(tmp_path / "other") as other,
        balancing_nginx(tmp_path / "front", [one.port, other.port]) as front,
    ):
        apply_load(front, load("http"), tmp_path)
    check(front.logs[0], list(nginx_requests(front.logs[0])))


def test_389ds(tmp_path):
    with ds389(tmp_path / "logs") as server:
        apply_load(server, load("ldap"), tmp_path)
        search_unindexed(server.port, 1)
    log = tmp_path / "logs/access"
    check(log, list(ldap_operations(log, 1000)))


def test_opendj(tmp_path):
    with opendj(tmp_path / "logs", Options()) as server:
        apply_load(server, load("ldap"), tmp_path)
    check(server.logs[0], list(ldap_operations(server.logs[0], 1)))
