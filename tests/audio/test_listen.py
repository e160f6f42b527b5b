import io
import json
import os
import signal
import time
from itertools import groupby

import numpy as np
import pytest
import soxr
from rich.cells import cell_len
from rich.console import Console

from speakerid import Decision, Recognizer, demo
from speakerid.audio import read
from speakerid.cli import liveview
from speakerid.cli.turns import clock
from speakerid.recognition.turns import Conversation


def raw(samples):
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes()


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_pipe_gives_the_decisions_of_the_library_and_records_nothing(
    cli, model, voices, tmp_path
):
    samples = read(voices / "meeting.wav")[:192_000]
    before = set(tmp_path.rglob("*"))
    done = cli("listen", "--stdin", "--json", input=raw(samples))
    printed = records(done.stdout)
    expected = list(Recognizer.load(model).stream([samples], rate=16_000))
    assert [line["speaker"] for line in printed] == [decision.speaker for decision in expected]
    assert [line["time"] for line in printed] == [n / 10 for n in range(1, len(expected) + 1)]
    assert len(printed) == pytest.approx(len(samples) / 1600, abs=1)
    assert set(printed[-1]) >= {"status", "speaker", "score", "speech_seconds", "candidates"}
    assert "Talking time" in done.stderr
    assert set(tmp_path.rglob("*")) == before


def test_plain_lines_show_members_strangers_silence_and_talking_time(cli, model, voices):
    samples = np.concatenate([read(voices / "meeting.wav"), np.zeros(48_000)])
    out = cli("listen", "--stdin", "--rate", 44_100, input=raw(soxr.resample(samples, 160, 441)))
    turns, totals = out.stdout.split("Talking time:\n")
    names = [line.split()[1] for line in turns.splitlines()]
    assert [name for name, _ in groupby(n for n in names if n in ("ada", "ben"))] == [
        "ada",
        "ben",
        "ada",
    ]
    assert "(unknown)" in names
    assert turns.endswith("(no speech)\n")
    assert {line.split()[1] for line in totals.splitlines()} == {"ada", "ben", "(unknown)"}
    assert "\x1b" not in out.stdout


def test_save_keeps_exactly_the_seconds_that_were_heard_and_never_replaces_them(
    cli, model, voices, tmp_path
):
    samples = read(voices / "who.wav")
    arguments = ("listen", "--stdin", "--json", "--seconds", 1.5, "--save", "heard.wav")
    assert len(records(cli(*arguments, input=raw(samples)).stdout)) == 15
    assert "exists" in cli(*arguments, code=2).stderr
    np.testing.assert_array_equal(read(tmp_path / "heard.wav"), samples[:24_000])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_decisions_come_at_once_follow_the_model_and_end_cleanly(start, model, voices, stop):
    process = start("listen", "--stdin", "--json")
    stranger = read(voices / "stranger.wav")[:48_000]

    def names():
        heard = set()
        for step in stranger.reshape(-1, 1600):
            process.stdin.write(raw(step))
            process.stdin.flush()
            heard.add(json.loads(process.stdout.readline())["speaker"])
        return heard

    assert "cy" not in names()
    with Recognizer.editing(model) as team:
        team.enroll("cy", demo.enrolment(demo.STRANGER))
    assert "cy" in names()
    process.send_signal(stop)
    assert process.wait(30) == 0
    assert b"cy" in process.stderr.read()


def test_the_next_piped_wav_does_not_keep_the_last_name(cli, model, voices, write_wav, tmp_path):
    ada = write_wav(tmp_path / "cut.wav", read(voices / "who.wav")[:32_000]).read_bytes()
    stranger = (voices / "stranger.wav").read_bytes()
    both = records(cli("listen", "--stdin", "--json", input=ada + stranger).stdout)
    alone = records(cli("listen", "--stdin", "--json", input=stranger).stdout)
    assert both[19]["speaker"] == "ada"
    assert [line | {"time": round(line["time"] - 2, 1)} for line in both[20:]] == alone


def test_a_pause_in_the_pipe_ends_the_utterance(start, model, voices):
    process = start("listen", "--stdin", "--json")

    def say(name):
        process.stdin.write(raw(read(voices / name)[8000:40_000]))
        process.stdin.flush()
        return [json.loads(process.stdout.readline())["speaker"] for _ in range(20)]

    assert say("who.wav")[-1] == "ada"
    time.sleep(2.5)
    assert "ada" not in say("stranger.wav")


