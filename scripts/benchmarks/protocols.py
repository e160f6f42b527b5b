"""The audio of the accuracy protocols: speakers, rooms and noises that nothing was fitted to."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from scripts.learning import sources
from scripts.learning.augment import hum, transcode
from scripts.learning.sets import SpeakerSet
from scripts.learning.sources import DATA
from speakerid.audio import read
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.units import RATE, Floats

Channel = Callable[[Floats], Floats]

VOICES = ("adults", "children", "words", "web", "phrase")
ROOM = "Hotel_Room_1_XY_Balloon"
"""The room of the Voices protocol."""
BAD_LINE_SPEAKERS = 20


def held_out(folder: str = "librispeech") -> list[str]:
    """The speakers of ``librispeech`` or of a set in ``voices/`` that nothing was fitted to."""
    fitted = sources.fit_speakers(folder) if folder in ("librispeech", "voices/phrase") else ()
    return sorted(p.name for p in (DATA / folder).glob("enroll/*/") if p.name not in fitted)


def voices(name: str) -> SpeakerSet:
    """One of ``VOICES``, whole."""
    names = sorted(path.name for path in DATA.glob(f"voices/{name}/enroll/*/"))
    return SpeakerSet(*(sources.clips(f"voices/{name}/{p}", names) for p in ("enroll", "test")))


@cache
def readers(part: str = "same-chapter") -> SpeakerSet:
    """The held-out LibriSpeech speakers, tested on ``same-chapter`` or ``other-chapter``."""
    return SpeakerSet(*(sources.clips(f"librispeech/{p}", held_out()) for p in ("enroll", part)))


def teams_of(size: int, names: Sequence[str]) -> list[Sequence[str]]:
    """Whole teams, cut from the sorted names."""
    return [names[start : start + size] for start in range(0, len(names) - size + 1, size)]


def room(name: str = ROOM) -> Channel:
    """A measured room, with white noise 25 dB down."""
    response = read(DATA / "rooms" / f"{name}.flac")

    def in_room(samples: Floats) -> Floats:
        noise = np.random.default_rng(zlib.crc32(samples.data)).standard_normal(len(samples), "f4")
        return add_noise(reverberate(samples, response), noise, 25)

    return in_room


def shared_channels() -> dict[str, Channel]:
    """The two channels of the Voices protocol."""
    return {"room": room(), "telephone band": band_pass}


def bad_lines() -> dict[str, Channel]:
    """The conditions of the Bad lines protocol."""
    codecs = {
        "PCM at 11,025 Hz": ("pcm_s16le", 11_025, 0),
        "MP3 at 24 kb/s": ("libmp3lame", RATE, 24_000),
        "MP3 at 16 kb/s": ("libmp3lame", RATE, 16_000),
        "Opus at 8 kb/s": ("libopus", RATE, 8000),
    }
    backgrounds = {
        "music": (_chords(), 10),
        "rain": (read(DATA / "noise" / "rain-3-132852-A.ogg"), 10),
        "waves": (read(DATA / "noise" / "sea_waves-3-144827-A.ogg"), 10),
        "hum": (hum(50), 15),
    }
    return {
        name: partial(transcode, codec=codec, rate=rate, bits=bits)
        for name, (codec, rate, bits) in codecs.items()
    } | {
        name: partial(add_noise, noise=noise, decibels=decibels)
        for name, (noise, decibels) in backgrounds.items()
    }


def noises() -> list[Floats]:
    """The twenty held-out clips without speech."""
    return [read(path) for path in sorted(DATA.glob("noise/*-[34]-*.ogg"))]


def _chords() -> Floats:
    """Four plucked chords, again and again: other music than the calibration was fitted to."""
    time = np.arange(RATE // 2) / RATE
    chords = np.array([[0, 4, 7], [7, 11, 14], [9, 12, 16], [5, 9, 12]]).repeat(2, axis=0)
    orders = np.arange(1, 7)[:, None, None, None]
    tones = np.sin(2 * np.pi * orders * 196 * 2 ** (chords[..., None] / 12) * time) / orders
    return (tones.sum(axis=(0, 2)) * np.exp(-3 * time)).ravel().astype(np.float32)
