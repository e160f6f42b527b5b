"""One fit, and predicting 100,000 rows, beside the fastest peer, two threads each.

scikit-learn and LIBSVM are many times slower than Intel's extension on the large tables. So there
they run only with --full, and they predict a twentieth of the rows, timed as a twentieth.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

from scripts.benchmarks import harness
from scripts.benchmarks.svm_asking import peers
from scripts.benchmarks.tuning_tables import text
from speakerid.svm import SVC

# Rows, columns, classes and C.
SHAPES = (
    (1_000, 2, 2, 1),
    (1_000, 20, 2, 1),
    (1_000, 200, 2, 1),
    (5_000, 20, 5, 1),
    (5_000, 20, 2, 100),
    (10_000, 200, 2, 1),
    (50_000, 2, 2, 1),
    (50_000, 20, 2, 1),
)
MORE_SHAPES = ((20_000, 20, 2, 100), (50_000, 200, 2, 1))
PREDICTED = 100_000
SHARES = {"intelex": 1, "scikit-learn": 20, "LIBSVM": 20}
SMALL, TINY = 5_000, 1_000
AGREEMENT = 0.995
FIT_ONCE = (
    "import pickle, sys; from {} import SVC; SVC().fit(*pickle.load(open(sys.argv[1], 'rb')))"
)


def time_shape(ask, shape, args):
    """Each round's (fit, predict) seconds by contender, and the least agreement with a peer."""
    rows, columns, classes, C = shape
    options = {"n_informative": min(columns, 10), "n_redundant": 0, "flip_y": 0.03}
    X, y = make_classification(
        rows + PREDICTED, columns, n_classes=classes, random_state=0, **options
    )
    X, y, unseen = X[:rows], y[:rows], X[rows:]
    gamma = 1 / (columns * X.var())
    model = SVC(C=C, gamma=gamma, n_jobs=harness.THREADS)
    labels, agreements = model.fit(X, y).predict(unseen), []

    def peer(name):
        part = unseen[: PREDICTED // SHARES[name]]
        (fit, predict), theirs = ask("fit", name, X, y, C, gamma, part)
        agreements.append(np.mean(theirs == labels[: len(part)]))
        return fit, predict * SHARES[name]

    def ours():
        return harness.timed(lambda: model.fit(X, y)), harness.timed(lambda: model.predict(unseen))

    thorough = rows <= SMALL or args.full
    names, rounds = (SHARES, args.rounds) if thorough else (["intelex"], min(args.rounds, 2))
    rounds *= 3 if rows <= TINY else 1
    contenders = {"ours": ours} | {name: lambda name=name: peer(name) for name in names}
    return harness.in_turns(contenders, rounds), min(agreements)


def time_sparse(ask, rounds, report):
    """Beside scikit-learn. Memory is the peak of a process that only loads the rows and fits."""
    X, y = text(2_000, 30_000)
    model = SVC(gamma=1, n_jobs=harness.THREADS).fit(X, y)
    contenders = {
        "ours": lambda: harness.timed(lambda: model.fit(X, y)),
        "scikit-learn": lambda: ask("fit", "scikit-learn", X, y, 1.0, 1.0, X[:1])[0][0],
    }
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows")
        rows.write_bytes(pickle.dumps((X, y)))
        ours, theirs = (
            harness.run(sys.executable, "-c", FIT_ONCE.format(package), rows).peak_megabytes
            for package in ("speakerid.svm", "sklearn.svm")
        )
    seconds, note = harness.in_turns(contenders, rounds), f"{ours:.0f} MB beside {theirs:.0f} MB"
    report.add(harness.compare("Fit sparse text, 2,000 x 30,000", seconds, note=note))


def main(argv=None):
    args = harness.parser(__doc__).parse_args(argv)
    report, least = harness.Report("Fitting and predicting", args.json), 1.0
    with peers() as ask:
        for name in SHARES:
            ask("fit", name, np.eye(40), np.arange(40) % 2, 1.0, 1.0, np.eye(40))
        for shape in SHAPES[:1] if args.quick else SHAPES + MORE_SHAPES * args.full:
            seconds, agreement = time_shape(ask, shape, args)
            table = "{:,} x {}, {} classes, C = {}".format(*shape)
            for part, work in enumerate(("Fit", f"Predict {PREDICTED:,} rows after")):
                times = {name: [turn[part] for turn in turns] for name, turns in seconds.items()}
                note = f"{agreement:.2%} of predictions agree" if part else ""
                report.add(harness.compare(f"{work} {table}", times, note=note))
            least = min(least, agreement)
        if not args.quick:
            time_sparse(ask, args.rounds, report)
    if least < AGREEMENT:
        sys.exit(f"Only {least:.2%} of the predictions agree with a peer's.")


if __name__ == "__main__":
    main()
