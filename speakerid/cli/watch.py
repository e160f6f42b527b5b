"""Telling the user what is wrong with a microphone, while there is time to mend it."""

from collections.abc import Iterator
from contextlib import contextmanager

from speakerid.audio.microphone import Microphone
from speakerid.cli.common import warn
from speakerid.units import RATE, Floats

_SILENT = "The microphone delivers only silence: unmute it, or let this program use it."
_CLIPPED = "The input is clipped: lower the microphone's gain, or move back from it."
_DROPPING = "This machine is not keeping up, so audio is dropped: close other programs."

_FIRST_ZEROS = 2.0
_LATER_ZEROS = 15.0
"""Seconds of zeros until a warning: more after any sound, as some headsets zero every pause."""
_CLIPPED_SECONDS = 0.3


class _Watch:
    def __init__(self, microphone: Microphone) -> None:
        self.microphone = microphone
        self.told: set[str] = set()
        self.zeros = 0.0
        self.had_sound = False

    def check(self, block: Floats) -> Floats:
        self.zeros = 0.0 if block.any() else self.zeros + len(block) / RATE
        self.had_sound |= not self.zeros
        if self.zeros >= (_LATER_ZEROS if self.had_sound else _FIRST_ZEROS):
            self.tell(_SILENT)
        if self.microphone.clipped_seconds >= _CLIPPED_SECONDS:
            self.tell(_CLIPPED)
        if self.microphone.dropped_seconds:
            self.tell(_DROPPING)
        return block

    def tell(self, message: str) -> None:
        if message not in self.told:
            self.told.add(message)
            warn(message)

    def sum_up(self) -> None:
        if self.zeros and not self.had_sound:
            self.tell(_SILENT)
        if self.microphone.dropped_seconds:
            warn(f"Dropped {self.microphone.dropped_seconds:.1f} s of audio to stay live.")
        if self.microphone.overflows:
            warn(f"Gaps in the audio from the microphone's driver: {self.microphone.overflows}.")


@contextmanager
def watched(microphone: Microphone) -> Iterator[Iterator[Floats]]:
    """Record, with one warning for each kind of fault, and a count of lost audio at the end."""
    watch = _Watch(microphone)
    try:
        with microphone:
            yield map(watch.check, microphone)
    finally:
        watch.sum_up()
