import shutil
import socket

import pytest

from lagscope.sources.remote.sockets import ListedSockets
from lagscope.sources.waits.sockets import KernelSockets, _diagnostic_socket


@pytest.mark.skipif(not shutil.which("ss"), reason="needs iproute2")
@pytest.mark.parametrize("shell", [["sh"]])
def test_what_ss_prints_is_what_the_kernel_says(host):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as accepted,
        socket.create_connection(listener.getsockname()),
    ):
        client.sendall(b"request")
        accepted.recv(3)
        port = listener.getsockname()[1].to_bytes(2)

        def ours(table):
            found = [each for each in table.connections() if each.port == port]
            found += [s._replace(unacknowledged=0) for s in table.listeners() if s.port == port]
            return sorted((*each[:10], max(each.received_bytes, 0)) for each in found)

        listed = ours(ListedSockets(host.files, None))
        assert listed == ours(KernelSockets(_diagnostic_socket()))
    assert sorted(each[6] for each in listed) == [0, 1, 4]
