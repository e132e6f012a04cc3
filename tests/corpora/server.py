"""A loopback mirror that can misbehave in the ways that real hosts do."""

import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.files = {}
        self.faults = defaultdict(list)  # path -> a reply for each coming request; then it behaves again
        self.requests = []  # (path, Range header)

    def publish(self, url, content, *faults):
        path = "/" + url.partition("://")[2]
        self.files[path] = content
        self.faults[path] = list(faults)

    def handle_error(self, request, client_address):
        """A client that refuses a reply hangs up on it."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        if self.path == "/login":
            self.reply(401, b"sign in")
        elif self.path not in self.server.files:
            self.reply(404, b"")
        else:
            faults = self.server.faults[self.path]
            (faults.pop(0) if faults else behave)(self, self.server.files[self.path])

    def reply(self, code, body, headers=None, *, cut_at=None, sized=True):
        self.send_response(code)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        if sized:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:cut_at])
        self.close_connection = cut_at is not None or not sized

    def log_message(self, *_):
        """Keeps the tests' output clean."""


def behave(handler, content, **options):
    if not (wanted := handler.headers["Range"]):
        return handler.reply(200, content, **options)
    first = int(wanted.removeprefix("bytes=").removesuffix("-"))
    if first >= len(content):
        return handler.reply(416, b"")
    span = {"Content-Range": f"bytes {first}-{len(content) - 1}/{len(content)}"}
    return handler.reply(206, content[first:], span, **options)


def cut(after, sized=True):
    return lambda handler, content: behave(handler, content, cut_at=after, sized=sized)


def ignore_range(handler, content):
    handler.reply(200, content)


def wrong_range(handler, content):
    handler.reply(206, content[1:], {"Content-Range": f"bytes 1-{len(content) - 1}/{len(content)}"})


def status(code, headers=None):
    return lambda handler, _: handler.reply(code, b"", headers)


def instead(body):
    return lambda handler, _: behave(handler, body)


def web_page(handler, _):
    handler.reply(200, b"\n<!DOCTYPE html><html>Are you a robot?</html>", {"Content-Type": "text/html"})
