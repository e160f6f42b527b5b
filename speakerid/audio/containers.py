"""Opening a file with FFmpeg, so that it reads that file, rightly, and nothing else."""

import os
import stat
from contextlib import nullcontext, suppress
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from speakerid.audio.folders import HEADERLESS
from speakerid.errors import AudioError

# Only formats that hold their own audio. Playlists, concat scripts and session descriptions
# name other files or addresses, and FFmpeg would open those whatever the file is called.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,ircam,loas,matroska,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,mxf,nistsphere,ogg,rm,shn,sox,tta,voc,w64,wav,wv"
)
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}

# Before 19, PyAV refuses a file whose tags are not UTF-8, unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}

_SURE_FORMATS = "aiff,au,caf,flac,matroska,mov,nistsphere,ogg,w64,wav"
"""Those with a signature. Samples without a header can look like MP3 or AAC by chance."""

# What taggers append to a finished WAV file without counting it in the header.
_TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")
_UNKNOWN_LENGTH = 0x7FFF0000
"""Programs that write WAV to a pipe declare a length of this or more."""
_CHUNK = 1 << 18


def open_container(
    path: str, data: bytes | BinaryIO | None, skip: int = 0
) -> tuple[InputContainer, bool]:
    """Open a local audio or video file, or `data`, from byte `skip`. Errors leave out the path.

    The flag says that the file has fewer bytes than its header declares.
    """
    file = BytesIO(data) if isinstance(data, bytes) else data
    ending = PurePath(path).suffix.lower().removeprefix(".")

    def attempt(form: str | None, **options: str) -> InputContainer:
        if file:
            file.seek(0)
        options["skip_initial_bytes"] = str(skip)
        # Without the prefix, FFmpeg takes whatever comes before a colon as a protocol.
        container: InputContainer = av.open(
            file or f"file:{path}", "r", form, container_options=_OPTIONS | options, **_ANY_TAGS
        )
        return container

    try:
        with nullcontext(file) if file else _open_regular(path) as contents:
            options, lacks_bytes = _read_header(contents)
        if ending not in HEADERLESS:
            return attempt(None, **options), lacks_bytes
        with suppress(av.FFmpegError):
            return attempt(None, **options, format_whitelist=_SURE_FORMATS), lacks_bytes
        form, rate = HEADERLESS[ending]
        options = {"sample_rate": str(rate)} if rate else {}
        return attempt(form, format_whitelist=form, **options), False
    except av.FFmpegError as error:
        if ending in ("raw", "pcm"):
            raise AudioError(
                "It has no header to tell its rate and encoding; convert it to WAV, or end its "
                "name in .ulaw, .alaw, .sln (16 bits, 8 kHz) or .sln16 (16 kHz)."
            ) from error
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


def find_bytes(path: str, data: bytes | BinaryIO | None, wanted: bytes, start: int) -> int | None:
    """Where these bytes next occur in a file. An open file keeps its position."""
    file = BytesIO(data) if isinstance(data, bytes) else data
    with nullcontext(file) if file else _open_regular(path) as contents:
        before, found = contents.tell(), -1
        for place in range(start, contents.seek(0, os.SEEK_END), _CHUNK):
            contents.seek(place)
            if (found := contents.read(_CHUNK + len(wanted)).find(wanted)) >= 0:
                found += place
                break
        contents.seek(before)
    return found if found >= 0 else None


def _open_regular(path: str) -> BinaryIO:
    """Only a regular file passes: a pipe or a device could keep the decoder waiting forever."""
    status = os.stat(path)  # noqa: PTH116 (Path("") would be the working directory)
    if stat.S_ISDIR(status.st_mode):
        raise AudioError("It is a folder with no readable audio; name a file in its place.")
    if not stat.S_ISREG(status.st_mode):
        raise AudioError("It is a pipe or a device; save the audio to a file, or pipe it to '-'.")
    return Path(path).open("rb", buffering=0)


def _read_header(file: BinaryIO) -> tuple[dict[str, str], bool]:
    """Options for WAV headers that FFmpeg silently misreads, and whether the file lacks bytes."""
    if not (size := file.seek(0, os.SEEK_END)):
        raise AudioError("The file is empty; copy or record it again.")
    file.seek(0)
    header = file.read(12)
    if header[8:] != b"WAVE":
        return {}, False
    if header.startswith(b"RIFX"):
        raise AudioError("Big-endian WAV is not supported; convert it to ordinary WAV or FLAC.")
    # A recorder that was killed leaves the length that it wrote last, with sound beyond it.
    declared = 8 + int.from_bytes(header[4:8], "little")
    file.seek(declared)
    unfinished = declared + 1 < size and not file.read(8).startswith(_TAGS)
    options = {
        "ignore_length": str(int(unfinished and header.startswith(b"RIFF"))),
        # Searching 16-bit samples for a hidden surround stream takes ten times as long as
        # reading a short file.
        "max_probe_packets": "1",
    }
    # Some writers count the header twice.
    return options, size + 64 < declared < _UNKNOWN_LENGTH
