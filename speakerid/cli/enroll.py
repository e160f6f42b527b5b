"""The ``enroll`` command."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from speakerid.audio import Clip, is_audio_name
from speakerid.cli import common
from speakerid.cli.common import counted, say, warn
from speakerid.cli.progress import stages
from speakerid.cli.recordings import note_model
from speakerid.cli.train import describe_model, training_options
from speakerid.errors import NoSpeechError, WrongVoiceError
from speakerid.features.frontend import FRONT_ENDS
from speakerid.parallel import fork_map
from speakerid.recognition import store
from speakerid.recognition.model import Model
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.records import enrolment_record
from speakerid.recognition.results import Enrolment
from speakerid.recognition.roster import check_names

_LITTLE_SPEECH = 10.0


@click.command()
@click.argument("name", required=False)
@click.argument("audio", nargs=-1, type=click.Path(readable=False))
@common.part_options
@click.option(
    "--corpus", type=common.PATH, help="Enrol everyone in a folder, manifest or RTTM file."
)
@common.pattern_option
@click.option("--mic", is_flag=True, help="Record NAME, and keep the audio in recordings/NAME/.")
@click.option("--seconds", type=common.POSITIVE, metavar="S", help="Record for this long.")
@common.device_option
@click.option(
    "--force",
    is_flag=True,
    help="Enrol audio that is unlike NAME, is like another speaker, or seems to hold several.",
)
@common.json_option
@training_options
@click.option(
    "--features",
    type=click.Choice(list(FRONT_ENDS)),
    help="The front end of a new model. [default: neural, or mfcc if its encoder cannot be had]",
)
@common.encoder_option
@common.model_option
@click.pass_context
def enroll(
    ctx: click.Context,
    /,
    name: str | None,
    audio: tuple[str, ...],
    part: common.Part,
    corpus: Path | None,
    pattern: str | None,
    mic: bool,
    seconds: float | None,
    device: str | None,
    force: bool,
    as_json: bool,
    model: Path,
    **settings: Any,
) -> None:
    """Add AUDIO (files or folders) to the speaker NAME, train and save.

    Enrolling a name again adds to it. About 30 seconds of speech make a good start.
    """
    _check_usage(ctx.params)
    if mic:
        audio = (_record(name or "", device, seconds, model, settings),)
    own = [part.of(file) for file in common.find_files(audio)]

    def attempt(force: bool) -> tuple[Model, set[str], list[Enrolment]]:
        """Enrol under the lock. If nothing is usable, not even new settings are saved."""
        with (
            suppress(_NothingUsableError),
            stages("Reading") as progress,
            Recognizer.editing(model, **settings) as team,
        ):
            known = set(team.speakers)
            clips = _read_corpus(corpus, pattern, known) if corpus else {name or "": own}
            results = team.enroll_all(clips, force=force, workers=fork_map, progress=progress)
            if not any(result.used or result.repeated for result in results):
                raise _NothingUsableError
        return team.model, known, results

    saved, known, results = attempt(force)
    if not corpus and _overruled(results[0]):
        saved, known, results = attempt(force=True)
    faults = [_report_left_out(result, audio) for result in results]
    enrolled = [result for result in results if result.used]
    if as_json:
        for result in results:
            common.say_json(enrolment_record(result))
    elif any(result.used or result.repeated for result in results):
        for result in enrolled:
            say(_describe(result, known))
        say(describe_model(saved, model))
    if enrolled:
        note_model(model)
        _advise([result for result in enrolled if result.speaker not in known])
    if any(faults):
        ctx.exit(common.ERROR_EXIT)


class _NothingUsableError(Exception):
    """Leaves the block that would save the model."""


def _overruled(result: Enrolment) -> bool:
    """Ask at a terminal whether a voice that was refused as a whole is right after all."""
    doubts = [error for _, error in result.failed if isinstance(error, WrongVoiceError)]
    if result.used or not doubts or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    warn(str(doubts[0]))
    return click.confirm("Enrol it anyway?", err=True)


def _check_usage(options: dict[str, Any]) -> None:
    given = {
        key for key, value in options.items() if value not in (None, ()) and value is not False
    }
    if _is_audio_path(name := options["name"] or ""):
        raise click.UsageError(
            f"{name} is a path, not a name: put the speaker's NAME first, "
            "or give a folder of speakers as --corpus."
        )
    if {"audio", "mic"} <= given:
        raise click.UsageError("--mic takes no AUDIO: put a NAME that has spaces in quotes.")
    if len(given & {"audio", "mic", "corpus"}) != 1 or ("name" in given) == ("corpus" in given):
        raise click.UsageError("Give NAME AUDIO..., or NAME --mic, or --corpus CORPUS.")
    needs = {
        "start": "audio",
        "end": "audio",
        "channel": "audio",
        "track": "audio",
        "pattern": "corpus",
        "seconds": "mic",
        "device": "mic",
    }
    for option, source in needs.items():
        if option in given and source not in given:
            other = "NAME AUDIO..." if source == "audio" else f"--{source}"
            raise click.UsageError(f"--{option} works only with {other}")


def _is_audio_path(name: str) -> bool:
    """Whether a forgotten NAME left a path in its place. A folder's bare name may be meant."""
    pathlike = is_audio_name(name) or "/" in name or os.sep in name
    return pathlike and os.path.exists(name)  # noqa: PTH110 (Path.exists raises on a long name)


