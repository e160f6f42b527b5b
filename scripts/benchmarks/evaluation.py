"""`evaluate` as a whole command: beside sherpa-onnx, at ten times the clips, and at 50,000."""

import json
import os
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median

import soundfile

from scripts.benchmarks import harness
from scripts.benchmarks.commands import (
    SHERPA_SETTINGS,
    SPEECH,
    beside,
    enroll_corpus,
    gather,
    identify,
    in_runs,
    sherpa,
)
from scripts.benchmarks.harness import SPEAKERID, Report, Run, run

MANY = 50_000


def evaluate(corpus: Path, model: Path) -> Run:
    return run(*SPEAKERID, "evaluate", corpus, "--json", "--model", model)


def repeated(files: list[Path], count: int, folder: Path) -> Path:
    """A corpus of this many hard links to the files, each of which is decoded again."""
    for number, file in enumerate(islice(cycle(files), count)):
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        os.link(file, folder / file.parent.name / f"{number}.flac")
    return folder


def first_seconds(files: list[Path], folder: Path) -> list[Path]:
    cuts = [folder / file.parent.name / file.name for file in files]
    for file, cut in zip(files, cuts, strict=True):
        cut.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(cut, *soundfile.read(file, frames=16_000))
    return cuts


def accuracy_by_identify(corpus: Path, model: Path, team: set[str]) -> float:
    records = map(json.loads, identify(corpus, model).stdout.splitlines())
    answers = [(Path(record["file"]).parent.name, record["speaker"]) for record in records]
    return mean(speaker == answer for speaker, answer in answers if speaker in team)


def time_beside_sherpa(report: Report, team: Path, clips: Path, rounds: int, full: bool) -> Run:
    """By default sherpa-onnx gets one turn, in the setting that enrolled the team faster."""
    model, store = team.with_suffix(".safetensors"), team.with_suffix(".npz")
    trial = {name: sherpa("enroll", store, team, name).seconds for name in SHERPA_SETTINGS}
    settings = list(trial) if full else [min(trial, key=trial.get)]
    peers = {name: partial(sherpa, "identify", store, clips, name) for name in settings}
    ours = {"ours": partial(evaluate, clips, model)}
    warm = evaluate(clips, model)
    runs = in_runs(ours | peers, rounds) if full else in_runs(ours, rounds) | in_runs(peers, 1)
    report.add(beside(f"evaluate {json.loads(warm.stdout)['files']} clips", runs))
    return warm


def main(argv: list[str] | None = None) -> None:
    args = harness.parser(__doc__).parse_args(argv)
    rounds = 1 if args.quick else args.rounds
    speakers = sorted((SPEECH / "enroll").iterdir())[: 2 if args.quick else 10]
    parts = [SPEECH / "same-chapter", SPEECH / "other-chapter"]
    if args.quick:
        parts = [parts[0] / speaker.name for speaker in speakers]
    report = Report("Evaluation", args.json)
    with tempfile.TemporaryDirectory() as scratch:
        team, clips = gather(speakers, Path(scratch, "team")), gather(parts, Path(scratch, "clips"))
        model = team.with_suffix(".safetensors")
        enroll_corpus(team, model)
        totals = json.loads(time_beside_sherpa(report, team, clips, rounds, args.full).stdout)
        counted = accuracy_by_identify(clips, model, {speaker.name for speaker in speakers})

        # The rest is about evaluate's own growth, which the quicker front end shows better.
        model = Path(scratch, "mfcc.safetensors")
        enroll_corpus(team, model, "--features", "mfcc")
        files = sorted(clips.rglob("*.flac"))
        tenfold = repeated(files, 10 * len(files), Path(scratch, "tenfold"))
        sizes = {corpus: partial(evaluate, corpus, model) for corpus in (clips, tenfold)}
        runs = in_runs(sizes, rounds if args.full else 1)
        once, ten = (median(one.seconds for one in runs[corpus]) for corpus in sizes)
        growth = f"{ten:.3g} s over {once:.3g} s = {ten / once:.2f}"
        report.figures({"Measure": "time for ten times the clips", "Result": growth})

        # What is kept of a clip does not depend on its length, so short ones save time.
        count, kind = 200 if args.quick else MANY, "whole" if args.full else "1 s"
        sources = files if args.full else first_seconds(files, Path(scratch, "cuts"))
        large = evaluate(repeated(sources, count, Path(scratch, "many")), model)
        peak = f"{large.peak_megabytes:.0f} MB, in {large.seconds:.3g} s"
        report.figures({"Measure": f"peak memory, {count:,} clips ({kind})", "Result": peak})

        both = f"{totals['closed_set_accuracy']:.6f} and {counted:.6f}"
        report.figures({"Measure": "accuracy by evaluate and by identify", "Result": both})


if __name__ == "__main__":
    main()
