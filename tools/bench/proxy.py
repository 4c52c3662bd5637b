"""An HTTP proxy on loopback, in front of one server, that records requests, delays them and
injects faults."""

import contextlib
import socket
import socketserver
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import BinaryIO, Literal
from urllib.parse import unquote

HOST = "127.0.0.1"


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    """By their names in lower case."""
    start: float = field(default_factory=time.perf_counter)
    end: float = float("inf")
    """When the last of the reply was about to be sent."""
    status: int = 0
    reply_bytes: int = 0


@dataclass
class Reply:
    """An answer in the server's place."""

    status: int
    code: str = ""
    message: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    def encode(self, method: str) -> bytes:
        body = f"<Error><Code>{self.code}</Code><Message>{self.message}</Message></Error>".encode()
        body = body if self.code else b""
        lines = [f"HTTP/1.1 {self.status} -", f"Content-Length: {len(body)}"]
        lines += [f"{name}: {value}" for name, value in self.headers.items()]
        return "\r\n".join([*lines, "", ""]).encode() + (b"" if method == "HEAD" else body)


SLOW_DOWN = Reply(503, "SlowDown", "Please reduce your request rate.")
DENIED = Reply(403, "AccessDenied", "Access Denied.")

# With "drop reply" and "cut reply" the server has acted, and the client gets none or half of its
# answer. With "drop request" the server sees nothing.
Fault = Reply | Literal["drop request", "drop reply", "cut reply"] | None


def round_trips(requests: Iterable[Request]) -> int:
    """The longest chain of requests of which each began after the one before had ended."""
    count, reached = 0, 0.0
    for request in sorted(requests, key=lambda request: request.end):
        if request.start >= reached:
            count, reached = count + 1, request.end
    return count


def read_head(stream: BinaryIO) -> tuple[bytes, list[str], dict[str, str]]:
    """The bytes of a message's head, the words of its first line, and its headers."""
    lines = [stream.readline()]
    while lines[-1] not in (b"\r\n", b""):
        lines.append(stream.readline())
    if not lines[-1]:
        raise ConnectionError("closed")
    pairs = (line.decode("latin-1").partition(":") for line in lines[1:-1])
    headers = {name.lower(): value.strip() for name, _, value in pairs}
    return b"".join(lines), lines[0].decode("latin-1").split(), headers


def read_body(stream: BinaryIO, headers: dict[str, str]) -> bytes:
    if headers.get("transfer-encoding") != "chunked":
        size = int(headers.get("content-length", 0))
        if len(body := stream.read(size)) < size:
            raise ConnectionError("closed")
        return body
    pieces, size = [], 1
    while size:
        line = stream.readline()
        size = int(line or "0", 16)
        pieces += [line, stream.read(size + 2)]
    return b"".join(pieces)


class Proxy(socketserver.ThreadingTCPServer):
    """`fault` sees each request on that request's thread, and may block."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, server_port: int) -> None:
        super().__init__((HOST, 0), socketserver.BaseRequestHandler)
        self.server_port = server_port
        self.clients: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def reset(self, delay: float = 0) -> None:
        self.delay = delay
        self.fault: Callable[[Request], Fault] = lambda _: None
        self.requests: list[Request] = []

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        for client in list(self.clients):  # Clients keep idle connections for ever.
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def verify_request(self, request: object, client_address: object) -> bool:
        assert isinstance(request, socket.socket)
        self.clients.add(request)
        return True

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection((HOST, self.server_port)) as server,
            request.makefile("rb") as questions,
            server.makefile("rb") as answers,
        ):
            for each in (request, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.relay(request, questions, server, answers):
                pass

    def relay(
        self, client: socket.socket, questions: BinaryIO, server: socket.socket, answers: BinaryIO
    ) -> bool:
        """Serves one request, and says whether the connection goes on."""
        head, (method, target, _), headers = read_head(questions)
        path, _, query = target.partition("?")
        request = Request(method, unquote(path), query, headers)
        self.requests.append(request)
        if "expect" in headers:
            client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = read_body(questions, headers)
        time.sleep(self.delay)
        fault = self.fault(request)
        if fault == "drop request":
            return False
        if isinstance(fault, Reply):
            request.status, request.end = fault.status, time.perf_counter()
            client.sendall(fault.encode(method))
            return True

        server.sendall(head + body)
        while request.status < 200:
            head, words, headers = read_head(answers)
            request.status = int(words[1])
        body = b"" if method == "HEAD" else read_body(answers, headers)
        request.reply_bytes, request.end = len(head) + len(body), time.perf_counter()
        if fault == "cut reply":
            client.sendall((head + body)[: len(head) + len(body) // 2 - (not body)])
        if fault:
            return False
        client.sendall(head)
        client.sendall(body)
        # MinIO hangs up, unannounced, after it has refused a body.
        return headers.get("connection") != "close" and (method != "PUT" or request.status < 400)
