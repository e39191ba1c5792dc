"""Serves a WSGI application from one thread, however many clients connect and say nothing."""

import asyncio
import socket
from contextlib import closing, suppress
from http.client import HTTPException, parse_headers
from io import BytesIO, StringIO
from threading import Thread
from wsgiref.handlers import SimpleHandler
from wsgiref.types import WSGIApplication

_PATIENCE_S = 10
# Each takes a file descriptor, which the logs need too. The oldest makes room for a new one.
_MOST_CLIENTS = 50


class HttpServer:
    def __init__(self, address: str, port: int, application: WSGIApplication) -> None:
        """Raises `OSError` if it cannot listen there."""
        family, *_, place = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
        both = family == socket.AF_INET6 and socket.has_dualstack_ipv6()
        self._socket = socket.create_server(place, family=family, dualstack_ipv6=both)
        self._application = application
        self._clients: list[asyncio.StreamWriter] = []
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = Thread(target=self._run, name="metrics", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        # Whatever a client does, no traceback may be printed across the screen.
        self._loop.set_exception_handler(lambda *_: None)
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        with closing(await asyncio.start_server(self._answer, sock=self._socket)):
            await self._closing.wait()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.append(writer)
        for oldest in self._clients[:-_MOST_CLIENTS]:
            oldest.transport.abort()
        try:
            with suppress(OSError, EOFError, ValueError, HTTPException, asyncio.LimitOverrunError):
                async with asyncio.timeout(_PATIENCE_S):
                    writer.write(self._response(await reader.readuntil(b"\r\n\r\n")))
                    writer.close()
                    await writer.wait_closed()
        finally:
            self._clients.remove(writer)
            writer.transport.abort()

    def _response(self, head: bytes) -> bytes:
        request, response = BytesIO(head), BytesIO()
        method, target, protocol = request.readline().decode("latin-1").split()
        path, _, query = target.partition("?")
        headers = parse_headers(request).items()
        environment = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers}
        environment.update(
            REQUEST_METHOD=method, PATH_INFO=path, QUERY_STRING=query, SERVER_PROTOCOL=protocol
        )
        SimpleHandler(request, response, StringIO(), environment).run(self._application)
        return response.getvalue()
