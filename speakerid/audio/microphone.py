"""Microphones, through PortAudio."""

import importlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event
from types import ModuleType
from typing import Any, Self

import numpy as np

from speakerid.audio.blocks import convert
from speakerid.errors import AudioError
from speakerid.units import Floats

MAX_DELAY = 2.0
"""Seconds of audio that wait for a slow reader. Older audio is dropped."""

_BLOCK = 0.05
_PATIENCE = 4.0
"""Seconds without a block after which the device counts as lost. A headset is slow to wake."""
_FULL_SCALE = 0.99


@dataclass(frozen=True)
class Device:
    """An input, with the rate and the number of channels that it offers."""

    number: int
    name: str
    host: str
    rate: float
    channels: int
    is_default: bool


def input_devices() -> list[Device]:
    """Every device that can record; never none."""
    portaudio = _portaudio()
    hosts = portaudio.query_hostapis()
    devices = [
        Device(
            info["index"],
            info["name"],
            hosts[info["hostapi"]]["name"],
            info["default_samplerate"],
            info["max_input_channels"],
            info["index"] == portaudio.default.device[0],
        )
        for info in portaudio.query_devices()
        if info["max_input_channels"]
    ]
    if not devices:
        raise AudioError("No microphone was found: plug one in, and let this program use it.")
    return devices


def choose_device(wanted: str | None, devices: list[Device]) -> Device:
    """The device with this number or this in its name; with no wish, the default."""
    if wanted is None:
        return max(devices, key=lambda device: device.is_default)
    text = wanted.strip().casefold()
    if text.isdecimal():
        matches = [device for device in devices if str(device.number) == text]
    else:
        matches = [device for device in devices if text == device.name.casefold()] or [
            device for device in devices if text in device.name.casefold()
        ]
    if not matches:
        raise AudioError(f"No microphone matches '{wanted}': 'speakerid devices' lists them.")
    # Windows lists one microphone under the same name for each of its audio systems.
    if len({(device.name, device.host) for device in matches}) < len(matches) or any(
        device.name != matches[0].name for device in matches
    ):
        listed = ", ".join(f"{device.number} ({device.name})" for device in matches)
        raise AudioError(f"Several microphones match '{wanted}': give the number of {listed}.")
    return matches[0]


class Microphone:
    """Records inside a `with` block, and yields 16 kHz mono blocks when iterated.

    The device runs at its own rate, with its first two channels.
    """

    def __init__(self, wanted: str | None = None) -> None:
        self.device = choose_device(wanted, input_devices())
        self.dropped_seconds = 0.0
        """Audio that was lost because the reader was too slow."""
        self.overflows = 0
        """Times that the driver lost audio, of a length that it does not tell."""
        self.clipped_seconds = 0.0
        """The length of all blocks that reached full scale."""
        self._waiting: deque[tuple[int, Floats]] = deque(maxlen=round(MAX_DELAY / _BLOCK))
        self._arrived = Event()
        self._recorded = 0

    def __enter__(self) -> Self:
        portaudio = _portaudio()
        try:
            self._stream = portaudio.InputStream(
                device=self.device.number,
                samplerate=self.device.rate,
                channels=min(self.device.channels, 2),
                dtype="float32",
                blocksize=round(self.device.rate * _BLOCK),
                callback=self._queue,
            )
            self._stream.start()
        except portaudio.PortAudioError as error:
            raise AudioError(
                f"The microphone '{self.device.name}' cannot be opened ({error.args[0]}): "
                "close other programs that use it, or choose another with --device."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def __iter__(self) -> Iterator[Floats]:
        return convert(self._blocks(), self.device.rate)

    def _queue(self, samples: Floats, count: int, _: object, status: Any) -> None:
        """Runs on PortAudio's thread, which must never wait."""
        self._waiting.append((self._recorded, samples.copy()))
        self._recorded += count
        self.overflows += status.input_overflow
        self._arrived.set()

    def _blocks(self) -> Iterator[Floats]:
        """All that is waiting as one block, since a reader catches up faster on long ones."""
        expected = 0
        while True:
            self._wait()
            blocks = []
            for _ in range(len(self._waiting)):
                position, samples = self._waiting.popleft()
                self.dropped_seconds += (position - expected) / self.device.rate
                expected = position + len(samples)
                if np.abs(samples).max() >= _FULL_SCALE:
                    self.clipped_seconds += len(samples) / self.device.rate
                blocks.append(samples)
            yield np.concatenate(blocks)

    def _wait(self) -> None:
        # Short waits are counted in place of a deadline, which would pass while a laptop sleeps.
        for _ in range(round(_PATIENCE / _BLOCK)):
            self._arrived.clear()
            if self._waiting:
                return
            if not self._arrived.wait(_BLOCK) and not self._stream.active:
                break
        if not self._waiting:
            raise AudioError(
                f"The microphone '{self.device.name}' was lost: plug it in again, or choose "
                "another with --device."
            )


def _portaudio() -> ModuleType:
    try:
        return importlib.import_module("sounddevice")
    except OSError as error:
        raise AudioError(
            "The microphone needs the PortAudio library: install the package libportaudio2 "
            "(Debian, Ubuntu) or portaudio (Fedora, Arch, Homebrew, conda)."
        ) from error
    except Exception as error:
        # Importing starts PortAudio, and a failed import leaves no class to catch.
        if type(error).__name__ != "PortAudioError":
            raise
        raise AudioError(
            f"The sound system does not answer ({error.args[0]}): start the sound server, or pipe "
            "samples to 'speakerid listen --stdin', or use the microphone in 'speakerid serve'."
        ) from error
