"""The ``evaluate`` command."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import click

from speakerid.cli import common
from speakerid.cli.evaluate_output import check_outputs, show
from speakerid.cli.progress import counting, progress
from speakerid.cli.train import remembered_option, training_options
from speakerid.errors import ModelError
from speakerid.evaluation import report
from speakerid.evaluation.corpora import check_units, read_corpus
from speakerid.evaluation.corpora.rttm import Meeting, read_rttm
from speakerid.evaluation.corpora.trials import audio_finder, read_trials
from speakerid.evaluation.folds import evaluate_folds
from speakerid.evaluation.meetings import evaluate_meetings
from speakerid.evaluation.outcomes import UNREADABLE
from speakerid.evaluation.report.rows import write_scores
from speakerid.evaluation.result import Evaluation
from speakerid.evaluation.saved import evaluate_model
from speakerid.evaluation.splits import MAX_FOLDS
from speakerid.evaluation.trials import evaluate_trials
from speakerid.features.frontend import FRONT_ENDS
from speakerid.parallel import Map, fork_map
from speakerid.recognition import store
from speakerid.recognition.model import Model
from speakerid.recognition.recognizer import Recognizer

_TRAINING = ("tuner", "svm", "coding", "features", "seed")


@dataclass(frozen=True)
class _Options:
    corpus: Path | None
    pattern: str | None
    folds: int | None
    trials: Path | None
    degrade: tuple[str, ...]
    scheduler: str | None
    model: Path
    encoder: str | None


@click.command()
@click.argument("corpus", type=common.PATH, required=False)
@common.pattern_option
@click.option(
    "--folds",
    type=click.IntRange(2, MAX_FOLDS),
    metavar="K",
    help="Split the corpus, and train throwaway models in place of the saved one.",
)
@click.option(
    "--trials",
    type=common.PATH,
    metavar="FILE",
    help="Score a VoxCeleb or Kaldi trial list; CORPUS is then the folder of its audio.",
)
@click.option("--scores", type=common.PATH, metavar="FILE", help="Write a score for each trial.")
@click.option(
    "--degrade",
    multiple=True,
    metavar="HOW",
    help="Test again on worse audio: noise:15, phone, room:FILE, pitch:1, speed:1.1 or length:1.",
)
@click.option("--report", "folder", type=common.PATH, metavar="DIR", help="Write HTML, CSV, JSON.")
@click.option("--report-audio", is_flag=True, help="Put the worst clips' audio into the page.")
@click.option("--scheduler", metavar="ADDRESS", help="Read the files on this Dask cluster.")
@common.json_option
@training_options
@remembered_option(
    "features", click.Choice(FRONT_ENDS), "The front end, where no saved model is scored."
)
@common.encoder_option
@common.model_option
@click.pass_context
def evaluate(
    ctx: click.Context,
    /,
    scores: Path | None,
    folder: Path | None,
    report_audio: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a labelled CORPUS: a folder, a manifest, a Kaldi folder or an RTTM file.

    Speakers whom the model does not know are the strangers. The model is never changed. RTTM
    also gives the diarization error rate, which needs no model.
    """
    _check_usage(ctx.params)
    choices = {key: value for key in _TRAINING if (value := options.pop(key)) is not None}
    job = _Options(**options)
    check_outputs(folder, scores, [path for path in (job.corpus, job.trials, job.model) if path])
    meetings = []
    if job.corpus and not (job.folds or job.trials or job.pattern):
        meetings = read_rttm(job.corpus)
    if not (job.folds or job.trials) and store.exists(job.model):
        team = Recognizer.load(job.model, encoder=job.encoder)
        if choices:
            raise click.UsageError(
                "A saved model is scored as it is: training options need --folds or --trials"
            )
    elif job.folds or job.trials or (meetings and not job.degrade):
        team = _blank(ctx, job, choices)
    else:
        raise ModelError(
            f"There is no model at {job.model}: make one with 'speakerid enroll --corpus CORPUS', "
            "or add --folds 3 to train and test on this corpus."
        )
    with _workers(job.scheduler) as workers:
        result = replace(_run(job, team, meetings, workers), settings=_settings(job, team))
    show(result, as_json)
    if scores:
        write_scores(result, scores)
    if folder:
        common.warn(f"Wrote {report.write_report(result, folder, audio=report_audio)}")
    if any(skip.cause == UNREADABLE for skip in result.skipped):
        ctx.exit(common.ERROR_EXIT)


