"""No library sends telemetry, and nothing uses the network once the encoder is on disk."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from sertool import hub
from sertool.errors import SertoolError

COMMIT = "0" * 40


def create_environment(home, **variables):
    """Without this process's variables, which may already disable telemetry."""
    home.mkdir()
    return (
        {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        | {"HOME": str(home)}
        | variables
    )


def get_network_isolation_prefix():
    is_permitted = (
        shutil.which("unshare") and not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode
    )
    return ["unshare", "-n"] if is_permitted else []


def test_predict_needs_no_network_and_leaves_no_device_id(whisper_model, spoken, tmp_path):
    command = [sys.executable, "-m", "sertool", "predict", "-m", whisper_model / "model.safetensors", spoken[0].path]
    environment = create_environment(tmp_path / "home", SERTOOL_CACHE=os.environ["SERTOOL_CACHE"])
    done = subprocess.run([*get_network_isolation_prefix(), *command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["segments"]
    assert not (tmp_path / "home/.cache/Microsoft").exists()


@pytest.fixture
def hub_server():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(200)
            for name, value in {"X-Repo-Commit": COMMIT, "ETag": '"abc"', "Content-Length": "2"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_sends_no_telemetry_and_is_the_last_request(hub_server, tmp_path):
    environment = create_environment(tmp_path / "home", HF_ENDPOINT=f"http://127.0.0.1:{hub_server.server_port}")
    script = "from sertool.hub import model_file; assert model_file('mine/encoder', 'config.json').read_text() == '{}'"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert {path for path, _ in hub_server.requests} == {"/mine/encoder/resolve/main/config.json"}
    assert not any("torch" in user_agent for _, user_agent in hub_server.requests)
    hub_server.requests.clear()
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert hub_server.requests == []


def test_a_hub_error_keeps_its_advice_on_one_line(monkeypatch):
    def fail_download(*_, **__):
        raise OSError(f"401 Client Error. {'Details. ' * 30}\n\nLog in to access it.")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    with pytest.raises(SertoolError, match=r"^mine/gated: .* Log in to access it\.$"):
        hub.model_file("mine/gated", "config.json")
