"""A model as tensors and one JSON header, and back. ``docs/model-format.md`` describes it."""

import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.audio import Clip
from speakerid.features.extraction import ACOUSTICS, Recording
from speakerid.features.fingerprint import CONTOUR, Fingerprint
from speakerid.features.weights import Weights
from speakerid.names import clean_name
from speakerid.recognition.machines import CodeMachines, PairMachines
from speakerid.recognition.migration import from_version_1
from speakerid.recognition.model import Model, Settings, Tuning
from speakerid.recognition.speaker import ROWS, Speaker

VERSION = 2

Tensors = dict[str, NDArray[Any]]

_HUGE = 1e38  # Scoring works in float32.
_FINGERPRINT_TYPES = {
    "digest": np.int64,
    "contour": np.float16,
    "file": np.int64,
    "start": np.float64,
    "seconds": np.float64,
}


def pack(model: Model) -> tuple[dict[str, Any], Tensors]:
    """The header and the tensors of a model."""
    tensors: Tensors = {}
    if recordings := [one for speaker in model.speakers for one in speaker.recordings]:
        tensors["embeddings"] = np.concatenate([one.embeddings for one in recordings])
        tensors["acoustics"] = np.stack([one.acoustics for one in recordings], dtype=np.float32)
        tensors["sessions"] = np.concatenate([speaker.sessions for speaker in model.speakers])
        tensors["rows"] = np.stack([speaker.row_places for speaker in model.speakers])
        prints = [each for one in recordings for each in one.fingerprints]
        for name, kind in _FINGERPRINT_TYPES.items():
            tensors[f"fingerprints.{name}"] = np.array([getattr(p, name) for p in prints], kind)
    if model.machines is not None:
        for part in fields(model.machines):
            tensors[f"machines.{part.name}"] = np.ascontiguousarray(
                getattr(model.machines, part.name)
            )
    header = {
        "version": VERSION,
        "settings": asdict(model.settings),
        "front_end": dict(model.front_end),
        "calibration": model.calibration._asdict(),
        "tuning": model.tuning and asdict(model.tuning),
        "shift": model.offset,
        "shrinkage": model.shrinkage,
        "speakers": [
            {"name": speaker.name, "recordings": list(map(_entry, speaker.recordings))}
            for speaker in model.speakers
        ],
    }
    return header | {"checksum": _checksum(header, tensors)}, tensors


def unpack(header: dict[str, Any], tensors: Tensors) -> Model:
    """The model; a ValueError, TypeError or LookupError if the parts do not make one."""
    body = {key: value for key, value in header.items() if key != "checksum"}
    _require(header["checksum"] == _checksum(body, tensors), "its checksum is wrong")
    if header["version"] == 1:
        header, tensors = from_version_1(header, tensors)
    settings = Settings(**header["settings"])
    speakers = _speakers(header["speakers"], tensors) if header["speakers"] else ()
    tuning, machines = None, None
    if len(speakers) > 1:
        tuning = Tuning(**header["tuning"])
        sound = 0 < tuning.C < math.inf and 1 / _HUGE < tuning.gamma < _HUGE
        _require(sound and 0 <= tuning.accuracy <= 1 and tuning.speakers > 0, "its tuning is wrong")
        read = _pair_machines if settings.coding == "ovo" else _code_machines
        machines = read(tensors, len(speakers))
    front_end = {str(key): str(value) for key, value in dict(header["front_end"]).items()}
    calibration = Weights(*(str(header["calibration"][key]) for key in Weights._fields))
    offset, shrinkage = float(header["shift"]), float(header["shrinkage"])
    _require(abs(offset) < _HUGE, "its calibration is wrong")
    _require(0 <= shrinkage < 1e9, "its shrinkage is wrong")
    return Model(settings, front_end, calibration, speakers, tuning, machines, offset, shrinkage)


def _entry(recording: Recording) -> dict[str, Any]:
    clip = recording.clip
    return {
        # A span may have been given in NumPy's numbers, which JSON does not take.
        "clip": clip and {key: np.asarray(value).item() for key, value in asdict(clip).items()},
        "speech_seconds": recording.speech_seconds,
        "embeddings": len(recording.embeddings),
        "fingerprints": len(recording.fingerprints),
    }


