"""The ``compare`` command."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Any

import click
import numpy as np

from speakerid.audio import is_audio_name
from speakerid.cli import common
from speakerid.cli.common import POSITIVE, counted, warn
from speakerid.cli.progress import progress
from speakerid.errors import InputError, SpeakerIdError
from speakerid.evaluation.comparison.csvtable import read_csv_tables
from speakerid.evaluation.comparison.runs import TABLE_BOUNDS, Contender, Run, run
from speakerid.evaluation.comparison.tables import read_tables
from speakerid.evaluation.comparison.tasks import Task, corpus_task, table_task
from speakerid.evaluation.corpora import read_corpus
from speakerid.evaluation.corpora.manifest import is_manifest
from speakerid.features.frontend import FRONT_ENDS, new_front_end
from speakerid.files import replacing
from speakerid.recognition.svms import Bounds
from speakerid.svm import SOLVERS
from speakerid.svm.codes import CODINGS
from speakerid.tuning import TUNERS, lattice

_CORPUS_FILES = (".csv", ".tsv", ".json", ".jsonl", ".rttm", ".scp")
_BOUNDS = ("C_range", "gamma_range", "step")
_PICTURES = (".png", ".svg", ".pdf")
_HEADINGS = (
    "Tuner",
    "SVM",
    "Coding",
    "C",
    "gamma",
    "CV accuracy",
    "Test accuracy",
    "Cells",
    "Time",
)


def _several(
    name: str, choices: Sequence[str], default: Sequence[str], text: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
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
    type=click.IntRange(0, 2**32 - 100),
    default=0,
    help="Seed of the splits and the tuners.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=1,
    help="Split anew this many times, and give standard errors. [default: 1]",
)
@click.option("--target", metavar="COLUMN", help="CSV table: the column that holds the classes.")
@click.option(
    "--test", type=common.PATH, metavar="FILE", help="Table: test rows, in place of a 30% share."
)
@click.option("--no-scale", is_flag=True, help="Table: do not scale the columns to [-1, 1].")
@click.option(
    "--speakers", type=click.IntRange(2), help="Corpus: the most speakers to draw. [default: 10]"
)
@click.option(
    "--features",
    type=click.Choice(FRONT_ENDS),
    help="Corpus: the front end. [default: as for enroll]",
)
@common.encoder_option
@common.pattern_option
@click.option(
    "--plot", type=common.PATH, metavar="FILE", help="Draw the searches: .png, .svg or .pdf."
)
@common.json_option
def compare(data: Path, plot: Path | None, as_json: bool, seed: int, **options: Any) -> None:
    """Run tuners and SVMs side by side on DATA, a corpus, a CSV table or a LIBSVM table.

    All get the same folds and ranges, and are tested on the same held-out part.
    """
    if plot is not None:
        if plot.suffix.lower() not in _PICTURES:
            raise click.UsageError(f"Give --plot a name that ends in {', '.join(_PICTURES)}.")
        common.check_output(plot, data, *filter(None, [options["test"]]))
    for name in ("C_range", "gamma_range"):
        if options[name]:
            lattice.log_bounds(f"--{name.lower().replace('_', '-')}", options[name])
    contenders = _contenders(options["tuners"], options["svms"], options["codings"])
    split, bounds = _splitter(data, options)
    bounds = replace(bounds, **{name: options[name] for name in _BOUNDS if options[name]})
    runs: dict[Contender, list[Run]] = defaultdict(list)
    failed = False
    for own_seed in range(seed, seed + options["repeats"]):
        task = split(own_seed)
        _describe(task, first=own_seed == seed)
        done = _run_all(contenders, task, bounds, own_seed, as_json)
        failed = failed or bool(task.unreadable) or len(done) < len(contenders)
        contenders = list(done)
        for contender in contenders:
            runs[contender].append(done[contender])
    if runs and not as_json:
        common.say_table(list(_HEADINGS), (_row(*item) for item in runs.items()), left=3)
    if done and plot is not None:
        _draw(done, task, bounds, own_seed, plot)
    if failed:
        raise click.exceptions.Exit(common.ERROR_EXIT)


def _row(contender: Contender, runs: Sequence[Run]) -> list[str]:
    """Over repeats, accuracies are means with their standard error, and the rest are medians."""
    figures = {name: [done.figures[name] for done in runs] for name in runs[0].figures}

    def accuracy(values: list[float]) -> str:
        if len(values) == 1:
            return f"{values[0]:.1%}"
        return f"{np.mean(values):.1%} +/- {100 * np.std(values, ddof=1) / len(values) ** 0.5:.1f}"

    return [
        *astuple(contender),
        *(f"{median_low(figures[name]):.4g}" for name in ("C", "gamma")),
        *(accuracy(figures[name]) for name in ("cv_accuracy", "test_accuracy")),
        f"{median_low(figures['cells']):,}",
        f"{median_low(figures['seconds']):.2f} s",
    ]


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


def _splitter(data: Path, options: Mapping[str, Any]) -> tuple[Callable[[int], Task], Bounds]:
    """What makes a task from a seed, and the ranges that suit its kind of rows."""
    target, suffix = options["target"], data.suffix.lower()
    listed = suffix in _CORPUS_FILES and not target
    if listed and suffix in (".csv", ".tsv") and data.is_file() and not is_manifest(data):
        raise InputError(
            f"{data} has no 'path' and 'speaker' columns in UTF-8: add them for a corpus, or for "
            "a table of numbers name the column of classes with --target."
        )
    is_corpus = data.is_dir() or listed or is_audio_name(data.name)
    unused = (
        ("test", "no_scale", "target")
        if is_corpus
        else ("speakers", "features", "encoder", "pattern")
    )
    if name := next((name for name in unused if options[name]), None):
        kind = "a corpus" if is_corpus else "a table"
        raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}: leave it out.")
    folds = options["folds"]
    if not is_corpus:
        files, scale = [data, *filter(None, [options["test"]])], not options["no_scale"]
        with progress("Reading"):
            tables = read_csv_tables(target, *files) if target else read_tables(*files)
        return lambda seed: table_task(*tables, folds=folds, scale=scale, seed=seed), TABLE_BOUNDS
    entries = read_corpus(data, pattern=options["pattern"])
    front_end = new_front_end(options["features"], options["encoder"])[1]
    task = partial(corpus_task, entries, front_end, folds=folds, speakers=options["speakers"] or 10)

    def split(seed: int) -> Task:
        with progress("Reading") as update:
            return task(seed=seed, progress=update)

    return split, Bounds()


def _describe(task: Task, *, first: bool) -> None:
    for error in task.unreadable:
        warn(f"Error: {error}")
    if first:
        warn(
            f"{len(task.train.y):,} training rows in {len(task.folds)} folds, "
            f"{len(task.test.y):,} test rows, {counted(task.train.X.shape[1], 'column')}, "
            f"{len(set(task.train.y)):,} classes."
        )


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
                common.say_json(asdict(contender) | runs[contender].figures | {"seed": seed})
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
        with replacing(path) as file:
            draw(searches, surfaces).savefig(file, format=path.suffix[1:].lower(), dpi=110)


def _surface_bounds(bounds: Bounds) -> Bounds:
    """The same ranges, with the longer one cut into 20 steps."""
    ranges = (
        lattice.log_bounds("C", bounds.C_range),
        lattice.log_bounds("gamma", bounds.gamma_range),
    )
    return replace(bounds, step=max(high - low for low, high in ranges) / 20 or 1)
