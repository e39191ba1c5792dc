"""Which column is the stamp, the request, the status and so on. A name outranks a position."""

import re
from collections.abc import Callable, Sequence
from http import HTTPStatus
from itertools import takewhile
from statistics import median_low

from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.names import plain

Roles = dict[str, Column]

# With the codes that nginx, Cloudflare and Envoy add.
_KNOWN_STATUSES = {*(str(status.value) for status in HTTPStatus), "444", "499", "0", "000"}
_KNOWN_STATUSES |= {str(status) for status in range(520, 531)}

# What the values must look like for a name to be believed. In order: a column takes one role.
_FITS: dict[str, Callable[[Column], bool]] = {
    "stamp": lambda column: column.stamps is not None,
    "result": lambda column: column.mostly_holds("status"),
    "request": lambda column: column.mostly_holds("request") and _is_one_request(column),
    "kind": lambda column: column.mostly_holds("method"),
    "target": lambda column: column.mostly_holds("path") or column.label == "label",
    "query": lambda column: True,
    "client": lambda column: column.mostly_holds("address") or _is_best_name(column, "client"),
    "user": lambda column: True,
    "host": lambda column: True,
    "bytes": lambda column: column.holds("integer"),
    # `ua` is as often the user agent.
    "backend": lambda column: (
        not column.present
        or column.mostly_holds("socket")
        or column.mostly_holds("address")
        or (column.label != "ua" and not column.share("number"))
    ),
}
# For a role that no usual name claims, a part of a name will do if the values agree.
_PARTS_OF_NAMES = {
    "result": "status",
    "kind": "method",
    "target": "ur[il]|path",
    "client": "client|remote|src|source|peer",
}
_TYPE_OF = {"result": "status", "kind": "method", "target": "path", "client": "address"}
_OF_SOMETHING_ELSE = "refer|upstream|backend|origin|file|log|substatus|win32"


def is_access_log(roles: Roles) -> bool:
    """A stamp, and two of a request, a status and a duration."""
    # By itself, a path may be a file's, and a method may be a word of SQL.
    is_named = "target" in roles and bool(roles["target"].name)
    has_request = (
        "request" in roles or is_named or len({"target", "kind", "result"} & set(roles)) > 1
    )
    return "stamp" in roles and has_request + ("result" in roles) + ("etime" in roles) >= 2


def named_roles(columns: Sequence[Column]) -> Roles:
    roles: Roles = {}
    for role, fits in _FITS.items():
        named = [column for column in free(columns, roles) if role in column.roles]
        named.sort(key=lambda column: (_is_rare(column, role), column.roles[role].rank))
        if found := next(filter(fits, named), None):
            roles[role] = found
    if "request" in roles:  # it holds the method as well
        roles.pop("kind", None)
    _take(roles, "stamp", [each for each in columns if each.name and _is_date(each)])
    for role, words in _PARTS_OF_NAMES.items():
        alike = [each for each in columns if re.search(words, plain(each.label))]
        alike = [each for each in alike if not re.search(_OF_SOMETHING_ELSE, plain(each.label))]
        if role != "kind" or "request" not in roles:
            _take(roles, role, [each for each in alike if each.mostly_holds(_TYPE_OF[role])])
    servers = [each for each in columns if plain(each.label) in ("server", "srv")]
    _take(roles, "backend", [each for each in servers if each.holds("socket")])
    return roles


def placed_roles(columns: Sequence[Column]) -> Roles:
    """For a line of text, where most fields have no name."""
    roles = named_roles(columns)
    bare = [column for column in columns if not column.name]
    dated = [column for column in bare if column.stamps]
    # The server's own stamp is the bracketed one, if a prefix has added another.
    dated.sort(key=lambda each: (not each.before.endswith("["), not _is_date(each)))
    if dated and _is_date(dated[0]):
        roles.pop("stamp", None)
    _take(roles, "stamp", dated)
    if "target" not in roles:
        _take(roles, "request", [column for column in bare if _FITS["request"](column)])
    if "request" in roles:
        roles.pop("kind", None)
    else:
        _take(roles, "kind", [column for column in bare if column.mostly_holds("method")])
        after = columns[columns.index(roles["kind"]) :] if "kind" in roles else columns
        paths = [each for each in (*after, *columns) if not each.name and each.mostly_holds("path")]
        _take(roles, "target", paths)
    _take(roles, "result", _statuses(columns, roles))
    if "stamp" in roles:
        _place_people(columns, roles)
    if "result" in roles:
        _take(roles, "bytes", _sizes(columns, roles["result"]))
    return roles


