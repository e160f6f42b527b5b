"""Each command and each Python call on a small and a large input, with the default front end.

Small is a team of 4 and a clip of 3 s. Large is a team of 90 from ``voices/``, with 480 test clips,
and 9 minutes of meetings. ``serve`` and ``compare`` have benchmarks of their own.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from scripts.benchmarks import harness
from scripts.benchmarks.commands import ENCODER, gather
from scripts.benchmarks.harness import DATA, SPEAKERID, Report, run, timed
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.audio.wav import wav_writer
from speakerid.units import RATE

Timings = Iterator[tuple[str, Callable[[], float]]]


class Inputs(NamedTuple):
    """Folders of speakers, one recording, and a member's name. Outputs go beside the recording."""

    corpus: Path
    tests: Path
    recording: Path
    name: str


def inputs(folder: Path, speakers: int, seconds: int) -> Inputs:
    people = [p for s in ("web", "adults", "children") for p in DATA.glob(f"voices/{s}/enroll/*")]
    people = sorted(people)[:speakers]
    corpus = gather(people, folder / "enroll")
    tests = gather([p.parents[1] / "test" / p.name for p in people], folder / "test")
    meetings = np.concatenate([read(path) for path in sorted(DATA.glob("meetings/*.flac"))])
    with wav_writer(folder / "talk.wav") as write:
        write(np.resize(meetings[10 * RATE :], seconds * RATE))
    cues = [{"start": start, "end": start + 3, "text": "Words."} for start in range(0, seconds, 3)]
    (folder / "talk.json").write_text(json.dumps({"segments": cues}))
    return Inputs(corpus, tests, folder / "talk.wav", people[0].name)


def commands(corpus: Path, tests: Path, recording: Path, name: str) -> Timings:
    """The first makes the model, and each of the others works on a copy of it."""
    model, output = recording.with_name("team.safetensors"), recording.with_name("output")

    def command(*arguments: object) -> float:
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        copy = output / model.name
        if "--corpus" not in arguments:
            shutil.copy(model, copy)
        env = {"SPEAKERID_ENCODER": str(ENCODER), "SPEAKERID_MODEL": str(copy)}
        done = run(*SPEAKERID, *arguments, env=env, stdin=recording, codes=(0, 1))
        if not model.exists():
            shutil.copy(copy, model)
        return done.seconds

    transcript = recording.with_suffix(".json")
    for title, *arguments in (
        ("enroll --corpus", corpus),
        ("enroll", "newcomer", DATA / "librispeech/enroll/84"),
        ("identify", recording),
        ("identify --json", tests),
        ("verify", name, recording),
        ("diarize", recording),
        ("label", recording, transcript, "--output", output / "named.json"),
        ("find", name, recording),
        ("listen --stdin --json",),
        ("features", recording, "-o", output / "frames.npy"),
        ("evaluate", tests),
        ("train",),
        ("speakers",),
        ("rename", name, "other"),
        ("remove", name),
        ("export", output / "team.model"),
    ):
        yield title, partial(command, *title.split(), *arguments)


def calls(corpus: Path, tests: Path, recording: Path, name: str) -> Timings:
    """In a warm process. Each call gets a recognizer of its own."""
    path, team = recording.with_name("warm.safetensors"), Recognizer(encoder=ENCODER)
    team.enroll_all({person.name: person for person in corpus.iterdir()})
    team.save(path)
    samples = read(recording)
    work: dict[str, Callable[[Recognizer], object]] = {
        "load": lambda _: Recognizer.load(path),
        "save": lambda own: own.save(path),
        "enroll": lambda own: own.enroll("newcomer", DATA / "librispeech/enroll/84"),
        "identify": lambda own: own.identify(recording),
        "identify_all": lambda own: list(own.identify_all(tests)),
        "verify": lambda own: own.verify(name, recording),
        "timeline": lambda own: own.timeline(recording),
        "diarize": lambda own: own.diarize(recording),
        "stream": lambda own: list(own.stream([samples])),
        "train": lambda own: own.train(),
        "rename": lambda own: own.rename(name, "other"),
        "remove": lambda own: own.remove(name),
    }
    for title, call in work.items():
        yield title, lambda call=call: timed(partial(call, Recognizer.from_model(team.model)))


def main(argv: Sequence[str] | None = None) -> None:
    options = harness.parser(__doc__)
    options.add_argument("--only", choices=["commands", "calls"])
    options.set_defaults(rounds=1)
    args = options.parse_args(argv)
    report = Report("Everyday work", args.json)
    sizes = {"Small": (4, 3)} | ({} if args.quick else {"Large": (90, 540)})
    Recognizer(encoder=ENCODER)  # Compiles the encoder, if that has not been done.
    with tempfile.TemporaryDirectory() as scratch:
        given = [inputs(Path(scratch, title), *size) for title, size in sizes.items()]
        for kind in (commands, calls):
            if args.only not in (None, kind.__name__):
                continue
            for row in zip(*(kind(*one) for one in given), strict=True):
                seconds = [median(time() for _ in range(args.rounds)) for _, time in row]
                cells = {size: f"{s:.3g} s" for size, s in zip(sizes, seconds, strict=True)}
                report.figures({kind.__name__.title(): row[0][0], **cells})


if __name__ == "__main__":
    main()
