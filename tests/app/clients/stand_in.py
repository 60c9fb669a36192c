"""A small HTTP server on loopback, whose replies a function decides."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.app.clients.processes import free_port


class StandIn:
    """`answer(method, path, headers, body)` returns a status, bytes or JSON, and headers."""

    def __init__(self, answer, tls=None):
        self._answer, self._tls, self._port = answer, tls, free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body, headers = answer(self.command, self.path, self.headers, sent)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = respond  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


def sighting(number=1, **fields):
    """A sighting as Resight's replies hold one."""
    labels = {"camera": "door", "person": None, "track": None, "key": None}
    rest = {"condition": "colour", "track_id": number, "recording": None, "offset": None}
    return {"id": number, "captured_at": "2027-01-01T09:00:00Z", **labels, **rest, **fields}


def answer(matches=(), verdict="uncalibrated", warnings=()):
    """A search's reply."""
    matches = [{"probability": None, **match} for match in matches]
    fused = {"rule": "learned", "weights": {}, "matches": matches}
    return {"methods": {}, "fused": fused, "verdict": verdict, "warnings": warnings, "bundle": "b"}
