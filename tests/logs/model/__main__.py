import sys
from collections import Counter

from tests.logs.model import check


def main(count, first=0):
    passed = Counter()
    for seed in range(first, first + count):
        try:
            passed[check(seed)] += 1
        except Exception as error:  # a crash is one more failed case
            if count == 1:
                raise
            print(f"seed {seed}: {error!r}", flush=True)
    print(f"{passed.total()} of {count} cases passed: {dict(passed.most_common())}")
    return passed.total() < count


sys.exit(main(*map(int, sys.argv[1:])))
