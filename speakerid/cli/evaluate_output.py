"""How ``evaluate`` and ``calibrate`` show their results, and where ``evaluate`` may write."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from speakerid.audio import is_audio_name
from speakerid.cli.common import check_output, say, say_json, say_table, warn
from speakerid.errors import InputError
from speakerid.evaluation import report, wording
from speakerid.evaluation.corpora.kaldi import FILES as KALDI_FILES
from speakerid.evaluation.outcomes import UNREADABLE
from speakerid.evaluation.result import Evaluation, Skipped

_MOST_LISTED = 10


def check_outputs(folder: Path | None, scores: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse, before the work and not after it, what cannot or should not be written."""
    if folder:
        _check_folder(next(path for path in (folder, *folder.parents) if path.exists()))
        for name in report.FILES:
            check_output(folder / name, *inputs)
    if scores:
        _check_folder(scores.parent)
        check_output(scores, *inputs)
        corpus_file = is_audio_name(scores.name) or scores.name.lower() in KALDI_FILES
        if corpus_file or (scores.exists() and not scores.is_file()):
            raise InputError(f"{scores} is no place for scores: choose a name such as scores.txt.")


def _check_folder(folder: Path) -> None:
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that can be written to: choose another.")


def show(result: Evaluation, as_json: bool) -> None:
    show_warnings(result.skipped, result.notes)
    if as_json:
        say_json(result.totals())
        return
    for sentence in wording.verdict(result):
        say(sentence)
    tables = [wording.figures_table(result.figures)]
    if result.summary and len(bands := result.summary.by_length()) > 1:
        tables.append(wording.lengths_table(bands))
    if result.degraded:
        tables.append(wording.degraded_table(result))
    for header, rows in tables:
        if rows:
            say()
            say_table(header, rows)
    say()
    say(wording.scope(result))


def show_warnings(skipped: Sequence[Skipped], notes: Iterable[str]) -> None:
    """Every file that could not be read, the first few others that were left out, and the notes."""
    unreadable = [skip for skip in skipped if skip.cause == UNREADABLE]
    others = [skip for skip in skipped if skip.cause != UNREADABLE]
    for message in dict.fromkeys(skip.message for skip in unreadable):
        warn(f"Error: {message}")
    for message in list(dict.fromkeys(skip.message for skip in others))[:_MOST_LISTED]:
        warn(f"Left out: {message}")
    for note in notes:
        warn(f"Note: {note}")
