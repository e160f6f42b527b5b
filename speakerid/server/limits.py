"""How much the service takes on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ServiceLimits:
    """``requests``, ``changes`` and ``streams`` are how many of each may be open at once."""

    upload_bytes: int = 4_000_000_000
    text_bytes: int = 64_000_000
    message_bytes: int = 16_000_000
    files: int = 200
    audio_seconds: float = 12 * 3600
    requests: int = 128
    changes: int = 64
    streams: int = 128
    stall_seconds: float = 30
