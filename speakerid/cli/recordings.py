"""Which files in ``recordings/NAME/`` are one model's alone, since models can share the folder."""

import json
import os
from contextlib import suppress
from pathlib import Path

from speakerid.audio import Clip
from speakerid.cli.common import DEFAULT_MODEL, recordings_folder
from speakerid.errors import SpeakerIdError
from speakerid.features.fingerprint import Fingerprinter
from speakerid.files import replacing
from speakerid.recognition import store
from speakerid.recognition.model import Model

_NOTES = Path("recordings", ".models")
"""The paths of the models that were enrolled into from this working directory."""


def note_model(path: Path) -> None:
    """Remember that this model may hold recordings, if there are any."""
    noted = _noted()
    if any(_NOTES.parent.glob("*/")) and str(path.resolve()) not in noted:
        with suppress(OSError), replacing(_NOTES) as file:  # A read-only folder loses nothing.
            file.write(json.dumps([*noted, str(path.resolve())]).encode())


def own_files(path: Path, model: Model, name: str) -> list[Path]:
    """The files in the speaker's folder that belong to the model at ``path`` and to no other.

    A file that no model holds, such as an abandoned take, goes with the rest of the folder,
    unless another model has a speaker of that name.
    """
    files = sorted(file for file in recordings_folder(name).rglob("*") if not file.is_dir())
    if not files:
        return []
    hashes = {file: Fingerprinter(Clip(str(file))).finish().file for file in files}
    others = _other_models(path)
    ours, theirs = _file_hashes(model), set().union(*map(_file_hashes, others))
    in_charge = path.resolve() == DEFAULT_MODEL.resolve() or not ours.isdisjoint(hashes.values())
    takes_rest = in_charge and not any(name in other.names for other in others)
    return [f for f in files if hashes[f] not in theirs and (hashes[f] in ours or takes_rest)]


def prune(folder: Path) -> None:
    """Delete a folder, and those in it, as far as they are empty."""
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(parent).rmdir()


def _noted() -> list[str]:
    with suppress(OSError, ValueError):
        return list(json.loads(_NOTES.read_bytes()))
    return []


def _other_models(path: Path) -> list[Model]:
    nearby = (path.parent, DEFAULT_MODEL.parent, Path())
    places = [*_noted(), os.environ.get("SPEAKERID_MODEL", "")]
    places += (str(file) for folder in nearby for file in folder.glob("*.safetensors"))
    models = []
    for place in {Path(place).resolve() for place in places} - {path.resolve()}:
        with suppress(SpeakerIdError):
            models.append(store.read(place))
    return models


def _file_hashes(model: Model) -> set[int]:
    recordings = (one for speaker in model.speakers for one in speaker.recordings)
    return {fingerprint.file for one in recordings for fingerprint in one.fingerprints}
