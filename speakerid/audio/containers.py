"""Opening a file with FFmpeg, so that it reads that file, rightly, and nothing else."""

import os
import stat
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from speakerid.errors import AudioError

# Only formats that hold their own audio. Playlists, concat scripts and session descriptions
# name other files or addresses, and FFmpeg would open those whatever the file is called.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,ircam,loas,matroska,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,mxf,nistsphere,ogg,rm,shn,sox,tta,voc,w64,wav,wv"
)
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}

# What taggers append to a finished WAV file without counting it in the header.
_TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")


def open_container(path: str, data: bytes | BinaryIO | None = None) -> InputContainer:
    """Open a local audio or video file, or `data` in its place. Errors leave out the path."""
    file = BytesIO(data) if isinstance(data, bytes) else data
    try:
        with nullcontext(file) if file else _open_regular(path) as contents:
            options = _OPTIONS | _header_options(contents)
        # Without the prefix, FFmpeg takes whatever comes before a colon as a protocol.
        return av.open(file or f"file:{path}", "r", container_options=options)
    except av.FFmpegError as error:
        raise AudioError(
            "It is damaged or not an audio file (playlists are never followed); "
            "give a recording such as WAV, FLAC, MP3 or M4A."
        ) from error
    except (OSError, ValueError) as error:
        if "://" in path:
            raise AudioError(
                "It is a URL, and URLs are never opened; download the file first."
            ) from error
        reason = error.strerror if isinstance(error, OSError) else "No file can have this name"
        raise AudioError(f"{reason}; check the path.") from error


def _open_regular(path: str) -> BinaryIO:
    """Only a regular file passes: a pipe or a device could keep the decoder waiting forever."""
    status = os.stat(path)  # noqa: PTH116 (Path("") would be the working directory)
    if stat.S_ISDIR(status.st_mode):
        raise AudioError("It is a folder with no readable audio; name a file in its place.")
    if not stat.S_ISREG(status.st_mode):
        raise AudioError("It is a pipe or a device; save the audio to a file, or pipe it to '-'.")
    return Path(path).open("rb", buffering=0)


def _header_options(file: BinaryIO) -> dict[str, str]:
    """Guard against the two kinds of WAV header that FFmpeg gets wrong without a word."""
    if not (size := file.seek(0, os.SEEK_END)):
        raise AudioError("The file is empty; copy or record it again.")
    try:
        file.seek(0)
        header = file.read(12)
        if header[8:] != b"WAVE":
            return {}
        if header.startswith(b"RIFX"):
            raise AudioError("Big-endian WAV is not supported; convert it to ordinary WAV or FLAC.")
        # A recorder that was killed leaves the length that it wrote last, with sound beyond it.
        declared = 8 + int.from_bytes(header[4:8], "little")
        file.seek(declared)
        unfinished = declared + 1 < size and not file.read(8).startswith(_TAGS)
    finally:
        file.seek(0)
    return {
        "ignore_length": str(int(unfinished and header.startswith(b"RIFF"))),
        # Searching 16-bit samples for a hidden surround stream takes ten times as long as
        # reading a short file.
        "max_probe_packets": "1",
    }
