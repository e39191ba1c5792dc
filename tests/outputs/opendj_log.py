"""OpenDJ lines stamped with the real time, for tests that run the real command."""

import time


def search_lines(etimes_ms):
    stamp = time.strftime("[%d/%b/%Y:%H:%M:%S +0000]", time.gmtime())
    return "".join(
        f'{stamp} SEARCH REQ conn=1 op={op} msgID={op + 1} base="dc=example,dc=com" scope=sub '
        f'filter="(uid=confidential)" attrs="cn"\n'
        f"{stamp} SEARCH RES conn=1 op={op} msgID={op + 1} result=0 nentries=1 etime={etime}\n"
        for op, etime in enumerate(etimes_ms)
    )


def append(path, etimes_ms):
    with path.open("a") as log:
        log.write(search_lines(etimes_ms))
