"""Each etime is its line's number, so a count and two sums show any line lost or doubled."""

from collections import defaultdict

from lagscope.model.observations import Tally
from tests.logs.logs import of_type, result, totals


class Written:
    def __init__(self):
        self.count = 0
        self.etimes_ms = {}  # by second
        self.passed_over = set()  # seconds whose first line came after a later second's

    def line(self, second):
        self.count += 1
        if second not in self.etimes_ms and second + 1 in self.etimes_ms:
            self.passed_over.add(second)
        self.etimes_ms.setdefault(second, []).append(self.count)
        return result(self.count, second, etime=self.count)

    def totals(self, second):
        etimes = [each * 1_000_000 for each in self.etimes_ms.get(second, ())]
        return len(etimes), sum(etimes), sum(each * each for each in etimes)


def totals_by_second(observations):
    tallies = defaultdict(list)
    for tally in of_type(observations, Tally):
        tallies[tally.epoch].append(tally)
    return defaultdict(lambda: (0, 0, 0), {at: totals(each) for at, each in tallies.items()})
