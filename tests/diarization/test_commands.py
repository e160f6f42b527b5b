import csv
import io
import json
import os
import shutil

import pytest
from pyannote.database.util import load_rttm

from speakerid import Recognizer
from speakerid.audio import read
from speakerid.units import RATE

MFCC = ("--features", "mfcc")


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def stamp(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", ",")


def test_from_meetings_to_a_named_transcript(cli, encoder, talk, write_wav, tmp_path):
    days = {
        "monday": talk(["1272", "1462", "1988"]),
        "tuesday": talk(["1272", "1462"], "same-chapter"),
        "friday": talk(["1462", "2035"], "enroll", clips=2),
    }
    for day, (samples, _) in days.items():
        write_wav(tmp_path / "meetings" / f"{day}.wav", samples)
    env = {"SPEAKERID_ENCODER": str(encoder)}
    turns = records(cli("diarize", "meetings", "--split", "voices", "--json", env=env))
    assert names(tmp_path) == ["meetings", "voices"]
    assert names(tmp_path / "voices") == [f"Speaker {n}" for n in (1, 2, 3, 4)]
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o77 for path in (tmp_path / "voices").rglob("*"))

    monday = days["monday"].turns
    moment = next(start + 1.5 for start, _, name in monday if name == "1272")
    (label,) = (
        t["label"] for t in turns if "monday" in t["file"] and t["start"] < moment < t["end"]
    )
    clips = sorted((tmp_path / "voices" / label).iterdir())
    assert [clip.name for clip in clips] == ["monday.wav", "tuesday.wav"]
    assert 10 < len(read(clips[0])) / RATE < 18
    cli("enroll", "Ada", f"voices/{label}", env=env)

    cues = [f"{n}\n{stamp(a)} --> {stamp(b)}\n{who}\n\n" for n, (a, b, who) in enumerate(monday, 1)]
    (tmp_path / "monday.srt").write_text("".join(cues))
    cli("label", "meetings/monday.wav", "monday.srt", "--output", "named.srt")
    lines = set((tmp_path / "named.srt").read_text().splitlines()[2::4])
    assert len(lines) == len({line.split(":")[0] for line in lines}) == 3
    assert "[Ada]: 1272" in lines

    found = records(cli("find", "Ada", "meetings", "--json"))
    assert [os.path.split(one["file"])[1] for one in found] == ["monday.wav", "tuesday.wav"]
    assert [one["seconds"] for one in found] == pytest.approx([15, 12], abs=1.5)
    assert cli("find", "Ada", "meetings/friday.wav", code=1).stdout == ""


def test_every_form_gives_the_same_turns_and_names_stay_text(cli, model, voices, tmp_path):
    with Recognizer.editing(model) as team:
        team.rename("ada", "=Ada L")
    shutil.copy(voices / "meeting.wav", tmp_path)
    turns = records(cli("diarize", "meeting.wav", "--json", "--plot", "turns.svg"))
    assert list(turns[0]) == ["file", "start", "end", "label", "speaker", "score"]
    assert [(t["label"], t["speaker"]) for t in turns[:3]] == [
        ("=Ada L", "=Ada L"),
        ("ben", "ben"),
        ("Speaker 1", None),
    ]
    assert "Speaker 1" in (tmp_path / "turns.svg").read_text("utf-8")
    rows = list(csv.DictReader(io.StringIO(cli("diarize", "meeting.wav", "--csv").stdout)))
    assert [float(row["end"]) for row in rows] == [turn["end"] for turn in turns]
    assert rows[0]["label"] == "'=Ada L"
    (tmp_path / "a.rttm").write_text(cli("diarize", "meeting.wav", "--rttm").stdout)
    seconds = dict(load_rttm(tmp_path / "a.rttm")["meeting"].chart())
    totals = records(cli("diarize", "meeting.wav", "--totals", "--json"))
    assert {t["label"].replace(" ", "_"): t["seconds"] for t in totals} == pytest.approx(seconds)
    assert totals[0]["label"] == "=Ada L"


def test_a_bad_file_is_reported_and_the_rest_are_done(cli, model, voices):
    piped = (voices / "who.wav").read_bytes()
    done = cli("diarize", "gone.wav", "-", "--json", "--split", "new", code=2, input=piped)
    assert [(one["file"], one["speaker"]) for one in records(done)] == [
        ("gone.wav", None),
        ("-", "ada"),
    ]
    done = cli("find", "ben", "gone.wav", voices / "meeting.wav", code=2)
    assert "gone.wav" in done.stderr
    assert "in 1 turn" in done.stdout


def test_nothing_that_exists_is_replaced_or_mixed_with(cli, voices, tmp_path):
    text = "1\n00:00:00,000 --> 00:00:02,000\nHello\n"
    (tmp_path / "a.srt").write_text(text)
    shutil.copy(voices / "who.wav", tmp_path)
    assert "not an empty folder" in cli("diarize", "who.wav", "--split", ".", code=2).stderr
    for output in ("a.srt", "who.wav", "a.vtt"):
        cli("label", "who.wav", "a.srt", "--output", output, code=2)
    assert names(tmp_path) == ["a.srt", "who.wav"]
    assert cli("label", "who.wav", "a.srt", *MFCC).stdout == text.replace("H", "[Speaker 1]: H")


def test_slips_are_explained(cli, voices, tmp_path):
    (tmp_path / "late.srt").write_text("1\n01:00:00,000 --> 01:00:02,000\nHello\n")
    who = voices / "who.wav"
    assert "Nobody speaks" in cli("label", who, "late.srt", *MFCC, code=2).stderr
    assert "audio first" in cli("label", "late.srt", who, code=2).stderr
    assert "typo" in cli("diarize", who, "--model", "typo", code=2).stderr