def test_each_utterance_gets_its_verdict_while_the_pipe_stays_open(start, model, voices):
    process, team = start("listen", "--stdin", "--json", "--utterances"), Recognizer.load(model)
    for file in (voices / "who.wav", voices / "stranger.wav"):
        process.stdin.write(file.read_bytes())
        process.stdin.flush()
        line, expected = json.loads(process.stdout.readline()), team.identify(file)
        assert (line["status"], line["speaker"]) == (expected.status, expected.speaker)
        assert line["score"] == pytest.approx(expected.score, abs=2e-4)
    assert process.communicate(timeout=30) == (b"", b"")


def test_listen_says_when_the_model_fails_and_when_it_is_back(start, model, voices):
    process, whole = start("listen", "--stdin", "--json"), model.read_bytes()
    names = []
    for contents in (whole, b"broken", whole):
        model.write_bytes(contents)
        process.stdin.write(raw(read(voices / "who.wav")[:32_000]))
        process.stdin.flush()
        names.append({json.loads(process.stdout.readline())["speaker"] for _ in range(20)} - {None})
    assert names == [{"ada"}, set(), {"ada"}]
    failed, back, *_ = process.communicate(timeout=30)[1].decode().splitlines()
    assert "damaged" in failed and "nobody is named" in failed and "back" in back


def test_a_reader_that_leaves_ends_listen_quietly(start, model, voices):
    with (voices / "ada.wav").open("rb") as file:
        process = start("listen", "--stdin", "--json", stdin=file)
    process.stdout.close()
    assert process.wait(30) == 141
    assert b"Error" not in process.stderr.read()


@pytest.mark.parametrize(
    "arguments",
    [
        "--rate 8000",
        "--utterances --json",
        "--stdin --device 1",
        "--stdin --rate 5",
        "--seconds nan",
        "--save a.mp3",
    ],
)
def test_options_that_make_no_sense_get_one_sentence(cli, arguments):
    (line,) = cli("listen", *arguments.split(), code=2).stderr.splitlines()
    assert arguments.split()[-2] in line


def test_a_terminal_gets_the_live_view_and_its_cursor_back(start, model, voices):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    with (voices / "who.wav").open("rb") as file:
        process = start("listen", "--stdin", stdin=file, stdout=theirs, env={"TERM": "xterm"})
    assert process.wait(30) == 0
    drawn = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert drawn.index("Level") < drawn.index("\x1b[?25h") < drawn.index("Talking time")


def conversation_of(script):
    """Each letter is a step: a name, ? for a stranger, or a space for silence."""
    conversation = Conversation()
    for step, letter in enumerate(script, 1):
        status = {" ": "no_speech", "?": "unknown"}.get(letter, "identified")
        speaker = letter if status == "identified" else None
        conversation.add(Decision(status, speaker, 0.9, time=step / 10))
    return conversation


def test_breaths_and_flickers_do_not_split_a_turn_but_pauses_do():
    conversation = conversation_of("??????aaaaa   aabaaa??bbbbb" + " " * 20 + "bbbb" + "?" * 15)
    assert [turn.speaker for turn in conversation.turns] == ["a", "b", "b", None]
    assert conversation.seconds == pytest.approx({"a": 1.4, "b": 0.9, None: 1.5})


def test_a_long_conversation_keeps_its_totals_and_only_its_last_turns():
    conversation = conversation_of("aaaaabbbbb" * 500)
    assert len(conversation.turns) < 20
    assert conversation.seconds == pytest.approx({"a": 250, "b": 250})


@pytest.mark.parametrize("width", [22, 34, 80])
@pytest.mark.parametrize("name", ["[red]x", "李雷" * 50])
def test_the_live_view_fits_the_terminal_and_shows_names_as_text(width, name):
    screen = Console(file=io.StringIO(), width=width, height=10)
    conversation = conversation_of("aaaabbbb" * 9)
    now = Decision("identified", name, 0.93, time=7.3, level=-float("inf"))
    screen.print(liveview.listening(screen, "Microphone " * 20, now, conversation))
    drawn = screen.file.getvalue()
    assert len(drawn.splitlines()) < 10
    assert max(map(cell_len, drawn.splitlines())) <= width
    assert name[: 6 if width > 22 else 1] in drawn
    assert "0.93" in drawn


def test_times_carry_over_into_minutes_and_hours():
    assert [clock(time) for time in (5.3, 59.97, 7265.3)] == ["0:05.3", "1:00.0", "2:01:05.3"]


def test_a_refused_pipe_gives_no_result_and_no_file(cli, model, tmp_path):
    opus = demo.clips("ada")[0].read_bytes()
    done = cli("listen", "--stdin", "--save", "heard.wav", input=opus, code=2)
    assert "encoded file" in done.stderr and done.stdout == ""
    assert not (tmp_path / "heard.wav").exists()
