"""What the text formats share: lines, names, times and paths as people write them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speakerid.audio import Clip
from speakerid.audio.notation import parse_channel, parse_time
from speakerid.errors import InputError
from speakerid.names import clean_name

MAX_ROWS = 5_000_000
MAX_BYTES = 2_000_000_000
MAX_LINE = 100_000
HEADER_WITHIN = 50
"""Lines at the top, such as a title, among which the header is sought."""

_COMMENT = re.compile(r";;|#+(\s|$)")


@dataclass(frozen=True, slots=True)
class Place:
    """A line of a file. It reads that line's values, so that every refusal can point at it."""

    path: Path
    line: int

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def name(self, text: str) -> str:
        try:
            return clean_name(text.replace("\N{NO-BREAK SPACE}", " "))
        except InputError as error:
            raise self.error(str(error)) from error

    def seconds(self, text: str) -> float:
        """A time written as 75.5, 75,5, 1:15.5 or 0:01:15.5."""
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"'{text}' can be read two ways: write seconds with a decimal point.")
        with suppress(ValueError):
            if 0 <= (seconds := parse_time(text.replace(",", "."))) < 1e12:
                return seconds
        raise self.error(f"'{text[:40]}' is not a time: write seconds, such as 12.5.")

    def channel(self, text: str) -> int:
        """A channel written as 0, 1, left, right, A or B."""
        try:
            return parse_channel(text)
        except ValueError as error:
            raise self.error(
                f"'{text[:40]}' is not a channel: write 0 or left, 1 or right, and so on."
            ) from error

    def clip(
        self,
        path: str,
        start: float | None,
        end: float | None,
        channel: int | None = None,
        track: int | None = None,
    ) -> Clip:
        if end is not None and end <= (start or 0):
            raise self.error(f"the end, {end:g} s, is not after the start: correct the times.")
        return Clip(path, start, end, channel, track)


def read_lines(path: Path, longest: int = MAX_LINE) -> Iterator[str]:
    """The lines of a UTF-8 file, each with its line end."""
    not_text = f"{path} is not UTF-8 text: save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
    try:
        _check_size(path)
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if "\0" in line:
                    raise InputError(not_text)
                if len(line) > longest:
                    raise Place(path, number).error(
                        f"it has over {longest:,} characters: put one record on each line."
                    )
                yield line
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the path.") from error


def read_records(path: Path, longest: int = MAX_LINE) -> Iterator[tuple[Place, str]]:
    """The stripped lines that are neither empty nor comments."""
    for number, line in enumerate(read_lines(path, longest), 1):
        if (text := line.strip()) and not _COMMENT.match(text):
            yield Place(path, number), text


def locate(name: str, folders: Sequence[Path]) -> str:
    """A listed file, in the first of these folders that has it, or else in the first of all."""
    # Strings, since Path objects take most of the time of reading a million rows.
    name = name.replace("\\", "/")
    places = [os.path.normpath(os.path.join(folder, name)) for folder in folders]  # noqa: PTH118
    return next(filter(os.path.isfile, places), places[0])


def _check_size(path: Path) -> None:
    """Count before parsing, so that a refusal is quick."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES / 1e9:g} GB: split it into parts.")
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file: save the list to one and name that.")
    rows = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            rows += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if rows > MAX_ROWS:
                raise InputError(f"{path} has over {MAX_ROWS:,} rows: split it into parts.")
