"""What a team of 1,000 costs beside one of 100.

The teams are real voices at several pitches and speeds, so they show cost and nothing else. The
front end is MFCC, since the encoder's time would hide the part that grows with the team.
"""

import tempfile
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import median

import soundfile
import soxr

from scripts.benchmarks import harness
from scripts.benchmarks.commands import (
    SPEECH,
    add_by_command,
    add_when_warm,
    enroll_corpus,
    identify,
)
from scripts.benchmarks.harness import DATA, Report, in_turns, timed
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.units import RATE

SPEEDS = (1.0, 0.86, 1.16, 0.93, 1.08)
SECONDS = 10


def write_team(folder: Path, size: int, sources: list[Path]) -> Path:
    speech = (
        soxr.resample(read(source, SECONDS), RATE * speed, RATE)
        for speed, source in product(SPEEDS, sources)
    )
    # A short clip at a slightly other speed is refused as a copy of itself.
    long_enough = (samples for samples in speech if len(samples) > SECONDS * RATE / 2)
    for number, samples in enumerate(islice(long_enough, size)):
        (folder / f"{number:04}").mkdir(parents=True)
        soundfile.write(folder / f"{number:04}" / "speech.wav", samples.clip(-1, 1), RATE)
    return folder


def measure(corpus: Path, newcomer: Path, clip: Path, rounds: int) -> dict[str, float]:
    model = corpus.with_suffix(".safetensors")
    enrolling = enroll_corpus(corpus, model, "--features", "mfcc")
    adding = [add_by_command(model, newcomer) for _ in range(rounds)]
    scoring = [identify(clip, model) for _ in range(rounds)]
    team = Recognizer.load(model)
    warm = {
        "add a speaker, warm (s)": partial(add_when_warm, model, newcomer),
        "identify a clip, warm (s)": partial(timed, partial(team.identify, clip)),
    }
    return {
        "enroll --corpus (s)": enrolling.seconds,
        "enroll --corpus, peak memory (MB)": enrolling.peak_megabytes,
        "add a speaker, whole command (s)": median(run.seconds for run in adding),
        "add a speaker, peak memory (MB)": max(run.peak_megabytes for run in adding),
        "identify a clip, whole command (s)": median(run.seconds for run in scoring),
        "identify a clip, peak memory (MB)": max(run.peak_megabytes for run in scoring),
        "model file (MB)": model.stat().st_size / 1e6,
    } | {work: median(times) for work, times in in_turns(warm, rounds, warm_up=True).items()}


def main(argv: list[str] | None = None) -> None:
    args = harness.parser(__doc__).parse_args(argv)
    sizes, rounds = ((4, 12), 1) if args.quick else ((100, 1000), args.rounds)
    newcomer, *others = sorted((SPEECH / "enroll").iterdir())
    sources = sorted((DATA / "background").glob("*.opus"))
    sources += [max(folder.iterdir(), key=lambda file: file.stat().st_size) for folder in others]
    clip = min((SPEECH / "other-chapter").rglob("*.flac"))
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            measure(write_team(Path(scratch, str(size)), size, sources), newcomer, clip, rounds)
            for size in sizes
        )
    report = Report("Large teams", args.json)
    for work in small:
        costs = {f"{sizes[0]} speakers": small[work], f"{sizes[1]} speakers": large[work]}
        report.figures({"Work": work, **costs, "Growth": large[work] / small[work]})


if __name__ == "__main__":
    main()
