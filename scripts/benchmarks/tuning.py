"""Our searches beside the fastest peer on each table, two threads each.

A peer is stopped once it has taken longer than the fastest so far, and only the fastest is
repeated. No search refits, and every process is warm. On the generated tables of --full, where
an exhaustive peer would take far longer, only the halving peers run. tuning_accuracy has
the default search's accuracy.
"""

import math
import sys

import numpy as np
from sklearn import model_selection, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scripts.benchmarks import harness
from scripts.benchmarks.svm_asking import peers
from scripts.benchmarks.tuning_tables import FRAMES, GENERATED, WIDE, fine, load
from speakerid.svm import SVC
from speakerid.tuning import CoarseToFineSearch, GridSearch, GridSearchCV

EXHAUSTIVE = (
    "precomputed kernel, scikit-learn",
    "GridSearchCV, scikit-learn",
    "GridSearchCV, intelex",
    "LIBSVM",
)
HALVING = ("HalvingGridSearchCV, scikit-learn", "HalvingGridSearchCV, intelex")
TABLES = (*FRAMES, "heart", "german.numer", "vehicle")
MORE_TABLES = ("australian", "pima", "satimage")
AGREEMENT = 0.01
WORTH_REPEATING = 2.0  # seconds


def our(kind, task, **options):
    options = {"cv": task.splits, "refit": False, "n_jobs": harness.THREADS, **options}
    return kind(SVC(), **options).fit(task.X, task.y)


def race(ask, names, task, grid, allowed=math.inf):
    """The seconds and the result of each peer that was the fastest so far."""
    finished = {}
    for name in names:
        seconds, result = ask("tune", name, task.X, task.y, task.splits, grid, allowed)
        if result is not None:
            allowed, finished[name] = seconds, (seconds, result)
    return finished


def beside_fastest(ask, finished, task, grid, ours, rounds):
    """Our seconds and the fastest peer's, taken in turn."""
    name = min(finished, key=lambda name: finished[name][0])
    contenders = {"ours": lambda: harness.timed(ours)}
    if finished[name][0] < WORTH_REPEATING:
        contenders[name] = lambda: race(ask, [name], task, grid)[name][0]
    return name, {name: [finished[name][0]], **harness.in_turns(contenders, rounds)}


def time_grid(ask, work, task, grid, rounds, report):
    finished = race(ask, EXHAUSTIVE, task, grid)
    scores = our(GridSearch, task, **grid).cv_results_["mean_test_score"]
    gap = np.abs(scores - finished[EXHAUSTIVE[0]][1]).max()
    _, seconds = beside_fastest(
        ask, finished, task, grid, lambda: our(GridSearch, task, **grid), rounds
    )
    report.add(harness.compare(work, seconds, note=f"cells within {gap:.4f} of scikit-learn"))
    return finished, gap


def accuracy_on_test(task, cell):
    return SVC(**cell).fit(task.X, task.y).score(task.X_test, task.y_test)


def time_default(ask, table, task, finished, rounds, report):
    allowed = min((seconds for seconds, _ in finished.values()), default=math.inf)
    finished = finished | race(ask, HALVING, task, WIDE, allowed)
    name, seconds = beside_fastest(
        ask, finished, task, WIDE, lambda: our(CoarseToFineSearch, task), rounds
    )
    theirs = finished[name][1]
    if name not in HALVING:
        C, gamma = divmod(int(theirs.argmax()), len(WIDE["gamma"]))
        theirs = {"C": WIDE["C"][C], "gamma": WIDE["gamma"][gamma]}
    ours = accuracy_on_test(task, our(CoarseToFineSearch, task).best_params_)
    note = f"test accuracy {ours:.1%} beside {accuracy_on_test(task, theirs):.1%}"
    report.add(harness.compare(f"Default search, {table}", seconds, note=note))


def time_drop_in(rounds, report):
    """A search as people write it, with only the import changed. Both sides refit."""
    task = load(harness.DATA, "vehicle")
    model = make_pipeline(StandardScaler(), svm.SVC())
    grid = {"svc__C": [0.1, 1, 10, 100, 1000], "svc__gamma": ["scale", 1, 0.1, 0.01, 0.001]}
    kinds = {"ours": GridSearchCV, "scikit-learn": model_selection.GridSearchCV}
    searches = {name: kind(model, grid, n_jobs=harness.THREADS) for name, kind in kinds.items()}
    contenders = {
        name: lambda search=search: harness.timed(lambda: search.fit(task.X, task.y))
        for name, search in searches.items()
    }
    seconds = harness.in_turns(contenders, rounds, warm_up=True)
    gap = np.abs(np.subtract(*(s.cv_results_["mean_test_score"] for s in searches.values()))).max()
    work = "GridSearchCV, a pipeline on vehicle, 25 cells, five folds"
    report.add(harness.compare(work, seconds, note=f"cells within {gap:.4f} of scikit-learn"))
    return gap


def main(argv=None):
    args = harness.parser(__doc__).parse_args(argv)
    report, gaps = harness.Report("Tuning", args.json), []
    tables = ["heart"] if args.quick else TABLES + MORE_TABLES * args.full
    with peers() as ask:
        for table in tables:
            task = load(harness.DATA, table)
            if not args.quick:
                gaps.append(
                    time_grid(ask, f"Fine grid, {table}", task, fine(table), args.rounds, report)[1]
                )
            finished, gap = time_grid(ask, f"Wide grid, {table}", task, WIDE, args.rounds, report)
            gaps.append(gap)
            time_default(ask, table, task, finished, args.rounds, report)
        for table in GENERATED if args.full else ():
            time_default(ask, table, load(harness.DATA, table), {}, args.rounds, report)
    gaps.append(time_drop_in(args.rounds, report))
    if max(gaps) > AGREEMENT:
        sys.exit(f"A cell's score is {max(gaps):.4f} from scikit-learn's.")


if __name__ == "__main__":
    main()
