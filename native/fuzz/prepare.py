"""Writes the fuzz target's plans, with tiny limits, and its first inputs, from the samples."""

import re
from pathlib import Path

from lagscope.model.inputs import ReadOptions
from lagscope.model.where import Where
from lagscope.parsers.access.native import program_of
from lagscope.parsers.access.plan import plan_for
from tests.access.support import SAMPLES, parser_for, sample

HERE = Path(__file__).parent
TINY_LIMITS = "limits 2 2 2 40 40 3 20 2 2 8"
SELECTIONS = (
    ReadOptions(),
    ReadOptions(shapes=("/api/*/users/**",)),
    ReadOptions(group_by="user"),
    ReadOptions(group_by="base", where=Where("client~1 shape~a etime>0")),
)


def main() -> None:
    plans, corpus = HERE / "plans", HERE / "corpus" / "feed"
    for folder in (plans, corpus):
        folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(SAMPLES):
        data, options = sample(name)
        program = program_of(
            plan_for(parser_for(data, **options).format, SELECTIONS[number % len(SELECTIONS)])
        )
        (plans / str(number)).write_text(re.sub(r"limits .*", TINY_LIMITS, program))
        lines = data.splitlines(keepends=True)
        for start in range(0, len(lines), max(len(lines) // 8, 4)):
            seed = bytes([number]) + b"".join(lines[start : start + 4])
            (corpus / f"{name}-{start}").write_bytes(seed)


if __name__ == "__main__":
    main()