def without_a_body(column: Column, status: Column) -> list[float]:
    """Its values for the answers that have none."""
    rows = zip(status.values, column.numbers, strict=True)
    return [number or 0 for code, number in rows if code in ("204", "304")]


def _sizes(columns: Sequence[Column], status: Column) -> list[Column]:
    """The field after the status, unless answers without a body show that it is the next one."""
    following = columns[columns.index(status) + 1 :][:2]
    sizes = list(
        takewhile(lambda it: not it.name and (it.holds("integer") or not it.present), following)
    )
    if len(sizes) < 2 or not sizes[1].present:
        return sizes
    bodies = [size for size in sizes[1].sorted_numbers if size] or [0]
    first, second = (without_a_body(each, status) for each in sizes)
    is_second = len(second) > 1 and not any(second) and median_low(bodies) >= 100
    # A size that includes the headers is never small, and much the same for all of these.
    if is_second and (not sizes[0].present or 0 < min(first) < max(100, max(first) / 2)):
        return sizes[1:]
    return sizes


def free(columns: Sequence[Column], roles: Roles) -> list[Column]:
    return [column for column in columns if column not in roles.values()]


def _take(roles: Roles, role: str, candidates: Sequence[Column]) -> None:
    if role not in roles and (remaining := free(candidates, roles)):
        roles[role] = remaining[0]


def _is_rare(column: Column, role: str) -> bool:
    return role in ("stamp", "result") and 2 * len(column.present) < len(column.values)


def _is_best_name(column: Column, role: str) -> bool:
    return column.roles[role].rank == 0


def _is_date(column: Column) -> bool:
    """A long number may be an id, so a written date is preferred to one."""
    return column.stamps is not None and "%s" not in column.stamps.layout


def _is_one_request(column: Column) -> bool:
    """Not a sentence that begins with one, such as `GET /a 200 12ms`."""
    requests = [re.sub(r" HTTP/[\d.]+$", " ", value) for value in column.present]
    return any(request.endswith(" ") or len(request.split()) == 2 for request in requests)


def _statuses(columns: Sequence[Column], roles: Roles) -> list[Column]:
    """Best first: the one straight after the request, and then those that are never left out."""
    request = roles.get("request") or roles.get("target") or roles.get("kind")
    if request is None:
        return []
    at = columns.index(request)
    following = [each for each in columns[at + 1 :] if not each.values[0].startswith("HTTP/")]

    def known(column: Column) -> float:
        return sum(value in _KNOWN_STATUSES for value in column.present) / len(column.present)

    found = [each for each in columns if not each.name and each.share("status") > 0.9]
    found = [each for each in found if known(each) > 0.7 or each in following[:1]]
    found = [each for each in found if 2 * each.present.count("0") <= len(each.present)] or found
    return sorted(
        found,
        key=lambda each: (
            known(each) <= 0.7,
            each not in following[:1],
            not each.is_complete,
            abs(columns.index(each) - at),
        ),
    )


def _place_people(columns: Sequence[Column], roles: Roles) -> None:
    """The client, the user and the virtual host."""
    bare = [column for column in columns if not column.name]
    lead = columns[: columns.index(roles["stamp"])] if roles["stamp"].before == " [" else []
    lead = [column for column in lead if not column.name and not column.is_quoted]
    addresses = [each for each in bare if each.mostly_holds("address") and not each.stamps]
    if lead and addresses[:1] and addresses[0] in lead:
        roles.pop("client", None)  # rather than a labelled X-Forwarded-For
    # The common log format begins with the client, who may have a name, an ident and the user.
    named_client = lead[-3:-2] if len(lead) >= 3 and not set(lead) & set(addresses) else []
    _take(roles, "client", [*(each for each in named_client if each.present), *addresses])
    if len(lead) > 3 and lead[-4] is roles.get("client") and lead[-1].holds("integer"):
        lead = lead[:-1]  # a number that was added after the user
    if len(lead) > 1 and not lead[-1].share("address") and not lead[-1].decimals:
        _take(roles, "user", lead[-1:])
    _take(
        roles,
        "host",
        [each for each in bare if not each.is_quoted and each.share("host name") > 0.8],
    )
