"""The audio of the accuracy protocols: speakers, rooms and noises that nothing was fitted to."""

import zlib
from collections import defaultdict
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

ROOM = DATA / "rooms" / "Hotel_Room_1_XY_Balloon.flac"
"""The room of the Voices protocol."""
BAD_LINE_SPEAKERS = 20


def held_out(folder: str = "librispeech") -> list[str]:
    """The speakers of ``librispeech`` or of a set in ``voices/`` that nothing was fitted to."""
    fitted = sources.fit_speakers(folder) if folder in ("librispeech", "voices/phrase") else ()
    return sorted(p.name for p in (DATA / folder).glob("enroll/*/") if p.name not in fitted)


def people(name: str) -> SpeakerSet:
    """A set in ``voices/``, whole."""
    names = sorted(path.name for path in DATA.glob(f"voices/{name}/enroll/*/"))
    return SpeakerSet(*(sources.clips(f"voices/{name}/{p}", names) for p in ("enroll", "test")))


@cache
def readers(part: str = "same-chapter") -> SpeakerSet:
    """The held-out LibriSpeech speakers, tested on ``same-chapter`` or ``other-chapter``."""
    return SpeakerSet(*(sources.clips(f"librispeech/{p}", held_out()) for p in ("enroll", part)))


def teams_of(size: int, names: Sequence[str]) -> list[Sequence[str]]:
    """Whole teams, cut from the sorted names."""
    return [names[start : start + size] for start in range(0, len(names) - size + 1, size)]


def channel(name: str) -> Channel:
    """The "room" or the "telephone band" of the Voices protocol, or one of ``BAD_LINES``."""
    if name in _CODECS:
        codec, rate, bits = _CODECS[name]
        return partial(transcode, codec=codec, rate=rate, bits=bits)
    if name in _BACKGROUNDS:
        make, decibels = _BACKGROUNDS[name]
        return partial(add_noise, noise=make(), decibels=decibels)
    return {"room": partial(_in_room, read(ROOM)), "telephone band": band_pass}[name]


def readers_through(name: str, count: int | None = None) -> SpeakerSet:
    """The first ``count`` readers, with every clip in one ``channel``."""
    return readers().only(readers().names[:count]).through(channel(name))


def quarters() -> SpeakerSet:
    """The readers, each with their audio to enrol in four equal parts."""
    parts = {n: np.array_split(np.concatenate(own), 4) for n, own in readers().enroll.items()}
    return SpeakerSet(parts, {})


def digits() -> SpeakerSet:
    """Single digits at 8 kHz: takes 5 to 9 to enrol, and 0 to 4 to test."""
    enroll, test = defaultdict(list), defaultdict(list)
    for path in sorted(DATA.glob("fsdd/*.wav")):
        _, name, take = path.stem.split("_")
        (enroll if int(take) >= 5 else test)[name].append(read(path))
    return SpeakerSet(enroll, test)


def noises() -> list[Floats]:
    """The twenty held-out clips without speech."""
    return [read(path) for path in sorted(DATA.glob("noise/*-[34]-*.ogg"))]


def _in_room(response: Floats, samples: Floats) -> Floats:
    """With white noise 25 dB down."""
    noise = np.random.default_rng(zlib.crc32(samples.data)).standard_normal(len(samples), "f4")
    return add_noise(reverberate(samples, response), noise, 25)


def _chords() -> Floats:
    """Four plucked chords, again and again: other music than the calibration was fitted to."""
    time = np.arange(RATE // 2) / RATE
    chords = np.array([[0, 4, 7], [7, 11, 14], [9, 12, 16], [5, 9, 12]]).repeat(2, axis=0)
    orders = np.arange(1, 7)[:, None, None, None]
    tones = np.sin(2 * np.pi * orders * 196 * 2 ** (chords[..., None] / 12) * time) / orders
    return (tones.sum(axis=(0, 2)) * np.exp(-3 * time)).ravel().astype(np.float32)


_CODECS = {
    "PCM at 11,025 Hz": ("pcm_s16le", 11_025, 0),
    "MP3 at 24 kb/s": ("libmp3lame", RATE, 24_000),
    "MP3 at 16 kb/s": ("libmp3lame", RATE, 16_000),
    "Opus at 8 kb/s": ("libopus", RATE, 8000),
}
_BACKGROUNDS = {
    "music": (_chords, 10),
    "rain": (partial(read, DATA / "noise" / "rain-3-132852-A.ogg"), 10),
    "waves": (partial(read, DATA / "noise" / "sea_waves-3-144827-A.ogg"), 10),
    "hum": (partial(hum, 50), 15),
}
BAD_LINES = (*_CODECS, *_BACKGROUNDS)
VOICES: dict[str, Callable[[], SpeakerSet]] = {
    **{name: partial(people, name) for name in ("adults", "children", "words", "web", "phrase")},
    "other chapters": partial(readers, "other-chapter"),
    **{name: partial(readers_through, name) for name in ("room", "telephone band")},
}
SETS = VOICES | {
    **{name: partial(readers_through, name, BAD_LINE_SPEAKERS) for name in BAD_LINES},
    "same chapter": readers,
    "quarters": quarters,
    "quarters in the room": lambda: quarters().through(channel("room")),
    "digits": digits,
}
"""What makes each set's audio."""
