import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speakerid.audio import read

pytestmark = pytest.mark.usefixtures("model")


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_folder_gives_a_line_for_each_file_in_order(cli, voices):
    lines = records(cli("identify", voices / "test", "--json"))
    assert [line["file"] for line in lines] == sorted(map(str, voices.glob("test/*/*.wav")))
    for line in lines:
        truth = Path(line["file"]).parent.name
        expected = ("unknown", None) if truth == "stranger" else ("identified", truth)
        assert list(line) == ["file", "status", "speaker", "score", "speech_seconds", "candidates"]
        assert (line["status"], line["speaker"]) == expected
        assert (line["score"] >= 0.5) == (truth != "stranger")
        assert line["candidates"][0]["score"] == line["score"]


def test_a_batch_on_forked_workers_gives_each_file_its_own_verdict(cli, voices, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    files = [voices / "who.wav", "bad.wav", voices / "stranger.wav", "silent.wav"]
    files.append(voices / "test/ben/1.wav")
    few, many = (records(cli("identify", *files * n, "--json", code=2)) for n in (1, 14))
    for line, alone in zip(many, few * 14, strict=True):
        assert (line["status"], line["speaker"]) == (alone["status"], alone["speaker"])
        assert line["score"] == pytest.approx(alone["score"], abs=2e-4)


def test_a_closed_set_names_even_a_stranger(cli, voices):
    (line,) = records(cli("identify", voices / "stranger.wav", "--json", "--closed-set"))
    assert line["speaker"] in ("ada", "ben") and line["score"] < 0.5


def test_bad_input_is_reported_in_its_place_and_changes_no_other_verdict(cli, voices, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "empty").mkdir()
    good = voices / "who.wav"
    lines = records(cli("identify", good, "./bad.wav", "empty", good, "--json", code=2))
    assert [line["status"] for line in lines] == ["identified", "error", "error", "identified"]
    assert lines[1]["file"] == "./bad.wav" and "bad.wav" in lines[1]["message"]
    assert lines[0] == lines[3]


def test_plain_verdicts_keep_to_one_line_whatever_the_file_is_called(
    cli, voices, tmp_path, write_wav
):
    shutil.copy(voices / "who.wav", tmp_path / "a\n\x1b[2J.wav")
    write_wav(tmp_path / "b.wav", np.zeros(16_000))
    first, second, third = cli("identify", ".", voices / "stranger.wav").stdout.splitlines()
    assert first.startswith(r"./a\n\x1b[2J.wav: ada (")
    assert second == "./b.wav: no speech"
    assert "stranger.wav: unknown" in third


def test_verify_answers_with_its_exit_code(cli, voices, tmp_path, write_wav):
    assert cli("verify", "ada", voices / "who.wav").stdout.startswith("Yes")
    assert cli("verify", "ben", voices / "who.wav", code=1).stdout.startswith("No")
    cli("verify", "ada", voices / "stranger.wav", code=1)
    cli("verify", "ada", write_wav(tmp_path / "short.wav", np.zeros(1280)), code=1)
    cli("verify", "nobody", voices / "who.wav", code=2)
    cli("verify", "ada", "missing.wav", code=2)


def test_rttm_implies_the_timeline(cli, voices):
    lines = cli("identify", voices / "meeting.wav", "--rttm").stdout.splitlines()
    assert {"ada", "ben"} <= {line.split()[7] for line in lines}


def test_a_piped_file_a_span_and_a_channel_can_be_identified(cli, voices, tmp_path):
    ada, ben = (read(voices / f"test/{name}/2.wav", 3) for name in ("ada", "ben"))
    call = np.column_stack([np.r_[ada, ben], np.r_[ben, ada]])
    soundfile.write(tmp_path / "call.flac", call, 16_000)
    piped = (tmp_path / "call.flac").read_bytes()
    options = ("--start", "0:03", "--channel", "right", "--json")
    from_pipe, from_file = records(cli("identify", "-", "call.flac", *options, input=piped))
    assert (from_file["speaker"], from_file["start"], from_file["channel"]) == ("ada", 3, 1)
    assert from_pipe == from_file | {"file": "-"}
    cli("verify", "ben", "-", "--end", 3, "--channel", 1, input=piped)
    assert "standard input: the file is empty" in cli("identify", "-", code=2).stderr
