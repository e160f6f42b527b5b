"""The ``compare`` command."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from speakerid.audio import is_audio_name
from speakerid.cli import common
from speakerid.cli.common import POSITIVE, counted, warn
from speakerid.cli.progress import progress
from speakerid.cli.train import Function
from speakerid.errors import InputError, SpeakerIdError
from speakerid.evaluation.comparison.runs import TABLE_BOUNDS, Contender, Run, run
from speakerid.evaluation.comparison.tables import read_tables
from speakerid.evaluation.comparison.tasks import Task, corpus_task, table_task
from speakerid.evaluation.corpora import read_corpus
from speakerid.features.frontend import FRONT_ENDS, open_front_end
from speakerid.recognition.model import CODINGS
from speakerid.recognition.svms import Bounds
from speakerid.svm import SOLVERS
from speakerid.tuning import TUNERS, lattice

_CORPUS_FILES = (".csv", ".tsv", ".rttm", ".scp")
_PICTURES = (".png", ".svg", ".pdf")
_COLUMNS = {
    "Tuner": "{tuner}",
    "SVM": "{svm}",
    "Coding": "{coding}",
    "C": "{C:.4g}",
    "gamma": "{gamma:.4g}",
    "CV accuracy": "{cv_accuracy:.1%}",
    "Test accuracy": "{test_accuracy:.1%}",
    "Cells": "{cells:,}",
    "Time": "{seconds:.2f} s",
}


def _several(
    name: str, choices: Sequence[str], default: Sequence[str], text: str
) -> Callable[[Function], Function]:
    return click.option(
        f"--{name}",
        f"{name}s",
        type=click.Choice(choices),
        multiple=True,
        default=default,
        show_default=True,
        help=f"{text}; repeat it for more.",
    )


@click.command()
@click.argument("data", type=common.PATH)
@_several("tuner", list(TUNERS), list(TUNERS), "A tuner")
@_several("svm", list(SOLVERS), ["smo"], "An SVM")
@_several("coding", CODINGS, ["ovo"], "A coding of lssvm")
@click.option(
    "--folds", type=click.IntRange(2, 100), default=3, help="How many folds. [default: 3]"
)
@click.option(
    "--c-range", "C_range", type=POSITIVE, nargs=2, metavar="LOW HIGH", help="Bounds of C."
)
@click.option("--gamma-range", type=POSITIVE, nargs=2, metavar="LOW HIGH", help="Bounds of gamma.")
@click.option("--step", type=POSITIVE, metavar="LOG2", help="The finest step of every search.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="Seed of the splits and the tuners.",
)
@click.option(
    "--test", type=common.PATH, metavar="FILE", help="Table: test rows, in place of a 30% share."
)
@click.option("--no-scale", is_flag=True, help="Table: do not scale the columns to [-1, 1].")
@click.option(
    "--speakers", type=click.IntRange(2), help="Corpus: the most speakers to draw. [default: 10]"
)
@click.option(
    "--features", type=click.Choice(FRONT_ENDS), help="Corpus: the front end. [default: mfcc]"
)
@common.encoder_option
@common.pattern_option
@click.option(
    "--plot", type=common.PATH, metavar="FILE", help="Draw the searches: .png, .svg or .pdf."
)
@common.json_option
def compare(data: Path, plot: Path | None, as_json: bool, seed: int, **options: Any) -> None:
    """Run tuners and SVMs side by side on DATA, a corpus or a table in LIBSVM's format.

    All get the same folds and ranges, and are tested on the same held-out part.
    """
    if plot is not None:
        if plot.suffix.lower() not in _PICTURES:
            raise click.UsageError(f"Give --plot a name that ends in {', '.join(_PICTURES)}.")
        common.check_output(plot, data, *filter(None, [options["test"]]))
        plot.parent.mkdir(parents=True, exist_ok=True)
    for name in ("C_range", "gamma_range"):
        if options[name]:
            lattice.log_bounds(f"--{name.lower().replace('_', '-')}", options[name])
    contenders = _contenders(options["tuners"], options["svms"], options["codings"])
    task, bounds = _task(data, seed, options)
    given = {name: options[name] for name in vars(bounds) if options.get(name) is not None}
    bounds = replace(bounds, **given)
    runs = _run_all(contenders, task, bounds, seed, as_json)
    if runs and not as_json:
        records = [asdict(contender) | done.figures for contender, done in runs.items()]
        rows = ([cell.format(**record) for cell in _COLUMNS.values()] for record in records)
        common.say_table(list(_COLUMNS), rows, left=3)
    if runs and plot is not None:
        _draw(runs, task, bounds, seed, plot)
    if task.unreadable or len(runs) < len(contenders):
        raise click.exceptions.Exit(common.ERROR_EXIT)


def _contenders(
    tuners: Sequence[str], svms: Sequence[str], codings: Sequence[str]
) -> list[Contender]:
    if "lssvm" not in svms and set(codings) != {"ovo"}:
        raise click.UsageError("Only the SVM 'lssvm' has other codings than ovo: add --svm lssvm.")
    everyone = (
        Contender(tuner, svm, coding)
        for svm in svms
        for coding in (codings if svm == "lssvm" else ["ovo"])
        for tuner in tuners
    )
    return list(dict.fromkeys(everyone))


def _task(data: Path, seed: int, options: Mapping[str, Any]) -> tuple[Task, Bounds]:
    """The task, and the ranges that suit its kind of rows."""
    is_corpus = data.is_dir() or data.suffix.lower() in _CORPUS_FILES or is_audio_name(data.name)
    unused = ("test", "no_scale") if is_corpus else ("speakers", "features", "encoder", "pattern")
    if name := next((name for name in unused if options[name]), None):
        kind = "a corpus" if is_corpus else "a table"
        raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}: leave it out.")
    splitting = {"folds": options["folds"], "seed": seed}
    with progress("Reading") as update:
        if is_corpus:
            entries = read_corpus(data, pattern=options["pattern"])
            front_end = open_front_end(options["features"] or "mfcc", {}, options["encoder"])
            most = options["speakers"] or 10
            task = corpus_task(entries, front_end, speakers=most, progress=update, **splitting)
        else:
            tables = read_tables(data, *filter(None, [options["test"]]))
            task = table_task(*tables, scale=not options["no_scale"], **splitting)
    for error in task.unreadable:
        warn(f"Error: {error}")
    warn(
        f"{len(task.train.y):,} training rows in {len(task.folds)} folds, "
        f"{len(task.test.y):,} test rows, {counted(task.train.X.shape[1], 'column')}, "
        f"{len(set(task.train.y)):,} classes."
    )
    return task, Bounds() if is_corpus else TABLE_BOUNDS


def _run_all(
    contenders: Sequence[Contender], task: Task, bounds: Bounds, seed: int, as_json: bool
) -> dict[Contender, Run]:
    """The runs that could be made. A refusal of one contender does not cost the others."""
    runs = {}
    for contender in contenders:
        label = f"{contender.tuner} with {contender.machine}"
        try:
            with progress(label) as update:
                runs[contender] = run(*contender.parts(bounds, seed), task, update)
        except SpeakerIdError as error:
            warn(f"Error: {label}: {error}")
        else:
            if as_json:
                common.say_json(asdict(contender) | runs[contender].figures)
    return runs


def _draw(runs: Mapping[Contender, Run], task: Task, bounds: Bounds, seed: int, path: Path) -> None:
    from speakerid.evaluation.comparison.plots import draw

    searches: dict[str, dict[str, Run]] = defaultdict(dict)
    surfaces = {}
    with progress("Drawing") as update:
        for contender, done in runs.items():
            searches[contender.machine][contender.tuner] = done
            if contender.machine not in surfaces:
                grid = replace(contender, tuner="grid").parts(_surface_bounds(bounds), seed)
                surfaces[contender.machine] = run(*grid, task, update)
        draw(searches, surfaces).savefig(path, dpi=110)


def _surface_bounds(bounds: Bounds) -> Bounds:
    """The same ranges, with the longer one cut into 20 steps."""
    ranges = (
        lattice.log_bounds("C", bounds.C_range),
        lattice.log_bounds("gamma", bounds.gamma_range),
    )
    return replace(bounds, step=max(high - low for low, high in ranges) / 20 or 1)
