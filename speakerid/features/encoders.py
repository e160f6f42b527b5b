"""Where a neural encoder's bytes come from: a local file, or a file on the Hugging Face hub."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from speakerid.errors import ModelError
from speakerid.features.hub import SCHEME, DownloadError, HubFile

DEFAULT_ENCODER = (
    f"{SCHEME}csukuangfj/speaker-embedding-models/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
DEFAULT_REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
DEFAULT_SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
MAX_ENCODER_BYTES = 2**30
VARIABLE = "SPEAKERID_ENCODER"


class EncoderError(ModelError):
    """An encoder that cannot be had or used. ``cause`` is the message without its cure."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause

    def __str__(self) -> str:
        return "{}: {}.".format(*self.args)


class EncoderFile(NamedTuple):
    """An encoder's ONNX file. ``place`` means the same from any working directory."""

    place: str
    content: bytes
    sha256: str


def default_place() -> str:
    """The encoder of a new model for which the user names none."""
    return os.environ.get(VARIABLE) or DEFAULT_ENCODER


def read_encoder(place: str, sha256: str | None = None) -> EncoderFile:
    """The encoder at a path or hub place, which must have the SHA-256 if one is given."""
    if place.startswith(SCHEME):
        return _from_hub(place, sha256 or (DEFAULT_SHA256 if place == DEFAULT_ENCODER else None))
    # Links stay unresolved: the user's name for a file outlasts its target in a cache.
    place = os.path.abspath(os.path.expanduser(place))  # noqa: PTH100, PTH111
    return _checked(place, _read(Path(place)), sha256)


def find_encoder(place: str, sha256: str) -> EncoderFile:
    """A model's own encoder. SPEAKERID_ENCODER stands in for a download or a missing file."""
    stand_in = os.environ.get(VARIABLE, "")
    if stand_in not in ("", place) and not os.path.isfile(place):  # noqa: PTH113
        with suppress(ModelError):
            return read_encoder(stand_in, sha256)
    return read_encoder(place, sha256)


def _checked(place: str, content: bytes, sha256: str | None) -> EncoderFile:
    found = hashlib.sha256(content).hexdigest()
    if sha256 not in (None, found):
        raise EncoderError(
            f"{place} is another encoder or a damaged copy (its SHA-256 starts {found[:12]})",
            f"give the one with SHA-256 {sha256} as --encoder",
        )
    return EncoderFile(place, content, found)


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise EncoderError(
                f"There is no encoder file at {path}",
                f"give its place with --encoder or {VARIABLE}",
            )
        if path.stat().st_size > MAX_ENCODER_BYTES:
            raise EncoderError(
                f"{path} is over the limit of {MAX_ENCODER_BYTES >> 20} MiB for an encoder",
                "give a speaker encoder's ONNX file with --encoder",
            )
        return path.read_bytes()
    except OSError as error:
        raise EncoderError(
            f"The encoder {path} cannot be read ({error.strerror})",
            "give a readable copy with --encoder",
        ) from error


def _from_hub(place: str, sha256: str | None) -> EncoderFile:
    """The network is used only if the cache has no good copy, and only a good one is kept."""
    default = place == DEFAULT_ENCODER
    try:
        file = HubFile.parse(place)
        for path in file.cached():
            with suppress(EncoderError):
                return _checked(place, _read(path), sha256)
        content, commit = file.download(DEFAULT_REVISION if default else "main", MAX_ENCODER_BYTES)
        encoder = _checked(place, content, sha256)
        file.keep(content, commit)
    except DownloadError as error:
        raise EncoderError(
            f"{'The speaker encoder' if default else place} could not be downloaded ({error})",
            f"try again online, or give a local copy with --encoder or {VARIABLE}",
        ) from error
    return encoder
