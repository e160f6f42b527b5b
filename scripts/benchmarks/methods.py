"""The speed of each tuner, of LSSVC's grid and of the linear SmoothSVC, beside their peers.

methods_accuracy has the accuracy of the same methods.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product

import numpy as np
import scipy.linalg
import sklearn.svm
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from scripts.benchmarks.harness import THREADS, Comparison, Report, compare, in_turns, parser, timed
from scripts.papers.common import SETS, clusters, frames, uci, voices
from scripts.papers.icmd import GRID
from speakerid.evaluation.comparison.runs import TABLE_BOUNDS, Contender, run
from speakerid.evaluation.comparison.tasks import Task, table_task
from speakerid.recognition.speaker import spread
from speakerid.recognition.svms import Bounds
from speakerid.svm import LSSVC, SmoothSVC
from speakerid.tuning import TUNERS, lattice
from speakerid.tuning.grid import Grid

PEER_CELLS = 16


def tuners(name: str, task: Task, bounds: Bounds, most: int, rounds: int) -> Iterator[Comparison]:
    """Each whole search beside scikit-learn on its cells, or on ``most`` of them, scaled up.

    Only our time includes a final fit.
    """
    for tuner in TUNERS:
        search, solver = Contender(tuner).parts(bounds)
        solver.n_jobs = THREADS
        results = run(search, solver, task).record

        def theirs(results=results) -> float:
            order = np.lexsort((results["param_gamma"], results["param_C"]))
            chosen = order[spread(len(order), min(most, len(order)))]
            cells = [{key: [value] for key, value in results["params"][i].items()} for i in chosen]
            peer = GridSearchCV(
                sklearn.svm.SVC(), cells, cv=task.folds, n_jobs=THREADS, refit=False
            )
            return timed(lambda: peer.fit(*task.train)) * len(order) / len(chosen)

        contenders = {
            "ours": lambda parts=(search, solver): run(*parts, task).figures["seconds"],
            "scikit-learn": theirs,
        }
        seconds = in_turns(contenders, rounds)
        count = len(results["params"])
        sampled = f"; theirs is scaled from {most}, spread evenly by C" if count > most else ""
        yield compare(f"{tuner}, {name}", seconds, note=f"{count} cells{sampled}")


def solve_cell(task: Task, C: float, gamma: float) -> float:
    """One-vs-one LS-SVM accuracy with a fresh kernel and SciPy solve for each fold and pair."""
    (X, y), scores = task.train, []
    classes = np.unique(y)
    for train, test in task.folds:
        votes = np.zeros((len(test), len(classes)))
        for a, b in combinations(range(len(classes)), 2):
            rows = train[np.isin(y[train], classes[[a, b]])]
            system = np.ones((len(rows) + 1, len(rows) + 1))
            system[0, 0] = 0
            system[1:, 1:] = np.exp(-gamma * cdist(X[rows], X[rows], "sqeuclidean"))
            system[1:, 1:] += np.eye(len(rows)) / C
            solution = scipy.linalg.solve(system, np.r_[0, np.where(y[rows] == classes[a], 1, -1)])
            kernel = np.exp(-gamma * cdist(X[test], X[rows], "sqeuclidean"))
            votes[
                np.arange(len(test)), np.where(kernel @ solution[1:] + solution[0] > 0, a, b)
            ] += 1
        scores.append(np.mean(classes[votes.argmax(axis=1)] == y[test]))
    return float(np.mean(scores))


def least_squares_grid(name: str, rounds: int) -> Comparison:
    task, direct = table_task(uci(SETS[name])), []
    ours = partial(run, Grid(**GRID), LSSVC(n_jobs=THREADS), task)

    def theirs() -> None:
        cells = product(GRID["C"], GRID["gamma"])
        direct[:] = Parallel(THREADS)(delayed(solve_cell)(task, *cell) for cell in cells)

    contenders = {"ours": lambda: ours().figures["seconds"], "SciPy": lambda: timed(theirs)}
    seconds = in_turns(contenders, rounds)
    gap = np.abs(ours().record["mean_test_score"] - direct).max()
    return compare(
        f"LSSVC, 26 x 26 grid, {name}", seconds, note=f"scores differ by {gap:.4f} at most"
    )


def linear_smooth(size: int, columns: int, rounds: int) -> Comparison:
    rows = clusters(size + size // 10, columns)
    train, test = rows.take(np.s_[:size]), rows.take(np.s_[size:])
    # LinearSVC's loss has C where ours has C / 2, so these two minimise the same function.
    models = {"ours": SmoothSVC(kernel="linear", C=2), "LinearSVC": sklearn.svm.LinearSVC(C=1)}
    models["ours"].fit(*test)
    seconds = in_turns(
        {n: lambda m=m: timed(lambda: m.fit(*train)) for n, m in models.items()}, rounds
    )
    note = "test accuracy " + " and ".join(f"{model.score(*test):.3%}" for model in models.values())
    return compare(f"Linear SmoothSVC, {size:,} x {columns} NDC", seconds, note=note)


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__).parse_args(argv)
    report, rounds = Report("Tuners and SVMs", options.json), 1 if options.quick else options.rounds
    table = "4 speakers" if options.quick else "10 speakers"
    wide, every = TABLE_BOUNDS, lattice.MAX_CELLS
    enrolled = voices()
    # Starts the peers' worker processes, which then stay.
    GridSearchCV(sklearn.svm.SVC(), {"C": [1, 2, 4]}, n_jobs=THREADS).fit(*enrolled.train)
    with threadpool_limits(THREADS):
        for row in tuners(
            "10 speakers' enrolment rows",
            enrolled,
            Bounds(),
            PEER_CELLS if options.quick else every,
            rounds,
        ):
            report.add(row)
        most, turns = (every, rounds) if options.full else (PEER_CELLS, 1)
        for row in tuners(f"{table}' frames", frames(table), wide, most, turns):
            report.add(row)
        for name in ("Heart",) if options.quick else ("Heart", "German", "Vehicle"):
            report.add(least_squares_grid(name, rounds))
        for columns in (10, 32):
            report.add(linear_smooth(20_000 if options.quick else 1_000_000, columns, rounds))


if __name__ == "__main__":
    main()
