"""What commands share: options, the two output streams, tables and the form of a verdict."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from speakerid.errors import InputError
from speakerid.names import folder_name, printable

if TYPE_CHECKING:
    from rich.console import Console

    from speakerid import Verdict
    from speakerid.audio import Clip, MemoryClip

ERROR_EXIT = 2
DEFAULT_MODEL = Path("models", "speakers.safetensors")

_OWN_FORMATS = (b"\x93NUMPY", b"\x89PNG", b"%PDF")
_Command = TypeVar("_Command", bound=Callable[..., Any])


class Number(click.FloatRange):
    """A range that also refuses "nan" and "inf"."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class _Notation(click.ParamType):  # type: ignore[type-arg]  # Not generic in Click 8.1.
    """A value that the function ``parse_<name>`` of ``audio.notation`` reads."""

    def __init__(self, name: str, examples: str) -> None:
        self.name, self.examples = name, examples

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from speakerid.audio import notation

        with suppress(ValueError):
            if 0 <= (number := getattr(notation, f"parse_{self.name}")(str(value))) < math.inf:
                return number
        self.fail(f"{value!r} is not a {self.name}: write {self.examples}.", param, ctx)


TIME = _Notation("time", "seconds such as 75.5, or 1:15.5, or 0:01:15.5")
CHANNEL = _Notation("channel", "a number from 0 up, left or right")
PATH = click.Path(path_type=Path, readable=False)
POSITIVE = Number(min=0, min_open=True)


def find_files(paths: Iterable[str]) -> list[str]:
    """The audio at or below each path. A folder without any stays, to be reported in its place."""
    from speakerid.audio import find_audio

    return [file for path in paths for file in find_audio(path) or [path]]


@dataclass(frozen=True)
class Part:
    """Which part of each file to read: what --start, --end, --channel and --track chose."""

    start: float | None = None
    end: float | None = None
    channel: int | None = None
    track: int | None = None

    def __bool__(self) -> bool:
        return bool(self.chosen)

    @property
    def chosen(self) -> dict[str, float]:
        """The options that were given."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def of(self, file: str) -> Clip | MemoryClip:
        """That part of a file, or of the file on standard input if the name is "-"."""
        from speakerid.audio import Clip, MemoryClip

        if file != "-":
            return Clip(file, **vars(self))
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("'-' stands for standard input: pipe an audio file in, or name one.")
        return MemoryClip(sys.stdin.buffer.read(), Clip("standard input", **vars(self)))


def part_options(command: _Command) -> _Command:
    """Add --start, --end, --channel and --track, which reach the command as ``part: Part``."""

    @click.option("--start", type=TIME, help="Read from this time: 75.5 or 1:15.5.")
    @click.option("--end", type=TIME, help="Read up to this time.")
    @click.option("--channel", type=CHANNEL, help="Read one channel: 0 (left), 1 (right), ...")
    @click.option(
        "--track", type=click.IntRange(min=0), metavar="N", help="Read this sound track, from 0."
    )
    @wraps(command)
    def with_part(*arguments: Any, **options: Any) -> Any:
        part = Part(**{name: options.pop(name) for name in vars(Part())})
        return command(*arguments, part=part, **options)

    return cast(_Command, with_part)


audio_argument = click.argument(
    "files",
    metavar="AUDIO...",
    nargs=-1,
    required=True,
    type=click.Path(readable=False),
    callback=lambda ctx, _, paths: paths if ctx.resilient_parsing else find_files(paths),
)
model_option = click.option(
    "--model",
    type=PATH,
    default=DEFAULT_MODEL,
    envvar="SPEAKERID_MODEL",
    show_default=True,
    show_envvar=True,
    help="The model file.",
)
encoder_option = click.option(
    "--encoder",
    metavar="FILE",
    help="The neural encoder, a file or hf://OWNER/REPO/FILE; needed again only if it has moved.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
device_option = click.option(
    "--device", metavar="D", help="The microphone: its number or part of its name in 'devices'."
)
pattern_option = click.option(
    "--pattern",
    help="Where the speaker stands in each file's name, as in '{digit}_{speaker}_*.wav'.",
)


def say(line: str = "") -> None:
    """Print one line of the result, as plain text."""
    print(printable(line), flush=True)


def say_json(record: Mapping[str, object]) -> None:
    """Print one object on one line, in ASCII so that it survives any pipe."""
    print(json.dumps(record), flush=True)


def warn(line: str) -> None:
    """Print one line that is not part of the result."""
    print(printable(line), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 file", "2 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_error(error: BaseException) -> str:
    """One sentence for one of our errors, or for the system's refusal."""
    if isinstance(error, MemoryError):
        return "The machine ran out of memory: close other programs or give less input."
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{place}: check the path, its permissions and the free space."
    return str(error)


def console(*, stderr: bool = False) -> Console:
    """A Rich console that reads no markup in text. Rich is slow to import: ask only to draw."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    width = 10_000 if piped else None
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    """Print a table whose first ``left`` columns are text and the others figures."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        justify: Any = "left" if index < left else "right"
        table.add_column(printable(title), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    screen = console()
    with screen.capture() as drawn:  # Rich itself would answer a closed pipe with exit 1.
        screen.print(table)
    for line in drawn.get().splitlines():
        print(line.rstrip(), flush=True)


def describe_verdict(verdict: Verdict) -> str:
    """A verdict in a few words."""
    from speakerid.recognition.records import cut_score

    if not verdict.candidates:
        return "no speech" if verdict.status == "no_speech" else "too little speech to tell"
    score = f"{cut_score(verdict.score):.2f}"
    if verdict.speaker is None:
        return f"unknown (nearest: {verdict.candidates[0].speaker}, {score})"
    return f"{verdict.speaker} ({score})"


def recordings_folder(name: str) -> Path:
    """Where a speaker's microphone recordings are kept."""
    return Path("recordings", folder_name(name))


def check_output(output: Path, *inputs: str | Path) -> None:
    """Refuse an output file that is one of the inputs, or that may be audio or a model.

    Audio without a header and damaged models cannot be told by their contents. So an output
    replaces only the kinds of file that we write: text, NumPy arrays and pictures.
    """
    from speakerid.audio.folders import is_audio_name, is_text

    if not (output.is_file() and output.stat().st_size):
        return
    with output.open("rb") as file:
        is_ours = file.read(8).startswith(_OWN_FORMATS) or is_text(output)
    is_input = any(Path(source).exists() and output.samefile(source) for source in inputs)
    if is_input or not is_ours or is_audio_name(output.name) or output.suffix == ".safetensors":
        raise InputError(
            f"Writing {output} would destroy an input, or what may be audio or a model: "
            "choose another name."
        )
