import io
import os
import struct
from itertools import chain, takewhile

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid.audio import convert, read
from speakerid.audio.pipe import read_pipe
from speakerid.audio.wav import wav_writer
from speakerid.errors import AudioError, InputError

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
SAMPLES = np.random.default_rng(0).integers(-32768, 32768, 6000).astype("<i2")


class Dribble(io.RawIOBase):
    """A pipe whose writer sends a few bytes at a time."""

    def __init__(self, contents, size):
        self.contents, self.size = io.BytesIO(contents), size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.contents.readinto(memoryview(buffer)[: self.size])


def piped(contents, rate=16_000, size=4096):
    return joined(read_pipe(io.BufferedReader(Dribble(contents, size)), rate))


def joined(blocks):
    return np.concatenate([np.empty(0, np.float32), *blocks])


def wav(samples, rate, subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="WAV")
    return file.getvalue()


@pytest.mark.parametrize("size", [1, 3, 333, 10**6])
@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_cut_inside_a_sample_changes_nothing(size, rate):
    heard = piped(SAMPLES.tobytes() + b"\1", rate, size)
    np.testing.assert_array_equal(heard, joined(convert([SAMPLES], rate)))


def test_a_piped_wav_is_taken_at_its_own_rate_and_channels():
    stereo = SAMPLES.reshape(-1, 2)
    heard = piped(wav(stereo, 8000), size=7)
    np.testing.assert_array_equal(heard, joined(convert([stereo], 8000)))


def utterances(blocks):
    """The samples before each empty block."""
    remaining = iter(blocks)
    return [joined(takewhile(len, chain([first], remaining))) for first in remaining]


def sized(file, riff, data):
    return file[:4] + struct.pack("<I", riff) + file[8:40] + struct.pack("<I", data) + file[44:]


ONE = wav(SAMPLES, 16_000)
TAG = b"LIST\x0c\0\0\0INFOISFT\0\0\0\0"


@pytest.mark.parametrize("size", [1, 7, len(ONE) + 2, 10**6])
@pytest.mark.parametrize(
    "first",
    [
        pytest.param(ONE, id="plain"),
        pytest.param(sized(ONE, len(ONE) - 8 + len(TAG), 12_000) + TAG, id="tagged"),
        pytest.param(sized(ONE, 2**32 - 1, 2**32 - 1), id="streamed"),
        pytest.param(sized(ONE, 36, 0), id="never finished"),
        pytest.param(sized(ONE, 50_036, 50_000), id="cut short"),
    ],
)
def test_each_piped_wav_is_an_utterance_in_its_own_format(first, size):
    stereo = SAMPLES.reshape(-1, 2)
    pipe = io.BufferedReader(Dribble(first + wav(stereo, 8000), size))
    one, two = utterances(read_pipe(pipe, 44_100))
    np.testing.assert_array_equal(one, SAMPLES / 32768)
    np.testing.assert_array_equal(two, joined(convert([stereo], 8000)))


def test_samples_past_the_length_in_a_header_are_still_heard():
    np.testing.assert_array_equal(piped(sized(ONE, 136, 100)), SAMPLES / 32768)


class Scheduled(Dribble):
    """A pipe with a clock, whose writer sends each (time, bytes). Its reader starts at 0.6 s."""

    def __init__(self, writes):
        self.writes, self.now, self.size = list(writes), 0.6, 10**6
        self.contents = io.BytesIO()

    def readinto(self, buffer):
        if not (count := super().readinto(buffer)) and self.writes:
            when, data = self.writes.pop(0)
            self.now, self.contents = max(self.now, when), io.BytesIO(data)
            return super().readinto(buffer)
        return count

    def monotonic(self):
        return self.now

    def process_time(self):
        return 0.5


def quiet(seconds):
    return bytes(round(seconds * 32_000))


@pytest.mark.parametrize(
    ("writes", "lengths"),
    [
        pytest.param([(n / 10 + n % 3 / 10, quiet(0.1)) for n in range(40)], [4], id="jitter"),
        pytest.param([(n + n % 2 / 10, quiet(1)) for n in range(4)], [4], id="long blocks"),
        pytest.param([(2 * n + 2, quiet(2)) for n in range(3)], [6], id="longer blocks"),
        pytest.param([(n / 10 + n // 20, quiet(0.1)) for n in range(40)], [2, 2], id="gated"),
        pytest.param([(0, quiet(3)), (1.5, quiet(2)), (9, quiet(1))], [3, 2, 1], id="at once"),
        pytest.param([(0, ONE[:5000]), (9, ONE[5000:])], [0.375], id="inside a WAV"),
    ],
)
def test_a_writer_that_stops_ends_an_utterance_and_a_steady_one_never(monkeypatch, writes, lengths):
    monkeypatch.setattr("speakerid.audio.pipe.time", pipe := Scheduled(writes))
    found = utterances(read_pipe(io.BufferedReader(pipe), 16_000))
    assert [len(samples) / 16_000 for samples in found] == lengths


def test_a_piped_wav_of_another_width_is_refused():
    with pytest.raises(AudioError, match="16-bit"):
        piped(wav(SAMPLES, 8000, "PCM_24"))


@pytest.mark.parametrize("ending", ["flac", "ogg", "mp3", "m4a", "webm", "aiff"])
def test_a_piped_file_of_another_format_is_refused_not_heard_as_noise(tmp_path, ending):
    with av.open(path := tmp_path / f"a.{ending}", "w") as file:
        codec = "libopus" if ending in ("ogg", "webm") else file.default_audio_codec
        stream = file.add_stream(codec, rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(SAMPLES[None], "s16", "mono")
        frame.rate = 16_000
        file.mux([*stream.encode(frame), *stream.encode()])
    with pytest.raises(AudioError, match="encoded file"):
        piped(path.read_bytes())


@quick
@given(st.dictionaries(st.integers(0, 43), st.integers(0, 255), max_size=4), st.integers(0, 400))
def test_a_damaged_header_gives_samples_or_our_error(changes, length):
    contents = bytearray(wav(SAMPLES, 8000))
    for place, value in changes.items():
        contents[place] = value
    try:
        assert np.isfinite(piped(contents[:length])).all()
    except AudioError as refusal:
        assert str(refusal).endswith(".")


def test_a_recording_is_exact_private_and_whole_after_every_block(tmp_path):
    path, samples = tmp_path / "a.wav", SAMPLES / np.float32(32768)
    with wav_writer(path) as write:
        for end in (100, 200):
            write(samples[end - 100 : end])
            np.testing.assert_array_equal(soundfile.read(path)[0], samples[:end])
        write(np.array([2, -2], np.float32))
    np.testing.assert_allclose(read(path)[200:], [1, -1], atol=1e-4)
    assert os.name == "nt" or not path.stat().st_mode & 0o077


def test_a_recording_never_replaces_a_file(tmp_path):
    (tmp_path / "a.wav").write_text("precious")
    with pytest.raises(InputError, match="exists"), wav_writer(tmp_path / "a.wav"):
        pass
    assert (tmp_path / "a.wav").read_text() == "precious"
