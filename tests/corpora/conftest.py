import logging

import pytest

from tests.corpora.server import Mirror


@pytest.fixture(scope="package")
def loopback():
    server = Mirror()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def mirror(loopback, monkeypatch):
    """Every test here downloads from the loopback server, so that none can reach a real address."""
    loopback.reset()
    monkeypatch.setenv("SERTOOL_MIRROR", loopback.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("sertool.corpora.known.transfer.FIRST_WAIT_SECONDS", 0.001)
    return loopback


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SERTOOL_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True)
def show_notes(caplog):
    caplog.set_level(logging.INFO, "sertool")