def _speakers(entries: list[dict[str, Any]], tensors: Tensors) -> tuple[Speaker, ...]:
    names = [entry["name"] for entry in entries]
    _require(names == sorted(set(map(clean_name, names))), "its names are wrong")
    recordings = _recordings([one for entry in entries for one in entry["recordings"]], tensors)
    owned = [recordings[part] for part in _slices([len(entry["recordings"]) for entry in entries])]
    parts = _slices([sum(len(one.embeddings) for one in own) for own in owned])
    sessions = _tensor(tensors, "sessions", np.int8, parts[-1].stop)
    rows = _tensor(tensors, "rows", np.int32, len(entries), ROWS)
    inside = rows.min() >= 0 and (rows.max(axis=1) < [p.stop - p.start for p in parts]).all()
    _require(inside and sessions.min() >= 0, "its rows are wrong")
    return tuple(map(Speaker, names, owned, (sessions[part] for part in parts), rows))


def _recordings(entries: list[dict[str, Any]], tensors: Tensors) -> tuple[Recording, ...]:
    _require(all(0 < e["speech_seconds"] < _HUGE for e in entries), "its amounts are wrong")
    windows, clips = (_slices([e[key] for e in entries]) for key in ("embeddings", "fingerprints"))
    embeddings = _tensor(tensors, "embeddings", np.float16, windows[-1].stop, None)
    acoustics = _tensor(tensors, "acoustics", np.float32, len(entries), ACOUSTICS)
    columns = []
    for name, kind in _FINGERPRINT_TYPES.items():
        width = (CONTOUR,) if name == "contour" else ()
        column = _tensor(tensors, f"fingerprints.{name}", kind, clips[-1].stop, *width)
        columns.append(column if width else column.tolist())
    prints = tuple(map(Fingerprint, *columns))
    return tuple(
        Recording(
            embeddings[windows[at]],
            float(entry["speech_seconds"]),
            acoustics[at],
            prints[clips[at]],
            None if entry["clip"] is None else _clip(entry["clip"]),
        )
        for at, entry in enumerate(entries)
    )


def _clip(entry: dict[str, Any]) -> Clip:
    _require(isinstance(entry["path"], str), "a recording's path is wrong")
    return Clip(**entry)


def _slices(counts: list[int]) -> list[slice]:
    """Consecutive slices of these lengths."""
    _require(all(isinstance(n, int) and n > 0 for n in counts), "its counts are wrong")
    return [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]


def _pair_machines(tensors: Tensors, size: int) -> PairMachines:
    pairs = _tensor(tensors, "machines.pairs", np.int32, None, 2)
    machines = PairMachines(
        pairs,
        _tensor(tensors, "machines.coef", np.float32, len(pairs), 2, ROWS),
        _tensor(tensors, "machines.bias", np.float32, len(pairs)),
    )
    ordered = (pairs[:, 0] < pairs[:, 1]).all() and (np.diff(machines.keys) > 0).all()
    _require(ordered and pairs.min() >= 0 and pairs.max() < size, "its pairs are wrong")
    return machines


def _code_machines(tensors: Tensors, size: int) -> CodeMachines:
    code = _tensor(tensors, "machines.code", np.int8, size, None)
    places = _tensor(tensors, "machines.places", np.int32, None)
    _require(places.min() >= 0 and places.max() < ROWS, "its rows are wrong")
    coef = _tensor(tensors, "machines.coef", np.float32, code.shape[1], size, len(places))
    return CodeMachines(
        code, places, coef, _tensor(tensors, "machines.bias", np.float32, len(coef))
    )


def _tensor(tensors: Tensors, name: str, kind: type, *shape: int | None) -> NDArray[Any]:
    """The named tensor, checked for its type and shape; None stands for any length above 0."""
    tensor = tensors[name]
    fits = tensor.dtype == kind and tensor.size and tensor.ndim == len(shape)
    fits = fits and all(n in (None, found) for n, found in zip(shape, tensor.shape, strict=True))
    _require(fits and np.isfinite(tensor).all(), f"its tensor {name!r} is wrong")
    return tensor


def _checksum(header: Mapping[str, Any], tensors: Tensors) -> int:
    value = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].data, value)
    return value


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
