"""Speakers' names: any text is one, and it stays text in a terminal and in a path."""

import re
import unicodedata

from speakerid.errors import InputError

MAX_NAME_LENGTH = 256
"""Twice the length of the hashes by which Common Voice names its speakers."""

# Controls, line separators, marks that reverse the text after them, and undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What some file system forbids or drops, and the first letter of a Windows device's name.
_UNSAFE_IN_PATH = re.compile(
    r'[%<>:"/\\|?*]|^\.|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).', re.IGNORECASE
)
_MAX_FOLDER_BYTES = 200


def clean_name(raw: str) -> str:
    """The one spelling under which a name is stored: accents composed, outer spaces gone."""
    name = unicodedata.normalize("NFC", raw).strip()
    if not name:
        raise InputError("A speaker's name cannot be empty: give at least one character.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"The name '{printable(name[:20])}...' has {len(name)} characters: "
            f"use at most {MAX_NAME_LENGTH}."
        )
    if _UNPRINTABLE.search(name):
        raise InputError(
            f"The name '{printable(name)}' holds a control character: use printable text."
        )
    return name


def folder_name(name: str) -> str:
    """A single path component for a clean name, legal on every system and shared by no other."""
    folder = _UNSAFE_IN_PATH.sub(lambda match: f"%{ord(match[0]):02X}", name)
    encoded = folder.encode()
    if len(encoded) <= _MAX_FOLDER_BYTES:
        return folder
    import hashlib  # Loads OpenSSL, which is too slow for every start.

    head = encoded[: _MAX_FOLDER_BYTES // 2].decode(errors="ignore")
    return f"{head}%-{hashlib.sha256(encoded).hexdigest()[:32]}"


def spreadsheet_text(text: str) -> str:
    """The text as a CSV cell, with an apostrophe in front if a spreadsheet would run it."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would obey written as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
