import os
import re
import socket
import struct
import tracemalloc
import wave
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid import Recognizer, demo
from speakerid.audio import Clip, decode, decoder, find_audio, read, tracks
from speakerid.errors import AudioError, InputError


@pytest.fixture(scope="module")
def speech():
    """Speech with nothing above 3.5 kHz, which every rate can hold."""
    samples = read(demo.enrolment("ada"))[: 36 * 16_000]
    return soxr.resample(soxr.resample(samples, 16_000, 7000), 7000, 16_000)


def encode(path, samples, codec, rate=16_000, layout="mono", video=False):
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", 5, width=32, height=32) if video else None
        sound = container.add_stream(codec, rate, layout=layout)
        sound.codec_context.options = {"compression_level": "0"} if codec == "libopus" else {}
        if picture:
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux(picture.encode(black) + picture.encode(None))
        channels = av.AudioLayout(layout).nb_channels
        interleaved = np.repeat(soxr.resample(samples, 16_000, rate), channels)
        frame = av.AudioFrame.from_ndarray(interleaved[None], "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(sound.encode(frame) + sound.encode(None))
    return path


def error(heard, spoken):
    """The difference relative to the speech, at the best shift within 2 ms."""
    count = min(len(heard), len(spoken)) - 400
    shifted = (heard[200 + lag : count + lag] - spoken[200:count] for lag in range(-32, 33))
    return min(map(np.linalg.norm, shifted)) / np.linalg.norm(spoken[200:count])


@pytest.mark.parametrize("rate", [8000, 22_050, 96_000])
@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [("wav", subtype) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "ULAW")]
    + [("flac", "PCM_24"), ("nist", "PCM_16"), ("aiff", "PCM_16")],
)
def test_every_rate_and_width_gives_the_same_speech(tmp_path, speech, rate, suffix, subtype):
    path, spoken = tmp_path / f"a.{suffix}", speech[:32_000]
    soundfile.write(path, soxr.resample(spoken, 16_000, rate), rate, subtype)
    heard = read(path)
    assert heard.dtype == np.float32
    assert len(heard) == len(spoken)
    assert error(heard, spoken) < (0.1 if subtype in ("PCM_U8", "ULAW") else 0.001)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.mp3", "libmp3lame", 48_000, "stereo"),
        ("a.m4a", "aac", 44_100, "stereo"),
        ("a.opus", "libopus", 48_000, "mono"),
        ("a.webm", "libopus", 48_000, "stereo"),
        ("video.mp4", "aac", 48_000, "mono"),
        ("video.mkv", "flac", 48_000, "5.1"),
        ("planar.m4a", "alac", 16_000, "7.1(wide)"),
        ("planar.wv", "wavpack", 16_000, "hexadecagonal"),
    ],
)
def test_compressed_audio_and_video_give_the_same_speech(
    tmp_path, speech, name, codec, rate, layout
):
    spoken = speech[:32_000]
    heard = read(encode(tmp_path / name, spoken, codec, rate, layout, video="video" in name))
    assert abs(len(heard) - len(spoken)) < 400
    assert error(heard, spoken) < 0.25


