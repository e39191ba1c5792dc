"""Raw lines, for a redacted dump.

A GC log on standard output has the application's own lines mixed in, even within a record. So a
line is kept only if every word in it is one that a JVM writes.
"""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Source
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access import AccessParser, detect_access
from lagscope.parsers.access.redact import redact_line
from lagscope.parsers.databases import DATABASES
from lagscope.parsers.databases import redact as databases
from lagscope.parsers.protocol import LogContext

_SAMPLE_BYTES = 64 << 10
_JVM_WORDS = frozenset(
    b"""
    abortable aborted above activethreads address addresses adjust after age alignments all
    alloc allocate allocated allocation already and application archive attempts available
    average avg backing base below bias biased bit bits buffer buffers bulk bytes bytesdiscarded
    cache candidates capacity card cards cds cgc choose claimed class classes clean cleaned
    cleanup clear cleared clearing cms coalescing code collect collection collector colored
    command committed compact compacted compaction compiler complete completion compressed
    compute computed concurrent consumer contention contextid contiguous continuation continue
    coops copied copy cpu created critical current cycle data deadlocks debug def deflate
    defragment degenerated delay deoptimize deplete desired diagnostic diff disabled disabling
    discarded discovered dump dumper durationms dynamic eden empty enable enabled encoding
    encountered end enq enqueue enqueued entering entry equals ergonomics error evacuate
    evacuation exclusive exhausted exit expedite explicit ext failed failure filling final
    finalization finalize find first fixup flush follow for forwarding fragmented free from full
    garbage gen generation global graph growth halt handle handshake harvest has headers
    headroom heap high histogram hit humongous idle idlems info init initial initializing
    initiated inspection interrupted intervalms java jni jvmti kickoff klass large largest last
    lastid lastname learning leaving live loa load loader locker locking log low macro main
    major mapped margin mark marking marks max maximum medium mem memory merge metadata
    metaspace metaspaces methods micro min minimum minor miss mixed mmu mode monitors move
    narrow new next nmethod non normal num numa nursery object objects occupancy old oop oops
    operation ops other out overflow overgrown ownable page pages par parallel pause pending
    percent periodic perm phantom phase phases physical place pointer pointers pool post pre
    preclean prepare preparing preventive previous print proactive proc process processed
    processing promote promoted promotion protection purge range rate reached reaching real
    reason rebuild reclaim reclaimed redirty ref references refinement refs region regions
    register registered reloc relocate relocated relocation remap remark remembered removed
    remset request requested rescan reserved reset response resume retry revoke root roots
    runnable runtime safepoint satisfied saved scan scanning scavenge scavenger scrub seconds
    secs segment select selected seq serial set sets shared shenandoah shift since size small
    soa soft space stack stall stalls stalltimems start statistics stats stopped stopping
    storage string strings stringtable stripe strong subphase succeeded success sum summary
    support survivor survivors swap sweep symbol symbols synchronizers sys system systemtimems
    table target task tenure tenureage tenured tenuremask tenuring terminate termination the
    thread threads threshold tiltratio time timems times timestamp tlab took total totalms touch
    trace trigger type uncolored uncommit undo unknown unlimited unlink unload unloading
    unregistered unrestricted update usage use used user usertimems using verbosegc verify
    violated warmup warn warning weak were which worker workers young zgc zone
    """.split()
)
_WORD = re.compile(rb"0x[\da-f]+|([A-Z]?[a-z]{3,}|[A-Z][a-z]{2}|[A-Z]{3,}(?![a-z])|[^\0-~])")
_PATH_OR_ADDRESS = re.compile(rb"(?<![\w<)%\"])/\w|\\|@[a-z]|\d(?:\.\d+){3}|(?::[\da-f]*){4}")
# Numbers are private too, unless the line shows in some way that they are the JVM's figures.
_SIGN_OF_FIGURES = re.compile(
    rb"\d ?(?:[kKMG]B?|B|[mun]?s|secs|seconds|bytes|%)(?![a-z])|\bGC\b|\[(?:gc|safepoint)"
    rb"|\d\.\d{3}: |: Min: |^\s*<[a-z-]+ [a-zA-Z]+="
)
_DECORATORS = re.compile(rb"(?:\[[^\[\]]*\])+")
_HOST_DECORATOR = re.compile(
    rb"(?<=\[)(?!(?:trace|debug|info|warning|error|gc|safepoint) *\])"
    rb"(?![\d,]+(?:\.\d+)?(?:[mn]?s)? *\]|\d{4}-\d\d-\d\dT)[\w.-]+(?= *\])"
)
_THREAD_NAME = re.compile(rb'(?<= Stall \().*(?=\))|(?<=[Tt]hread ")[^"]*|(?<=threadName=")[^"]*')


def redacted_lines(
    blocks: Iterable[bytes], source: Source, options: ReadOptions, stand_in: StandIns
) -> Iterator[bytes]:
    """For an access log or a GC log. An error log is free text, and cannot be redacted."""
    if source.format in DATABASES:
        yield from databases.redacted_log(blocks, LogContext(source.origin, options), stand_in)
        return
    parser: AccessParser | None = None
    for block in blocks:
        if source.kind == "gc":
            yield b"".join(redacted_gc_line(line, stand_in) for line in BytesIO(block))
            continue
        sample = block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None]
        parser = parser or detect_access(sample, LogContext(source.origin, options))
        log = parser or source.format
        yield b"".join(
            redact_line(log, line, stand_in, source.declaration) for line in BytesIO(block)
        )


def redacted_gc_line(line: bytes, stand_in: StandIns) -> bytes:
    def hidden(kind: str, text: bytes) -> bytes:
        return stand_in(kind, text.decode(errors="replace")).encode()

    found = _DECORATORS.match(line)
    decorators = found[0] if found and found[0].count(b"[") > 1 else b""
    body = line[len(decorators) :]
    has_other_numbers = re.search(rb"\d", line) and not _SIGN_OF_FIGURES.search(line)
    if has_other_numbers or not _is_the_jvms(_HOST_DECORATOR.sub(b"", decorators)):
        return hidden("text", line) + b"\n"
    decorators = _HOST_DECORATOR.sub(lambda host: hidden("host", host[0]), decorators)
    if not _is_the_jvms(_THREAD_NAME.sub(b"", body)):
        return (b"%s %s\n" % (decorators, hidden("text", body))).lstrip()
    return decorators + _THREAD_NAME.sub(lambda name: hidden("text", name[0]), body)


def _is_the_jvms(text: bytes) -> bool:
    words = (word.lower() for word in _WORD.findall(text) if word)
    return _JVM_WORDS.issuperset(words) and not _PATH_OR_ADDRESS.search(text)
