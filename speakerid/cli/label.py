"""The ``label`` command."""

from collections import Counter
from pathlib import Path

import click

from speakerid.audio import is_audio_name
from speakerid.cli import common, timeline
from speakerid.cli.common import warn
from speakerid.diarization.transcripts import (
    decode_transcript,
    label_transcript,
    mark_speakers,
    speaker_lookup,
)
from speakerid.errors import InputError
from speakerid.files import replacing

MAX_TRANSCRIPT_BYTES = 2**27
"""Ten times what ten hours take with a time for every word."""

_ENDINGS = {".srt", ".vtt", ".json"}


@click.command()
@click.argument("audio", type=click.Path(readable=False, dir_okay=False))
@click.argument("transcript", type=common.PATH)
@click.option(
    "--output", type=common.PATH, metavar="FILE", help="Write this file, in place of printing."
)
@timeline.voice_options
@common.part_options
def label(
    audio: str,
    transcript: Path,
    output: Path | None,
    voices: timeline.VoiceFinder,
    part: common.Part,
) -> None:
    """Put the speakers of AUDIO on its TRANSCRIPT: SRT, WebVTT, or the JSON of Whisper(X).

    The format, the text and the times stay as they are. No model is needed: whoever is not
    enrolled is Speaker 1, Speaker 2 and so on.
    """
    if output:
        common.check_output(output, audio, transcript)
        if len({output.suffix.lower(), transcript.suffix.lower()} & _ENDINGS) > 1:
            raise InputError(f"The format stays as it is: end --output in {transcript.suffix}.")
    text = _read(transcript)
    found = voices.diarize({audio: part.of(audio)})
    if found.failed:
        raise found.failed[0][1]
    who, given = speaker_lookup(found), Counter[str | None]()

    def counting(start: float, end: float) -> str | None:
        given[speaker := who(start, end)] += 1
        return speaker

    marked = mark_speakers(text, counting).encode()
    missed = given.pop(None, 0)
    if not given:
        raise InputError(
            f"Nobody speaks in {audio} at the times of {transcript}: give that recording's own."
        )
    if output:
        with replacing(output) as file:
            file.write(marked)
        warn(f"Wrote {output}, with {', '.join(str(name) for name, _ in given.most_common())}.")
    else:
        click.echo(marked, nl=False)
    if missed:
        total = missed + given.total()
        warn(f"{missed:,} of {total:,} timed texts lie where nobody speaks, and got no speaker.")


def _read(transcript: Path) -> str:
    """The text, which is checked before the audio's long work begins."""
    if is_audio_name(transcript.name):
        raise InputError(f"{transcript} is audio: give the audio first, and then its transcript.")
    with transcript.open("rb") as file:
        data = file.read(MAX_TRANSCRIPT_BYTES + 1)
    if len(data) > MAX_TRANSCRIPT_BYTES:
        limit = MAX_TRANSCRIPT_BYTES >> 20
        raise InputError(f"{transcript} is over the limit of {limit} MiB: label it in parts.")
    label_transcript(text := decode_transcript(data), [])
    return text
