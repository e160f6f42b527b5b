"""Files, pipes and microphones as blocks of 16 kHz mono floats."""

from speakerid.audio.blocks import convert, rechunk
from speakerid.audio.files import Clip, MemoryClip, decode, read, track_info
from speakerid.audio.folders import find_audio, is_audio_name

__all__ = [
    "Clip",
    "MemoryClip",
    "convert",
    "decode",
    "find_audio",
    "is_audio_name",
    "read",
    "rechunk",
    "track_info",
]
