"""What the commands about turns share, and the output of ``identify --timeline``."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from speakerid import Recognizer, Turn
from speakerid.audio import Clip, MemoryClip
from speakerid.cli import common
from speakerid.cli.common import say, say_json, say_table, warn
from speakerid.cli.progress import progress, stages
from speakerid.cli.turns import clock, who
from speakerid.diarization.formats import UNKNOWN, recording_ids, rttm_fields, rttm_line
from speakerid.diarization.turns import Diarization
from speakerid.errors import AudioError
from speakerid.features.frontend import FRONT_ENDS
from speakerid.recognition import store
from speakerid.recognition.records import cut_score
from speakerid.recognition.timeline import STAGE


@dataclass(frozen=True)
class VoiceFinder:
    """What ``voice_options`` chose. ``model`` is None if there is none."""

    model: Path | None
    encoder: str | None
    features: str | None
    speakers: int | None
    by_channel: bool

    def diarize(self, sources: Mapping[str, Clip | MemoryClip]) -> Diarization:
        """The turns of these files, with progress. Even a single bad file is only listed."""
        if self.model is None:
            team = Recognizer(features=self.features, encoder=self.encoder)
        else:
            team = Recognizer.load(self.model, encoder=self.encoder)
            if self.features not in (None, own := team.model.settings.features):
                raise click.UsageError(f"{self.model} uses {own} features: leave --features out.")
        found = Diarization()
        try:
            with stages(STAGE) as update:
                found = team.diarize(
                    sources.values(),
                    speakers=self.speakers,
                    by_channel=self.by_channel,
                    progress=update,
                )
        except AudioError as error:
            found.failed.append((next(iter(sources)), error))
        for turns in (found, found.clean) if "-" in sources else ():
            turns[:] = [replace(turn, file=turn.file or "-") for turn in turns]
        return found


def voice_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of finding voices, which reach the command as ``voices: VoiceFinder``."""

    @click.option(
        "--speakers", type=click.IntRange(min=1), metavar="N", help="How many speak, in all."
    )
    @click.option("--by-channel", is_flag=True, help="Each channel has its own speakers.")
    @click.option(
        "--features", type=click.Choice(list(FRONT_ENDS)), help="The front end, without a model."
    )
    @common.model_option
    @common.encoder_option
    @wraps(command)
    def with_voices(**options: Any) -> None:
        if options["by_channel"] and options["channel"] is not None:
            raise click.UsageError("Choose one of --channel and --by-channel.")
        source = click.get_current_context().get_parameter_source("model")
        # A model that was asked for by name must exist: a slip would drop all names in silence.
        if source is click.core.ParameterSource.COMMANDLINE or store.exists(options["model"]):
            model = options["model"]
        else:
            model = None
        chosen = (options.pop(key) for key in ("encoder", "features", "speakers", "by_channel"))
        del options["model"]
        command(voices=VoiceFinder(model, *chosen), **options)

    return with_voices


def check_plot(plot: Path, files: Sequence[str]) -> None:
    """Refuse, before any work is done, a plot that cannot be made."""
    # Nothing that librosa draws with is compiled, yet Numba would insist on a writable cache.
    os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
    from speakerid.cli import timeline_plot

    if len(files) != 1:
        raise click.UsageError("--plot draws one recording: give a single file.")
    common.check_output(plot, *files)
    timeline_plot.check_path(plot)


def draw(
    file: str, source: Clip | MemoryClip, turns: list[tuple[float, float, str | None]], plot: Path
) -> None:
    """Save a plot that ``check_plot`` has passed."""
    from speakerid.cli import timeline_plot

    with progress("Drawing"):
        timeline_plot.save_plot(Path(file).name, source, turns, plot)


def print_error(file: str | None, error: AudioError, as_json: bool) -> None:
    """Report a file that cannot be read, in its place among the results."""
    if as_json:
        say_json({"file": file, "status": "error", "speaker": None, "message": str(error)})
    warn(f"Error: {error}")


def show_timeline(
    team: Recognizer,
    files: Sequence[str],
    *,
    as_json: bool,
    as_rttm: bool,
    plot: Path | None,
    closed_set: bool,
    part: common.Part,
) -> int:
    """Print the turns of each file and return the exit code; a bad file is told in its place."""
    if plot:
        check_plot(plot, files)
    code = 0
    speakers = rttm_fields(team.speakers, reserved={UNKNOWN})
    recordings = recording_ids(files)
    for file in files:
        source = part.of(file)
        try:
            with progress(STAGE):
                turns = team.timeline(source, closed_set=closed_set)
        except AudioError as error:
            code = common.ERROR_EXIT
            print_error(file, error, as_json)
            continue
        if as_rttm:
            for turn in turns:
                name = UNKNOWN if turn.speaker is None else speakers[turn.speaker]
                say(rttm_line(recordings[file], part.channel, turn.start, turn.end, name))
        elif as_json:
            _print_json(file, turns)
        elif turns:
            _print_table(file if len(files) > 1 else None, turns)
        if not turns:
            warn(f"{file} holds no speech.")
        if plot:
            draw(file, source, [(turn.start, turn.end, turn.speaker) for turn in turns], plot)
    return code


def _print_json(file: str, turns: Iterable[Turn]) -> None:
    for turn in turns:
        say_json(
            {
                "file": file,
                "start": turn.start,
                "end": turn.end,
                "status": "unknown" if turn.speaker is None else "identified",
                "speaker": turn.speaker,
                "score": cut_score(turn.score, 4),
            }
        )


def _print_table(title: str | None, turns: Iterable[Turn]) -> None:
    if title:
        say(f"{title}:")
    rows = (
        (who(turn.speaker), clock(turn.start), clock(turn.end), f"{cut_score(turn.score):.2f}")
        for turn in turns
    )
    say_table(("Speaker", "Start", "End", "Score"), rows)
