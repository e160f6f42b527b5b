import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from speakerid import Recognizer
from speakerid.recognition import store


@contextmanager
def serving(folder, *options, **env):
    """The real program, and the address that it prints."""
    with subprocess.Popen(
        [sys.executable, "-m", "speakerid", "serve", "--port", "0", *map(str, options)],
        cwd=folder,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Serving on "), process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()


def test_the_default_service_keeps_and_logs_no_upload(tmp_path, wav, encoder):
    (spool := tmp_path / "tmp").mkdir()
    with serving(tmp_path, TMPDIR=str(spool), SPEAKERID_ENCODER=str(encoder)) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            client.post("v1/speakers/Zelda", files={"file": ("diary.wav", wav("ada"))})
            client.post("v1/verify/Zelda", files={"file": ("diary.wav", b"not audio")})
            cut = client.post("v1/identify", files={"file": ("diary.wav", wav("who")[:-9000])})
            assert cut.json()["speaker"] == "Zelda"
            assert "diary.wav is cut short" in cut.headers["speakerid-warnings"]
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)
    assert process.returncode == 0
    assert printed == ("", "models/speakers.safetensors holds 0 speakers. Ctrl-C stops.\n")
    kept = {path.name for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size}
    assert kept == {"speakers.safetensors"}
    model = Recognizer.load(tmp_path / "models" / "speakers.safetensors").model
    assert model.settings.features == "neural"


def test_sigterm_ends_it_with_an_answer_for_everyone(tmp_path, model, refusal, hours):
    with (
        serving(tmp_path) as (process, url),
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor() as pool,
        store.locked(model),
    ):
        waiting = pool.submit(client.delete, "v1/speakers/ada")
        with (
            connect(f"ws{url[4:]}v1/listen", proxy=None) as stream,
            client.stream("POST", "v1/diarize?progress=1", content=hours) as working,
        ):
            assert client.get("health").is_success
            process.terminate()
            with pytest.raises(ConnectionClosed, match="1012"):
                stream.recv(60)
            assert json.loads(list(working.iter_lines())[-1])["code"] == "stopping"
        assert refusal(waiting.result()) == (503, "stopping")
        assert process.communicate(timeout=60)[1].endswith("Ctrl-C stops.\n")
    assert process.returncode == 0
    assert Recognizer.load(model).speakers == ["ada", "ben"]


def test_https_with_a_token_that_it_makes(tmp_path, model):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *extension], cwd=tmp_path, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    options = "--certificate", "cert.pem", "--key", "key.pem", "--allow-host", "voices.example.org"
    with serving(tmp_path, *options) as (_, printed):
        url, token = printed.split("#token=")
        assert url.startswith("https://")
        with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60) as client:
            assert client.get("v1/speakers").status_code == 401
            assert client.get(
                "v1/speakers", headers={"authorization": f"Bearer {token}"}
            ).is_success


def test_what_keeps_it_from_starting_is_one_sentence(cli, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in cli("serve", "--port", taken.getsockname()[1], code=2).stderr
    assert "PEM" in cli("serve", "--port", 0, "--certificate", model, code=2).stderr
    assert "train --features" in cli("serve", "--port", 0, "--features", "neural", code=2).stderr
