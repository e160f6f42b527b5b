"""Speakers on a transcript in SRT, WebVTT or Whisper's JSON. All else stays as it was."""

import html
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

from speakerid.diarization.turns import LabelledTurn
from speakerid.errors import InputError

Lookup = Callable[[float, float], str | None]
"""The label of whoever speaks from one time to another."""

MAX_GAP = 2.0
"""Seconds from the nearest turn within which words in a pause are given to it."""

_TIME = r"(?:\d{1,6}:)?\d{1,2}:\d{1,2}(?:[.,]\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?!\S)")
_MEANT_AS_TIMING = re.compile(r"\s*-?\d+:\d+[\d:.,\s]*[-\u2013\u2014]+\s*>")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

_SRT_PREFIX = re.compile(r"(\s*(?:\{\\[^}]*\})*)(?:\[[^\]]*\]: )?")
# SRT has no escapes, so what a player would take for markup becomes its full-width twin.
_SRT_INERT = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>{}[]\\"}
_VTT_TAG = re.compile(r"(<[^<>]*>)")
_VTT_VOICE = re.compile(r"<v(\.[^\s<>]*)?(?:\s[^<>]*)?>")
_VTT_TIME = re.compile(rf"<({_TIME})>")


def decode_transcript(data: bytes) -> str:
    """A transcript file's text. A byte order mark stays, so that it is written back."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise InputError("The transcript is not UTF-8 text: save it as UTF-8.") from error


def label_transcript(text: str, turns: Iterable[LabelledTurn]) -> str:
    """The transcript with the speakers of one recording's turns. Its content tells its format."""
    return mark_speakers(text, speaker_lookup(turns))


def speaker_lookup(turns: Iterable[LabelledTurn]) -> Lookup:
    """Finds who speaks longest in a span; failing that, who speaks nearest, within ``MAX_GAP``."""
    ordered = sorted(turns, key=lambda turn: turn.start)
    starts = [turn.start for turn in ordered]
    ends = list(accumulate((turn.end for turn in ordered), max))

    def who(start: float, end: float) -> str | None:
        near = ordered[bisect_left(ends, start - MAX_GAP) : bisect_right(starts, end + MAX_GAP)]
        overlaps = [(min(end, turn.end) - max(start, turn.start), turn.label) for turn in near]
        if not overlaps:
            return None
        seconds: dict[str, float] = defaultdict(float)
        for overlap, label in overlaps:
            seconds[label] += max(overlap, 0)
        return max(seconds, key=seconds.__getitem__) if any(seconds.values()) else max(overlaps)[1]

    return who


def mark_speakers(text: str, who: Lookup) -> str:
    """The transcript with a speaker on each cue, segment and timed word for which there is one."""
    body = text.removeprefix("\ufeff")
    if re.match(r'\s*(\{\s*"|\[\s*\{)', body):
        marked = _mark_json(body, who)
    else:
        mark = _mark_vtt if body.lstrip().startswith("WEBVTT") else _mark_srt
        marked = "".join(mark(_LINE.findall(body), who))
    return text[: len(text) - len(body)] + marked


def _cues(lines: list[str]) -> Iterator[tuple[float, float, range]]:
    """Each cue's times, and the numbers of the lines from its timing line to the next one."""
    timings = {}
    for number, line in enumerate(lines):
        if found := _TIMING.match(line):
            timings[number] = _seconds(found[1]), _seconds(found[2])
        if timings[number][0] > timings[number][1] if found else _MEANT_AS_TIMING.match(line):
            raise InputError(
                f"Line {number + 1} of the transcript, {line.strip()[:60]!r}, is no span of time: "
                "write a start and a later end, as in 00:01:05,000 --> 00:01:07,500."
            )
    if not timings:
        raise _untimed()
    for number, following in pairwise([*timings, len(lines)]):
        yield *timings[number], range(number + 1, following)


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _untimed() -> InputError:
    return InputError(
        "The transcript holds no text with times: give SRT, WebVTT, or the JSON of Whisper with "
        "its times as numbers and nothing around it."
    )


