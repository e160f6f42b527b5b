"""What holds for every command."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import click
import pytest

import speakerid
from speakerid.cli import COMMANDS
from speakerid.cli.common import check_output
from speakerid.errors import InputError
from speakerid.recognition.records import cut_score

HEAVY = {"sklearn", "scipy", "numba", "librosa", "matplotlib", "onnxruntime", "sounddevice", "rich"}


def imported(done):
    return set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))


def test_help_lists_every_command_without_loading_any(cli):
    done = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert "click" in imported(done)
    assert not imported(done) & {"numpy", *HEAVY}


@pytest.mark.parametrize("command", ["identify", "verify", "listen"])
def test_scoring_loads_no_heavy_library(cli, model, voices, command):
    clip = voices / "test" / "ada" / "2.wav"
    arguments = {"identify": [clip], "verify": ["ada", clip], "listen": ["--stdin"]}[command]
    samples = clip.read_bytes()[44:]
    done = cli(command, *arguments, "--json", input=samples, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert '"speaker": "ada"' in done.stdout
    assert "numpy" in imported(done)
    assert not imported(done) & HEAVY


def test_version_is_the_installed_one(cli):
    assert cli("--version").stdout.split() == ["speakerid", version("speakerid")]


def test_the_shell_can_complete_commands_and_options(cli):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return cli(env={"_SPEAKERID_COMPLETE": "bash_complete", **words}).stdout.split()

    assert "_SPEAKERID_COMPLETE=bash_complete" in cli("--show-completion", "bash").stdout
    assert complete("speakerid iden") == ["plain,identify"]
    assert complete("speakerid identify --clo") == ["plain,--closed-set"]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("enrol", "enroll" if hasattr(click.exceptions, "NoSuchCommand") else "--help"),
        ("enroll ada", "NAME AUDIO"),
        ("enroll Ada Lovelace --mic", "quotes"),
        ("enroll ada a.wav --corpus c", "--corpus"),
        ("enroll ada a.wav --seconds 3", "--mic"),
        ("enroll ada a.wav --start nan", "--start"),
        ("enroll ada a.wav --start 5 --end 2", "end after"),
        ("enroll ada a.wav --tuner best", "coarse-fine"),
        ("enroll ada a.wav --coding moc", "lssvm"),
        ("identify", "AUDIO"),
        ("identify a.wav", "speakerid enroll"),
        ("verify ada a.wav", "speakerid enroll"),
        ("verify ada .", "one file"),
        ("evaluate .", "--folds"),
        ("train", "speakerid enroll"),
        ("remove ada", "speakerid enroll"),
        ("features a.wav --output a.xlsx", ".csv"),
    ],
)
def test_a_mistake_gets_one_line_with_the_cure(cli, tmp_path, line, hint):
    done = cli(*line.split(), code=2)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1
    assert hint in done.stderr
    assert not list(tmp_path.rglob("*.safetensors"))


def test_the_option_beats_the_variable_which_beats_the_default(cli, demo_model):
    assert "ada" in cli("speakers", env={"SPEAKERID_MODEL": str(demo_model)}).stdout
    assert "ada" in cli("speakers", "--model", demo_model, env={"SPEAKERID_MODEL": "no"}).stdout


@pytest.mark.parametrize("line", ["speakers", "verify ada who.wav", "identify test --json"])
def test_a_closed_pipe_ends_a_command_quietly(demo_model, voices, line):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "speakerid", *line.split(), "--model", demo_model]
    done = subprocess.run(command, cwd=voices, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_long_work_draws_a_bar_in_a_terminal_and_in_colour_only_if_allowed(
    voices, demo_model, no_color
):
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "speakerid", "identify", "--model", demo_model]
    with subprocess.Popen(
        command + ["meeting.wav"] * 10_000,
        cwd=voices,
        env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"},
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        drawn = b""
        while b"of 10,000" not in drawn:
            drawn += os.read(screen, 4096)
        process.kill()
    os.close(screen)
    assert bool(re.search(rb"\x1b\[[39]\dm", drawn)) == (not no_color)


def test_a_refused_score_is_never_shown_as_a_half():
    assert [cut_score(score) for score in (0.4999, 0.5, 0.494)] == [0.49, 0.5, 0.49]


def test_the_demo_is_right_and_writes_nothing(cli, tmp_path):
    done = cli("demo")
    assert "synthetic" in done.stdout
    assert "12 of 12 are right" in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_names_every_option(name):
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    words = set(re.findall(r"--[\w-]+", " ".join(page.read_text("utf-8") for page in pages)))
    command = resolve_name(f"speakerid.cli.{COMMANDS[name][0]}")
    options = [param.opts for param in command.params if param.param_type_name == "option"]
    assert [spellings for spellings in options if not words & set(spellings)] == []


def test_redirected_output_is_utf8_whatever_the_locale(cli, model):
    cli("rename", "ada", "Zoë李")
    assert "Zoë李" in cli("speakers", env={"PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.parametrize("module", ["click", "numpy", "av"])
def test_ctrl_c_during_an_import_ends_quietly(demo_model, voices, module):
    code = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)

class Interrupter:
    def find_spec(name, *_):
        try:
            name == {module!r} and signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if name == "click":
                raise
            raise ImportError("initialization failed") from None  # As compiled modules do.

sys.meta_path.insert(0, Interrupter)
runpy.run_module("speakerid", run_name="__main__")
"""
    command = [sys.executable, "-c", code, "identify", voices / "who.wav", "--model", demo_model]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


def test_the_package_lists_what_it_offers():
    assert "Recognizer" in dir(speakerid)


def test_no_output_replaces_audio_or_a_model_whatever_its_name(voices, demo_model, tmp_path):
    output = tmp_path / "out.txt"
    sphere = b"NIST_1A\n   1024\n".ljust(1024) + bytes(99)
    for kept in ((voices / "who.wav").read_bytes(), demo_model.read_bytes(), sphere, b"\xff" * 99):
        output.write_bytes(kept)
        with pytest.raises(InputError, match="destroy"):
            check_output(output)
    for ours in (b"", "Zoë 0.5\n".encode() * 9999, b"\x89PNG\r\n\0", b"\x93NUMPY\1\0"):
        output.write_bytes(ours)
        check_output(output)
