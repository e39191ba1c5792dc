"""Requests without their values. `native/src/routes.rs` and `texts.rs` do the same."""

import re
from collections.abc import Iterable, Iterator

from lagscope.model.errors import UsageError

ANY = b"?"  # one segment that holds a value
REST = b"*"  # the rest of a path that the server does not have
# The statuses that a scanner's guessed URL gets. A site without TLS on the port redirects them all.
REFUSALS = (301, 400, 403, 404, 405, 444)
MOST_SEGMENTS_KNOWN = 2000
DEEPEST = 12
MANY = 64  # the weight of rare values at which a segment folds
USUAL_HITS = 8  # a value that was seen this often is a route, and never folds
HITS_TO_UNFOLD = 16

_HEAVY = 4
_MOST_SETTLED = 20_000
_LONGEST_SHAPE = 200
_LONGEST_FILTER = 4000
_FILTER_VALUE = re.compile(r"=[^()]*[^()*][^()]*")
_PLAIN_VALUE = re.compile(rb"=[^()]+")
_REPEATED_TERM = re.compile(r"(\([^()]{1,80}\))\1+")
_ENDS_OF_PATH = bytes.maketrans(b"?#;", b"   ")
_NUMBER_OR_NUMBERED_FILE = re.compile(rb"[^A-Za-z]*\Z|\d+\.")
_LONGEST_NAME = 64
_AT_SIGN = ord("@")
_FIXED = (b"", ANY, REST)


def filter_shape(text: str) -> str:
    """`(|(uid=a)(uid=b*))` becomes `(|(uid=?)(uid=?*))`. Wildcards stay: they decide the index."""
    shape = _FILTER_VALUE.sub(_without_value, text[:_LONGEST_FILTER])
    if ")(" in shape:
        shape = _REPEATED_TERM.sub(r"\1…", shape)
    return shape[:_LONGEST_SHAPE]


def without_plain_values(logged: bytes) -> bytes:
    """A quick first step to a filter's shape, after which few different ones are left."""
    return logged if b"*" in logged else _PLAIN_VALUE.sub(b"=?", logged[:_LONGEST_FILTER])


def _without_value(assertion: re.Match[str]) -> str:
    if "*" not in assertion[0]:
        return "=?"
    return "=" + "*".join(part and "?" for part in assertion[0][1:].split("*"))


def path_of(url: bytes) -> bytes:
    return url.translate(_ENDS_OF_PATH).partition(b" ")[0]


def own_shapes_pattern(patterns: Iterable[str]) -> str:
    """One expression for the user's patterns, in which the group `rule__N` ends each."""
    return "|".join(f"{_expression(each)}$(?P<rule__{at}>)" for at, each in enumerate(patterns))


def _expression(pattern: str) -> str:
    if not pattern.startswith(("/", "*")) or " " in pattern:
        raise UsageError(
            f"--shape {pattern!r} is no path: write it like /shop/*/reviews or '/static/**'"
        )
    pattern = re.sub(r"(?<=/)(?:\?|\{\w*\}|:\w+)(?=/|$)", "*", pattern)
    if "?" in pattern:
        raise UsageError(f"--shape {pattern!r} has a query, which is never part of a shape")
    wildcards = {"**": ".*", "*": "[^/]+"}
    pieces = re.split(r"(\*\*?)", pattern)
    return "".join(wildcards.get(piece) or re.escape(piece) for piece in pieces)


class _Segment:
    __slots__ = ("answered", "children", "ends", "folds", "hits", "recent", "recent_weight")

    def __init__(self) -> None:
        self.children: dict[bytes, _Segment] = {}
        self.hits = 0
        self.answered = False  # some request through here was not refused
        self.ends = False  # some path ended here
        self.folds: set[bytes] = set()  # the wildcards that take its unknown children
        self.recent: dict[bytes, int] = {}  # values that were folded lately, and how often
        self.recent_weight = 0

    def below(self, path: bytes) -> Iterator[tuple[bytes, "_Segment"]]:
        yield path, self
        for name, child in self.children.items():
            yield from child.below(path + b"/" + name)


