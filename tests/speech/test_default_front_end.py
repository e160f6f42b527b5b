"""Which front end a new model gets, and the download, against a mock hub on this machine."""

import hashlib
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache

from speakerid import Recognizer
from speakerid.errors import ModelError
from speakerid.features import encoders
from speakerid.features import hub as hub_module
from speakerid.features.encoders import DEFAULT_ENCODER, DEFAULT_REVISION, find_encoder
from speakerid.features.frontend import new_front_end, open_front_end

REPOSITORY, FILE = DEFAULT_ENCODER.removeprefix("hf://").rsplit("/", 1)
HEAD = "1" * 40


class Hub(BaseHTTPRequestHandler):
    """Redirects to the file as the hub does, and serves it in the manner of ``server.fault``."""

    def do_GET(self):
        fault, content = self.server.fault, self.server.content
        if fault == "silence":
            self.server.ended.wait()
        elif fault == "refusal":
            self.answer(403, {"Content-Length": 0})
        elif "/resolve/" in self.path:
            self.server.asked.append(self.path)
            commit = self.path.split("/")[4].replace("main", HEAD)
            self.answer(302, {"Location": "/blob", "X-Repo-Commit": commit, "Content-Length": 0})
        else:
            self.answer(200, {"Content-Length": len(content)})
            for byte in range(5):
                self.wfile.write(b"?" if fault == "wrong hash" else content[byte : byte + 1])
                time.sleep(0.4 * (fault == "slow"))
            if fault == "stall":
                self.server.ended.wait()
            elif fault != "cut":
                self.wfile.write(content[5:])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def aim_at(port, monkeypatch):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def hub(encoder, tmp_path, monkeypatch):
    """A hub whose default encoder is the test copy, and an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fault, server.content, server.asked = None, encoder.read_bytes(), []
        server.ended, server.cache = threading.Event(), tmp_path / "hub"
        server.sha256 = hashlib.sha256(server.content).hexdigest()
        aim_at(server.server_port, monkeypatch)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache))
        monkeypatch.setattr(encoders, "DEFAULT_SHA256", server.sha256)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.ended.set()
        server.shutdown()


def complaints(caplog):
    said = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    return [line for line in said if not line.startswith("Downloading")]


def test_the_default_is_downloaded_once_at_its_revision_and_then_works_offline(
    hub, caplog, monkeypatch
):
    model = Recognizer().model
    assert model.settings.features == "neural"
    assert model.front_end == {"encoder": DEFAULT_ENCODER, "sha256": hub.sha256}
    assert "Downloading the encoder... 0 of 28 MB" in caplog.text
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Recognizer().model.front_end == model.front_end
    assert hub.asked == [f"/{REPOSITORY}/resolve/{DEFAULT_REVISION}/{FILE}"]
    assert not complaints(caplog)
    assert try_to_load_from_cache(REPOSITORY, FILE, hub.cache, DEFAULT_REVISION)
    assert not scan_cache_dir(hub.cache).warnings


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("refusal", "answered 403"),
        ("silence", "sent nothing"),
        ("stall", "sent nothing"),
        ("cut", "connection failed"),
        ("wrong hash", "damaged copy"),
    ],
)
def test_a_failed_download_gives_mfcc_in_one_sentence_and_leaves_nothing(
    hub, caplog, monkeypatch, fault, cause
):
    hub.fault = fault
    if cause == "sent nothing":
        monkeypatch.setattr(hub_module, "PATIENCE", 0.5)
    assert Recognizer().model.settings.features == "mfcc"
    (sentence,) = complaints(caplog)
    assert all(part in sentence for part in (cause, "MFCC", "SPEAKERID_ENCODER"))
    assert not list(hub.cache.rglob("*.onnx*"))
    with pytest.raises(ModelError, match=cause):
        Recognizer(features="neural")


def test_without_a_network_the_front_end_is_mfcc(hub, caplog, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        aim_at(deaf.getsockname()[1], monkeypatch)
        assert new_front_end(None, None)[0] == "mfcc"
    assert "could not be downloaded" in caplog.text


def test_a_slow_download_goes_on_for_as_long_as_it_moves(hub, monkeypatch):
    hub.fault = "slow"
    monkeypatch.setattr(hub_module, "PATIENCE", 1.5)
    assert new_front_end(None, None)[0] == "neural"


def test_the_hubs_own_timeouts_do_not_prolong_a_stall(hub):
    hub.fault = "stall"
    variables = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_ETAG_TIMEOUT": "1000000",
        "HF_HUB_DOWNLOAD_TIMEOUT": "1000000",
    }
    program = (
        "from speakerid.features import frontend, hub; hub.PATIENCE = 2;"
        "print(frontend.new_front_end(None, None)[0])"
    )
    command, environment = [sys.executable, "-c", program], os.environ | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout == "mfcc\n"
    assert "sent nothing" in done.stderr


def test_a_damaged_copy_in_the_cache_is_downloaded_again(hub):
    find_encoder(DEFAULT_ENCODER, hub.sha256)
    (copy,) = hub.cache.rglob("*.onnx")
    copy.write_bytes(b"damaged")
    assert find_encoder(DEFAULT_ENCODER, hub.sha256).content == copy.read_bytes() == hub.content


def test_a_stored_hub_place_is_found_at_the_revision_that_has_its_hash(hub):
    snapshots = hub.cache / "models--a--b" / "snapshots"
    for commit, content in (("2" * 40, hub.content), ("3" * 40, b"a later upload")):
        (snapshots / commit).mkdir(parents=True)
        (snapshots / commit / "c.onnx").write_bytes(content)
    assert find_encoder("hf://a/b/c.onnx", hub.sha256).content == hub.content
    assert not hub.asked


def test_the_variable_stands_in_for_the_download(hub, encoder, monkeypatch):
    monkeypatch.setenv("SPEAKERID_ENCODER", str(encoder))
    assert Recognizer().model.front_end["encoder"] == str(encoder)
    assert find_encoder(DEFAULT_ENCODER, hub.sha256).place == str(encoder)
    monkeypatch.setenv("SPEAKERID_ENCODER", "hf://a/b/c.onnx")
    assert Recognizer().model.front_end["encoder"] == "hf://a/b/c.onnx"
    assert hub.asked == ["/a/b/resolve/main/c.onnx"]
    assert (hub.cache / "models--a--b" / "snapshots" / HEAD / "c.onnx").is_file()


@pytest.mark.parametrize("place", ["missing.onnx", __file__, "hf://no-file"])
def test_a_wrong_variable_is_named_and_a_wrong_option_is_an_error(place, caplog, monkeypatch):
    with pytest.raises(ModelError):
        Recognizer(encoder=place)
    monkeypatch.setenv("SPEAKERID_ENCODER", place)
    assert Recognizer().model.settings.features == "mfcc"
    (sentence,) = complaints(caplog)
    assert "correct SPEAKERID_ENCODER" in sentence


def test_mfcc_ignores_the_variable(encoder, demo_model, caplog, monkeypatch):
    monkeypatch.setenv("SPEAKERID_ENCODER", str(encoder))
    for team in (Recognizer(features="mfcc"), Recognizer.load(demo_model)):
        assert team.model.settings.features == "mfcc"
    assert not complaints(caplog)


def test_the_variable_finds_a_moved_encoder_but_never_replaces_one(encoder, tmp_path, monkeypatch):
    copy = shutil.copy(encoder, tmp_path / "copy.onnx")
    own = new_front_end(None, str(copy))[1].settings
    moved = {**own, "encoder": str(tmp_path / "gone.onnx")}
    monkeypatch.setenv("SPEAKERID_ENCODER", __file__)
    assert find_encoder(own["encoder"], own["sha256"]).place == str(copy)
    with pytest.raises(ModelError, match=r"gone\.onnx"):
        open_front_end("neural", moved, None).start()
    monkeypatch.setenv("SPEAKERID_ENCODER", str(encoder))
    open_front_end("neural", moved, None).start()
