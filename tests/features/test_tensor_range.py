"""The ranged download of an encoder, from a loopback server."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from sertool.features.tensor_range import TensorRange
from sertool.hub import REVISIONS
from tests.test_privacy import create_environment

MODEL = "openai/whisper-base"
TENSORS = {name: np.random.default_rng(index).random((300, 200), "f") for index, name in enumerate("abcd")}
CONTENT, SPAN = save(TENSORS), TENSORS["b"].tobytes() + TENSORS["c"].tobytes()
START = CONTENT.index(SPAN)
RANGE = TensorRange("b", START, START + len(SPAN), hashlib.sha256(SPAN).hexdigest())


@pytest.fixture
def server(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            server.requests.append((self.path, first, last))
            body = server.content[first : last + 1] if server.serves_ranges else server.content
            self.send_response(206 if server.serves_ranges else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.content, server.serves_ranges = [], CONTENT, True
        endpoint = f"http://127.0.0.1:{server.server_port}"
        server.environment = create_environment(tmp_path / "home", HF_ENDPOINT=endpoint, HF_HOME=str(tmp_path))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fetch_range(server):
    """In a process of its own, since the hub's client reads its endpoint on import. Returns the last line printed."""
    script = f"from sertool.features.tensor_range import *; print(fetch_tensor_range({MODEL!r}, {RANGE!r}))"
    command = [sys.executable, "-c", script]
    output = subprocess.run(command, env=server.environment, capture_output=True, text=True)
    return (output.stdout or output.stderr).splitlines()[-1]


def test_only_the_header_and_the_range_are_downloaded_once(server):
    path = fetch_range(server)
    np.testing.assert_equal(load_file(path), {name: TENSORS[name] for name in "bc"})
    assert fetch_range(server) == path
    url_path = f"/{MODEL}/resolve/{REVISIONS[MODEL]}/model.safetensors"
    assert server.requests == [(url_path, 0, 100_000), (url_path, RANGE.start, RANGE.stop - 1)]


def test_changed_bytes_are_refused_and_not_cached(server, tmp_path):
    server.content = CONTENT.replace(SPAN, SPAN[::-1])
    assert "SHA-256" in fetch_range(server) and not list(tmp_path.rglob("*.safetensors"))


def test_a_server_without_ranges_leaves_it_to_the_whole_file(server):
    server.serves_ranges = False
    assert fetch_range(server) == "None" and len(server.requests) == 2


def test_a_cached_whole_file_needs_no_request(server, tmp_path):
    (snapshot := tmp_path / "hub/models--openai--whisper-base/snapshots" / REVISIONS[MODEL]).mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(CONTENT)
    assert fetch_range(server) == "None" and not server.requests


def test_a_huge_etag_timeout_still_reaches_the_server(server):
    script = f"from sertool.hub import model_file; model_file({MODEL!r}, 'config.json')"
    server.RequestHandlerClass.do_HEAD = lambda handler: (server.requests.append(handler.path), handler.send_error(401))
    environment = server.environment | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}
    subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert server.requests[0] == f"/{MODEL}/resolve/{REVISIONS[MODEL]}/config.json"
