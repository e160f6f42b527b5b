"""What only a process of its own can show: signals, forks, imports and a missing code cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import speakerid

START = """
import numpy as np
random = np.random.default_rng(0)
X, y = random.normal(size=(300, 4)), np.arange(300) % 3
"""


def run(script, **variables):
    command = [sys.executable, "-c", START + script]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_training_from_two_threads_and_after_a_fork_gives_one_answer():
    run("""
import os
from concurrent.futures import ThreadPoolExecutor
from speakerid.svm import SVC
from speakerid.tuning import GridSearch
def tune(_=None):
    return GridSearch(SVC(), C=[1, 4], gamma=[0.1, 1]).fit(X, y).predict(X).tolist()
with ThreadPoolExecutor(2) as pool:
    first, second = pool.map(tune, range(2))
assert first == second
if os.fork() == 0:
    os._exit(tune() != first)
assert os.wait()[1] == 0
""")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("model", ["SVC(C=1e9, **endless)", "GridSearch(SVC(**endless), C=[1e9])"])
@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_ends_a_fit_that_would_never_end(model, classes):
    """The interpreter waits for its threads, so the process ends only if the solver has."""
    run(f"""
import signal
from speakerid.svm import SVC
from speakerid.tuning import GridSearch
GridSearch(SVC(), C=[1], gamma=[1]).fit(X, y)
endless = dict(tol=1e-300, max_iter=10**15, n_jobs=1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    {model}.fit(X, y % {classes})
except KeyboardInterrupt:
    pass
else:
    raise SystemExit("the fit ended by itself")
""")


def test_a_processor_without_wide_vectors_gives_the_same_labels(tmp_path):
    run(
        """
from speakerid.svm import SVC
X = random.normal(size=(2000, 50))
model = SVC().fit(X[:1300], X[:1300, 0] > 0)
assert (model.predict(X) == (model.decision_function(X) > 0)).all()
assert model.score(X, X[:, 0] > 0) > 0.9
""",
        NUMBA_CPU_NAME="generic",
        NUMBA_CPU_FEATURES="",
        NUMBA_CACHE_DIR=str(tmp_path),
    )


def test_enrolment_needs_neither_scikit_learn_nor_a_place_for_compiled_code():
    # With only this locator, Numba finds no folder for its cache, as in a read-only installation.
    run(
        """
import sys
from speakerid.recognition import svms
from speakerid.recognition.model import Settings
from speakerid.tuning import TUNERS
rows = np.arange(300)
def tune(tuner, *C_range):
    cv, bounds = [(rows[:200], rows[200:])], svms.Bounds(C_range, step=1)
    svms.tune(Settings(tuner=tuner), X, y, cv, bounds, lambda done, total: None)
for tuner in TUNERS:
    tune(tuner, 1, 32)
assert "numba" not in sys.modules
tune("grid", 100, 200)
from speakerid.svm.smo.warmstart import solve_paths
assert solve_paths.signatures and solve_paths.stats.cache_path is None
assert "sklearn" not in sys.modules
""",
        NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator",
    )


def test_a_change_in_what_a_compiled_function_calls_is_not_hidden_by_its_cache(tmp_path):
    copy = tmp_path / "speakerid"
    skipped = shutil.ignore_patterns("__pycache__", "data", "demo")
    shutil.copytree(Path(speakerid.__file__).parent, copy, ignore=skipped)
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
from speakerid.svm.smo import kernel
value = kernel.Kernel.of(1, 9)(np.full((1, 1), 30, np.float32))[0, 0]
assert (value > 0, bool(kernel._exponentiate.stats.cache_hits)) == """
    run(script + "(True, False)")
    run(script + "(True, True)")
    loops = copy / "svm" / "smo" / "simd" / "loops.py"
    loops.write_text(loops.read_text().replace("_LOWEST = -90.0", "_LOWEST = -9.0"))
    run(script + "(False, False)")
