"""The ``identify`` and ``verify`` commands."""

import os
from pathlib import Path

import click

from speakerid.cli import common
from speakerid.cli.common import Part, describe_verdict, say, say_json, warn
from speakerid.cli.progress import progress
from speakerid.names import clean_name
from speakerid.parallel import fork_map
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.records import cut_score, verdict_record


@click.command()
@common.audio_argument
@click.option(
    "--closed-set", is_flag=True, help='Give the best name at any score, never "unknown".'
)
@common.json_option
@click.option("--timeline", is_flag=True, help="Tell who speaks when.")
@click.option("--rttm", "as_rttm", is_flag=True, help="Print the timeline as RTTM.")
@click.option(
    "--plot", type=common.PATH, metavar="FILE", help="Draw the timeline under the spectrogram."
)
@common.part_options
@common.model_option
@common.encoder_option
@click.pass_context
def identify(
    ctx: click.Context,
    /,
    files: list[str],
    closed_set: bool,
    as_json: bool,
    timeline: bool,
    as_rttm: bool,
    plot: Path | None,
    part: Part,
    model: Path,
    encoder: str | None,
) -> None:
    """Tell who speaks in each AUDIO file. A folder means all audio below it, and - a piped file.

    A score runs from 0 to 1, and a name is given from 0.5 up.
    """
    if as_json and as_rttm:
        raise click.UsageError("Choose one of --json and --rttm.")
    team = Recognizer.load(model, encoder=encoder)
    if not (timeline or as_rttm or plot):
        ctx.exit(_show_verdicts(team, files, part, closed_set, as_json))
    from speakerid.cli.timeline import show_timeline

    if plot:
        common.check_output(plot, model)
    ctx.exit(
        show_timeline(
            team,
            files,
            as_json=as_json,
            as_rttm=as_rttm,
            plot=plot,
            closed_set=closed_set,
            part=part,
        )
    )


def _show_verdicts(
    team: Recognizer, files: list[str], part: Part, closed_set: bool, as_json: bool
) -> int:
    code, several = 0, False
    with progress("Identifying") as update:
        verdicts = team.identify_all(
            list(map(part.of, files)), closed_set=closed_set, workers=fork_map
        )
        for done, (file, verdict) in enumerate(zip(files, verdicts, strict=True), 1):
            update(done, len(files))
            if as_json:
                say_json(verdict_record(verdict, file=file, **part.chosen))
            if verdict.status == "error":
                warn(f"Error: {verdict.message}")
                code = common.ERROR_EXIT
            elif not as_json:
                several |= verdict.several_voices
                note = ", but there are several voices" if verdict.several_voices else ""
                say(f"{file}: {describe_verdict(verdict)}{note}")
    if several:
        warn("Several voices are judged as one: to tell them apart, use 'speakerid diarize AUDIO'.")
    return code


@click.command()
@click.argument("name")
@click.argument("audio", type=click.Path(readable=False))
@common.json_option
@common.part_options
@common.model_option
@common.encoder_option
@click.pass_context
def verify(
    ctx: click.Context,
    /,
    name: str,
    audio: str,
    as_json: bool,
    part: Part,
    model: Path,
    encoder: str | None,
) -> None:
    """Tell whether NAME speaks in the file AUDIO.

    The exit code is 0 for yes, and 1 for no or if there is no telling: too little speech, or
    several voices. A recording or a cloned voice can pass, so this is no lock.
    """
    if os.path.isdir(audio):  # noqa: PTH112 (Path("") would be the working directory)
        raise click.UsageError(f"{audio} is a folder: verify one file, or use identify for many.")
    team = Recognizer.load(model, encoder=encoder)
    with progress("Verifying"):
        verdict = team.verify(name, part.of(audio))
    score = f"{clean_name(name)} (score {cut_score(verdict.score):.2f})"
    if as_json:
        say_json(verdict_record(verdict, file=audio, **part.chosen))
    elif verdict.several_voices:
        answer = f"Yes, mostly: this is {score}, but" if verdict else "Cannot tell:"
        say(f"{answer} there are several voices in {audio}.")
        warn("To look for one person among them, use 'speakerid find NAME AUDIO'.")
    elif verdict.candidates:
        say(f"Yes: this is {score}." if verdict else f"No: this is not {score}.")
    else:
        say(f"No: {audio} holds {describe_verdict(verdict)}.")
    ctx.exit(0 if verdict else 1)