def _mark_srt(lines: list[str], who: Lookup) -> list[str]:
    for start, end, below in _cues(lines):
        filled = [number for number in below if lines[number].strip()]
        if filled and below.stop < len(lines) and lines[filled[-1]].strip().isdecimal():
            filled.pop()  # The next cue's number.
        if filled and (label := who(start, end)):
            line = lines[filled[0]]
            if old := _SRT_PREFIX.match(line):
                lines[filled[0]] = f"{old[1]}[{label.translate(_SRT_INERT)}]: {line[old.end() :]}"
    return lines


def _mark_vtt(lines: list[str], who: Lookup) -> list[str]:
    for start, end, below in _cues(lines):
        stop = next((number for number in below if not lines[number].strip("\r\n")), below.stop)
        payload = "".join(lines[below.start : stop])
        if payload.strip():
            text = payload.rstrip("\r\n")
            marked = _voice_spans(text, start, end, who) + payload[len(text) :]
            lines[below.start : stop] = [marked] + [""] * (stop - below.start - 1)
    return lines


def _voice_spans(text: str, start: float, end: float, who: Lookup) -> str:
    """A cue's text in a voice span, or in several if its words have times and speakers differ."""
    old = _VTT_VOICE.findall(text)
    if len(old) > 1 and not _VTT_TIME.search(text):
        return text  # It tells speakers apart, and has no times by which we could.
    times, pieces, depth = [start], [""], 0
    for token in _VTT_TAG.split(_VTT_VOICE.sub("", text).replace("</v>", "")):
        if stamp := _VTT_TIME.fullmatch(token):
            if depth <= 0:  # Spans must nest.
                times.append(_seconds(stamp[1]))
                pieces.append("")
        elif _VTT_TAG.fullmatch(token):
            depth += -1 if token.startswith("</") else 1
        pieces[-1] += token
    spans: list[list[str]] = []
    before = ""
    for piece, span in zip(pieces, pairwise([*times, end]), strict=True):
        label = who(*span) if _VTT_TAG.sub("", piece).strip() else None
        if label and not (spans and spans[-1][0] == label):
            spans.append([label, "" if spans else before])
        if spans:
            spans[-1][1] += piece
        else:
            before += piece
    classes, close = old[0] if old else "", "</v>" if len(spans) > 1 or "</v>" in text else ""
    marked = (f"<v{classes} {html.escape(name, False)}>{words}{close}" for name, words in spans)
    return "".join(marked) or text


def _mark_json(text: str, who: Lookup) -> str:
    timed = 0

    def mark(entry: dict[str, Any]) -> dict[str, Any]:
        nonlocal timed
        match entry:
            case {"start": int() | float() as start, "end": int() | float() as end}:
                pass
            case {"timestamp": [int() | float() as start, int() | float() as end]}:  # Transformers
                pass
            case {"offsets": {"from": int(first), "to": int(last)}}:  # whisper.cpp
                start, end = first / 1000, last / 1000
            case _:
                return entry
        if ("text" in entry or "word" in entry) and start <= end:
            timed += 1
            if label := who(start, end):
                entry["speaker"] = label
        return entry

    try:
        document = json.loads(text, object_hook=mark)
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"The transcript is not valid JSON ({error}): save it again.") from error
    if not timed:
        raise _untimed()
    indented = re.match(r"\s*[{\[](\r?\n)([ \t]*)", text)
    newline, indent = indented.groups() if indented else ("\n", None)
    marked = json.dumps(document, ensure_ascii="\\u" in text and text.isascii(), indent=indent)
    # Half of a surrogate pair can stand in JSON only as the escape that it came as.
    marked = marked.encode(errors="backslashreplace").decode()
    return marked.replace("\n", newline) + text[len(text.rstrip()) :]
