"""The command line: the table of commands, and the way each of them starts and ends."""

import gc
import logging
import os
import signal
import sys
import threading
import warnings
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from speakerid.cli.common import ERROR_EXIT, describe_error, warn
from speakerid.errors import SpeakerIdError

COMMANDS = {
    "enroll": ("enroll:enroll", "Add a speaker, or more audio of one, and train."),
    "identify": ("identify:identify", "Tell who speaks in each file, or who speaks when."),
    "verify": ("identify:verify", "Tell whether a recording is of one speaker."),
    "diarize": ("diarize:diarize", "Find the voices in recordings of several people."),
    "label": ("label:label", "Put the speakers on a transcript."),
    "find": ("find:find", "List the files in which a person speaks."),
    "listen": ("listen:listen", "Tell who speaks at the microphone now."),
    "evaluate": ("evaluate:evaluate", "Score a labelled corpus."),
    "calibrate": ("calibrate:calibrate", 'Fit the "unknown" threshold to your own rooms.'),
    "train": ("train:train", "Tune and fit again from what the model stores."),
    "compare": ("compare:compare", "Run tuners and SVMs side by side."),
    "features": ("features:features", "Write MFCC frames or embeddings to a file."),
    "speakers": ("speakers:speakers", "List the enrolled speakers."),
    "remove": ("speakers:remove", "Delete a speaker from the model."),
    "rename": ("speakers:rename", "Give a speaker another name."),
    "devices": ("devices:devices", "List the microphones."),
    "export": ("export:export", "Write the SVMs in LIBSVM's format."),
    "serve": ("serve:serve", "Start the web page and the HTTP service."),
    "demo": ("demo:demo", "Enrol and identify three synthetic voices."),
}
"""Name: ("module:command" in this package, summary). A module loads only if its command runs."""

_LARGE_ALGEBRA = {"train", "compare"}
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_REUSED_BYTES = 16 << 20
_INTERRUPTED_EXIT = 130
_BROKEN_PIPE_EXIT = 141

_interrupted = threading.Event()


class _PlainLog(logging.Handler):
    """Says each thing once, however often a file is read."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            warn(message)


class _LazyCommand(click.Command):
    """Stands for a command in the help and in completion, and imports it when it is chosen."""

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        if self.name not in _LARGE_ALGEBRA:
            # Files and cells already run in parallel, and idle BLAS threads spin.
            for variable in _BLAS_THREADS:
                os.environ.setdefault(variable, "1")
        # Imports make many objects and no garbage, so the collector need never visit them.
        gc.disable()
        command: click.Command = resolve_name(f"{__name__}.{COMMANDS[str(self.name)][0]}")
        gc.freeze()
        gc.enable()
        return command.make_context(info_name, args, parent, **extra)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        # Caught here because Click would answer a closed pipe with 1, which is verify's "no".
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            ctx.exit(_BROKEN_PIPE_EXIT)


def _show_completion(ctx: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not ctx.resilient_parsing:
        from click.shell_completion import shell_complete

        ctx.exit(
            shell_complete(ctx.command, {}, "speakerid", "_SPEAKERID_COMPLETE", f"{shell}_source")
        )


@click.group(
    cls=_Commands,
    commands=[_LazyCommand(name, short_help=summary) for name, (_, summary) in COMMANDS.items()],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="speakerid", message="%(prog)s %(version)s")
@click.option(
    "--show-completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    callback=_show_completion,
    expose_value=False,
    help="Print the completion script for a shell.",
)
@click.pass_context
def program(ctx: click.Context) -> None:
    """Recognise speakers in files and at the microphone. To see it work, run: speakerid demo"""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


def _interrupt(*_: object) -> None:
    """A compiled module that is being imported turns the interrupt into some other error."""
    _interrupted.set()
    raise KeyboardInterrupt


def _run() -> int:
    try:
        return program.main(prog_name="speakerid", standalone_mode=False) or 0
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED_EXIT
    except click.UsageError as error:
        cause = " ".join(error.format_message().split()).rstrip(".")
        command = error.ctx.command_path if error.ctx else "speakerid"
        warn(f"Error: {cause} (see '{command} --help').")
    except (SpeakerIdError, OSError, MemoryError) as error:
        warn(f"Error: {describe_error(error)}")
    except Exception:
        if _interrupted.is_set():
            return _INTERRUPTED_EXIT
        raise
    return ERROR_EXIT


def main() -> NoReturn:
    """Run the command that the arguments name, and end the process with its exit code."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            # Windows would write files and pipes in a code page, which we do not read back.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", line_buffering=True)
    logging.getLogger("speakerid").addHandler(_PlainLog())
    warnings.showwarning = lambda message, *_, **__: warn(f"Warning: {message}")
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
    # clip's arrays are new pages from the system, which costs a third of a batch's time.
    bytes(_REUSED_BYTES)
    code = _run()
    try:
        sys.stdout.flush()
    except OSError:
        os._exit(code or ERROR_EXIT)  # A normal exit would try again, and print a second error.
    if code == _INTERRUPTED_EXIT:
        os._exit(code)  # A normal exit would wait for worker threads to finish their tasks.
    gc.freeze()  # Spares the last collection, which is slow once Numba is loaded.
    sys.exit(code)
