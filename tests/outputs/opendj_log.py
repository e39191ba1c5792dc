"""OpenDJ lines stamped with the real time, for tests that run the real command."""

import time

from tests.simulation import stamp


def search_lines(etimes_ms):
    now = stamp(time.time(), milliseconds=False)
    return "".join(
        f'{now} SEARCH REQ conn=1 op={op} msgID={op + 1} base="dc=example,dc=com" scope=sub '
        f'filter="(uid=confidential)" attrs="cn"\n'
        f"{now} SEARCH RES conn=1 op={op} msgID={op + 1} result=0 nentries=1 etime={etime}\n"
        for op, etime in enumerate(etimes_ms)
    )


def append(path, etimes_ms):
    with path.open("a") as log:
        log.write(search_lines(etimes_ms))
