"""Process names. A well-known program keeps its name; a script's may tell whose it is."""

import re

from lagscope.outputs.redaction.standins import StandIns
from lagscope.sources.host.programs import CARRIERS, LAUNCHERS

_KNOWN = frozenset(
    """
    ansible apache apt apt-get aws beam.smp borg bzip caddy cargo cc clamd clamscan clang cp curl
    dd dnf dockerd dotnet dpkg du envoy etcd find fio fstrim gcc git go grep gunicorn haproxy httpd
    java jbd jsvc kcompactd khugepaged ksoftirqd kswapd kubelet kworker lagscope ld make mariadbd
    memcached mongod mysqld mysqldump nfsd nginx node ns-slapd openresty perl pg_basebackup pg_dump
    pgbouncer php php-fpm pigz postgres prometheus puma pypy python rclone redis-server restic rm
    rpm ruby rustc scp slapcat slapd sort squid stress stress-ng tar traefik unzip updatedb uvicorn
    uwsgi varnishd wget xz yum zip zstd
    """.split()  # noqa: SIM905 - easier to read than a list
).union(LAUNCHERS, CARRIERS)
# A version, or the core, device or task that a kernel thread or a stressor serves.
_SUFFIX = re.compile(r"[\d.]*(?:/.*)?\Z|(?<=^stress-ng)-.*")


def program_name(name: str, stand_in: StandIns) -> str:
    if name in _KNOWN:
        return name
    program = _SUFFIX.sub("", name)
    return name.partition("/")[0] if program in _KNOWN else stand_in("program", name)
