import json
import select
import socket
import struct
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

from websockets.exceptions import ConnectionClosed

from speakerid.parallel import thread_count


def begin(service, length, body=b"", path="/v1/identify"):
    """A connection on which a request has been sent this far. A body waits for its place."""
    connection = socket.create_connection(service.address, timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    if body:
        assert connection.recv(100).startswith(b"HTTP/1.1 100 ")
        connection.sendall(body)
    return connection


def answer(connection):
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)["code"]


def first_answer(service):
    with service.listen() as stream:
        with suppress(ConnectionClosed):
            stream.send("end")
        return json.loads(stream.recv(60))


def is_busy(service):
    return service.get("/v1/speakers").status_code == 503


def test_too_large_an_upload_is_refused_before_it_is_sent(start, model, wav, refusal):
    service = start(model, upload_bytes=len(wav("who")))
    assert service.post("/v1/identify", content=wav("who")).is_success
    assert answer(begin(service, len(wav("who")) + 1)) == (413, "too_large")
    unannounced = service.post("/v1/identify", content=iter([wav("who"), b"more"]))
    assert refusal(unannounced) == (413, "too_large")


def test_too_long_audio_is_refused_whatever_its_header_says(start, model, wav, refusal):
    service = start(model, audio_seconds=20)
    before = model.read_bytes()
    for path in ("/v1/identify", "/v1/diarize", "/v1/speakers/ada"):
        assert refusal(service.post(path, content=wav("ada"))) == (413, "too_long")
    assert service.post("/v1/identify?start=5&end=25", content=wav("ada")).is_success
    understated = wav("ada")[:4] + bytes(4) + wav("ada")[8:40] + bytes(4) + wav("ada")[44:]
    assert refusal(service.post("/v1/identify", content=understated)) == (413, "too_long")
    overstated = wav("ada")[:40] + struct.pack("<I", 2**31 - 2) + wav("ada")[44:600_000]
    assert service.post("/v1/identify", content=overstated).json()["speaker"] == "ada"
    assert model.read_bytes() == before


def test_a_long_file_is_refused_at_its_start(start, model, hours):
    service = start(model, audio_seconds=9 * 3600)
    lines = service.post("/v1/diarize?progress=1", content=hours).iter_lines()
    *reports, last = map(json.loads, lines)
    assert last["code"] == "too_long"
    assert max(report["seconds"] for report in reports) <= 10


def test_a_client_that_stalls_loses_its_place(start, model):
    service = start(model, requests=1, streams=1, stall_seconds=0.5)
    with socket.create_connection(service.address, timeout=60) as unfinished:
        unfinished.sendall(b"POST /v1/identify HTTP/1.1\r\nHost: loc")
        with service.listen() as stream:
            assert answer(begin(service, 5000, b"RIFF")) == (408, "stalled")
            assert json.loads(stream.recv(60))["code"] == "stalled"
        assert unfinished.recv(1) == b""
    assert not is_busy(service)
    with service.listen() as stream:
        assert service.utter(stream)[1]["status"] == "no_speech"


def test_a_client_that_vanishes_frees_its_place(start, model, hours, until, refusal, capsys):
    service = start(model, requests=1)
    for request in (
        (5000, b"RIFF"),
        (len(hours), hours),
        (len(hours), hours, "/v1/diarize?progress=1"),
    ):
        with begin(service, *request):
            time.sleep(0.2)  # For the work to begin.
            assert refusal(service.get("/v1/speakers")) == (503, "busy")
        until(lambda: not is_busy(service), seconds=15)
    assert capsys.readouterr() == ("", "")


def test_a_short_clip_does_not_wait_for_long_ones(start, model, hours, wav):
    service = start(model)
    with ExitStack() as stack:
        long = [
            stack.enter_context(begin(service, len(hours), hours))
            for _ in range(thread_count() + 1)
        ]
        time.sleep(0.3)  # For the work to begin.
        assert service.post("/v1/identify", content=wav("who")).json()["speaker"] == "ada"
        assert not select.select(long, [], [], 0)[0]


def test_streams_past_the_limit_are_told_so(start, model, until):
    service = start(model, streams=1)

    with service.listen() as held:
        assert first_answer(service)["code"] == "busy"
        assert not is_busy(service)
        held.socket.shutdown(socket.SHUT_RDWR)
        until(lambda: "final" in first_answer(service))


def test_a_client_that_reads_nothing_loses_its_place(start, model, until):
    service = start(model, streams=1, stall_seconds=0.5)

    deaf = socket.socket()
    deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    deaf.connect(service.address)
    with deaf:
        deaf.sendall(
            b"GET /v1/listen HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
            b"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert deaf.recv(200).startswith(b"HTTP/1.1 101")
        deaf.sendall(b"\x81\x80\0\0\0\0" * 3000)  # Empty texts, each of which gets a verdict.
        until(lambda: "final" in first_answer(service))


def test_what_is_not_http_gets_json_too(service):
    connection = socket.create_connection(service.address, timeout=60)
    connection.sendall("GET /v1/speakers/Zoë Ray HTTP/1.1\r\n\r\n".encode())
    assert answer(connection) == (400, "input")
