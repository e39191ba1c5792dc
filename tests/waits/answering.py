"""A server for the tests. It answers each line with a line, unless the line says otherwise.

    python answering.py PORT [BACK_END_PORT]

`hang` gets no answer, `sleep S` a late one, `deaf` makes it stop reading that connection, and
`ask LINE` is passed on to the back end. With USER_ID set, it runs as that user.
"""

import os
import socket
import sys
import threading
import time


def serve(client):
    back_end = None
    for line in client.makefile("rb", buffering=0):
        word, _, rest = line.partition(b" ")
        if line == b"hang\n":
            continue
        if line == b"deaf\n":
            client.sendall(b"ok\n")
            threading.Event().wait()
        if word == b"sleep":
            time.sleep(float(rest))
        if word == b"ask":
            back_end = back_end or socket.create_connection(("127.0.0.1", int(sys.argv[2])))
            back_end.sendall(rest)
            back_end.recv(100)
        client.sendall(b"ok\n")


"host".encode("idna")  # loaded now, since the user may be unable to read Python's library
if user := int(os.environ.get("USER_ID", 0)):
    os.setuid(user)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=4096)
print(listener.getsockname()[1], flush=True)
while True:
    threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()
