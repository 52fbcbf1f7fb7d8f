"""Servers on loopback that hold the current folder's files."""

import contextlib
import http.server
import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.parse
from collections import Counter
from pathlib import Path


class WebServer(http.server.ThreadingHTTPServer):
    """Its attributes say how it misbehaves, and count what it sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.root = f"http://127.0.0.1:{self.server_port}", Path.cwd()
        self.takes_ranges = True
        self.drops_after = None  # So many bytes of each answer.
        self.ends_at = None  # No byte of a file from here on is ever sent.
        self.busy = 0  # So many more requests get status 503.
        self.admits = lambda handler: True
        self.sent, self.gets = Counter(), Counter()

    def handle_error(self, request, address):
        pass  # A client hung up.


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_HEAD(self):
        server, name = self.server, urllib.parse.unquote(self.path[1:].partition("?")[0])
        server.busy -= 1
        if server.busy >= 0 or not server.admits(self) or not (server.root / name).is_file():
            return self.send_error(503 if server.busy >= 0 else 404 if server.admits(self) else 403)
        data, first = (server.root / name).read_bytes(), 0
        asked = server.takes_ranges and re.fullmatch(
            r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""
        )
        self.send_response(206 if asked else 200)
        if asked:
            first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            data = data[first : last + 1]
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", str((server.root / name).stat().st_mtime_ns))
        self.end_headers()
        if self.command == "GET":
            data = data[: server.drops_after][: server.ends_at and max(server.ends_at - first, 0)]
            server.gets[name] += 1
            server.sent[name] += len(data)
            self.wfile.write(data)
        return None

    do_GET = do_HEAD


@contextlib.contextmanager
def web_server():
    with WebServer() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


S3_KEY, S3_SECRET = "dummy-key", "dummy-secret"


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def s3_server(folder):
    """SeaweedFS. Yields the environment in which a client finds it, and nothing else."""
    keys = [{"accessKey": S3_KEY, "secretKey": S3_SECRET}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"]
    command += [f"-s3.config={folder}/s3.json", "-master.volumeSizeLimitMB=64"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-s3.ip.bind=127.0.0.1"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
    try:
        deadline = time.monotonic() + 120
        while True:
            assert process.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < deadline
            with (
                contextlib.suppress(OSError),
                socket.create_connection(("127.0.0.1", ports["s3.port"])),
            ):
                break
            time.sleep(0.2)
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": S3_KEY,
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
    finally:
        process.kill()
        process.wait()
