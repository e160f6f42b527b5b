"""The ``speakers``, ``remove`` and ``rename`` commands."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from speakerid.cli import common
from speakerid.cli.common import counted, recordings_folder, say, say_json, say_table, warn
from speakerid.cli.progress import progress
from speakerid.cli.recordings import own_files, prune
from speakerid.cli.train import describe_model
from speakerid.cli.turns import clock
from speakerid.errors import InputError
from speakerid.names import clean_name
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.records import recording_records, speaker_records


@click.command()
@click.argument("name", required=False)
@common.json_option
@common.model_option
@common.encoder_option
def speakers(name: str | None, as_json: bool, model: Path, encoder: str | None) -> None:
    """List the enrolled speakers with how much speech each has, or the recordings of NAME."""
    team = Recognizer.load(model, encoder=encoder)
    rows = speaker_records(team.model) if name is None else recording_records(team.recordings(name))
    if as_json:
        for row in rows:
            say_json(row)
    elif name is not None:
        say_table(("Recording", "File", "Span", "Speech"), map(_recording_cells, rows), left=3)
    else:
        cells = [(r["speaker"], f"{r['speech_seconds']:.1f} s", str(r["clips"])) for r in rows]
        if cells:
            say_table(("Speaker", "Speech", "Clips"), cells)
        warn(describe_model(team.model, model))


def _recording_cells(row: dict[str, Any]) -> tuple[str, ...]:
    span = "" if row["file"] is None else f"{clock(row['start'])} to {clock(row['end'])}"
    span += "".join(f", {key} {row[key]}" for key in ("track", "channel") if row[key] is not None)
    file = row["file"] or "(no file is known)"
    return str(row["recording"]), file, span, f"{row['speech_seconds']:.1f} s"


@click.command()
@click.argument("name")
@click.option(
    "--recording",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take out only this recording, as 'speakers NAME' numbers them.",
)
@click.option(
    "--delete-recordings/--keep-recordings",
    default=None,
    help="What to do with this model's files in recordings/NAME/. "
    "[default: ask; without a terminal, keep]",
)
@common.model_option
@common.encoder_option
def remove(
    name: str,
    recording: int | None,
    delete_recordings: bool | None,
    model: Path,
    encoder: str | None,
) -> None:
    """Delete everything about the speaker NAME from the model, or one of their recordings."""
    name = clean_name(name)
    with progress("Removing"), Recognizer.editing(model, create=False, encoder=encoder) as team:
        before, files = team.recordings(name), own_files(model, team.model, name)
        team.remove(name, recording=recording)
    if recording is None:
        say(f"Removed {name} from {model}.")
    else:
        say(f"Removed recording {recording} of {name} from {model}.")
        gone = {one.clip.path for one in before if one.clip}
        gone -= {one.clip.path for one in team.recordings(name) if one.clip}
        files = [file for file in files if _absolute(file) in gone]
    folder = recordings_folder(name)
    if files and delete_recordings is None and sys.stdin.isatty() and sys.stderr.isatty():
        question = f"Also delete {counted(len(files), 'recording')} in {folder}?"
        delete_recordings = click.confirm(question, err=True)
    if files and delete_recordings:
        for file in files:
            file.unlink()
        prune(folder)
        say(f"Deleted {counted(len(files), 'recording')} in {folder}.")
    elif files:
        say(f"The recordings are kept in {folder}.")
        return
    if recording is None:
        _tell_the_rest(folder)


@click.command()
@click.argument("old")
@click.argument("new")
@common.model_option
@common.encoder_option
def rename(old: str, new: str, model: Path, encoder: str | None) -> None:
    """Give the speaker OLD the name NEW, and move their recordings along."""
    old, new = clean_name(old), clean_name(new)
    source, target = recordings_folder(old), recordings_folder(new)
    with progress("Renaming"), Recognizer.editing(model, create=False, encoder=encoder) as team:
        moves = {f: target / f.relative_to(source) for f in own_files(model, team.model, old)}
        team.rename(old, new, moved={_absolute(a): _absolute(b) for a, b in moves.items()})
        # Where the file system ignores case, "ada" and "Ada" are one folder.
        one_folder = source.exists() and target.exists() and source.samefile(target)
        if moves and target.exists() and not one_folder:
            raise InputError(
                f"{target} holds someone's recordings: move it, or choose another name."
            )
    say(f"Renamed {old} to {new}.")
    for file, place in moves.items():
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.rename(place)
    if moves:
        prune(source)
        say(f"Moved {counted(len(moves), 'recording')} from {source} to {target}.")
    if not one_folder:
        _tell_the_rest(source)


def _tell_the_rest(folder: Path) -> None:
    if any(folder.glob("*")):
        say(f"What is left in {folder} is not this model's alone, and stays as it is.")


def _absolute(file: Path) -> str:
    return os.path.abspath(file)  # noqa: PTH100 (as the model stores it, with links unresolved)
