"""Enrolling and identifying, as whole commands and in a warm process, beside sherpa-onnx."""

import json
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from scripts.benchmarks import harness
from scripts.benchmarks.harness import DATA, SPEAKERID, Report, Run, compare, in_turns, run, timed
from speakerid import Recognizer

SPEECH = DATA / "librispeech"
ENCODER = DATA / "models" / "campplus.onnx"
SCRIPTS = Path(__file__).parent / "peers"
WORKERS = "sherpa-onnx, 2 workers"
SHERPA_SETTINGS = {"sherpa-onnx, 2 threads": (2, 1), WORKERS: (1, 2)}
"""Name: (threads in the extractor, files embedded at once). On many files, workers are faster."""


def sherpa(job: str, store: Path, audio: Path, setting: str) -> Run:
    script, encoder = SCRIPTS / "sherpa_commands.py", harness.sherpa_encoder(store.parent)
    return run(
        harness.peer_python(),
        *(script, job, encoder, *SHERPA_SETTINGS[setting], store, audio),
        env={"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"},
    )


def enroll_corpus(corpus: Path, model: Path, *options: object, **env: str) -> Run:
    """With the default front end, whose encoder is the peer's."""
    model.unlink(missing_ok=True)
    env["SPEAKERID_ENCODER"] = str(ENCODER)
    return run(*SPEAKERID, "enroll", "--corpus", corpus, "--model", model, *options, env=env)


def identify(audio: Path, model: Path) -> Run:
    return run(*SPEAKERID, "identify", audio, "--closed-set", "--json", "--model", model)


def add_by_command(model: Path, audio: Path) -> Run:
    larger = shutil.copy(model, model.with_name("larger.safetensors"))
    return run(*SPEAKERID, "enroll", "newcomer", audio, "--model", larger)


def add_when_warm(model: Path, audio: Path) -> float:
    team = Recognizer.load(model)
    return timed(lambda: team.enroll("newcomer", audio))


def in_runs(contenders: dict, rounds: int) -> dict[str, list[Run]]:
    """Like ``in_turns``, keeping all that is known of each run."""
    turns = [{name: start() for name, start in contenders.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in contenders}


def beside(work: str, runs: dict[str, list[Run]], note: str = "") -> harness.Comparison:
    seconds = {name: [one.seconds for one in several] for name, several in runs.items()}
    peak = max(one.peak_megabytes for one in runs["ours"])
    return compare(work, seconds, note=f"our peak memory {peak:.0f} MB{note}")


def gather(sources: list[Path], folder: Path) -> Path:
    for source in sources:
        shutil.copytree(source, folder / source.name)
    return folder


def time_enrolling(report: Report, corpus: Path, settings: list[str], rounds: int) -> None:
    """Leaves both sides' models beside the corpus."""
    contenders = {"ours": partial(enroll_corpus, corpus, corpus.with_suffix(".safetensors"))}
    store = corpus.with_suffix(".npz")
    contenders |= {name: partial(sherpa, "enroll", store, corpus, name) for name in settings}
    report.add(beside(f"enroll --corpus, {corpus.name} speakers", in_runs(contenders, rounds)))


def time_adding(report: Report, model: Path, audio: Path, rounds: int) -> None:
    def embedding(setting: str) -> float:
        return float(sherpa("warm", model, audio, setting).stdout)

    add_when_warm(model, audio)
    warm = {"ours": partial(add_when_warm, model, audio)}
    warm |= {name: partial(embedding, name) for name in SHERPA_SETTINGS}
    report.add(compare(f"add a speaker to {model.stem}, warm", in_turns(warm, rounds)))

    floor = partial(run, sys.executable, SCRIPTS / "imports_only.py")
    floor()
    whole = {"ours": partial(add_by_command, model, audio), "imports alone": floor}
    report.add(beside(f"add a speaker to {model.stem}, whole command", in_runs(whole, rounds)))


def time_identifying(
    report: Report, audio: Path, models: dict[str, Path], settings: list[str], rounds: int
) -> None:
    store = models["neural"].with_suffix(".npz")
    contenders = {name: partial(identify, audio, model) for name, model in models.items()}
    contenders |= {name: partial(sherpa, "identify", store, audio, name) for name in settings}
    runs = in_runs(contenders, rounds)
    files = sorted(audio.rglob("*.flac")) or [audio]
    theirs = runs[settings[0]][0].stdout.split()
    for name in models:
        records = map(json.loads, runs[name][0].stdout.splitlines())
        ours = {Path(record["file"]): record["speaker"] for record in records}
        same = statistics.mean(ours[file] == peer for file, peer in zip(files, theirs, strict=True))
        sides = {"ours": runs[name]} | {setting: runs[setting] for setting in settings}
        work = f"identify {len(files)} clip{'s' * (len(files) > 1)}, {name}"
        report.add(beside(work, sides, f"; the same name for {same:.1%}"))


def time_first_run(report: Report, corpus: Path) -> None:
    """The first run compiles the solver and the encoder; it does not download one."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty, "HF_ASSETS_CACHE": empty}
        enroll = partial(enroll_corpus, corpus, Path(empty, "team.safetensors"), **caches)
        first, later = enroll().seconds, statistics.median(enroll().seconds for _ in range(3))
    work = f"enroll --corpus, {corpus.name} speakers"
    times = {"First after installation (s)": first, "Later (s)": later}
    report.figures({"Work": work, **times, "Times as long": first / later})


def main(argv: list[str] | None = None) -> None:
    args = harness.parser(__doc__).parse_args(argv)
    rounds = 1 if args.quick else args.rounds
    speakers = sorted((SPEECH / "enroll").iterdir())[: 4 if args.quick else None]
    few = 3 if args.quick else 10
    report = Report("Commands", args.json)
    with tempfile.TemporaryDirectory() as scratch:
        small = gather(speakers[:few], Path(scratch, str(few)))
        large = gather(speakers, Path(scratch, str(len(speakers))))
        if args.quick:
            clips = gather([SPEECH / "same-chapter" / speakers[0].name], Path(scratch, "clips"))
        else:
            clips = gather(
                [SPEECH / "same-chapter", SPEECH / "other-chapter"], Path(scratch, "clips")
            )
        models = {
            "neural": large.with_suffix(".safetensors"),
            "MFCC": Path(scratch, "mfcc.safetensors"),
        }
        both = list(SHERPA_SETTINGS)

        enroll_corpus(small, small.with_suffix(".safetensors"))  # Fills the caches.
        time_enrolling(report, small, both, rounds)
        time_enrolling(report, large, [WORKERS], rounds)
        time_adding(report, small.with_suffix(".safetensors"), speakers[few], rounds)
        enroll_corpus(large, models["MFCC"], "--features", "mfcc")
        time_identifying(report, min(clips.rglob("*.flac")), models, both, 3 * rounds)
        time_identifying(report, clips, models, [WORKERS], rounds)
        if not args.quick:
            time_first_run(report, small)


if __name__ == "__main__":
    main()
