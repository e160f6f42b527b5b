"""What the speech detector keeps and rejects, on audio that it was not learned from."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scripts.benchmarks.harness import DATA, Report, parser
from scripts.learning.vad_scenes import SPEECH, label_frames
from speakerid.audio import read
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.evaluation.corpora.rttm import read_rttm
from speakerid.features.extraction import whole_steps
from speakerid.features.mfcc import FRAMES_PER_STEP, Cepstra
from speakerid.features.vad import VAD
from speakerid.recognition.scoring import LEAST_SPEECH
from speakerid.units import STEP, STEPS_PER_SECOND, Floats

Channel = Callable[[Floats], Floats]


def detect(samples: Floats) -> NDArray[np.bool_]:
    """The flag of each step of a clip."""
    cepstra, detector = Cepstra(), VAD()
    return np.concatenate([detector.push(x, cepstra.push(x)) for x in whole_steps([samples])])


def share_kept(clips: list[Floats], channel: Channel) -> float:
    """Of the steps that are speech by the clean clip's loudness, the share that is flagged."""
    kept = []
    for clip in clips:
        clean = clip[: len(clip) // STEP * STEP]
        spoken = (label_frames(clean) == SPEECH).reshape(-1, FRAMES_PER_STEP).mean(axis=1) >= 0.5
        kept.append(detect(channel(clean))[spoken])
    return float(np.concatenate(kept).mean())


def channels(data: Path) -> Iterator[tuple[str, Channel]]:
    """The ways in which speech is heard."""
    hiss = np.random.default_rng(0).standard_normal(10**5, np.float32)
    yield "as recorded", lambda x: x
    yield "60 dB quieter", lambda x: x * np.float32(0.001)
    yield "telephone band", band_pass
    yield "white noise 10 dB down", lambda x: add_noise(x, hiss, 10)
    for path in sorted(data.glob("rooms/*.flac")):
        if not path.name.startswith(("Arroyo", "College")):
            room = read(str(path))
            name = f"{path.stem}, noise 25 dB down"
            yield name, lambda x, room=room: add_noise(reverberate(x, room), hiss, 25)


def meeting_shares(data: Path) -> tuple[float, float]:
    """The share of steps flagged inside the turns, whose labels span pauses, and outside."""
    inside, outside = [], []
    for path in sorted(data.glob("meetings/*.rttm")):
        for meeting in read_rttm(path):
            flags = detect(read(meeting.path))
            times = (np.arange(len(flags)) + 0.5) / STEPS_PER_SECOND
            spoken = np.any([(a <= times) & (times < b) for a, b, _ in meeting.turns], axis=0)
            inside.extend(flags[spoken])
            outside.extend(flags[~spoken])
    return float(np.mean(inside)), float(np.mean(outside))


def speech_seconds(data: Path, pattern: str) -> NDArray[np.float64]:
    """The speech found in each file."""
    counts = [detect(read(str(path))).sum() for path in sorted(data.glob(pattern))]
    return np.array(counts) / STEPS_PER_SECOND


def main(argv: list[str] | None = None) -> None:
    """Print the table."""
    options = parser(__doc__).parse_args(argv)
    report = Report("VAD", options.json)
    paths = sorted(DATA.glob("librispeech/same-chapter/*/*.flac"))[:: 40 if options.quick else 2]
    clips = [read(str(path)) for path in paths]
    rows = {f"Speech kept: {name}": share_kept(clips, hear) for name, hear in channels(DATA)}
    rows["Meetings: flagged inside turns"], rows["Meetings: outside"] = meeting_shares(DATA)
    digits = speech_seconds(DATA, "fsdd/*_[0-4].wav")
    rows["Digits with enough speech to score"] = np.mean(digits >= LEAST_SPEECH)
    noises = speech_seconds(DATA, "noise/*-[34]-*.ogg")
    rows["Noise clips with enough to score"] = np.mean(noises >= LEAST_SPEECH)
    for name, share in rows.items():
        report.figures({"Measure": name, "Result": f"{share:.1%}"})
    report.figures({"Measure": f"Flagged in {len(noises)} noises", "Result": f"{noises.sum():g} s"})


if __name__ == "__main__":
    main()
