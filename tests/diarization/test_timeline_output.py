import json
import shutil
import tracemalloc
from itertools import repeat

import numpy as np
import pytest
from pyannote.database.util import load_rttm

from speakerid import Clip, Recognizer
from speakerid.cli.timeline_plot import MAX_COLUMNS, MAX_ROWS, save_plot, spectrogram
from speakerid.diarization.formats import rttm_fields

HARD_NAMES = ["Ada L", "Ada_L", "NA", "None", "<NA>", '"x', "007", "李\u3000雷", "unknown", "#a"]


def test_table_json_and_rttm_give_the_same_turns(cli, model, voices, tmp_path):
    with Recognizer.editing(model) as team:
        team.rename("ada", "Ada Lovelace")
    shutil.copy(voices / "meeting.wav", tmp_path / "the meeting.wav")
    command = ("identify", "the meeting.wav", "--timeline")
    turns = [json.loads(line) for line in cli(*command, "--json").stdout.splitlines()]
    assert {turn["speaker"] for turn in turns} == {"Ada Lovelace", "ben", None}
    assert len(cli(*command).stdout.splitlines()) == 1 + len(turns)
    (tmp_path / "a.rttm").write_text(cli(*command, "--rttm").stdout)
    tracks = load_rttm(tmp_path / "a.rttm")["the_meeting"].itertracks(yield_label=True)
    for turn, (span, _, label) in zip(turns, tracks, strict=True):
        assert (span.start, span.end) == pytest.approx((turn["start"], turn["end"]))
        assert label == (turn["speaker"] or "unknown").replace(" ", "_")


def test_pyannote_reads_any_name_and_keeps_different_names_apart(tmp_path):
    fields = rttm_fields(HARD_NAMES, reserved={"unknown"})
    labels = [*fields.values(), "unknown"]
    lines = [f"SPEAKER a 1 {i} 1 <NA> <NA> {label} <NA> <NA>\n" for i, label in enumerate(labels)]
    (tmp_path / "a.rttm").write_text("".join(lines), "utf-8")
    assert sorted(load_rttm(tmp_path / "a.rttm")["a"].labels()) == sorted(labels)
    assert (fields["007"], fields["Ada_L"]) == ("007", "Ada_L")


def test_a_bad_file_is_told_in_its_place_and_the_rest_are_done(cli, model, voices):
    done = cli("identify", "gone.wav", voices / "who.wav", "--timeline", "--json", code=2)
    first, *rest = map(json.loads, done.stdout.splitlines())
    assert (first["file"], first["status"]) == ("gone.wav", "error")
    assert "ada" in {turn["speaker"] for turn in rest}


def test_plot_writes_a_picture_but_never_over_the_input(cli, model, voices, tmp_path):
    cli("identify", voices / "meeting.wav", "--timeline", "--plot", "turns.png")
    assert (tmp_path / "turns.png").read_bytes().startswith(b"\x89PNG")
    shutil.copy(voices / "who.wav", tmp_path / "audio.png")
    cli("identify", "audio.png", "--timeline", "--plot", "audio.png", code=2)
    assert (tmp_path / "audio.png").read_bytes() == (voices / "who.wav").read_bytes()


def test_names_are_plain_text_in_a_plot_and_a_crowd_shares_a_row(voices, tmp_path):
    names = [r"$\nonsense$", "<b>", "李雷", *(f"person {number}" for number in range(MAX_ROWS))]
    turns = [(index / 20, index / 20 + 0.1, name) for index, name in enumerate(names)]
    save_plot("who", Clip(str(voices / "who.wav")), turns, tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text("utf-8")
    assert r"$\nonsense$" in picture
    assert "<b>" not in picture
    assert "(others)" in picture


def test_an_empty_recording_can_be_plotted(write_wav, tmp_path):
    save_plot("a", Clip(str(write_wav(tmp_path / "a.wav", np.zeros(0)))), [], tmp_path / "a.png")
    assert (tmp_path / "a.png").stat().st_size


def test_a_long_spectrogram_takes_little_memory_and_keeps_events_in_place():
    silence = np.zeros(160_000, np.float32)
    tone = np.sin(np.arange(160_000, dtype=np.float32))
    spectrogram([tone])  # Loads librosa's modules before memory is counted.
    tracemalloc.start()
    powers, seconds = spectrogram([*repeat(silence, 30), tone, *repeat(silence, 89)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (seconds, peak < 30e6) == (1200, True)
    assert powers.shape[1] <= MAX_COLUMNS
    loud = np.flatnonzero(powers.any(axis=0)) * seconds / powers.shape[1]
    assert (loud[0], loud[-1]) == pytest.approx((300, 310), abs=1)
