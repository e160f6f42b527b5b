"""Finding the audio in a folder."""

import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath

from speakerid.audio.files import track_info
from speakerid.errors import AudioError

HEADERLESS = {
    **dict.fromkeys(["ulaw", "mulaw", "ul", "ulw", "pcmu"], ("mulaw", 8000)),
    **dict.fromkeys(["alaw", "al", "alw", "pcma"], ("alaw", 8000)),
    "g722": ("g722", None),
    "gsm": ("gsm", 8000),
    "sln": ("s16le", 8000),
    "sln16": ("s16le", 16_000),
}
"""The endings of telephone systems' bare samples, with FFmpeg's format and any rate it needs."""

_SOUND = (
    "aac ac3 aif aifc aiff amr ape au awb caf dss eac3 flac m4a m4b m4r mka mp2 mp3 mpga nist oga "
    "ogg opus qta rf64 snd sph spx tta voc w64 wav wave weba wma wv wv1 wv2"
)
_VIDEO = "3g2 3ga 3gp 3gpp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv webm wmv"
_SUFFIXES = tuple(f".{suffix}" for suffix in [*f"{_SOUND} {_VIDEO}".split(), *HEADERLESS])
_COMPANIONS = (
    *(".txt", ".json", ".csv", ".tsv", ".lab", ".textgrid", ".jpg", ".jpeg", ".png", ".pdf"),
    *(".npy", ".safetensors", ".onnx", ".ds_store", "thumbs.db", "desktop.ini"),
)
"""What lies beside audio and never holds any, so that it need not be opened."""


def is_audio_name(name: str) -> bool:
    """Whether a folder's entry is named like audio or video, and is not hidden like `._a.wav`."""
    return name.lower().endswith(_SUFFIXES) and not PurePath(name).name.startswith(".")


def is_text(path: Path) -> bool:
    """Whether a file begins with UTF-8 text, for longer than any audio format's header does."""
    with path.open("rb") as file:
        text = file.read(1 << 14).decode(errors="replace")[:-1]  # The last letter may be cut.
    return "\0" not in text and "\N{REPLACEMENT CHARACTER}" not in text


def find_audio(path: str | os.PathLike[str], *, quiet: bool = False) -> list[str]:
    """A file as given, or the audio at any depth below a folder, sorted by name at each level.

    Links are followed, each folder once. A folder that cannot be listed is returned like a file,
    so that a batch reports it in its place and goes on. Whatever is passed over and might hold
    audio is counted in a warning, unless `quiet`.
    """
    root = os.fspath(path)
    if not os.path.isdir(root):  # noqa: PTH112 (Path("") would be the working directory)
        return [root]
    found: list[str] = []
    passed: list[str] = []
    seen: set[tuple[int, int]] = set()
    walk = os.walk(root, onerror=lambda error: found.append(error.filename), followlinks=True)
    for folder, subfolders, names in walk:
        status = os.stat(folder)  # noqa: PTH116
        if status.st_ino and (status.st_dev, status.st_ino) in seen:
            subfolders.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        # pathlib would drop a leading "./", and results name each file as it was given.
        join = partial(os.path.join, folder)
        hidden = [join(name) for name in subfolders if name.startswith(".")]
        passed += filter(_has_audio_inside, hidden)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if is_audio_name(name):
                found.append(join(name))
            elif _may_be_audio(name, join(name)):
                readable = not name.startswith(".") and _opens(join(name))
                (found if readable else passed).append(join(name))
    if passed and not quiet:
        logging.getLogger(__name__).warning(
            "Left out of %s, as hidden or in no known audio format: %s%s.",
            *(root, passed[0], f" and {len(passed) - 1:,} more" if passed[1:] else ""),
        )
    return found


def _has_audio_inside(folder: str) -> bool:
    with suppress(OSError):
        return any(is_audio_name(entry.name) for entry in Path(folder).iterdir())
    return False


def _may_be_audio(name: str, path: str) -> bool:
    if name.startswith("._") or name.lower().endswith(_COMPANIONS):
        return False
    if name.startswith("."):  # iCloud leaves ".a.m4a.icloud" for a file that is not downloaded.
        return name.lower().removesuffix(".icloud").endswith(_SUFFIXES)
    with suppress(OSError):
        return not (Path(path).is_file() and is_text(Path(path)))
    return True


def _opens(path: str) -> bool:
    with suppress(AudioError):
        return track_info(path).channels > 0
    return False
