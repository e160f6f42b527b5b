"""The microphone commands, through the real PortAudio and a virtual device."""

import json
import signal
from ctypes.util import find_library

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import correlate

from speakerid import demo
from speakerid.audio import read
from speakerid.audio.microphone import MAX_DELAY, Device, choose_device
from speakerid.errors import AudioError

NO_PORTAUDIO = "import ctypes.util; ctypes.util.find_library = lambda name: None"
NO_SOUND_SERVER = """
import _sounddevice

class Library:  # The real one, but for the answer of a build that needs a sound server.
    def __getattr__(self, name):
        return (lambda: -9985) if name == "Pa_Initialize" else getattr(self.real, name)

class Interface:
    def __getattr__(self, name, real=_sounddevice.ffi):
        return getattr(real, name)

    def dlopen(self, name, real=_sounddevice.ffi):
        Library.real = real.dlopen(name)
        return Library()

_sounddevice.ffi = Interface()
"""
AT_48_KHZ = """
import dataclasses, speakerid.audio.microphone as module
found = module.input_devices()
module.input_devices = lambda: [dataclasses.replace(d, rate=48_000, channels=2) for d in found]
"""
SLOW_READER = """
import time, speakerid.cli.listen as module
say = module.say_json
module.say_json = lambda record: (say(record), time.sleep(4 * (record["time"] == 0.1)))
"""


def wait_for(process, text):
    """Read standard error up to the line that holds the text."""
    seen = ""
    while text not in seen:
        line = process.stderr.readline().decode()
        assert line, seen
        seen += line


def finish(process, code=0):
    process.wait(60)
    out, err = process.stdout.read().decode(), process.stderr.read().decode()
    assert process.returncode == code, err
    assert "Traceback" not in err
    return out, err


def test_devices_lists_what_device_accepts(cli, room, model):
    listed = map(json.loads, cli("devices", "--json", env=room.env).stdout.splitlines())
    (default,) = (device for device in listed if device["is_default"])
    assert f"{default['name']} (default)" in cli("devices", env=room.env).stdout
    heard = cli("listen", "--device", default["number"], "--seconds", 0.3, "--json", env=room.env)
    assert len(heard.stdout.splitlines()) == 3
    assert "only silence" in heard.stderr
    refused = cli("listen", "--device", "no such thing", env=room.env, code=2)
    assert "speakerid devices" in refused.stderr


def test_a_device_is_chosen_by_number_whole_name_or_part_but_never_by_a_guess():
    names = [("USB Mic 2", "MME"), ("USB Mic", "MME"), ("Array", "MME"), ("Array", "WASAPI")]
    devices = [Device(i, name, host, 48_000, 2, i == 1) for i, (name, host) in enumerate(names)]
    chosen = [choose_device(wish, devices).number for wish in (None, "2", "usb mic", "c 2", "arr")]
    assert chosen == [1, 2, 1, 0, 2]
    with pytest.raises(AudioError, match=r"0 \(USB Mic 2\), 1 \(USB Mic\)"):
        choose_device("usb", devices)
    with pytest.raises(AudioError, match="No microphone matches"):
        choose_device("7", devices)


def test_listen_names_the_speaker_on_one_channel_of_48_khz_stereo(
    start, room, model, voices, tmp_path
):
    spoken = read(voices / "ada.wav")[:56_000]
    stereo = np.outer(soxr.resample(spoken, 16_000, 48_000), (0, 1))
    soundfile.write(tmp_path / "right.wav", stereo, 48_000)
    process = start("listen", "--json", "--save", "heard.wav", env=room.env, before=AT_48_KHZ)
    wait_for(process, "Listening")
    room.play("right.wav").wait(30)
    process.send_signal(signal.SIGINT)
    out, err = finish(process)
    assert {json.loads(line)["speaker"] for line in out.splitlines()} == {None, "ada"}
    assert "Talking time" in err
    assert "ada" in err
    part = spoken[8000:32_000]
    gain = correlate(read(tmp_path / "heard.wav"), part, "valid").max() / (part @ part)
    assert gain == pytest.approx(1, abs=0.15)


