"""An evaluation as files: one HTML page, the rows as CSV and the totals as JSON."""

import json
from pathlib import Path

from speakerid.evaluation.report.rows import replacing_text, rows, speaker_rows, write_csv
from speakerid.evaluation.result import Evaluation

PAGE, ROWS, SPEAKERS, TOTALS = FILES = (
    "report.html",
    "report.csv",
    "report-speakers.csv",
    "report.json",
)


def write_report(result: Evaluation, folder: Path, *, audio: bool = False) -> Path:
    """Write the files and return the page. It holds the worst clips' ``audio`` only if asked."""
    from speakerid.evaluation.report.page import render  # Loads Matplotlib.

    write_csv(folder / ROWS, rows(result))
    write_csv(folder / SPEAKERS, speaker_rows(result))
    with replacing_text(folder / TOTALS) as file:
        file.write(json.dumps(result.totals(), indent=1) + "\n")
    with replacing_text(folder / PAGE) as file:
        file.write(render(result, audio))
    return folder / PAGE
