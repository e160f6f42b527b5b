import json

import numpy as np
import pytest
import soxr
from websockets.exceptions import ConnectionClosed

from speakerid import Recognizer, demo


def pieces(data, size):
    return [data[first : first + size] for first in range(0, len(data), size)]


def test_decisions_are_those_of_listen_however_the_bytes_are_cut(service, cli, pcm):
    printed = cli("listen", "--stdin", "--json", input=pcm("who")).stdout.splitlines()
    expected = [record for record in map(json.loads, printed) if "time" in record]
    for size in (333, 10**6):
        with service.listen() as stream:
            decisions, _ = service.utter(stream, b"", *pieces(pcm("who"), size))
        assert decisions == expected[: len(pcm("who")) // 3200]


def test_an_utterance_gets_identifys_verdict_and_leaves_nothing_behind(service, pcm, wav):
    with service.listen() as stream:
        service.utter(stream, pcm("who")[:64001])
        decisions, verdict = service.utter(stream, pcm("test/ben/1"))
        assert service.utter(stream)[1]["status"] == "no_speech"
    assert {decision["speaker"] for decision in decisions} == {None, "ben"}
    whole = service.post("/v1/identify", content=wav("test/ben/1")).json()
    assert (verdict["speaker"], verdict["speech_seconds"]) == ("ben", whole["speech_seconds"])
    assert verdict["score"] == pytest.approx(whole["score"], abs=1e-3)


def test_another_rate_with_turns(service, pcm):
    samples = soxr.resample(np.frombuffer(pcm("who") + pcm("test/ben/1"), "<i2"), 16000, 44100)
    with service.listen("rate=44100&turns=true") as stream:
        decisions, _ = service.utter(stream, samples.tobytes())
    turns = {one["turn"]["start"]: one["turn"]["speaker"] for one in decisions if one["turn"]}
    assert list(turns.values()) == ["ada", "ben"]


def test_an_open_stream_follows_the_model(empty, pcm, voices):
    with empty.listen() as stream:
        assert empty.utter(stream, pcm("who"))[1]["status"] == "unknown"
        with Recognizer.editing(empty.model, features="mfcc") as team:
            team.enroll("ada", voices / "ada.wav")
        assert empty.utter(stream, pcm("who"))[1]["speaker"] == "ada"
        empty.delete("/v1/speakers/ada")
        decisions, verdict = empty.utter(stream, pcm("who"))
        assert not any(one["speaker"] for one in (*decisions, verdict))


def test_a_wav_header_that_agrees_is_skipped(service, wav, pcm):
    with service.listen() as stream:
        assert service.utter(stream, wav("who"))[1] == service.utter(stream, pcm("who"))[1]


def test_what_is_not_samples_at_a_rate_is_refused_with_the_reason(service, wav):
    for query, data, code in [
        ("rate=fast", None, "input"),
        ("rate=0", None, "audio"),
        ("rate=48000", wav("who"), "audio"),
        ("", demo.clips("ada")[0].read_bytes(), "audio"),
    ]:
        with service.listen(query) as stream:
            if data:
                stream.send(data)
            assert json.loads(stream.recv(60))["code"] == code
            with pytest.raises(ConnectionClosed, match=r"received 44\d\d"):
                stream.recv(60)
