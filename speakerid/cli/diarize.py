"""The ``diarize`` command."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePath

import click

from speakerid.audio import Clip, MemoryClip, decode
from speakerid.audio.wav import wav_writer
from speakerid.cli import common, timeline
from speakerid.cli.common import counted, say, say_json, say_table, warn
from speakerid.cli.progress import progress
from speakerid.cli.turns import clock
from speakerid.diarization.clips import excerpts
from speakerid.diarization.formats import csv_table, csv_text, rttm, turn_record
from speakerid.diarization.turns import Diarization, LabelledTurn, talking_time
from speakerid.errors import InputError
from speakerid.names import folder_name
from speakerid.recognition.records import cut_score


@click.command()
@common.audio_argument
@timeline.voice_options
@common.json_option
@click.option("--rttm", "as_rttm", is_flag=True, help="Print RTTM.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--totals", is_flag=True, help="Print talking time by person and file, not turns.")
@click.option("--plot", type=common.PATH, metavar="FILE", help="Draw the turns of one file.")
@click.option(
    "--split", type=common.PATH, metavar="DIR", help="Write each voice's clean audio in a new DIR."
)
@common.part_options
@click.pass_context
def diarize(
    ctx: click.Context,
    /,
    files: list[str],
    voices: timeline.VoiceFinder,
    as_json: bool,
    as_rttm: bool,
    as_csv: bool,
    totals: bool,
    plot: Path | None,
    split: Path | None,
    part: common.Part,
) -> None:
    """Tell who speaks when in each AUDIO file. A folder means all audio below it.

    No model is needed. Enrolled voices get their names, and the others are Speaker 1, Speaker 2
    and so on, each one person in all the files.
    """
    if as_json + as_rttm + as_csv > 1:
        raise click.UsageError("Choose one of --json, --rttm and --csv.")
    if totals and as_rttm:
        raise click.UsageError("RTTM holds turns, not totals: use --json or --csv with --totals.")
    if plot:
        timeline.check_plot(plot, files)
    if split:
        _check_split(split)
    sources = {file: part.of(file) for file in files}
    found = voices.diarize(sources)
    for file, error in found.failed:
        timeline.print_error(file, error, as_json)
    reported = {turn.file for turn in found} | {file for file, _ in found.failed}
    for file in (file for file in sources if file not in reported):
        warn(f"{file} holds no speech.")
    if totals:
        _print_totals(talking_time(found), as_json, as_csv)
    elif as_json:
        for turn in found:
            say_json(turn_record(turn))
    elif as_rttm or as_csv:
        print(rttm(found) if as_rttm else csv_table(found), end="")
    else:
        _print_turns(found, titled=len(sources) > 1)
    if plot and not found.failed:
        timeline.draw(files[0], sources[files[0]], [(t.start, t.end, t.label) for t in found], plot)
    if split and found:
        _split(found, sources, split)
    ctx.exit(common.ERROR_EXIT if found.failed else 0)


def _print_turns(turns: Sequence[LabelledTurn], *, titled: bool) -> None:
    for file, own in groupby(turns, lambda turn: turn.file):
        if titled:
            say(f"{file}:")
        rows = [(t.label, clock(t.start), clock(t.end), _score(t)) for t in own]
        say_table(("Speaker", "Start", "End", "Score" if any(row[3] for row in rows) else ""), rows)


def _score(turn: LabelledTurn) -> str:
    return f"{cut_score(turn.score):.2f}" if turn.speaker else ""


def _print_totals(totals: dict[str, dict[str | None, float]], as_json: bool, as_csv: bool) -> None:
    records = [
        {"label": label, "file": file, "seconds": seconds}
        for label, files in totals.items()
        for file, seconds in files.items()
    ]
    if as_json:
        for record in records:
            say_json(record)
    elif as_csv:
        print(csv_text(records, ("label", "file", "seconds")), end="")
    elif totals:
        whole = sum(sum(files.values()) for files in totals.values())
        rows = []
        for label, files in totals.items():
            parts = [("(all files)", sum(files.values()))] if len(files) > 1 else []
            for at, (file, seconds) in enumerate([*parts, *files.items()]):
                share = "" if at else f"{seconds / whole:.0%}"
                rows.append(("" if at else label, str(file), clock(seconds), share))
        say_table(("Speaker", "File", "Time", "Share"), rows, left=2)


def _check_split(folder: Path) -> None:
    """Labels differ from run to run, so a folder that is in use would mix people up."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: give --split a new name.")


def _split(found: Diarization, sources: Mapping[str, Clip | MemoryClip], folder: Path) -> None:
    """Write a folder for each label, and in it a file for each recording and channel."""
    by_recording = defaultdict(list)
    for stretch in found.clean:
        by_recording[str(stretch.file), stretch.channel].append(stretch)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with progress("Writing the voices") as update:
        for done, ((file, channel), stretches) in enumerate(by_recording.items()):
            update(done, len(by_recording))
            _write_voices(sources[file], channel, stretches, folder)
    written = talking_time(found.clean)
    for label in talking_time(found).keys() - written.keys():
        warn(f"{label} never speaks clearly alone for a second, and has no folder.")
    warn(f"Wrote {counted(len(written), 'voice')} to {folder}.")
    names = {turn.speaker for turn in found}
    if first := next((label for label in written if label not in names), None):
        warn(f'Listen to each, then name it: speakerid enroll NAME "{folder / first}"')


def _write_voices(
    source: Clip | MemoryClip, channel: int | None, stretches: list[LabelledTurn], folder: Path
) -> None:
    clip = replace(source if isinstance(source, Clip) else source.part, channel=channel)
    blocks = decode(clip) if isinstance(source, Clip) else replace(source, part=clip)
    stem = folder_name(PurePath(clip.path).stem.encode(errors="replace").decode())
    with ExitStack() as stack:
        writers = {}
        for label in {stretch.label for stretch in stretches}:
            (own := folder / folder_name(label)).mkdir(0o700, exist_ok=True)
            path, number = own / f"{stem}.wav", 1
            while path.exists():
                path = own / f"{stem} ({(number := number + 1)}).wav"
            writers[label] = stack.enter_context(wav_writer(path))
        for stretch, samples in excerpts(blocks, stretches, clip.start or 0.0):
            writers[stretch.label](samples)
