"""Live decisions and timelines: on joined conversations, on real meetings, and what they cost.

A conversation joins same-chapter clips of a team of ten and of strangers into turns of 3 to 12 s.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from scripts.benchmarks.harness import DATA, SPEAKERID, Report, parser, run
from scripts.benchmarks.systems import (
    Ours,
    for_each_clip,
    librispeech,
    reported_speakers,
    teams_of,
)
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.evaluation.corpora.rttm import Span, read_rttm
from speakerid.evaluation.metrics.timelines import STRANGER, timeline_errors
from speakerid.units import RATE, STEP, STEPS_PER_SECOND, Floats

MEETINGS = (("dev00", "dev01"), ("trn06", "trn09"), ("trn07", "trn08"), ("tst00", "tst01"))


def conversation(
    names: Sequence[str], rng: np.random.Generator, pauses: bool
) -> tuple[Floats, list[Span]]:
    """One turn of each speaker. A turn starts and ends within 30 dB of its loudest 10 ms."""
    parts, spans, position = [], [], 0
    for name in rng.permutation(names):
        clips = librispeech("same-chapter")[name]
        joined = np.concatenate([clips[index] for index in rng.permutation(len(clips))])
        frames = joined[: int(rng.uniform(3, 12) * 100) * 160].reshape(-1, 160)
        power = np.square(frames).mean(axis=1)
        loud = np.flatnonzero(power > power.max() / 1000)
        turn = frames[loud[0] : loud[-1] + 1].ravel()
        gap = rng.standard_normal(int(rng.uniform(0.6, 2) * RATE) * pauses, np.float32) * 3e-4
        parts += [gap, turn]
        position += len(gap) + len(turn)
        spans.append(Span((position - len(turn)) / RATE, position / RATE, str(name)))
    return np.concatenate(parts), spans


def follow(team: Recognizer, samples: Floats, spans: list[Span]) -> Iterator[tuple[str, list]]:
    """What the live decisions and the timeline make of each turn."""
    decisions = list(team.stream([samples]))
    live = np.array([decision.speaker or "" for decision in decisions], object)
    offline = np.full(len(live), "", object)
    for turn in team.timeline(samples, RATE):
        offline[steps(turn.start, turn.end)] = turn.speaker or ""
    for span in spans:
        within = steps(span.start, span.end)
        for kind, found in (("Live", live[within]), ("Timeline", offline[within])):
            if span.speaker in team.speakers:
                yield f"{kind}: members' time with the right name", list(found == span.speaker)
                wrong = (found != span.speaker) & (found != "")
                yield f"{kind}: members' time with a wrong name", list(wrong)
            else:
                yield f"{kind}: strangers' time with any name", list(found != "")
        if span.speaker in team.speakers:
            right = [d.time for d in decisions[within] if d.speaker == span.speaker]
            yield "Delay to the right name, median", [right[0] - span.start if right else np.inf]


def steps(start: float, end: float) -> slice:
    return slice(round(start * STEPS_PER_SECOND), round(end * STEPS_PER_SECOND))


def third_names(team: Recognizer) -> list[bool]:
    """For each decision while two members talk at once, equally loud: is a third one named?"""
    wrong = []
    for pair in zip(team.speakers, np.roll(team.speakers, 1), strict=True):
        voices = [np.concatenate(librispeech("same-chapter")[name]) for name in pair]
        mixed = sum(voice[: min(map(len, voices))] / (30 * voice.std()) for voice in voices)
        wrong += [decision.speaker not in (None, *pair) for decision in team.stream([mixed])]
    return wrong


def conversations(teams: list[Recognizer], everyone: list[str], rounds: int) -> Iterator[dict]:
    found: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    rng = np.random.default_rng(0)
    for team in teams * rounds:
        strangers = [name for name in everyone if name not in team.speakers]
        for column, pauses in (("With pauses", True), ("Without", False)):
            names = [*team.speakers, *rng.choice(strangers, 10, replace=False)]
            for measure, values in follow(team, *conversation(names, rng, pauses)):
                found[measure][column] += values
    for measure, columns in sorted(found.items()):
        show = "{:.2f} s".format if "Delay" in measure else "{:.1%}".format
        middle = np.median if "Delay" in measure else np.mean
        yield {"Measure": measure} | {name: show(middle(v)) for name, v in columns.items()}
    thirds = np.mean([wrong for team in teams for wrong in third_names(team)])
    yield {"Measure": "Live: two talk at once and a third is named", "Share": f"{thirds:.1%}"}


def meetings(system: Ours) -> Iterator[dict]:
    """Enrol those who speak alone for 3 s in one excerpt, and make the other's timeline."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in (*MEETINGS, *(pair[::-1] for pair in MEETINGS)):
        (known,), (heard,) = (read_rttm(DATA / "meetings" / f"{name}.rttm") for name in pair)
        clips = defaultdict(list)
        for entry in known.alone():
            clips[entry.speaker].append(read(entry.clip))
        names = [name for name, parts in clips.items() if sum(map(len, parts)) >= 3 * RATE]
        team = system.recognizer(for_each_clip(system.recording, clips, names))
        turns = team.timeline(heard.path) if team.speakers else []
        found = [Span(turn.start, turn.end, turn.speaker or STRANGER) for turn in turns]
        enrolled = {name: name for name in team.speakers}
        errors = timeline_errors(heard.turns, found, enrolled)
        unnamed = timeline_errors(heard.turns, found, {})
        for name, seconds in errors.speech.items():
            named = unnamed.confused[name]
            right = seconds - errors.missed[name] - errors.confused[name]
            wrong = named - right if name in enrolled else named
            totals["members" if name in enrolled else "strangers"].update(
                seconds=seconds, right=right, wrong=max(wrong, 0), missed=errors.missed[name]
            )
    for group, total in totals.items():
        shares = {
            key: f"{total[key] / total['seconds']:.1%}" for key in ("right", "wrong", "missed")
        }
        yield {"Meetings": f"{group}, {total['seconds']:.0f} s", **shares}


