"""An episode of slowness, and the verdict on it."""

from collections import Counter
from typing import Literal, NamedTuple, get_args

from lagscope.model.observations import Operation, ProcessUse, Stop

Cause = Literal[
    "gc", "safepoint", "cpu", "disk", "memory", "network", "stall", "request",
    "backend", "lock", "queue", "restart", "unknown",
]  # fmt: skip
CAUSES: tuple[Cause, ...] = get_args(Cause)
# Marks on a time axis. J is for the JVM, since a stall has the S; X is for a server that was down.
CAUSE_LETTERS: dict[str, str] = dict(zip(CAUSES, "GJCDMNSRBLQX?", strict=True))
CAUSE_MEANINGS: dict[Cause, str] = {
    "gc": "the JVM stopped to collect garbage",
    "safepoint": "the JVM stopped, but not to collect garbage",
    "cpu": "waiting for a processor",
    "disk": "waiting for storage",
    "memory": "waiting for memory to be reclaimed or swapped in",
    "network": "retransmits, drops or a full link",
    "stall": "the whole server stood still",
    "request": "one expensive request; others were served as usual",
    "backend": "waiting for another service",
    "lock": "threads or sessions waited for one another",
    "queue": "waiting for a free worker",
    "restart": "the server or its back end was down",
    "unknown": "the data does not say",
}
Confidence = Literal["high", "medium", "low"]
# What was seen. A `shift` is a lasting slowdown.
Sign = Literal["slow", "stall", "errors", "shift"]
EVERYONE = "everyone"  # whom an outlier hit, if nobody was answered


class Share(NamedTuple):
    """The part of an episode's lost time that one cause accounts for."""

    cause: Cause
    pct: int


class Verdict(NamedTuple):
    cause: Cause  # the root of the largest share
    confidence: Confidence
    headline: str  # a few words for a table row: `full GC, called by System.gc()`
    evidence: tuple[str, ...] = ()
    ruled_out: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    next_step: str = ""
    culprit: ProcessUse | None = None
    shares: tuple[Share, ...] = ()  # largest first; they add up to 100 with `unknown`
    chain: tuple[Cause, ...] = ()  # from root to effect
    backend: str | None = None  # the address or server name that was waited for
    backend_cause: Cause | None = None  # what was wrong inside it
    path: tuple[str, ...] = ()  # the back ends that the wait went through; the last is `backend`


class During(NamedTuple):
    """The worst readings while an episode lasted."""

    gc_ms: float | None = None  # the longest stop
    cpu_pct: float | None = None
    disk_util_pct: float | None = None
    disk_await_ms: float | None = None


class ShapeImpact(NamedTuple):
    """One shape of request, in the whole seconds of an episode."""

    shape: str
    ops: int
    errors: int  # server errors
    p50_ms: float | None
    usual_ms: float | None  # its median at other times
    peak_ms: float | None
    share_pct: float | None  # of the time that all requests took


class Impact(NamedTuple):
    protocol: str = ""  # of the access log, which decides the words
    until: float = 0  # `shapes` are counted up to here, which a very long incident outlasts
    error_codes: tuple[tuple[int, int], ...] = ()  # code and count, commonest first
    shapes: tuple[ShapeImpact, ...] = ()  # the few that were hit hardest
    spared: tuple[str, ...] = ()  # busy shapes that were served as usual meanwhile

    def continued(self, later: "Impact") -> "Impact":
        codes = Counter(dict(self.error_codes)) + Counter(dict(later.error_codes))
        spared = tuple(each for each in self.spared if each in later.spared)
        return self._replace(error_codes=tuple(codes.most_common()), spared=spared)


class Outlier(NamedTuple):
    server: str
    start: float
    end: float
    peak_ms: float | None
    stall_ms: float | None
    slow_ops: int
    verdict: Verdict
    who: str = ""  # whom it hit: `everyone`, `36 writes`, `conn 50`
    operations: tuple[Operation, ...] = ()  # the slowest few, slowest first
    stops: tuple[Stop, ...] = ()  # the longest few, longest first
    processes: tuple[ProcessUse, ...] = ()  # the busiest few
    in_common: tuple[str, ...] = ()  # what sets the slow requests apart from the rest
    during: During = During()
    period_s: float | None = None  # when such episodes recur at a steady interval
    also_on: tuple[str, ...] = ()  # other servers that were slow at the same moment
    sign: Sign = "slow"
    shape: str | None = None  # the shape that was hit hardest
    usual_ms: float | None = None  # its usual median
    errors: int = 0  # server errors
    ongoing: bool = False  # it had not ended when this was said
    log_format: str = ""  # of the access log, by which peers are told from back ends
    impact: Impact = Impact()

    def is_same_as(self, other: "Outlier") -> bool:
        """By overlap, because both ends can move while it lasts. A shift overlaps many others."""
        is_alike = (self.server, self.sign == "shift") == (other.server, other.sign == "shift")
        return is_alike and self.start <= other.end and other.start <= self.end

    @property
    def size_ms(self) -> float:
        """What outliers are ordered by."""
        return max(self.peak_ms or 0, self.stall_ms or 0)
