"""Times and channels as people and lists write them."""

import re

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_CHANNELS = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}


def parse_time(text: str) -> float:
    """Seconds from "75.5", "75.5 s", "1:15.5" or "0:01:15,5"; anything else is a ValueError."""
    if clock := _CLOCK.fullmatch(text.strip()):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))
    return float(text.strip().removesuffix("s"))


def parse_channel(text: str) -> int:
    """A channel's number from 0, given that, "left", "right", "A" or "B"; else a ValueError."""
    word = text.strip().lower()
    if word in _CHANNELS:
        return _CHANNELS[word]
    if not (number := float(word)).is_integer() or number < 0:
        raise ValueError(text)
    return int(number)