def cost(team: Recognizer, minutes: Sequence[int]) -> Iterator[dict]:
    """Processor time and peak memory of ``listen --json --stdin``, as a whole command."""
    samples, _ = conversation(team.speakers, np.random.default_rng(0), pauses=True)
    pcm = (samples[: len(samples) // STEP * STEP] * 32767).astype("<i2").reshape(-1, STEP)
    with tempfile.TemporaryDirectory() as folder:
        model, audio = Path(folder, "team.safetensors"), Path(folder, "audio.raw")
        team.save(model)
        for length in minutes:
            with audio.open("wb") as file:
                count = length * 60 * STEPS_PER_SECOND
                file.writelines(step for step, _ in zip(cycle(pcm), range(count), strict=False))
            done = run(*SPEAKERID, "listen", "--json", "--stdin", "--model", model, stdin=audio)
            yield {
                "listen --json, minutes": length,
                "Processor time": f"{done.cpu_seconds / (60 * length):.2%}",
                "Peak memory": f"{done.peak_megabytes:.1f} MB",
            }


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--features", choices=["mfcc", "neural"], default="mfcc")
    options.add_argument("--half", choices=["held-out", "fit"], default="held-out")
    args = options.parse_args(argv)
    system, everyone = Ours(args.features), reported_speakers(args.half)
    enrolled = for_each_clip(system.recording, librispeech("enroll"), everyone)
    teams = [system.recognizer({n: enrolled[n] for n in team}) for team in teams_of(10, everyone)]
    report = Report(f"Live and timeline, {args.features}", args.json)
    minutes = [1] if args.quick else [1, 10, 180] if args.features == "mfcc" else [10]
    rounds = 1 if args.quick else args.rounds
    for rows in (conversations(teams, everyone, rounds), meetings(system), cost(teams[0], minutes)):
        for row in rows:
            report.figures(row)


if __name__ == "__main__":
    main()