def test_the_verdict_does_not_depend_on_the_format(tmp_path, demo_model, voices):
    team, spoken = Recognizer.load(demo_model), read(voices / "who.wav")
    soundfile.write(tmp_path / "left.wav", np.outer(spoken, (1, 0)), 16_000)
    soundfile.write(tmp_path / "opposed.wav", np.outer(spoken, (1, -1)), 16_000)
    encode(tmp_path / "high.flac", spoken, "flac", 96_000, "stereo")
    for name, codec in [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.webm", "libopus")]:
        encode(tmp_path / name, spoken, codec, 48_000)
    expected = team.identify(voices / "who.wav")
    assert expected.speaker == "ada"
    for file in find_audio(tmp_path):
        verdict = team.identify(file)
        assert verdict.speaker == "ada", file
        assert verdict.score == pytest.approx(expected.score, abs=0.1), file


def test_real_files_decode_to_the_right_length_and_scale_or_are_refused(data):
    files = find_audio(data / "formats")
    assert len(files) >= 25
    for file in files:
        if re.search(r"-be[-.]|(36|45|53)bit", file):
            with pytest.raises(AudioError, match="convert it"):
                read(file)
            continue
        if file.endswith(".m4a"):  # libsndfile reads neither this nor 64-bit integers.
            assert len(read(file)) / 16_000 == pytest.approx(3.2, abs=0.01)
            continue
        samples, rate = soundfile.read(file.replace("5S-64bit", "5S-24bit"), always_2d=True)
        heard = read(file)
        assert len(heard) == pytest.approx(len(samples) * 16_000 / rate, rel=1e-3, abs=1), file
        # Some of the tiniest files hold opposed channels, which are not simply averaged.
        peaks = [
            np.abs(soxr.resample(mono, rate, 16_000)).max()
            for mono in (samples.mean(axis=1), *samples.T)
        ]
        assert 0.98 * peaks[0] <= np.abs(heard).max() <= 1.02 * max(peaks), file


@pytest.mark.parametrize(
    "name", ["A.WAV", "a.mp3", "a.txt", "a", "a.png", "a.m3u8", "http:a.wav", "pipe:0", "%d é.wav"]
)
def test_the_contents_count_and_not_the_name(tmp_path, monkeypatch, speech, name):
    monkeypatch.chdir(tmp_path)
    soundfile.write(name, speech[:8000], 16_000, "FLOAT", format="WAV")
    np.testing.assert_array_equal(read(name), speech[:8000])


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", "pcm_s24le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.webm", "libopus")],
)
def test_a_file_cut_short_gives_what_is_there(tmp_path, speech, name, codec):
    path = encode(tmp_path / name, speech[:96_000], codec)
    whole = read(path)
    os.truncate(path, path.stat().st_size // 2 | 1)
    heard = read(path)
    assert 0.35 < len(heard) / len(whole) < 0.65
    np.testing.assert_allclose(heard[:-2000], whole[: len(heard) - 2000], atol=1e-4)


@pytest.mark.parametrize(
    ("riff", "size"), [(0, 0), (36, 0), (32_036, 0), (2036, 2000), (2**32 - 1, 2**32 - 1)]
)
def test_a_wav_header_that_was_never_finished_hides_nothing(tmp_path, speech, riff, size):
    path = tmp_path / "a.wav"
    soundfile.write(path, speech[:16_000], 16_000, "PCM_16")
    whole, contents = read(path), bytearray(path.read_bytes())
    struct.pack_into("<I", contents, 4, riff)
    struct.pack_into("<I", contents, 40, size)
    path.write_bytes(contents)
    np.testing.assert_array_equal(read(path), whole)


def test_tags_are_not_heard_and_need_not_be_utf8(tmp_path, speech):
    path = tmp_path / "a.wav"
    soundfile.write(path, speech[:16_000], 16_000, "PCM_16")
    path.write_bytes(path.read_bytes() + b"LIST\x10\0\0\0INFOINAM\x04\0\0\0Zo\xeb\0")
    assert len(read(path)) == 16_000


def test_files_joined_at_different_rates_keep_their_speed(tmp_path, speech):
    parts = [
        encode(tmp_path / f"{rate}.mp3", speech[:32_000], "libmp3lame", rate, layout).read_bytes()
        for rate, layout in [(16_000, "mono"), (48_000, "stereo")]
    ]
    (tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    assert len(read(tmp_path / "joined.mp3")) / 16_000 == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("adpcm.wav", "adpcm_ms"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.m4a", "aac"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
    ],
)
def test_a_span_is_that_part_of_the_whole(tmp_path, speech, name, codec):
    path = str(encode(tmp_path / name, speech, codec))
    whole = read(path)
    for start in (0, 1.25, 33.5, 31.0625, 7.5):
        span, first = read(Clip(path, start, start + 2)), round(start * 16_000)
        assert len(span) == 32_000
        assert error(span, whole[first : first + 32_000]) < 0.05
    assert abs(len(read(Clip(path, 35, 99))) - (len(whole) - 35 * 16_000)) <= 32
    for late in (40, 1e300):
        with pytest.raises(AudioError, match="ends before"):
            read(Clip(path, late))


def test_late_spans_share_one_opening_and_decode_little_until_the_file_changes(
    tmp_path, monkeypatch, speech
):
    path = str(encode(tmp_path / "a.flac", speech, "flac"))
    opened, decoded = [], []
    open_container, samples = tracks.open_container, decoder._samples
    monkeypatch.setattr(tracks, "open_container", lambda *p: opened.append(p) or open_container(*p))
    monkeypatch.setattr(decoder, "_samples", lambda f: decoded.append(f.samples) or samples(f))
    for start in (31, 34, 32):
        assert read(Clip(path, start, start + 1)).any()
    assert len(opened) == 2  # Once to read, and once to see if it is several files joined.
    assert sum(decoded) < 9 * 16_000
    encode(path, 0 * speech, "flac")
    assert not read(Clip(path, 31, 32)).any()


@pytest.mark.parametrize("span", [(-1, 2), (2, 2), (3, 2), (None, 0), (float("nan"), None)])
def test_a_span_that_holds_no_time_is_refused(span):
    with pytest.raises(InputError, match="no span"):
        Clip("a.wav", *span)


def test_memory_does_not_follow_the_length_of_the_file(tmp_path):
    with wave.open(str(tmp_path / "long.wav"), "wb") as file:
        file.setparams((2, 2, 22_050, 0, "NONE", ""))
        for _ in range(600):
            file.writeframes(bytes(4 * 22_050))
    tracemalloc.start()
    count = sum(map(len, decode(tmp_path / "long.wav")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 600 * 16_000
    assert peak < 8e6


@pytest.mark.parametrize("name", ["list.m3u8", "list.ffconcat", "list.wav"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
)
def test_playlists_and_urls_open_no_other_file_and_no_connection(tmp_path, speech, name, text):
    other = encode(tmp_path / "other.mp3", speech[:8000], "libmp3lame")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"
        for target in (other.name, url):
            (tmp_path / name).write_text(text.format(target))
            with pytest.raises(AudioError, match="playlists are never followed"):
                read(tmp_path / name)
        with pytest.raises(AudioError, match="URLs are never opened"):
            read(url)
        with pytest.raises(AudioError, match="check the path"):
            read(f"concat:{other}|{other}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def silent_video(path):
    with av.open(str(path), "w", "matroska") as container:
        stream = container.add_stream("mpeg4", 5, width=32, height=32)
        black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        container.mux(stream.encode(black) + stream.encode(None))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (Path.touch, "empty"),
        (Path.mkdir, "folder"),
        (lambda path: os.mkfifo(path), "pipe"),
        (lambda path: path.symlink_to(path), "links"),
        (lambda path: path.write_text("Minutes of the meeting\n" * 99), "not an audio file"),
        (lambda path: soundfile.write(path, np.zeros(9), 8000, endian="BIG"), "big-endian"),
        (lambda path: soundfile.write(path, np.zeros(9), 1), "sample rate of 1 Hz"),
        (lambda path: soundfile.write(path, np.zeros(9), 2_000_000), "sample rate"),
        (lambda path: soundfile.write(path, np.zeros((9, 65)), 8000), "65 channels"),
        (silent_video, "no sound track"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, make, cause):
    make(tmp_path / "a.wav")
    with pytest.raises(AudioError, match=rf"a\.wav: .*{cause}"):
        read(tmp_path / "a.wav")


@pytest.mark.parametrize("count", [0, 1, 1280])
def test_a_tiny_recording_is_no_error(tmp_path, count):
    soundfile.write(tmp_path / "a.wav", np.zeros(count), 16_000)
    assert len(read(tmp_path / "a.wav")) == count


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_f32le"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.m4a", "aac"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
    ],
)
def test_damaged_files_give_finite_samples_or_our_error(tmp_path, speech, name, codec):
    path = encode(tmp_path / name, speech[:48_000], codec)
    whole = path.read_bytes()
    places = st.integers(0, 100) | st.integers(-800, -1) | st.integers(0, len(whole) - 1)

    @settings(derandomize=True, deadline=None, max_examples=60, database=None)
    @given(st.dictionaries(places, st.integers(0, 255), max_size=8), st.sampled_from([0, 2.5]))
    def check(changes, start):
        damaged = bytearray(whole)
        for place, value in changes.items():
            damaged[place] = value
        path.write_bytes(damaged)
        try:
            assert np.isfinite(read(Clip(str(path), start))).all()
        except AudioError as refusal:
            assert name in str(refusal)

    check()


def test_a_folder_gives_its_audio_once_in_a_stable_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wanted = ["./c/B.WAV", "./c/a.flac", "./c/Zoë x/1/a.mp4", "./c/b/a.sph"]
    litter = ["c/.DS_Store", "c/._a.wav", "c/a.txt", "c/a.m3u", "c/.git/a.wav", "c/b/a.wav.json"]
    for name in litter + wanted[::-1]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("c/b/loop").symlink_to(tmp_path / "c")
    assert find_audio("./c") == wanted
    assert find_audio("c/a.txt") == ["c/a.txt"]
