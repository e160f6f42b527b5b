import json
import socket
import threading
import time
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
import soundfile
from websockets.sync.client import connect

from speakerid.audio import read
from speakerid.server import network
from speakerid.server.access import Access
from speakerid.server.app import create_app
from speakerid.server.keeper import ModelKeeper
from speakerid.server.limits import ServiceLimits


class Running(httpx.Client):
    """The real server on a thread and a loopback port, and a client of it."""

    def __init__(self, model, access=None, port=0, **limits):
        limits = ServiceLimits(**limits)
        app = create_app(ModelKeeper(model, "mfcc"), access or Access(), limits)
        listener = network.listen_on(*network.resolve("127.0.0.1", port))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)  # Soon full, if unread.
        self.model, self.address = model, listener.getsockname()
        self.url = "http://{}:{}".format(*self.address)
        self._server = network.create_server(app, limits, None)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        super().__init__(base_url=self.url, trust_env=False, timeout=60)

    def stop(self):
        self.close()
        self._server.should_exit = True
        self._thread.join()

    def listen(self, query="", **options):
        return connect(f"ws{self.url[4:]}/v1/listen?{query}", proxy=None, **options)

    def utter(self, stream, *messages):
        """The decisions and the verdict for an utterance."""
        for message in (*messages, "end"):
            stream.send(message)
        answers = [json.loads(stream.recv(60))]
        while "final" not in answers[-1]:
            answers.append(json.loads(stream.recv(60)))
        return answers[:-1], answers[-1]

    def names(self):
        return [one["speaker"] for one in self.get("/v1/speakers").json()]


@pytest.fixture
def start():
    """start(model, access=None, port=0, **limits) runs a service until the test ends."""
    with ExitStack() as stack:

        def run(*arguments, **options):
            service = Running(*arguments, **options)
            stack.callback(service.stop)
            return service

        yield run


@pytest.fixture
def service(start, model):
    """A service with ada and ben, whose model ``cli`` finds too."""
    return start(model)


@pytest.fixture
def empty(start, tmp_path):
    """A service whose model does not exist yet."""
    return start(tmp_path / "models" / "speakers.safetensors")


@pytest.fixture(scope="session")
def wav(voices):
    """wav("who") is the content of that file of ``voices``."""
    return lambda name: (voices / f"{name}.wav").read_bytes()


@pytest.fixture(scope="session")
def pcm(voices):
    """pcm("who") is its bare samples."""
    return lambda name: np.round(read(voices / f"{name}.wav") * 32768).astype("<i2").tobytes()


@pytest.fixture(scope="session")
def hours(tmp_path_factory):
    """Ten hours of silence as a small FLAC file."""
    path = tmp_path_factory.mktemp("long") / "hours.flac"
    with soundfile.SoundFile(path, "w", 2000, 1) as file:
        for _ in range(10):
            file.write(np.zeros(3600 * 2000, np.int16))
    return path.read_bytes()


@pytest.fixture(scope="session")
def refusal():
    """refusal(response) checks an error's form, and gives its status and code."""

    def check(response):
        error = response.json()
        assert list(error) == ["status", "code", "message"]
        assert error["status"] == "error"
        assert ": " in error["message"], "a cause and a cure"
        return response.status_code, error["code"]

    return check


@pytest.fixture(scope="session")
def until():
    """until(condition) waits for a true value, and returns it."""

    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.03)
        return value

    return wait
