"""An OpenDJ log that is written in real time, with a past, for tests of the live screen."""

import random
import threading
import time
from contextlib import contextmanager

_LONGEST_S = 280


class BusyLog:
    def __init__(self, path):
        self.path = path
        self.results = 0
        self._chance = random.Random(1)
        self._lock = threading.Lock()

    def write(self, now, etimes_ms):
        stamp = time.strftime(
            f"[%d/%b/%Y:%H:%M:%S.{int(now % 1 * 1000):03} +0000]", time.gmtime(now)
        )
        with self._lock, self.path.open("a") as log:
            for etime in etimes_ms:
                self.results += 1
                which = f"conn=1 op={self.results} msgID=1"
                log.write(
                    f'{stamp} SEARCH REQ {which} base="dc=example" scope=sub filter="(uid=quinn)"\n'
                    f"{stamp} SEARCH RES {which} result=0 nentries=1 etime={etime}\n"
                )

    def write_usual(self, now):
        """Uneven, so that every row of every chart changes each second."""
        count, slowest = self._chance.randint(3, 9), self._chance.choice((2, 4, 9))
        self.write(now, [self._chance.randint(0, slowest) for _ in range(count)])


@contextmanager
def busy_log(path, past_s=150):
    log, done = BusyLog(path), threading.Event()
    began = time.time()
    for tick in range(-20 * past_s, 0):
        log.write_usual(began + tick / 20)

    def keep_writing():
        while not done.wait(0.05) and time.time() < began + _LONGEST_S:
            log.write_usual(time.time())

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        yield log
    finally:
        done.set()
        writer.join()
