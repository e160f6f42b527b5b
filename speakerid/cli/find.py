"""The ``find`` command."""

from pathlib import Path

import click

from speakerid import Recognizer, Turn
from speakerid.cli import common, timeline
from speakerid.cli.common import counted, say, say_json, warn
from speakerid.cli.progress import progress
from speakerid.cli.turns import clock
from speakerid.errors import AudioError
from speakerid.parallel import attempt_all
from speakerid.recognition import roster
from speakerid.recognition.records import cut_score

_ON_A_LINE = 4


@click.command()
@click.argument("name")
@common.audio_argument
@common.json_option
@common.part_options
@common.model_option
@common.encoder_option
@click.pass_context
def find(
    ctx: click.Context,
    /,
    name: str,
    files: list[str],
    as_json: bool,
    part: common.Part,
    model: Path,
    encoder: str | None,
) -> None:
    """List the AUDIO files in which NAME speaks, the longest talk first.

    A folder means all audio below it. The exit code is 0 if they speak in any, 1 if in none, and
    2 if a file could not be read.
    """
    team = Recognizer.load(model, encoder=encoder)
    name = team.speakers[roster.label_of(team.model, name)]
    files = list(dict.fromkeys(files))
    found: dict[str, list[Turn]] = {}
    failed = 0
    with progress("Searching") as update:
        results = attempt_all(lambda file: team.timeline(part.of(file)), files)
        for done, (file, result) in enumerate(zip(files, results, strict=True), 1):
            update(done, len(files))
            if isinstance(result, AudioError):
                timeline.print_error(file, result, as_json)
                failed += 1
            elif own := [turn for turn in result if turn.speaker == name]:
                found[file] = own
    seconds = {file: sum(turn.end - turn.start for turn in own) for file, own in found.items()}
    for file in sorted(found, key=lambda file: -seconds[file]):
        (_print_json if as_json else _print_text)(file, found[file], seconds[file])
    searched = counted(len(files) - failed, "file")
    if found:
        warn(f"{name} speaks for {clock(sum(seconds.values()))} in {len(found):,} of {searched}.")
    else:
        warn(f"{name} was not found in {searched}.")
    ctx.exit(common.ERROR_EXIT if failed else 0 if found else 1)


def _print_json(file: str, turns: list[Turn], seconds: float) -> None:
    say_json(
        {
            "file": file,
            "speaker": turns[0].speaker,
            "seconds": round(seconds, 3),
            "score": cut_score(max(turn.score for turn in turns), 4),
            "turns": [{"start": turn.start, "end": turn.end} for turn in turns],
        }
    )


def _print_text(file: str, turns: list[Turn], seconds: float) -> None:
    score = cut_score(max(turn.score for turn in turns))
    say(f"{file}: {clock(seconds)} in {counted(len(turns), 'turn')} (score {score:.2f})")
    for first in range(0, len(turns), _ON_A_LINE):
        spans = (f"{clock(t.start)}-{clock(t.end)}" for t in turns[first : first + _ON_A_LINE])
        say(f"  {'  '.join(spans)}")
