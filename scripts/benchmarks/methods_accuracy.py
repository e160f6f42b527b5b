"""The accuracy of every tuner and SVM: on five tables, and on teams of ten speakers.

The tables run only with --full, or alone with --tables.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from scripts.benchmarks.harness import Report, parser
from scripts.benchmarks.protocols import teams_of
from scripts.benchmarks.systems import Ours, for_each_clip, librispeech
from scripts.papers.common import SETS, clusters, uci
from scripts.papers.icmd import GRID
from speakerid.evaluation.comparison.tasks import table_task
from speakerid.svm import SOLVERS, SVC, SmoothSVC
from speakerid.svm.codes import CODES
from speakerid.tuning import TUNERS, GridSearch, make_search

PARTS = ("same-chapter", "other-chapter")

Rows = Iterator[dict[str, object]]


def tables(names: Sequence[str], splits: int) -> Rows:
    """Test accuracy over seeded 70/30 splits. Each tuner has its default ranges."""
    means = []
    for name in names:
        accuracies = []
        for seed in range(splits):
            searches = {"26 x 26 grid": GridSearch(SVC(), **GRID)} | {
                tuner: make_search(tuner, SVC(), random_state=seed)
                for tuner in TUNERS
                if tuner != "grid"
            }
            accuracies.append([])
            for search in searches.values():
                task = table_task(uci(SETS[name]), folds=search.cv, seed=seed)
                search.set_params(cv=task.folds).fit(*task.train)
                accuracies[-1].append(search.score(*task.test))
        means.append(np.mean(accuracies, axis=0))
        yield {"Set": name} | {n: f"{a:.2%}" for n, a in zip(searches, means[-1], strict=True)}
    yield {"Set": "Mean"} | {
        n: f"{a:.2%}" for n, a in zip(searches, np.mean(means, 0), strict=True)
    }


def speakers(count: int, *, every: bool) -> Rows:
    """Closed-set accuracy, same chapter / other chapter, pooled over teams of ten.

    Every tuner runs with our own SVM; the other SVMs get only the default, unless ``every``.
    """
    system, groups = Ours("mfcc"), teams_of(10, list(librispeech("enroll")))[:count]
    names = [name for group in groups for name in group]
    enrolled = for_each_clip(system.recording, librispeech("enroll"), names)
    embedded = [for_each_clip(system.embed, librispeech(part), names) for part in PARTS]
    teams = [system.recognizer({name: enrolled[name] for name in group}) for group in groups]

    def accuracy(clips) -> str:
        hits = [
            verdict.speaker == name
            for team in teams
            for name in team.speakers
            for verdict in team.scorer.judge(clips.get(name, []), closed_set=True)
        ]
        return f"{np.mean(hits):.1%}"

    for svm, coding in [*product(SOLVERS, ["ovo"]), *product(["lssvm"], CODES)]:
        row: dict[str, object] = {"SVM": svm, "Coding": coding}
        for tuner in TUNERS if every or svm == "smo" else ["coarse-fine"]:
            for team in teams:
                team.train(tuner=tuner, svm=svm, coding=coding)
            row[tuner] = " / ".join(map(accuracy, embedded))
        yield row


def smoothing() -> Rows:
    rows = clusters(11_000, 10)
    train, test = rows.take(np.s_[:10_000]), rows.take(np.s_[10_000:])
    for kernel, t in product(("linear", "rbf"), (1e-2, 1e-4, 1e-6)):
        model = SmoothSVC(kernel=kernel, t=t).fit(*train)
        yield {
            "SmoothSVC": kernel,
            "t": t,
            "Outputs finite": bool(np.isfinite(model.decision_function(rows.X)).all()),
            "Newton steps": model.n_iter_,
            "Test accuracy": f"{model.score(*test):.1%}",
        }


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tables", action="store_true", help="only the five tables")
    options = arguments.parse_args(argv)
    report = Report("Accuracy of the tuners and SVMs", options.json)
    teams = speakers(1 if options.quick else 7, every=options.full)
    parts = [] if options.tables else [teams, smoothing()]
    if options.tables or options.full:
        parts.append(tables(list(SETS), 1 if options.quick else 5))
    for part in parts:
        for row in part:
            report.figures(row)


if __name__ == "__main__":
    main()