def _check_usage(given: dict[str, Any]) -> None:
    faults = {
        "Give a CORPUS, or --trials FILE": not (given["corpus"] or given["trials"]),
        "--trials goes with neither --folds nor --pattern": given["trials"]
        and (given["folds"] or given["pattern"]),
        "--scores works only with --trials": given["scores"] and not given["trials"],
        "--report-audio works only with --report": given["report_audio"] and not given["folder"],
    }
    for message, found in faults.items():
        if found:
            raise click.UsageError(message)


def _blank(ctx: click.Context, job: _Options, choices: dict[str, Any]) -> Recognizer:
    """An empty team with the saved model's settings, if there is one, but not its calibration."""
    named = ctx.get_parameter_source("model") is click.core.ParameterSource.COMMANDLINE
    if named or store.exists(job.model):
        saved = Recognizer.load(job.model).model
        if choices.get("features", saved.settings.features) == saved.settings.features:
            # A new encoder is no fault here, as no embeddings of the old one are kept.
            front_end = {} if job.encoder else saved.front_end
            empty = Model(saved.settings.changed(choices), front_end, saved.calibration)
            return Recognizer.from_model(empty, encoder=job.encoder)
    return Recognizer(**choices, encoder=job.encoder)


@contextmanager
def _workers(scheduler: str | None) -> Iterator[Map]:
    cluster: AbstractContextManager[Map] = nullcontext(fork_map)
    if scheduler is not None:
        from speakerid.evaluation.cluster import connect

        cluster = connect(scheduler)
    with progress("Evaluating") as update, cluster as workers:
        yield counting(workers, update)


def _run(job: _Options, team: Recognizer, meetings: list[Meeting], workers: Map) -> Evaluation:
    how: dict[str, Any] = {"workers": workers}
    if job.degrade:
        from speakerid.evaluation.degrade import parse_degradation  # Loads SciPy.

        how["degradations"] = [parse_degradation(text) for text in dict.fromkeys(job.degrade)]
    if job.trials:
        trials = read_trials(job.trials)
        return evaluate_trials(team, trials, audio_finder(job.corpus or job.trials.parent), **how)
    assert job.corpus is not None
    if meetings and not (team.speakers or job.degrade):
        check_units(job.corpus, [entry.clip for one in meetings for entry in one.alone()])
        return evaluate_meetings(team, meetings, workers=workers)
    entries = read_corpus(job.corpus, pattern=job.pattern, known=team.speakers)
    if job.folds:
        return evaluate_folds(team, entries, job.folds, **how)
    return evaluate_model(team, entries, meetings=meetings, **how)


def _settings(job: _Options, team: Recognizer) -> dict[str, object]:
    """What reproduces the run. The command spells out what a throwaway model took by default."""
    from importlib.metadata import version

    model = team.model
    settings = asdict(model.settings)
    options = {"pattern": job.pattern, "folds": job.folds, "trials": job.trials}
    options |= {"encoder": team.front_end.settings.get("encoder")}
    if job.folds or job.trials:
        options |= settings
    else:
        options |= {"model": job.model} if model.speakers else {"features": model.settings.features}
    words = ["speakerid", "evaluate", *([job.corpus] if job.corpus else [])]
    for name, value in [*options.items(), *(("degrade", text) for text in job.degrade)]:
        words += [] if value is None else [f"--{name}", value]
    record = {"command": shlex.join(map(str, words)), "version": version("speakerid"), **settings}
    record |= {f"front_end_{key}": value for key, value in team.front_end.settings.items()}
    if model.tuning:
        record |= {"C": model.tuning.C, "gamma": model.tuning.gamma}
    if model.speakers:
        record |= {"calibration_shift": model.offset, "model_sha256": _sha256(job.model)}
    return record


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
