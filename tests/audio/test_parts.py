"""The file's clock, channels and tracks, audio in memory, and what goes unread."""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.signal import correlate

from speakerid import Recognizer
from speakerid.audio import Clip, MemoryClip, find_audio, read, track_info
from speakerid.audio.notation import parse_channel, parse_time
from speakerid.errors import AudioError, InputError
from speakerid.features.extraction import embed_clip
from speakerid.units import RATE

DROPOUT = "-af asetpts='PTS+gte(T,3)*10/TB'"
LATE = "-f lavfi -i color=s=32x32:r=5:d=15 -itsoffset 5 -i ada.wav -c:v mpeg4 -c:a aac"


@pytest.fixture
def ffmpeg(voices, tmp_path, monkeypatch, write_wav):
    """ffmpeg(line) runs where ada.wav and ben.wav hold 10 s each, and returns the last word."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    monkeypatch.chdir(tmp_path)
    for name in ("ada.wav", "ben.wav"):
        write_wav(tmp_path / name, read(voices / name, 10))

    def run(line):
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *line.split()], check=True)
        return line.split()[-1]

    return run


def seventh_second(samples):
    """Where the seventh second of ada.wav lies in these samples."""
    return correlate(samples, read(Clip("ada.wav", 6, 7)), "valid").argmax() / RATE


@pytest.mark.parametrize(
    ("line", "time"),
    [
        (f"-i ada.wav {DROPOUT} -c:a libopus a.webm", 16),
        (f"-i ada.wav {DROPOUT} -c:a libopus -live 1 a.webm", 16),
        (f"-i ada.wav {DROPOUT} -c:a aac a.m4a", 16),
        (f"-i ada.wav {DROPOUT} -c:a libvorbis a.ogg", 16),
        (f"-i ada.wav {DROPOUT} -c:a aac a.ts", 16),
        (f"{LATE} a.mp4", 11),
        (f"{LATE} a.mkv", 11),
        (f"{LATE} a.ts", 11),
        ("-i ada.wav -c:a flac a.oga", 6),
        ("-i ada.wav -c:a libspeex a.spx", 6),
        ("-ss 2.5 -i ada.wav -c:a aac -output_ts_offset -1 edit-list.m4a", 2.5),
        ("-i ada.wav -c:a aac -output_ts_offset 100 a.ts", 6),
        ("-i ada.wav -af asetpts='PTS*1.05' -c:a flac a.mka", 6.3),
        ("-i ada.wav -af asetpts='PTS*0.95' -c:a flac a.mka", 5.7),
    ],
)
def test_times_are_those_that_a_player_shows(ffmpeg, line, time):
    path = ffmpeg(line)
    assert seventh_second(read(path)) == pytest.approx(time, abs=0.13)
    assert seventh_second(read(Clip(path, time - 2, time + 2))) == pytest.approx(2, abs=0.13)


def test_a_span_inside_a_dropout_is_silence_and_is_said(ffmpeg, caplog):
    path = ffmpeg(f"-i ada.wav {DROPOUT} -c:a flac a.mka")
    np.testing.assert_array_equal(read(Clip(path, 5, 8)), np.zeros(3 * RATE))
    assert "a.mka lacks 3.0 s of audio" in caplog.text


def test_a_gap_of_years_is_not_filled(ffmpeg):
    path = ffmpeg("-i ada.wav -af asetpts='PTS+gte(T,3)*1e8/TB' -c:a flac a.mka")
    assert len(read(path, 20)) == 10 * RATE


@pytest.mark.parametrize("ending", ["ogg", "opus", "ts", "mp3", "flac", "webm", "mka"])
def test_files_joined_end_to_end_have_one_clock(ffmpeg, tmp_path, ending):
    parts = [tmp_path / ffmpeg(f"-i {name}.wav {name}.{ending}") for name in ("ben", "ada")]
    (tmp_path / "both").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert seventh_second(read("both")) == pytest.approx(16, abs=0.15)
    assert seventh_second(read(Clip("both", 15, 18))) == pytest.approx(1, abs=0.15)
    assert np.corrcoef(read(Clip("both", 5, 7)), read(parts[0])[5 * RATE : 7 * RATE])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("first", "second"),
    [("ogg", "ogg"), ("opus", "opus"), ("opus", "ogg"), ("mp3", "mp3"), ("aac", "aac")],
)
def test_joined_files_may_differ_in_rate_and_channels(ffmpeg, tmp_path, caplog, first, second):
    names = ffmpeg(f"-i ben.wav -ar 48000 -ac 2 b.{first}"), ffmpeg(f"-i ada.wav a.{second}")
    contents = b"".join((tmp_path / name).read_bytes() for name in names)
    (tmp_path / "both").write_bytes(contents)
    assert seventh_second(read("both")) == pytest.approx(16, abs=0.15)
    assert seventh_second(read(Clip("both", 15, 18))) == pytest.approx(1, abs=0.15)
    np.testing.assert_array_equal(np.concatenate(list(MemoryClip(contents))), read("both"))
    assert not caplog.text


@pytest.mark.parametrize("ending", ["m4a", "wma", "aiff"])
def test_a_joined_file_that_no_player_reads_is_said(ffmpeg, tmp_path, caplog, ending):
    (tmp_path / "both").write_bytes(2 * (tmp_path / ffmpeg(f"-i ada.wav a.{ending}")).read_bytes())
    read("both")
    assert re.search(r"the 5\d% of it after 10.0 s cannot be read", caplog.text)


def test_sound_that_the_clock_has_no_room_for_is_counted(ffmpeg, caplog):
    seconds = len(read(ffmpeg("-i ada.wav -af asetpts='PTS*0.9' -c:a flac a.mka"))) / RATE
    assert f"{10 - seconds:.1f} s are left out" in caplog.text


@pytest.mark.parametrize("ending", ["wav", "flac", "mp3", "webm", "m4a", "aiff", "au"])
def test_a_file_cut_short_is_said_and_a_whole_one_is_not(ffmpeg, tmp_path, caplog, ending):
    path = tmp_path / ffmpeg(f"-i ada.wav -movflags faststart a.{ending}")
    read(path)
    assert not caplog.text
    os.truncate(path, path.stat().st_size // 2)
    seconds = len(read(path)) / RATE
    assert f"nothing after {seconds:.1f} s" in caplog.text


@pytest.mark.parametrize("ending", ["flac", "mp3", "ogg", "m4a"])
def test_damage_in_the_middle_is_said(ffmpeg, tmp_path, caplog, ending):
    path = tmp_path / ffmpeg(f"-i ada.wav a.{ending}")
    contents = bytearray(path.read_bytes())
    tenth = len(contents) // 10
    contents[3 * tenth : 4 * tenth] = bytes(tenth)
    path.write_bytes(contents)
    read(path)
    assert "damaged" in caplog.text


def test_a_span_far_past_the_end_is_said(ffmpeg, caplog):
    read(Clip("ada.wav", 9, 10.5))
    assert not caplog.text
    read(Clip("ada.wav", 0, 48_000))
    assert "ada.wav ends at 10.0 s, so the span up to 48000 s is cut" in caplog.text


def test_a_folder_gives_audio_under_any_ending_and_counts_the_rest(ffmpeg, tmp_path, caplog):
    (tmp_path / "memos/.old").mkdir(parents=True)
    wanted = [ffmpeg(f"-i ada.wav -c:a aac -f mov memos/{name}") for name in ("a", "b.qta", "c.xy")]
    for name in ("notes.phn", "cover.jpg", "._b.qta", ".DS_Store"):
        (tmp_path / "memos" / name).write_bytes(b"0 1600 h#" if "phn" in name else bytes(99))
    assert find_audio("memos") == wanted and not caplog.text
    for name in ("more.zip", ".d.wav", ".e.m4a.icloud", ".old/f.wav"):
        (tmp_path / "memos" / name).write_bytes(bytes(99))
    assert find_audio("memos") == wanted and "and 3 more" in caplog.text


def test_a_channel_is_chosen_from_zero(ffmpeg):
    path = ffmpeg("-i ada.wav -i ben.wav -filter_complex join=channel_layout=stereo call.wav")
    assert track_info(path) == (2, 10, True)
    for channel, name in enumerate(["ada.wav", "ben.wav"]):
        np.testing.assert_array_equal(read(Clip(path, 4, 6, channel)), read(Clip(name, 4, 6)))
    with pytest.raises(AudioError, match=r"no channel 2.*from 0 to 1"):
        read(Clip(path, channel=2))


def test_the_default_track_is_the_files_own_and_the_other_is_said(ffmpeg, caplog):
    flags = "-disposition:a:0 0 -disposition:a:1 default"
    path = ffmpeg(f"-i ada.wav -i ben.wav -map 0 -map 1 {flags} -c:a flac film.mkv")
    np.testing.assert_array_equal(read(Clip(path, track=0)), read("ada.wav"))
    assert not caplog.text
    np.testing.assert_array_equal(read(path), read("ben.wav"))
    assert "2 sound tracks, and only track 1" in caplog.text
    with pytest.raises(AudioError, match="no track 2"):
        read(Clip(path, track=2))


def test_both_sides_of_a_call_are_enrolled_and_each_is_known_again(ffmpeg):
    path = ffmpeg("-i ada.wav -i ben.wav -filter_complex join=channel_layout=stereo call.wav")
    team = Recognizer(features="mfcc")
    results = team.enroll_all({"ada": Clip(path, 0, 9, 0), "ben": Clip(path, 0, 8, 1)})
    assert [result.used for result in results] == [1, 1]
    assert team.enroll("ben", Clip(path, 2, 6, 1)).repeated
    whole, chosen = (Clip("ada.wav", 1, 2, *choice) for choice in [(), (0, 0)])
    assert len({embed_clip(team.front_end, c).fingerprint.file for c in (whole, chosen)}) == 1


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.ulaw", "-ar 8000 -f mulaw"),
        ("a.ALAW", "-ar 8000 -f alaw"),
        ("a.sln", "-ar 8000 -f s16le"),
        ("a.sln16", "-f s16le"),
        ("a.g722", "-f g722"),
        ("a.gsm", "-ar 8000 -f gsm"),
        ("wav.ulaw", "-f wav"),
    ],
)
def test_telephone_audio_needs_no_header(ffmpeg, tmp_path, name, form):
    samples = read(ffmpeg(f"-i ada.wav {form} {name}"))
    assert len(samples) == 10 * RATE and name in " ".join(find_audio("."))
    assert seventh_second(samples) == pytest.approx(6, abs=0.01)
    assert seventh_second(read(Clip(name, 5, 8))) == pytest.approx(1, abs=0.01)
    in_memory = MemoryClip((tmp_path / name).read_bytes(), Clip(name))
    np.testing.assert_array_equal(np.concatenate(list(in_memory)), samples)


def test_bare_samples_of_an_unknown_rate_are_told_the_cure(ffmpeg):
    with pytest.raises(AudioError, match="no header"):
        read(ffmpeg("-i ada.wav -f s16le a.raw"))


@pytest.mark.parametrize("ending", ["wav", "m4a", "opus"])
def test_audio_in_memory_is_decoded_like_a_file(ffmpeg, tmp_path, demo_model, ending):
    team, path = Recognizer.load(demo_model), tmp_path / ffmpeg(f"-i ada.wav -t 4 a.{ending}")
    expected, contents, written = team.identify(path), path.read_bytes(), io.BytesIO()
    written.write(contents)
    with (
        path.open("rb") as file,
        subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat,
    ):
        for audio in (contents, bytearray(contents), written, file, cat.stdout):
            assert team.identify(audio) == expected
        assert not file.closed


def test_memory_that_is_no_audio_is_refused_with_the_cause(demo_model):
    team = Recognizer.load(demo_model)
    with pytest.raises(InputError, match="'rb'"):
        team.identify(io.StringIO("text"))
    for contents, cause in [(b"", "empty"), (b"ffconcat version 1.0\nfile a.wav\n", "playlists")]:
        with pytest.raises(AudioError, match=cause):
            team.identify(contents)


def test_times_and_channels_are_read_as_people_write_them():
    times = ["75.5", "75.5 s", "1:15.5", "01:15,500", "0:01:15.5"]
    assert {parse_time(text) for text in times} == {75.5}
    assert parse_time("2:01:05.3") == 7265.3
    assert [parse_channel(text) for text in ("0", "1.0", "Left", "B")] == [0, 1, 0, 1]
    for text in ("1:75", "1:99:00", "1:-5", "ten"):
        with pytest.raises(ValueError):
            parse_time(text)
