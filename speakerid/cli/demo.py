"""The ``demo`` command."""

import time

import click
import numpy as np

from speakerid import demo as voices
from speakerid.audio import Clip, read
from speakerid.cli.common import describe_verdict, say, say_table
from speakerid.cli.progress import stages
from speakerid.cli.turns import clock
from speakerid.recognition.recognizer import Recognizer
from speakerid.units import RATE


@click.command()
def demo() -> None:
    """Enrol two synthetic voices, then identify new clips, and follow a conversation.

    Nothing is downloaded or saved, and your own model is not touched.
    """
    team = Recognizer(features="mfcc")
    _enrol(team)
    _identify(team)
    _converse(team)
    say()
    say("Now with your own voices:")
    say("  speakerid enroll NAME --mic    (or: speakerid enroll NAME AUDIO...)")
    say("  speakerid listen               (or: speakerid identify AUDIO...)")
    say("  speakerid diarize AUDIO...     (meetings and interviews; nobody need be enrolled)")


def _enrol(team: Recognizer) -> None:
    say("Enrolling two synthetic voices.")
    corpus = {name: [Clip(str(voices.enrolment(name)))] for name in voices.MEMBERS}
    start = time.perf_counter()
    with stages("Reading") as progress:
        results = team.enroll_all(corpus, progress=progress)
    for result in results:
        say(f"  {result.speaker}: {result.speech_seconds:.1f} s of speech")
    if tuning := team.model.tuning:
        chosen = f"C = {tuning.C:.3g}, gamma = {tuning.gamma:.3g}"
        say(f"  Tuned ({chosen}) and trained in {time.perf_counter() - start:.1f} s.")


def _identify(team: Recognizer) -> None:
    say()
    say("New sentences of both, and of a stranger who never enrolled:")
    rows, right = [], 0
    for voice in (*voices.MEMBERS, voices.STRANGER):
        for clip in voices.clips(voice):
            verdict = team.identify(clip)
            rows.append((clip.name, describe_verdict(verdict)))
            right += verdict.speaker == (voice if voice in voices.MEMBERS else None)
    say_table(("Clip", "Verdict"), rows, left=2)
    say(f"{right} of {len(rows)} are right.")


def _converse(team: Recognizer) -> None:
    order = (*voices.MEMBERS, voices.STRANGER)
    said = [voices.clips(voice)[number] for number in range(2) for voice in order]
    say()
    say(f"A conversation, in which {', '.join(order)} take two turns each:")
    turns = team.diarize(np.concatenate([read(clip) for clip in said]), RATE)
    say_table(("Speaker", "Start", "End"), [(t.label, clock(t.start), clock(t.end)) for t in turns])
