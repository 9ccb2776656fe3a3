"""As much of S3 as Arrow needs to list and read one bucket, on the loopback address, with faults to order."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

BUCKET = "lake"
CUT = "cut"  # a fault: the connection closes half-way through the body. Any other fault is an HTTP status


class MockS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {}
        self.fail(None)

    def fail(self, fault, at=None):
        """Answer with `fault`: every request, or only the one with the index `at`, counted from now."""
        self.fault = fault
        self.failing_request = at
        self.requests = 0

    def next_fault(self):
        is_due = self.failing_request in (None, self.requests)
        self.requests += 1
        return self.fault if is_due else None

    def address(self, key):
        return f"s3://{BUCKET}/{key}?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.fault = self.server.next_fault()
        url = urlsplit(self.path)
        key = unquote(url.path).removeprefix(f"/{BUCKET}").lstrip("/")
        if self.fault not in (None, CUT):
            self.answer(self.fault, b"")
        elif not key:
            self.answer(200, self.listing(parse_qs(url.query).get("prefix", [""])[0]))
        elif key not in self.server.objects:
            self.answer(404, b"")
        elif wanted := self.headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self.answer(206, self.server.objects[key][first : last + 1])
        else:
            self.answer(200, self.server.objects[key])

    do_HEAD = do_GET

    def listing(self, prefix):
        entries = [
            f"<Contents><Key>{key}</Key><Size>{len(content)}</Size>"
            "<LastModified>2025-01-01T00:00:00.250Z</LastModified></Contents>"
            for key, content in self.server.objects.items()
            if key.startswith(prefix)
        ]
        return f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(entries)}</ListBucketResult>".encode()

    def answer(self, status, body):
        if self.fault == CUT and (self.command == "HEAD" or not body):
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Wed, 01 Jan 2025 00:00:00 GMT")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if self.fault == CUT else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with MockS3() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
