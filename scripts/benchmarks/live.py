"""Live decisions on joined conversations, and what ``listen`` costs.

A conversation has one turn of 3 to 12 s from each member of a team of ten and from up to ten
strangers, with or without pauses between the turns. Each round draws another team.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from scripts.benchmarks import protocols
from scripts.benchmarks.harness import DATA, SPEAKERID, Report, parser, run
from scripts.learning.sets import SpeakerSet, map_clips
from speakerid import Recognizer
from speakerid.features.extraction import embed_recording
from speakerid.recognition.enrolment import enroll
from speakerid.units import RATE, STEP, STEPS_PER_SECOND, Floats

Spoken = list[tuple[float, float, str]]
"""The start, end and speaker of each turn."""
Outcomes = dict[str, list]
SETS = ("same chapter", *protocols.VOICES)


def speaker_set(name: str) -> SpeakerSet:
    """Those of a set's speakers who have test clips, and whom nothing was fitted to."""
    speakers = protocols.SETS[name]()
    names = protocols.held_out("voices/phrase") if name == "phrase" else speakers.names
    return speakers.only(name for name in names if speakers.test[name])


def conversation(
    speakers: SpeakerSet, rng: np.random.Generator, pauses: bool
) -> tuple[Floats, Spoken]:
    """One turn of each speaker. A turn starts and ends within 30 dB of its loudest 10 ms."""
    parts, spoken, position = [], [], 0
    for name in rng.permutation(speakers.names):
        clips = speakers.test[name]
        joined = np.concatenate([clips[index] for index in rng.permutation(len(clips))])
        count = min(int(rng.uniform(3, 12) * 100), len(joined) // 160)
        frames = joined[: count * 160].reshape(-1, 160)
        power = np.square(frames).mean(axis=1)
        loud = np.flatnonzero(power > power.max() / 1000)
        turn = frames[loud[0] : loud[-1] + 1].ravel()
        gap = rng.standard_normal(int(rng.uniform(0.6, 2) * RATE) * pauses, np.float32) * 3e-4
        parts += [gap, turn]
        position += len(gap) + len(turn)
        spoken.append(((position - len(turn)) / RATE, position / RATE, str(name)))
    return np.concatenate(parts), spoken


def follow(team: Recognizer, samples: Floats, spoken: Spoken) -> Iterator[tuple[str, list]]:
    """For each turn, what the live decisions in it got right and wrong."""
    decisions = list(team.stream([samples]))
    for start, end, speaker in spoken:
        within = decisions[round(start * STEPS_PER_SECOND) : round(end * STEPS_PER_SECOND)]
        if speaker in team.speakers:
            right = (d.time - start for d in within if d.speaker == speaker)
            yield "Delay", [next(right, np.inf)]
            yield "Right name", [d.speaker == speaker for d in within]
            yield "Wrong name", [d.speaker not in (None, speaker) for d in within]
        else:
            yield "Strangers named", [bool(d) for d in within]


def teams(
    empty: Recognizer, speakers: SpeakerSet, rounds: int, rng: np.random.Generator
) -> Iterator[tuple[Recognizer, SpeakerSet]]:
    """A team for each round, and those who talk: its members and some strangers."""
    enrolled = map_clips(lambda clip: embed_recording(empty.front_end, [clip]), speakers.enroll)
    for _ in range(rounds):
        names = rng.permutation(speakers.names)[:20].tolist()
        members = {name: enrolled[name] for name in names[: min(10, len(names) * 2 // 3)]}
        model, _ = enroll(empty.model, members, force=True)
        yield Recognizer.from_model(model), speakers.only(names)


def row(title: str, columns: Sequence[Outcomes]) -> dict[str, str]:
    """Each cell is with / without pauses: a delay's median, or a share of the time."""
    cells = {"Speakers": title}
    cells["Delay"] = " / ".join(f"{np.median(found['Delay']):.2f} s" for found in columns)
    for measure in ("Right name", "Wrong name", "Strangers named"):
        cells[measure] = " / ".join(f"{np.mean(found[measure]):.1%}" for found in columns)
    return cells


def accuracy(empty: Recognizer, rounds: int, sets: Sequence[str]) -> Iterator[dict]:
    pooled: list[Outcomes] = [defaultdict(list), defaultdict(list)]
    for title in sets:
        speakers, rng = speaker_set(title), np.random.default_rng(0)
        columns: list[Outcomes] = [defaultdict(list), defaultdict(list)]
        for team, talkers in teams(empty, speakers, rounds, rng):
            for pauses, found, total in zip((True, False), columns, pooled, strict=True):
                for measure, values in follow(team, *conversation(talkers, rng, pauses)):
                    found[measure] += values
                    total[measure] += values
        yield row(title, columns)
    yield row("All", pooled)


def cost(empty: Recognizer, minutes: Sequence[int]) -> Iterator[dict]:
    """Processor time and peak memory of ``listen --json --stdin``, start-up included.

    Members and strangers talk without a pause, which costs most.
    """
    rng = np.random.default_rng(0)
    team, talkers = next(teams(empty, speaker_set(SETS[0]), 1, rng))
    samples, _ = conversation(talkers, rng, pauses=False)
    pcm = (samples[: len(samples) // STEP * STEP] * 32767).astype("<i2").reshape(-1, STEP)
    with tempfile.TemporaryDirectory() as folder:
        model, audio = Path(folder, "team.safetensors"), Path(folder, "audio.raw")
        team.save(model)
        for length in minutes:
            with audio.open("wb") as file:
                file.writelines(islice(cycle(pcm), length * 60 * STEPS_PER_SECOND))
            done = run(*SPEAKERID, "listen", "--json", "--stdin", "--model", model, stdin=audio)
            yield {
                "listen --json, minutes": length,
                "Share of a core": f"{done.cpu_seconds / (60 * length):.2%}",
                "Peak memory": f"{done.peak_megabytes:.1f} MB",
            }


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--features", choices=["mfcc", "neural"], default="neural")
    options.add_argument("--only", choices=["accuracy", "cost"])
    args = options.parse_args(argv)
    encoder = DATA / "models" / "campplus.onnx" if args.features == "neural" else None
    empty = Recognizer(features=args.features, encoder=encoder)
    report = Report(f"Live, {args.features}", args.json)
    if args.only != "cost":
        for cells in accuracy(empty, *((1, SETS[:1]) if args.quick else (args.rounds, SETS))):
            report.figures(cells)
    if args.only != "accuracy":
        for cells in cost(empty, [1] if args.quick else [10, 180] if args.full else [10]):
            report.figures(cells)


if __name__ == "__main__":
    main()