def _record(
    name: str, device: str | None, seconds: float | None, model: Path, settings: dict[str, Any]
) -> str:
    """Record, once it is clear that the name and the model will do. The model is not locked."""
    from speakerid.cli.record import record

    if store.exists(model):
        team = Recognizer.load(model, encoder=settings["encoder"])
        team.model.settings.changed({**settings, "encoder": None})
    else:
        team = Recognizer(**{key: value for key, value in settings.items() if value is not None})
        settings["features"] = team.model.settings.features  # The encoder is looked for once.
    (name,) = check_names([name], team.speakers)
    return str(record(name, device=device, seconds=seconds))


def _read_corpus(corpus: Path, pattern: str | None, known: set[str]) -> dict[str, list[Clip]]:
    from speakerid.evaluation.corpora import read_corpus

    clips = defaultdict(list)
    for entry in read_corpus(corpus, pattern=pattern, known=known):
        clips[entry.speaker].append(entry.clip)
    return clips


def _report_left_out(result: Enrolment, named: Collection[str]) -> bool:
    """Tell what was not enrolled, and return whether that is an error.

    Folders and meetings are bound to hold some silent clips, so those are no error as long as
    the speaker has others.
    """
    faulty = False
    lines = []
    for clip, error in result.failed:
        silent = isinstance(error, NoSpeechError) and clip is not None and clip.path not in named
        harmless = silent and bool(result.used or result.repeated)
        faulty |= not harmless
        lines.append(f"{'Left out' if harmless else 'Error'}: {error}")
    for line in dict.fromkeys(lines):
        warn(line)
    for clip, share in result.mixed:
        warn(
            f"{clip.path if clip else 'The audio'} holds several voices: only the main one, with "
            f"{share:.0%} of the speech, was taken as {result.speaker}."
        )
    if result.repeated:
        first, more = result.repeated[0], len(result.repeated) - 1
        what = (first.path if first else "") + (f" (and {more:,} more)" if more else "")
        warn(f"Already enrolled as {result.speaker}, so counted once: {what}")
    return faulty


def _describe(result: Enrolment, known: Collection[str]) -> str:
    verb = "Added to" if result.speaker in known else "Enrolled"
    amount = f"{result.speech_seconds:.1f} s of speech from {counted(result.used, 'clip')}"
    rival = f"; most easily confused with {result.nearest}" if result.nearest else ""
    return f"{verb} {result.speaker}: {amount}{rival}."


def _advise(new: Sequence[Enrolment]) -> None:
    if brief := [result.speaker for result in new if result.speech_seconds < _LITTLE_SPEECH]:
        who = brief[0] if len(brief) == 1 else counted(len(brief), "speaker")
        warn(f"Tip: there is little speech of {who}; about 30 s is recognised far more often.")
    elif new:
        warn("Tip: enrol again on another day, or in another room, to be recognised more often.")
