"""The least-squares SVM's four codings beside the standard SVM, each tuned by PSO."""

from scripts.papers.common import Rows, Setting, summary, uci_task, voices
from speakerid.evaluation.comparison.runs import TABLE_BOUNDS, Contender, run
from speakerid.recognition.svms import Bounds
from speakerid.svm.codes import CODINGS

SATIMAGE_SAMPLE = 1000


def four_codes(setting: Setting) -> Rows:
    sample = None if setting.full else SATIMAGE_SAMPLE
    tasks = {name: (uci_task(name, 3, sample), TABLE_BOUNDS) for name in ("Vehicle", "Satimage")}
    tasks["Ten speakers"] = voices(), Bounds()
    for name, (task, bounds) in tasks.items():
        for contender in (Contender("pso"), *(Contender("pso", "lssvm", code) for code in CODINGS)):
            done = run(*contender.parts(bounds), task)
            machines = done.figures["machines"]
            yield {"Set": name, "SVM": contender.machine, "Machines": machines, **summary(done)}