class Routes:
    """Learns which segments of a log's paths hold values.

    What looks like a value folds at once. Other segments fold when their parent has many rare ones:
    into `?`, or into `*` if the server refused them all. One that then proves common comes back.
    """

    def __init__(self) -> None:
        self.folded: dict[bytes, bytes] = {}  # old routes to new, for the caller to take
        self._root = _Segment()
        self._size = 0
        self._settled: dict[bytes, bytes] = {}  # the routes of paths that can teach nothing more

    def route(self, path: bytes, refused: bool, hits: int = 1) -> bytes | None:
        """None if there is no room for it. With no `hits`, the path has been learnt before."""
        return self._settled.get(path) or self._walked(path, refused, hits)

    def _walked(self, path: bytes, refused: bool, hits: int) -> bytes | None:
        names, is_settled = path.split(b"/", DEEPEST), len(path) <= _LONGEST_SHAPE
        if len(names) > DEEPEST:
            names[DEEPEST] = REST
        segment = self._root
        for depth, name in enumerate(names):
            if name not in segment.children:
                if _is_value(name):
                    name = names[depth] = ANY
                elif name not in _FIXED:
                    name = names[depth] = self._placed(segment, names[:depth], name, refused, hits)
                    is_settled = False
                if name not in segment.children:
                    if self._size >= MOST_SEGMENTS_KNOWN:
                        return None
                    self._child(segment, name).hits = segment.recent.get(name, 0)
            segment = segment.children[name]
            segment.hits += hits
            if not refused:
                segment.answered = True
            is_settled = is_settled and segment.hits >= USUAL_HITS
            if name == REST:
                del names[depth + 1 :]
        segment.ends = True
        route = b"/".join(names)
        if is_settled and not refused:
            if len(self._settled) >= _MOST_SETTLED:
                self._settled.clear()
            self._settled[path] = route
        return route

    def _placed(
        self, parent: _Segment, above: list[bytes], name: bytes, refused: bool, hits: int
    ) -> bytes:
        """The placeholder for a segment that its parent does not know."""
        wildcard = REST if refused and ANY not in parent.folds else ANY
        if wildcard not in parent.folds:
            rare = [
                each
                for each, child in parent.children.items()
                if child.hits < USUAL_HITS and child.answered != refused and each not in _FIXED
            ]
            if _weight([*rare, name], refused) <= MANY:
                return name
            self._fold(parent, b"".join(each + b"/" for each in above), rare, wildcard)
        return name if hits and _proves_common(parent, name, refused) else wildcard

    def _child(self, parent: _Segment, name: bytes) -> _Segment:
        if name not in parent.children:
            parent.children[name] = _Segment()
            self._size += 1
        return parent.children[name]

    def _fold(self, parent: _Segment, prefix: bytes, names: list[bytes], wildcard: bytes) -> None:
        parent.folds.add(wildcard)
        self._settled.clear()
        for name in names:
            for rest, old in parent.children.pop(name).below(b""):
                self._size -= 1
                tail = rest if wildcard == ANY else b""
                new = parent
                for each in (wildcard + tail).split(b"/"):
                    new = self._child(new, each)
                new.hits += old.hits
                new.answered |= old.answered
                new.ends |= old.ends
                new.folds |= old.folds
                if old.ends:
                    self.folded[prefix + name + rest] = prefix + wildcard + tail


def _is_value(name: bytes) -> bool:
    """An id or a hash, by its digits; a long token; a mail address; a number or a numbered file."""
    if name.isdigit():
        return True
    digits = len(name) - len(name.translate(None, b"0123456789"))
    if digits >= 4 or len(name) > _LONGEST_NAME or _AT_SIGN in name:
        return True
    return digits > 0 and bool(b"%40" in name or _NUMBER_OR_NUMBERED_FILE.match(name))


def _weight(names: list[bytes], refused: bool) -> int:
    """How much a rare name counts towards folding: refused guesses and slugs count more than words.

    Real routes sometimes have a dash, so one dash marks a slug only if all the names have one.
    """
    dashes = [name.count(b"-") for name in names]
    return sum(_HEAVY if refused or each >= (1 if all(dashes) else 2) else 1 for each in dashes)


def _proves_common(parent: _Segment, name: bytes, refused: bool) -> bool:
    """Whether a folded name has come often, before many others did, and so is a route after all."""
    if name not in parent.recent:
        if parent.recent_weight >= MANY:
            parent.recent, parent.recent_weight = {}, 0
        parent.recent_weight += _weight([name], refused)
    parent.recent[name] = parent.recent.get(name, 0) + 1
    return parent.recent[name] >= HITS_TO_UNFOLD
