import json

import pytest

from speakerid.diarization.transcripts import decode_transcript, label_transcript
from speakerid.diarization.turns import LabelledTurn
from speakerid.errors import InputError


def turns(*spans):
    return [LabelledTurn(start, end, None, 0.0, label) for start, end, label in spans]


TURNS = turns((0, 4, "Ada"), (4.2, 9, "Speaker 1"), (3600, 3610, "Zoë"))
SRT = """\
1
00:00:00,500 --> 00:00:04,500
{0}Good morning,
<i>all</i> of you.

2
00:00:04,500 --> 00:00:08,000 X1:40 X2:600 Y1:20 Y2:50
{{\\an8}}{1}1984

3
00:00:09,500 --> 00:00:10,000

4
00:00:30,000 --> 00:00:35,000
[music]

5
01:00:01,000 --> 01:00:02,000
{2}a --> b
"""
VTT = """\
WEBVTT - a title

NOTE 00:01.000 is no cue

STYLE
::cue {{ color: red }}

first
00:00.500 --> 00:03.000 align:start
{0}Good morning,
all of you.

01:00:01.000 --> 01:00:02.000
{1}<b>Bye</b>"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_subtitles_gain_their_speakers_and_nothing_else(newline, mark):
    for form, names in [
        (SRT, ("[Ada]: ", "[Speaker 1]: ", "[Zoë]: ")),
        (VTT, ("<v Ada>", "<v Zoë>")),
    ]:
        plain, named = (
            mark + form.format(*marks).replace("\n", newline) for marks in (["", "", ""], names)
        )
        assert label_transcript(decode_transcript(plain.encode()), TURNS) == named


def test_labelling_again_replaces_the_speakers():
    later = turns((0, 4000, "Ben"))
    for text in (SRT.format("", "", ""), VTT.format("", "")):
        assert label_transcript(label_transcript(text, TURNS), later) == label_transcript(
            text, later
        )


def test_timed_words_in_webvtt_get_their_own_voice_spans():
    head = "WEBVTT\n\n00:03.000 --> 00:06.000\n"
    cue = "<v.loud x>Well<00:03.500><c> now?</c><00:04.300><c> Yes</c><00:05.000> please"
    assert label_transcript(head + cue, TURNS) == head + (
        "<v.loud Ada>Well<00:03.500><c> now?</c></v>"
        "<v.loud Speaker 1><00:04.300><c> Yes</c><00:05.000> please</v>"
    )


def test_a_cue_that_tells_its_speakers_apart_without_times_is_kept():
    text = "WEBVTT\n\n00:03.000 --> 00:06.000\n<v A>Now?</v>\n<v B>Yes.</v>\n"
    assert label_transcript(text, TURNS) == text


def test_names_stay_text():
    odd = turns((0, 9, r"<i>{\an8}&amp; --> \1]"))
    marked = label_transcript(VTT.format("", ""), odd)
    assert r"<v &lt;i&gt;{\an8}&amp;amp; --&gt; \1]>Good" in marked
    line = label_transcript(SRT.format("", "", ""), odd).splitlines()[2]
    assert line.endswith("]: Good morning,")
    assert not set(line[1 : line.index("]")]) & set("<>{}\\")


@pytest.mark.parametrize("style", [{}, {"indent": 2, "ensure_ascii": False}])
def test_whispers_segments_and_timed_words_each_get_a_speaker(style):
    def document(*labels):
        one, other, most = ({"speaker": label} if label else {} for label in labels)
        words = [
            {"word": " Été?", "start": 3, "end": 3.9, "score": 0.5, **one},
            {"word": " 1984"},
            {"word": " Oui.", "start": 4.15, "end": 4.15, **other},
        ]
        segment = {"id": 0, "start": 3, "end": 8.0, "text": " Été? Oui.", "words": words, **most}
        return json.dumps({"segments": [segment], "word_segments": words}, **style) + "\n"

    named = document("Ada", "Speaker 1", "Speaker 1")
    assert label_transcript(document(None, None, None), TURNS) == named
    assert label_transcript(document("SPEAKER_00", "SPEAKER_00", "SPEAKER_01"), TURNS) == named


@pytest.mark.parametrize(
    "times", [{"offsets": {"from": 5000, "to": 6000}}, {"timestamp": [5, 6.0]}]
)
def test_whisper_cpp_and_transformers_have_their_own_times(times):
    text = json.dumps({"chunks": [{**times, "text": "Hi"}]})
    assert json.loads(label_transcript(text, TURNS))["chunks"][0]["speaker"] == "Speaker 1"


def test_a_long_turn_is_found_under_shorter_ones_that_overlap_it():
    overlapping = turns((0, 100, "long"), (1, 2, "short"), (50, 51, "short"))
    text = '[{"start": 50.5, "end": 60, "text": ""}]'
    assert json.loads(label_transcript(text, overlapping))[0]["speaker"] == "long"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Good morning.\n", "no text with times"),
        (b'{"text": "Good morning."}', "no text with times"),
        (b'{"segments": [', "not valid JSON"),
        (b'[{"a": ' * 100_000, "not valid JSON"),
        (b"1\n00:00:01,000 -> 00:00:02,000\nHi\n", "Line 2"),
        (b"1\n00:00:03,000 --> 00:00:02,000\nHi\n", "Line 2"),
        ("1\n00:00:01,000 --> 00:00:02,000\nÉté\n".encode("cp1252"), "save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_no_transcript_is_refused_with_the_cause(data, message):
    with pytest.raises(InputError, match=message):
        label_transcript(decode_transcript(data), TURNS)
