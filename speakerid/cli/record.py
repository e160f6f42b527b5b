"""Recording a speaker for `enroll --mic`."""

import os
import sys
import textwrap
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from speakerid.audio.blocks import limit, rechunk
from speakerid.audio.microphone import Microphone
from speakerid.audio.wav import wav_writer
from speakerid.cli import liveview
from speakerid.cli.common import console, recordings_folder, warn
from speakerid.cli.watch import watched
from speakerid.errors import AudioError
from speakerid.features.extraction import Extractor
from speakerid.recognition.live import SILENCE_DB, decibels
from speakerid.units import STEP, STEPS_PER_SECOND, Floats

ENOUGH = 20.0
"""Seconds of speech at which recording stops."""
PATIENCE = 15.0
"""Seconds without speech at which it stops too, so that a forgotten microphone is not left on."""

_QUIET = -45.0
"""The level in dBFS that the loudest step of a good recording is well above."""
_LOG_EVERY = 5 * STEPS_PER_SECOND

_TEXT = (
    "On Thursday morning the ferry left the harbour just before the fog lifted. A few children "
    "watched the gulls, while their father searched every pocket for the tickets. Would the cafe "
    "on the island be open so early? Nobody was sure, but the young judge beside me had brought "
    "cheese, oranges and a huge flask of coffee, which she shared with pleasure. By noon we had "
    "climbed the north path, crossed a noisy brook and found the old lighthouse. What a view! We "
    "stayed for an hour, then hurried down through the wet grass to catch the five o'clock boat."
)


@dataclass
class _Take:
    """A recording so far, in steps; levels are in dBFS."""

    steps: int = 0
    speech: int = 0
    pause: int = 0
    level: float = SILENCE_DB
    loudest: float = SILENCE_DB

    @property
    def speech_seconds(self) -> float:
        return min(self.speech / STEPS_PER_SECOND, ENOUGH)

    def add(self, samples: Floats, speech: int) -> None:
        self.steps += 1
        self.speech += speech
        self.pause = 0 if speech else self.pause + 1
        self.level = decibels(samples)
        self.loudest = max(self.loudest, self.level)


def record(name: str, *, device: str | None, seconds: float | None) -> Path:
    """Record until there is enough speech, or for `seconds` at most, and return the new file.

    Whatever goes wrong, a file with sound in it is kept, and its place is told.
    """
    microphone, path, take = Microphone(device), _new_path(name), _Take()
    with ExitStack() as stack:
        blocks = limit(stack.enter_context(watched(microphone)), seconds)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        stack.push(lambda error, *_: _keep_or_discard(path, take, stopped=error is not None))
        write = stack.enter_context(wav_writer(path))
        _introduce(microphone)
        _run(blocks, write, take, _display(stack, take), may_give_up=seconds is None)
    if take.loudest == SILENCE_DB:
        raise AudioError("Nothing was recorded: check the microphone, or choose one with --device.")
    if take.loudest < _QUIET:
        warn("The input is too quiet: move closer to the microphone, or raise its gain.")
    return path


def _run(
    blocks: Iterable[Floats],
    write: Callable[[Floats], None],
    take: _Take,
    show: Callable[[], None],
    *,
    may_give_up: bool,
) -> None:
    extractor = Extractor(None)
    for step in rechunk(blocks, STEP):
        write(step)
        take.add(step, int(extractor.push(step).speech.sum()) if len(step) == STEP else 0)
        show()
        if take.speech_seconds >= ENOUGH:
            return
        if may_give_up and take.pause >= PATIENCE * STEPS_PER_SECOND:
            warn(f"Stopped after {PATIENCE:.0f} s without speech.")
            return


def _new_path(name: str) -> Path:
    """The process number keeps two recordings that start in the same second apart."""
    return recordings_folder(name) / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}.wav"


def _introduce(microphone: Microphone) -> None:
    warn(f"Recording from '{microphone.device.name}'. Read this in your usual voice, or just talk:")
    width = max(min(console(stderr=True).width - 1, 80), 10)
    for line in ("", *textwrap.wrap(_TEXT, width, initial_indent="  ", subsequent_indent="  "), ""):
        warn(line)


def _display(stack: ExitStack, take: _Take) -> Callable[[], None]:
    """What to call after each step: meters in a terminal, a line now and then in a log."""
    screen = console(stderr=True)
    if sys.stderr.isatty() and not screen.is_dumb_terminal:
        draw = stack.enter_context(liveview.redrawn(screen))
        return lambda: draw(
            partial(liveview.recording, screen, take.level, take.speech_seconds, ENOUGH)
        )

    def log() -> None:
        if take.steps % _LOG_EVERY == 0:
            warn(f"Speech so far: {take.speech_seconds:.1f} of {ENOUGH:.0f} s")

    return log


def _keep_or_discard(path: Path, take: _Take, *, stopped: bool) -> None:
    if take.loudest > SILENCE_DB:
        warn(f"Kept the recording in {path}.")
        if stopped:
            warn("It is not enrolled: to use it, run 'speakerid enroll NAME FILE' with that file.")
    else:
        path.unlink(missing_ok=True)
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
