"""The recordings that shipped parameters may be learned from, and no others.

Six of the rooms, noise folds 3 and 4, and half of the LibriSpeech speakers are never loaded here,
so that figures reported on them describe audio that nothing was fitted to.
"""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from speakerid.audio import read
from speakerid.units import RATE, Floats

DATA = Path(os.environ.get("SPEAKERID_DATA", Path(__file__).parents[3] / "shared" / "data"))


def background() -> list[Floats]:
    """One utterance from each of 251 speakers."""
    return _read_all(_find("background/*.opus"))


def train(corpus: str, least: int = 1, most: int | None = None) -> dict[str, list[Floats]]:
    """The clips of ``most`` speakers of one corpus in ``train/`` who have at least so many."""
    spans = defaultdict(list)
    with _find("train/clips.csv")[0].open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["path"].startswith(f"{corpus}/"):
                spans[row["path"]].append([round(float(row[k]) * RATE) for k in ("start", "end")])
    paths = [path for path in sorted(spans) if len(spans[path]) >= least][:most]
    whole = ((path, read(DATA / "train" / path)) for path in paths)
    return {path: [samples[a:b] for a, b in spans[path]] for path, samples in whole}


def rooms() -> list[Floats]:
    """Six measured impulse responses."""
    return _read_all(_find("rooms/Arroyo*") + _find("rooms/College*"))


def noises() -> list[Floats]:
    """Twenty clips without speech."""
    return _read_all(_find("noise/*-[12]-*.ogg"))


def fit_speakers(folder: str = "librispeech") -> list[str]:
    """Every second speaker of ``librispeech`` or ``voices/phrase``: those to learn from."""
    return sorted(path.name for path in _find(f"{folder}/enroll/*/"))[::2]


def clips(part: str, names: Iterable[str]) -> dict[str, list[Floats]]:
    """These speakers' clips (maybe none) in a folder such as ``librispeech/enroll``."""
    return {name: _read_all((DATA / part).glob(f"{name}/*")) for name in names}


def ages() -> dict[str, int]:
    """The ages of the speakers of ``train("speechocean")``."""
    with _find("train/ages.csv")[0].open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {f"{row['speaker'].replace('-', '/')}.opus": int(row["age"]) for row in rows}


def new_file(name: str) -> Path:
    """An output's path. Saved models name their weights, so released ones are never replaced."""
    if Path(name).exists():
        raise SystemExit(f"{name} exists, and may be released: give new weights a new name.")
    return Path(name)


def provenance(script: str, data: str, seed: int) -> dict[str, str]:
    """The metadata of a weight file: what made it."""
    return {"script": f"scripts/learning/{script}.py", "data": data, "seed": str(seed)}


def _find(pattern: str) -> list[Path]:
    paths = list(DATA.glob(pattern))
    if not paths:
        raise SystemExit(f"No {pattern} in {DATA}: set SPEAKERID_DATA to the folder of corpora.")
    return paths


def _read_all(paths: Iterable[Path]) -> list[Floats]:
    return [read(str(path)) for path in sorted(paths)]
