import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest

from speakerid import Recognizer, demo
from speakerid.audio import read
from speakerid.recognition import store
from speakerid.recognition.records import verdict_record

SRT = "1\r\n00:00:00,500 --> 00:00:02,000\r\nGrüß Gott.\r\n"


def printed(done, **changes):
    return [json.loads(line) | changes for line in done.stdout.splitlines()]


def test_the_answers_are_those_of_the_commands(service, cli, voices, wav):
    for command, path, name in [
        (["identify"], "/v1/identify", "who"),
        (["identify"], "/v1/identify", "meeting"),
        (["verify", "ada"], "/v1/verify/ada", "who"),
        (
            ["identify", "--start=1", "--closed-set"],
            "/v1/identify?start=1&closed_set=1",
            "stranger",
        ),
    ]:
        expected = printed(cli(*command, voices / f"{name}.wav", "--json"), file=None)
        assert [service.post(path, content=wav(name)).json()] == expected
    turns = printed(cli("diarize", voices / "meeting.wav", "--json"), file="m.wav")
    assert {"ada", "ben"} <= {turn["speaker"] for turn in turns}
    assert service.post("/v1/diarize", files={"file": ("m.wav", wav("meeting"))}).json() == turns
    assert service.get("/v1/speakers").json() == printed(cli("speakers", "--json"))


def test_a_long_upload_is_decoded_as_its_file_is(service, voices):
    """The service looks at the header again in mid-file, which must not disturb the decoder."""
    team = Recognizer.load(service.model)
    for path in (voices / "ada.wav", demo.enrolment("ada")):
        answer = service.post("/v1/identify", content=path.read_bytes())
        assert answer.json() == verdict_record(team.identify(path), file=None)
        assert "speakerid-warnings" not in answer.headers


def test_audio_is_the_body_of_any_type_or_a_field(service, wav):
    opus = demo.clips("ben")[0].read_bytes()
    for kind in ("audio/wav", "application/json", "application/x-www-form-urlencoded"):
        answer = service.post("/v1/identify", content=opus, headers={"content-type": kind})
        assert answer.json()["speaker"] == "ben"
    assert service.post("/v1/identify", content=iter([opus[:9], opus[9:]])).json() == answer.json()
    answer = service.post("/v1/identify", files={"file": ("Zoë.mp3", wav("ada"))}).json()
    assert (answer["file"], answer["speaker"]) == ("Zoë.mp3", "ada")
    assert service.post("/v1/verify/ben", content=wav("who")).json()["status"] == "unknown"


def test_a_service_without_a_model_makes_one_with_the_first_speaker(empty, wav, refusal):
    assert empty.get("/health").json()["status"] == "ready"
    assert empty.names() == []
    assert refusal(empty.post("/v1/identify", content=wav("who"))) == (409, "nobody_enrolled")
    turns = empty.post("/v1/diarize", content=wav("meeting")).json()
    assert (turns[0]["label"], turns[0]["speaker"]) == ("Speaker 1", None)
    assert not empty.model.parent.exists()
    assert empty.post("/v1/speakers/ada", content=wav("ada")).json()["used"] == 1
    assert Recognizer.load(empty.model).speakers == ["ada"]
    assert empty.post("/v1/identify", content=wav("who")).json()["speaker"] == "ada"


def test_recordings_are_added_listed_and_removed(empty, wav, refusal):
    files = [("file", (f"{n}.wav", wav(f"corpus/ada/{n}"))) for n in (1, 2, 1)]
    answer = empty.post("/v1/speakers/ada", files=[*files, ("file", ("x.txt", b"text"))]).json()
    assert (answer["used"], len(answer["repeated"])) == (2, 1)
    assert "x.txt" in answer["failed"][0]["message"]
    _, second = empty.get("/v1/speakers/ada").json()
    assert empty.delete("/v1/speakers/ada?recording=1").is_success
    assert empty.get("/v1/speakers/ada").json() == [second | {"recording": 1}]
    assert refusal(empty.delete("/v1/speakers/ada?recording=0")) == (400, "input")
    assert empty.names() == ["ada"]