def test_a_lost_device_ends_listen_with_an_error_after_a_word_on_zeros(start, room, model):
    process = start("listen", env=room.env)
    wait_for(process, "only silence")
    room.server.kill()
    out, err = finish(process, code=2)
    assert "was lost" in err
    assert "(no speech)" in out
    assert "Nobody spoke" in out


def test_a_slow_machine_drops_old_audio_and_counts_it(start, room, model):
    process = start("listen", "--json", "--seconds", 2.5, env=room.env, before=SLOW_READER)
    _, err = finish(process)
    assert "not keeping up" in err
    assert float(err.split("Dropped ")[1].split()[0]) > 3.5 - MAX_DELAY


def test_enroll_stops_at_enough_speech_and_keeps_a_private_recording(
    start, cli, room, model, voices, tmp_path
):
    enough = "import speakerid.cli.record as module; module.ENOUGH = 6; module._LOG_EVERY = 1"
    process = start("enroll", "../Zoë", "--mic", env=room.env, before=enough)
    wait_for(process, "Read this")
    room.play(third_voice(tmp_path))
    _, err = finish(process)
    (kept,) = (tmp_path / "recordings").glob("*/*.wav")
    assert err.rpartition("Speech so far: ")[2].startswith("6.0 of 6 s")
    assert 6 <= soundfile.info(kept).duration < 15
    assert "not enrolled" not in err
    assert "clipped" not in err
    assert "too quiet" not in err
    assert not (kept.stat().st_mode | kept.parent.stat().st_mode) & 0o077
    verdict = cli("identify", voices / "stranger.wav", "--json", "--closed-set").stdout
    assert json.loads(verdict)["speaker"] == "../Zoë"


def test_ctrl_c_keeps_the_recording_and_says_that_it_is_not_enrolled(start, room, tmp_path):
    often = "import speakerid.cli.record as module; module._LOG_EVERY = 10"
    room.play(third_voice(tmp_path))
    process = start("enroll", "cy", "--mic", env=room.env, before=often)
    wait_for(process, "Speech so far")
    process.send_signal(signal.SIGINT)
    _, err = finish(process, code=130)
    (kept,) = (tmp_path / "recordings" / "cy").iterdir()
    assert kept.name in err and "not enrolled" in err
    assert not list(tmp_path.rglob("*.safetensors"))


def third_voice(folder, gain=1):
    path = folder / "third.wav"
    soundfile.write(path, np.clip(gain * read(demo.enrolment(demo.STRANGER)), -1, 1), 16_000)
    return path


@pytest.mark.parametrize(("gain", "complaint"), [(30, "clipped"), (0.01, "too quiet")])
def test_enroll_says_what_is_wrong_with_the_level_and_keeps_audio_that_it_cannot_use(
    start, room, tmp_path, gain, complaint
):
    room.play(third_voice(tmp_path, gain))
    _, err = finish(start("enroll", "cy", "--mic", "--seconds", 0.9, env=room.env), code=2)
    assert complaint in err
    (kept,) = (tmp_path / "recordings" / "cy").iterdir()
    assert len(read(kept)) == 14_400
    assert kept.name in err


def test_enroll_on_a_muted_microphone_says_so_and_leaves_nothing(cli, room, tmp_path):
    done = cli("enroll", "cy", "--mic", "--seconds", 0.5, env=room.env, code=2)
    assert "only silence" in done.stderr
    assert not list(tmp_path.glob("*/*"))


@pytest.mark.parametrize("command", ["devices", "listen", "enroll cy --mic"])
def test_without_portaudio_the_package_is_named(start, model, command):
    assert "libportaudio2" in finish(start(*command.split(), before=NO_PORTAUDIO), code=2)[1]


@pytest.mark.skipif(not find_library("portaudio"), reason="needs libportaudio2")
def test_a_sound_system_that_does_not_answer_gets_one_sentence(start):
    (line,) = finish(start("devices", before=NO_SOUND_SERVER), code=2)[1].splitlines()
    assert "does not answer" in line and "--stdin" in line


def test_without_portaudio_files_and_pipes_still_work(start, model, voices):
    assert "ada" in finish(start("identify", voices / "who.wav", before=NO_PORTAUDIO))[0]
    with (voices / "who.wav").open("rb") as file:
        assert "ada" in finish(start("listen", "--stdin", stdin=file, before=NO_PORTAUDIO))[0]
