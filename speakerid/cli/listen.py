"""The `listen` command."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BufferedIOBase
from itertools import chain, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import click

from speakerid import Decision, Recognizer, Verdict
from speakerid.audio.blocks import MAX_RATE, MIN_RATE, limit
from speakerid.audio.microphone import Microphone
from speakerid.audio.pipe import read_pipe
from speakerid.audio.wav import wav_writer
from speakerid.blas import serial_blas
from speakerid.cli import common
from speakerid.cli.common import console, say, say_json, warn
from speakerid.cli.turns import clock, who
from speakerid.cli.watch import watched
from speakerid.recognition.following import FollowedTeam
from speakerid.recognition.live import Team
from speakerid.recognition.records import cut_score, verdict_record
from speakerid.recognition.turns import PAUSE, Conversation
from speakerid.units import RATE, Floats


@click.command()
@common.device_option
@click.option("--seconds", type=common.POSITIVE, metavar="S", help="Stop after this much audio.")
@common.json_option
@click.option("--save", type=common.PATH, metavar="FILE", help="Keep the audio in a new WAV file.")
@click.option("--stdin", is_flag=True, help="Read raw 16-bit mono samples from standard input.")
@click.option(
    "--rate",
    type=click.IntRange(MIN_RATE, MAX_RATE),
    metavar="HZ",
    help=f"The sample rate of --stdin.  [default: {RATE}]",
)
@click.option(
    "--utterances",
    is_flag=True,
    help="With --stdin, print one verdict for each utterance in place of the decisions.",
)
@common.model_option
@common.encoder_option
def listen(
    device: str | None,
    seconds: float | None,
    as_json: bool,
    save: Path | None,
    stdin: bool,
    rate: int | None,
    utterances: bool,
    model: Path,
    encoder: str | None,
) -> None:
    """Tell who speaks at the microphone now, ten times a second, until Ctrl-C.

    Someone who is enrolled meanwhile is recognised at once. Nothing is recorded without --save.
    """
    _check_options(device, save, stdin, rate, utterances)
    recognizer = Recognizer.load(model, encoder=encoder)
    list(recognizer.stream([]))  # An empty team or a missing encoder shows before any recording.
    own = cast("Team", SimpleNamespace(front_end=recognizer.front_end, scorer=None))
    team = FollowedTeam(own, model, utterances=utterances)
    conversation = Conversation()
    # Ctrl-C is the usual way to finish, and a service manager's request to end is treated alike.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(serial_blas())  # Once, which saves setting the limit at every step.
        if stdin:
            source = "standard input"
            blocks = read_pipe(cast(BufferedIOBase, sys.stdin.buffer), rate or RATE)
        else:
            microphone = Microphone(device)
            source, blocks = microphone.device.name, stack.enter_context(watched(microphone))
        blocks = limit(blocks, seconds)
        if save:
            blocks = _saved(blocks, stack.enter_context(wav_writer(save)))
        if utterances:
            for verdict in _follow(team, blocks):
                if not isinstance(verdict, Decision):
                    _print_verdict(verdict, as_json)
            return
        stack.callback(_sum_up, conversation, warn if as_json else say)
        decisions = (one for one in _follow(team, blocks) if isinstance(one, Decision))
        if not as_json and sys.stdout.isatty() and not console().is_dumb_terminal:
            _draw(decisions, conversation, source)
            return
        if not stdin:
            warn(f"Listening to '{source}'. Ctrl-C stops.")
        (_print_json if as_json else _print_turns)(decisions, conversation)


def _check_options(
    device: str | None, save: Path | None, stdin: bool, rate: int | None, utterances: bool
) -> None:
    if stdin and device is not None:
        raise click.UsageError("--stdin takes the microphone's place: leave out --device.")
    if rate and not stdin:
        raise click.UsageError("--rate is for --stdin; a microphone runs at its own rate.")
    if utterances and not stdin:
        raise click.UsageError("--utterances is for --stdin; a microphone marks no utterances.")
    if stdin and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("--stdin needs a pipe or a file of raw samples as standard input.")
    if save and save.suffix.lower() != ".wav":
        raise click.UsageError("--save writes WAV: give a name that ends in .wav.")


def _saved(blocks: Iterable[Floats], write: Callable[[Floats], None]) -> Iterator[Floats]:
    for block in blocks:
        write(block)
        yield block


def _follow(team: FollowedTeam, blocks: Iterable[Floats]) -> Iterator[Verdict]:
    """Each decision, and each utterance's verdict. Trouble with the model is told as it begins."""
    failure, remaining = None, iter(blocks)
    for first in remaining:
        utterance: Iterable[Floats] = takewhile(len, chain([first], remaining))
        for decision in team.stream(utterance, RATE):
            if decision.message != failure:
                failure = decision.message
                warn(f"{failure} Until then nobody is named." if failure else "The model is back.")
            yield decision
        yield team.end()


def _print_verdict(verdict: Verdict, as_json: bool) -> None:
    if as_json:
        say_json(verdict_record(verdict))
    else:
        say(common.describe_verdict(verdict))


def _print_json(decisions: Iterable[Decision], conversation: Conversation) -> None:
    for decision in decisions:
        conversation.add(decision)
        say_json(verdict_record(decision, time=round(decision.time, 3)))


def _print_turns(decisions: Iterable[Decision], conversation: Conversation) -> None:
    """A line as each turn or silence begins."""
    silent, spoke = False, 0.0
    for decision in decisions:
        if conversation.add(decision):
            turn, silent = conversation.turns[-1], False
            say(f"{clock(turn.start):>9}  {who(turn.speaker)}  {cut_score(turn.score):.2f}")
        if decision.status != "no_speech":
            spoke = decision.time
        elif not silent and decision.time - spoke > PAUSE:
            silent = True
            say(f"{clock(spoke):>9}  (no speech)")


def _draw(decisions: Iterable[Decision], conversation: Conversation, source: str) -> None:
    from speakerid.cli import liveview

    screen = console()
    with liveview.redrawn(screen) as draw:
        for decision in decisions:
            conversation.add(decision)
            draw(partial(liveview.listening, screen, source, decision, conversation))


def _sum_up(conversation: Conversation, tell: Callable[[str], None]) -> None:
    tell("Talking time:" if conversation.seconds else "Nobody spoke.")
    for speaker, seconds in sorted(conversation.seconds.items(), key=lambda item: -item[1]):
        tell(f"{clock(seconds):>9}  {who(speaker)}")