def test_a_misspelt_parameter_does_not_widen_a_removal(service, refusal):
    assert refusal(service.delete("/v1/speakers/ada?recordings=1")) == (400, "input")
    assert refusal(service.delete("/v1/speakers/ada?recording=")) == (400, "input")
    assert service.names() == ["ada", "ben"]


def test_a_wrong_voice_needs_force(service, wav, refusal):
    refused = service.post("/v1/speakers/carl", content=wav("test/ben/1"))
    assert refusal(refused) == (409, "wrong_voice")
    assert "?force=true" in refused.json()["message"]
    assert service.names() == ["ada", "ben"]
    assert service.post("/v1/speakers/carl?force=true", content=wav("test/ben/1")).is_success
    assert service.names() == ["ada", "ben", "carl"]


def test_any_text_is_a_name(service, wav):
    path = "ada"
    for name in ("Zoë", "李雷", "a/b", "a/../b/", "50% ?#&+", "<b>", ".."):
        assert service.patch(f"/v1/speakers/{path}", json={"name": name}).json()["speaker"] == name
        path = "?name=.." if name == ".." else quote(name, safe="")
        assert service.post(f"/v1/verify/{path}", content=wav("who")).json()["speaker"] == name
    assert service.delete(f"/v1/speakers/{path}").is_success
    assert Recognizer.load(service.model).speakers == ["ben"]


def test_changes_from_elsewhere_are_picked_up_and_kept(service, wav, refusal):
    with Recognizer.editing(service.model) as team:
        team.rename("ada", "Ada")
    assert service.post("/v1/identify", content=wav("who")).json()["speaker"] == "Ada"
    with Recognizer.editing(service.model) as team:
        team.rename("ben", "Ben")
    service.patch("/v1/speakers/Ada", json={"name": "Eve"})
    assert Recognizer.load(service.model).speakers == ["Ben", "Eve"]

    service.model.write_bytes(b"damaged")
    assert refusal(service.get("/health")) == (503, "model")
    assert refusal(service.post("/v1/speakers/ada", content=wav("ada"))) == (503, "model")
    assert service.model.read_bytes() == b"damaged"
    service.model.unlink()
    assert service.names() == []


def test_identifying_does_not_wait_for_changes(start, model, wav, until):
    service = start(model, changes=2)
    with ThreadPoolExecutor() as pool, store.locked(model):
        calls = [
            pool.submit(service.patch, f"/v1/speakers/{name}", json={"name": name.upper()})
            for name in ("ada", "ben")
        ]
        until(lambda: service.patch("/v1/speakers/ada").status_code == 503)
        assert service.post("/v1/identify", content=wav("who")).json()["speaker"] == "ada"
        assert not any(call.done() for call in calls)
    assert service.names() == ["ADA", "BEN"]


def test_a_change_that_cannot_be_saved_does_not_count(service, refusal):
    service.model.with_name(f".{service.model.name}.draft").mkdir()
    assert refusal(service.delete("/v1/speakers/ada")) == (503, "model")
    assert service.names() == ["ada", "ben"]


def test_a_voice_of_a_recording_is_enrolled_from_its_spans(empty, wav, voices, write_wav, tmp_path):
    parts = [read(voices / f"corpus/{name}/{n}.wav") for n in (1, 2) for name in demo.MEMBERS]
    talk = write_wav(tmp_path / "talk.wav", np.concatenate(parts)).read_bytes()
    lines = empty.post("/v1/diarize?progress=1", content=talk).iter_lines()
    *reports, result = map(json.loads, lines)
    assert {report["status"] for report in reports} == {"working"}
    assert result["seconds"] == pytest.approx(sum(map(len, parts)) / 16000, abs=0.01)
    own = [one for one in result["clean"] if one["label"] == "Speaker 2"]
    spans = ",".join("{start}-{end}".format(**one) for one in own)
    assert empty.post(f"/v1/speakers/ben?spans={spans}", content=talk).is_success
    assert empty.post("/v1/identify", content=wav("test/ben/1")).json()["speaker"] == "ben"
    assert empty.post("/v1/identify", content=wav("who")).json()["speaker"] is None


