import socket

import pytest
from websockets.exceptions import InvalidStatus

from speakerid import Recognizer
from speakerid.cli.serve import page_address
from speakerid.errors import InputError
from speakerid.server.access import Access


def handshake(service, query="", **options):
    try:
        with service.listen(query, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_another_origin_can_neither_read_nor_change(service, refusal, wav):
    other_port = f"http://127.0.0.1:{service.address[1] + 1}"
    for origin in ("https://example.org", "null", other_port):
        for method in ("GET", "POST", "DELETE", "OPTIONS"):
            headers = {"origin": origin}
            answer = service.request(
                method, "/v1/speakers/ada", headers=headers, content=wav("who")
            )
            assert refusal(answer) == (403, "origin")
            assert not any(name.startswith("access-control") for name in answer.headers)
        assert handshake(service, origin=origin) == 403
    linked = {"sec-fetch-site": "cross-site"}
    assert refusal(service.get("/v1/speakers", headers=linked)) == (403, "origin")
    page = service.get("/", headers=linked)
    assert page.is_success
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert service.get("/v1/speakers", headers={"origin": service.url}).json()[0]["clips"] == 1
    assert handshake(service, origin=service.url) == 101


def test_a_foreign_host_is_refused(service, refusal):
    for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8000"):
        assert service.get("/v1/speakers", headers={"host": host}).is_success
    for host in ("example.org", "localhost.example.org", "a@localhost", "192.0.2.7:8000", ""):
        headers = {"host": host, "origin": f"http://{host}"}
        for path in ("/", "/v1/speakers"):
            assert refusal(service.get(path, headers=headers)) == (403, "host")


def test_every_address_but_loopback_gets_a_token():
    for address in ("127.0.0.1", "127.8.8.8", "::1"):
        assert Access.choose("localhost", address, None, []).token is None
    made = [Access.choose(at, at, None, []).token for at in ("0.0.0.0", "::", "192.0.2.7")]
    made.append(Access.choose("localhost", "127.0.0.1", None, ["proxy.example.org"]).token)
    assert len(set(made)) == 4
    assert min(map(len, made)) >= 32
    assert Access.choose("localhost", "127.0.0.1", "mine", []).token == "mine"
    for token in ("", "two words", "größe"):
        with pytest.raises(InputError, match="token"):
            Access.choose("0.0.0.0", "0.0.0.0", token, [])
    assert page_address("https", "::", "::", 1) == f"https://{socket.gethostname()}:1/"
    assert page_address("http", "::1", "::1", 1) == "http://[::1]:1/"


def test_the_rules_for_other_addresses(start, model, refusal):
    """The rules of a service on every address, applied to one that listens on loopback."""
    access = Access.choose("0.0.0.0", "0.0.0.0", None, ["Voices.example.org"])
    service = start(model, access)
    for wrong in ("", "Bearer", "Bearer wrong", access.token, "Bearer é".encode()):
        answer = service.delete("/v1/speakers/ada", headers={"authorization": wrong})
        assert refusal(answer) == (401, "token")
    assert refusal(service.get(f"/v1/speakers?token={access.token}")) == (401, "token")
    assert handshake(service) == handshake(service, "token=%C3%A9") == 401
    assert handshake(service, f"token={access.token}") == 101
    assert "ada" not in service.get("/health").raise_for_status().text
    service.headers["authorization"] = f"Bearer {access.token}"
    for host in ("192.0.2.7:8000", "voices.example.org", socket.gethostname()):
        assert len(service.get("/v1/speakers", headers={"host": host}).json()) == 2
    assert refusal(service.get("/v1/speakers", headers={"host": "example.org"})) == (403, "host")


def test_no_request_names_a_file_on_the_server(empty, voices, wav, refusal):
    path = str(voices / "ben.wav")
    for body in (path, f"ffconcat version 1.0\nfile '{path}'\n", f"#EXTM3U\n#EXTINF:9,\n{path}\n"):
        answer = empty.post("/v1/speakers/ben", files={"file": (path, body.encode())})
        assert refusal(answer) == (422, "audio")
    empty.post("/v1/speakers/ada", files={"file": (path, wav("ada"))}).raise_for_status()
    team = Recognizer.load(empty.model)
    assert team.identify(voices / "who.wav").speaker == "ada"
    assert [one.clip for one in team.recordings("ada")] == [None], "train would open a kept path"
