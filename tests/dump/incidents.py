"""A short made-up incident whose slow operation, names and addresses the test chooses."""

from zipfile import ZipFile

from tests.recording.made import T0
from tests.simulation import stamp


def opendj(
    seconds=40, slow_at=(30,), base="dc=example", value="someone", client="192.0.2.7", t0=T0
):
    lines = [f"{stamp(t0)} CONNECT conn=1 from={client}:40000 to=192.0.2.1:389 protocol=LDAP"]
    for number in range(seconds * 10):
        time, is_slow = t0 + number / 10, number / 10 in slow_at
        name = f"conn=1 op={number} msgID={number + 1}"
        lines += [
            f'{stamp(time)} SEARCH REQ {name} base="{base}" scope=sub filter="(uid={value})"',
            f"{stamp(time)} SEARCH RES {name} result=0 nentries=1"
            + (" unindexed etime=900" if is_slow else f" etime={number % 3}"),
        ]
    return "".join(line + "\n" for line in lines)


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, changes, **options):
    """A value of None takes the member out."""
    contents = members(path) | changes
    with ZipFile(path, "w", **options) as archive:
        for name, data in contents.items():
            if data is not None:
                archive.writestr(name, data)