def test_turns_come_back_as_files_and_on_a_transcript(service, wav):
    audio = {"file": ("monday.wav", wav("meeting"))}
    turns = service.post("/v1/diarize", files=audio).content
    for form, first in (("rttm", "SPEAKER monday 1 "), ("csv", "file,")):
        text = service.post(f"/v1/convert?format={form}", content=turns).text
        assert text.lstrip("\ufeff").startswith(first)
        assert text == service.post(f"/v1/diarize?format={form}", files=audio).text
    named = service.post("/v1/label", files={"turns": turns, "transcript": SRT.encode()})
    assert named.content.decode() == SRT.replace("Grüß", "[ada]: Grüß")


def test_every_error_is_json_with_cause_and_cure(service, wav, refusal, write_wav, tmp_path):
    clip, before = wav("who"), service.model.read_bytes()
    silence = write_wav(tmp_path / "silence.wav", np.zeros(32000)).read_bytes()
    broken_form = {"content-type": "multipart/form-data; boundary=x"}
    turn = {"start": 2, "end": 1, "speaker": None, "score": 0, "label": "x"}
    for method, path, options, expected in [
        ("GET", "/v2/identify", {}, (404, "not_found")),
        ("GET", "/page/..%2Fapp.py", {}, (404, "not_found")),
        ("GET", "/v1/identify", {}, (405, "method")),
        ("POST", "/v1/identify", {}, (400, "input")),
        ("POST", "/v1/identify", {"content": b"not audio"}, (422, "audio")),
        ("POST", "/v1/identify", {"files": {"audio": clip}}, (400, "input")),
        ("POST", "/v1/identify", {"files": [("file", clip)] * 2}, (400, "input")),
        ("POST", "/v1/identify", {"files": {"file": (None, "who.wav")}}, (400, "input")),
        ("POST", "/v1/identify", {"content": clip, "headers": broken_form}, (400, "input")),
        ("POST", "/v1/identify?closed_set=perhaps", {"content": clip}, (400, "input")),
        ("POST", "/v1/identify?start=soon", {"content": clip}, (400, "input")),
        ("POST", "/v1/identify?start=nan", {"content": clip}, (400, "input")),
        ("POST", "/v1/identify?channel=5", {"content": clip}, (422, "audio")),
        ("POST", "/v1/verify/nobody", {"content": clip}, (404, "not_found")),
        ("POST", "/v1/diarize?speakers=0", {"content": clip}, (400, "input")),
        ("POST", "/v1/speakers/ADA", {"content": clip}, (400, "input")),
        ("POST", "/v1/speakers/Zo%EB", {"content": clip}, (400, "input")),
        ("POST", "/v1/speakers/eve%0A1", {"content": clip}, (404, "not_found")),
        ("POST", "/v1/speakers/eve?spans=0-2,1-3", {"content": clip}, (400, "input")),
        ("POST", "/v1/speakers/eve", {"content": silence}, (422, "no_speech")),
        ("PATCH", "/v1/speakers/ada", {"content": b"eve"}, (400, "input")),
        ("PATCH", "/v1/speakers/ada", {"json": {"name": "ben"}}, (400, "input")),
        ("DELETE", "/v1/speakers/", {}, (400, "input")),
        ("DELETE", "/v1/speakers/nobody", {}, (404, "not_found")),
        ("POST", "/v1/convert?format=csv", {"json": [{}]}, (400, "input")),
        ("POST", "/v1/convert?format=csv", {"json": [turn]}, (400, "input")),
        ("POST", "/v1/label", {"files": {"turns": b"[]", "transcript": clip}}, (400, "input")),
    ]:
        assert refusal(service.request(method, path, **options)) == expected, path
    assert service.model.read_bytes() == before


def test_the_description_lists_the_requests(service):
    paths = service.get("/openapi.json").json()["paths"]
    assert set(paths["/v1/speakers/{name}"]) == {"get", "post", "patch", "delete"}
    identify = paths["/v1/identify"]["post"]
    assert "multipart/form-data" in identify["requestBody"]["content"]
    assert {"closed_set", "start", "track"} <= {one["name"] for one in identify["parameters"]}
