import sys
from collections import Counter
from multiprocessing import Pool

from tests.logs.model import check


def outcome(seed):
    try:
        return check(seed)
    except Exception as error:  # noqa: BLE001 - a crash is one more failed case
        print(f"seed {seed}: {error!r}", flush=True)
        return None


def main(count, first=0):
    if count == 1:  # a failure then shows its whole history
        return print(check(first))
    with Pool() as pool:
        passed = Counter(
            filter(None, pool.imap_unordered(outcome, range(first, first + count), 20))
        )
    print(f"{passed.total()} of {count} cases passed: {dict(passed.most_common())}")
    return passed.total() < count


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
