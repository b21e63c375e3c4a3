"""A small HTTP server on loopback that records what it is asked."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Asked:
    path: str
    authorization: str | None
    body: bytes


@dataclass
class StandIn:
    url: str = ""
    asked: list[Asked] = field(default_factory=list)


@contextmanager
def stand_in(answer):
    """`answer` takes an `Asked`, and gives a status, headers and a body."""
    record = StandIn()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            record.asked.append(asked := Asked(self.path, self.headers["Authorization"], sent))
            status, headers, body = answer(asked)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        record.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield record
        finally:
            server.shutdown()
