"""Test audio made worse on purpose, as in `noise:15` or `room:hall.wav+phone`."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from speakerid.audio import Clip, decode, read, rechunk
from speakerid.audio.blocks import limit
from speakerid.errors import InputError
from speakerid.evaluation import channels
from speakerid.units import RATE, STEP, Floats

PIECE = 60 * RATE
"""Long clips are altered a piece at a time, in flat memory."""

LONGEST_RESPONSE = 20
RANGES = {"noise": (-20, 100), "pitch": (-12, 12), "speed": (0.25, 4), "length": (0.1, 3600)}

_FORMS = "noise:15, phone, room:FILE, pitch:1, speed:1.1 or length:1"
_SPEECH_WITHIN = 10 ** (-25 / 10)

Change = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Degradation:
    """Changes made in turn to a clip, which is first cut to ``seconds``. It can be pickled."""

    name: str
    changes: tuple[Change, ...] = ()
    seconds: float | None = None

    def __call__(self, clip: Clip) -> Iterator[Floats]:
        return self.alter(limit(decode(clip), self.seconds))

    def alter(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        for piece in rechunk(blocks, PIECE):
            for change in self.changes:
                piece = change(piece) if len(piece) >= STEP else piece
            yield piece


def parse_degradation(text: str) -> Degradation:
    """Read one use of ``--degrade``; a plus sign joins changes."""
    changes: list[Change] = []
    seconds = None
    for part in re.split(rf"(?<!:)\+(?=phone|room|{'|'.join(RANGES)})", text):
        kind, _, value = part.strip().partition(":")
        if kind == "phone" and not value:
            changes.append(channels.band_pass)
        elif kind == "room" and value:
            changes.append(partial(channels.reverberate, response=_response(value)))
        elif kind == "length":
            seconds = _amount(kind, value)
        elif kind in _CHANGES:
            changes.append(partial(_CHANGES[kind], amount=_amount(kind, value)))
        else:
            raise InputError(f"There is no degradation '{part}': use {_FORMS}.")
    return Degradation(text, tuple(changes), seconds)


def _amount(kind: str, text: str) -> float:
    low, high = RANGES[kind]
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", text) or not low <= float(text) <= high:
        raise InputError(f"'{kind}' needs a number from {low} to {high}: write {kind}:NUMBER.")
    return float(text)


def _response(path: str) -> Floats:
    response = read(path, LONGEST_RESPONSE + 1)
    if not response.any() or len(response) > LONGEST_RESPONSE * RATE:
        raise InputError(
            f"{path} is silent or longer than {LONGEST_RESPONSE} s: give a room's impulse response."
        )
    return response


def _noise(samples: Floats, amount: float) -> Floats:
    """White noise ``amount`` dB below the speech, so that pauses do not make the test easier."""
    steps = samples[: len(samples) // STEP * STEP].reshape(-1, STEP)
    powers = np.square(steps, dtype=np.float64).mean(axis=1)
    if not powers.any():
        return samples
    speech = powers[powers >= _SPEECH_WITHIN * powers.max()].mean()
    # Seeded by the audio, so the noise is the same on every machine and in any order.
    noise = np.random.default_rng(zlib.crc32(samples.tobytes())).standard_normal(len(samples))
    below_clip = amount - 10 * np.log10(speech / powers.mean())
    return channels.add_noise(samples, noise.astype(np.float32), below_clip)


_CHANGES: dict[str, Callable[..., Floats]] = {
    "noise": _noise,
    "pitch": channels.shift_pitch,
    "speed": channels.change_tempo,
}
