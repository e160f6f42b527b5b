"""The default search's test accuracy beside the wide grid's, as the mean of five splits.

The tables are those on which tuning is timed, and ones whose structure a small sample cannot see.
"""

import sys

import numpy as np

from scripts.benchmarks import harness
from scripts.benchmarks.tuning import MORE_TABLES, TABLES, accuracy_on_test, our
from scripts.benchmarks.tuning_tables import GENERATED, HIDDEN, load
from speakerid.tuning import CoarseToFineSearch, GridSearch

SPLITS = 5
MOST_BEHIND = 1.5  # points


def main(argv=None):
    args = harness.parser(__doc__).parse_args(argv)
    report, behind = harness.Report("Test accuracy of the default search, %", args.json), {}
    tables = [*TABLES, *MORE_TABLES, *HIDDEN, *(GENERATED if args.full else ())]
    for table in ["heart"] if args.quick else tables:
        tasks = [load(harness.DATA, table, seed) for seed in range(SPLITS)]
        ours, grid = (
            100 * np.mean([accuracy_on_test(task, our(kind, task).best_params_) for task in tasks])
            for kind in (CoarseToFineSearch, GridSearch)
        )
        report.figures({"Table": table, "Default search": ours, "Wide grid": grid})
        behind[table] = grid - ours
    if max(behind.values()) > MOST_BEHIND:
        sys.exit(f"Over {MOST_BEHIND} points behind on {max(behind, key=behind.get)}.")


if __name__ == "__main__":
    main()
