"""Manifests, Kaldi folders, RTTM and trial lists."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid.audio import Clip
from speakerid.errors import InputError
from speakerid.evaluation.corpora import read_corpus, text
from speakerid.evaluation.corpora.rttm import read_rttm
from speakerid.evaluation.corpora.trials import Trial, audio_finder, read_trials


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def rows(corpus, root):
    return [
        (Path(e.clip.path).relative_to(root).as_posix(), e.speaker, e.clip.start, e.clip.end)
        for e in read_corpus(corpus)
    ]


MANIFESTS = {
    "clean": "path,speaker,start,end\nx/a.wav,007,1.5,75\nx/b.wav,NA,,\n",
    "tabs": "Speaker ID\tFile Name\tStart (s)\tEnd (s)\n007\tx/a.wav\t1.5\t75\nNA\tx/b.wav\n",
    "Excel": "\ufeffsep=;\r\nPATH;SPEAKER;START;END\r\nx\\a.wav;007;1,500;75\r\nx\\b.wav;NA;;\r\n",
    "title": "My clips,,\n\n,path,speaker,start,end\n,x/a.wav,007,1.5,1:15\n,,,\n,x/b.wav, NA ,,\n",
    "durations": 'file,label,offset,duration\n"x/a.wav","007","1,5",73.5\nx/b.wav,NA,,3\n',
    "NeMo": '{"audio_filepath": "x/a.wav", "offset": 1.5, "duration": 73.5, "label": "007"}\n\n'
    '{"audio_filepath": "x/b.wav", "duration": null, "label": "NA", "text": "-"}\n',
    "joined": "path,speaker,start,end\nx/a.wav,007,1.5,75\npath,speaker,start,end\nx/b.wav,NA\n",
}


@pytest.mark.parametrize("content", MANIFESTS.values(), ids=MANIFESTS)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, content):
    found = rows(write(tmp_path, {"m.csv": content}), tmp_path)
    assert found == [("x/a.wav", "007", 1.5, 75), ("x/b.wav", "NA", None, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.wav,ada\n", "no header"),
        ('{"wav": "a.wav", "spk": "a"}\n{"wav": "b.wav",\n', "line 2: it is not JSON"),
        ('{"wav": "a.wav"}', "lacks a 'path' or a 'speaker'"),
        ('{"audio_filepath": "a.wav", "label": "infer"}', "RTTM"),
        ("path,speaker,channel\na.wav,a,both\n", "not a channel"),
        ("path,speaker\n", "labels no audio"),
        ("path,speaker\na.wav,\n", "line 2: the speaker is empty"),
        ("path,speaker\na.wav,Lovelace, Ada\n", "line 2: it has more cells"),
        ('path,speaker\na.wav,"ada\nb.wav,ben\n', "line 2: a quotation mark"),
        ("path,speaker,speaker\na.wav,a,b\n", "two columns"),
        ("path,speaker,start_ms\na.wav,a,1500\n", "not in seconds"),
        ('path,speaker,end\na.wav,a,"1,500"\n', "two ways"),
        ("path,speaker,end\na.wav,a,nan\n", "not a time"),
        ("path,speaker,start,end\na.wav,a,3,2\n", "not after the start"),
        ("path,speaker\na.wav,ada\na.wav,ben\n", "both 'ada' and 'ben'"),
        ("path,speaker\na.wav,Zoë\n".encode("cp1252"), "UTF-8"),
        ("path,speaker\na.wav,ada\n".encode("utf-16"), "UTF-8"),
        ("path,speaker\n" + "a" * 200_000, "characters"),
        (b"path,speaker\n" + b"\n" * text.MAX_ROWS, "over 5,000,000 rows"),
    ],
    ids=lambda value: value[:25],
)
def test_a_manifest_that_cannot_be_trusted_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write(tmp_path, {"m.csv": content}))


def test_common_voice_works_as_it_is(tmp_path):
    table = 'client_id\tpath\tsentence\tsegment\nc1\ta.mp3\t"Go, he said.\t\nc2\tb.mp3\tNo."\t\n'
    manifest = write(tmp_path, {"test.tsv": table, "clips/a.mp3": "", "clips/b.mp3": ""})
    assert [row[:2] for row in rows(manifest, tmp_path)] == [
        ("clips/a.mp3", "c1"),
        ("clips/b.mp3", "c2"),
    ]
    with pytest.raises(InputError, match=r"test\.tsv"):
        read_corpus(tmp_path)


def test_a_manifests_groups_default_to_its_files(tmp_path):
    table = "path,speaker,group,end\na.wav,x,day,\nb.wav,x,day,\nc.wav,x,,1\nc.wav,x,,2\n"
    groups = [entry.group for entry in read_corpus(write(tmp_path, {"m.csv": table}))]
    assert groups[0] == groups[1] != groups[2] == groups[3]


KALDI = {
    "data/test/wav.scp": "\ufeffr1 audio\\my call.wav\r\n\r\n",
    "data/test/segments": "u1\tr1\t0.5\t2\nu2 r1 2.0 -1\n",
    "data/test/utt2spk": "u1 007\nu2 NA\n",
    "audio/my call.wav": "",
}


def test_kaldi_paths_start_at_the_recipes_root(tmp_path):
    assert rows(write(tmp_path, KALDI).parent, tmp_path) == [
        ("audio/my call.wav", "007", 0.5, 2),
        ("audio/my call.wav", "NA", 2, None),
    ]


def test_a_piped_command_is_refused_and_never_run(tmp_path):
    files = {"wav.scp": f"u1 touch {tmp_path / 'ran'} |\n", "utt2spk": "u1 ada\n"}
    with pytest.raises(InputError, match="line 1: it is a piped command"):
        read_corpus(write(tmp_path, files))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("utt2spk", "u9 ada\n", "'u9' has no audio"),
        ("utt2spk", "u1 ada\nu1 ben\n", "also on line 1"),
        ("utt2spk", "u1,ada\n", "one field"),
        ("segments", "u1 r2 0 1\n", "'r2' is not in wav.scp"),
    ],
)
def test_kaldi_files_that_disagree_name_the_line(tmp_path, file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write(tmp_path, KALDI | {f"data/test/{file}": content}))


def turn(start, duration, name, recording="m", channel=1):
    return f"SPEAKER {recording} {channel} {start} {duration} <NA> <NA> {name} <NA> <NA>\n"


def test_rttm_gives_the_stretches_in_which_one_person_speaks(tmp_path):
    labels = ";; a comment\n" + turn(0, 2, "NA") + turn(2, 3, "NA") + turn(4, 4, "007")
    labels += turn(6, 1.8, "NA") + "SPKR-INFO m 1 <NA> <NA> <NA> unknown NA <NA> <NA>\n"
    file = write(tmp_path, {"all.RTTM": labels, "m.flac": ""})
    expected = [("m.flac", "NA", 0, 4), ("m.flac", "007", 5, 6)]
    assert rows(file, tmp_path) == rows(tmp_path, tmp_path) == expected


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (turn(0, 2, "ada", "other"), "other.wav beside it"),
        (turn(0, 2, "Ada Lovelace"), "line 1: it is not an RTTM turn"),
        (turn(0, -2, "ada"), "not a time"),
        (turn(0, 2, "<NA>"), "names no speaker"),
    ],
)
def test_rttm_that_cannot_be_trusted_names_the_cause(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write(tmp_path, {"all.rttm": labels, "m.flac": ""}))


@pytest.mark.parametrize(
    "content",
    [
        '1 a.wav "b 1.wav"\n0 a.wav c.wav\n',
        "a.wav\tb 1.wav\ttarget\r\n\r\na.wav   c.wav NonTarget\r\n",
        "\ufeffLabel;Enrol;Test\n1;a.wav;b 1.wav\n;;\n0;a.wav;c.wav\n",
        "My trials\nsep=,\ntest,enrol,label\nb 1.wav,a.wav,1\nc.wav,a.wav,0\n",
        ",label,enrol,test,note\n0,1,a.wav,b 1.wav,so so\n1,0,a.wav,c.wav,\n",
        "modelid\tsegmentid\tside\ttargettype\na.wav\tb 1.wav\ta\ttgt\na.wav\tc.wav\ta\tnontarget",
        "a.wav,b 1.wav,TRUE\na.wav,c.wav,0\n",
    ],
)
def test_a_trial_list_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_trials(write(tmp_path, {"trials": content})) == [
        Trial("a.wav", "b 1.wav", True),
        Trial("a.wav", "c.wav", False),
    ]


def test_kaldi_trials_may_name_speakers_with_numbers(tmp_path):
    assert read_trials(write(tmp_path, {"trials": "1 0 nontarget\n"})) == [Trial("1", "0", False)]


@pytest.mark.parametrize(
    "content", ["", "1 a.wav\n", "2 a.wav b.wav\n", "1 a b\nc d\n", "1 a b\n#N/A a c\n"]
)
def test_a_broken_trial_list_is_refused(tmp_path, content):
    with pytest.raises(InputError):
        read_trials(write(tmp_path, {"trials": content}))


def test_a_trials_audio_is_found_below_the_folder_under_any_extension(tmp_path):
    file = write(tmp_path, {"aac/id1/v/1.m4a": "", "aac/id2/v/1.m4a": ""})
    find = audio_finder(tmp_path)
    assert find("id1\\v\\1.wav") == (Clip(str(file)),)
    with pytest.raises(InputError, match="whole path"):
        find("1.wav")


def test_a_kaldi_speaker_in_a_trial_stands_for_their_utterances(tmp_path):
    find = audio_finder(write(tmp_path, KALDI).parent)
    assert find("007") == find("u1") == (Clip(str(tmp_path / "audio/my call.wav"), 0.5, 2),)


VALID = {
    "m.csv": MANIFESTS["clean"],
    "m.jsonl": MANIFESTS["NeMo"],
    "m.rttm": turn(0, 2, "ada") + turn(1, 3, "ben"),
    "trials": "1 a.wav b.wav\n0 a.wav c.wav\n",
    **{name: content for name, content in KALDI.items() if name.startswith("data")},
}
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [*'",;\t\r\n |#\\/:.-', "", "1e9", "9" * 400, "x" * 5000, "\u2028", "٣", "²", "\x1b", "\x1c"]
).map(str.encode)


@pytest.mark.parametrize("name", VALID)
@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(edits=st.lists(st.tuples(st.integers(0, 90), st.integers(0, 6), SCRAPS), max_size=4))
def test_any_damage_gives_a_result_or_our_own_error(tmp_path_factory, name, edits):
    content = VALID[name].encode()
    for at, length, scrap in edits:
        at %= len(content) + 1
        content = content[:at] + scrap + content[at + length :]
    folder = tmp_path_factory.getbasetemp() / "fuzz"
    write(folder, VALID | {"m.wav": "", name: content})
    with suppress(InputError):
        if name == "trials":
            assert all(audio_finder(folder)(trial.first) for trial in read_trials(folder / name))
        else:
            assert all(entry.speaker and entry.group for entry in read_corpus(folder / name))


@pytest.mark.parametrize(
    "paths",
    [
        ["19/198/19-198-0001.flac", "19/198/19-198-0002.flac", "19/227/19-227-0001.flac"],
        ["wav/id10270/x6u/00001.wav", "wav/id10270/x6u/00002.wav", "wav/id10270/8jE/00001.wav"],
    ],
    ids=["LibriSpeech", "VoxCeleb"],
)
def test_a_known_corpus_keeps_its_recordings_however_it_is_listed(tmp_path, paths):
    files = {
        "m.csv": "path,speaker\n" + "".join(f"{path},ada\n" for path in paths),
        "kaldi/wav.scp": "".join(f"u{n} {path}\n" for n, path in enumerate(paths)),
        "kaldi/utt2spk": "u0 ada\nu1 ada\nu2 ada\n",
    }
    for corpus in (write(tmp_path, files), tmp_path / "kaldi"):
        first, second, third = (entry.group for entry in read_corpus(corpus))
        assert first == second != third


@pytest.mark.parametrize(("name", "warned"), [("SPEAKER_00", True), ("A", True), ("MEE009", False)])
def test_a_numbered_label_in_two_recordings_is_pointed_out(tmp_path, caplog, name, warned):
    labels = turn(0, 2, name, "m") + turn(0, 2, name, "n")
    assert len(read_corpus(write(tmp_path, {"all.rttm": labels, "m.wav": "", "n.wav": ""}))) == 2
    assert ("one person in 2 recordings" in caplog.text) == warned


def test_a_folder_of_rttm_files_finds_the_audio_in_the_folder_beside_it(tmp_path):
    file = write(tmp_path, {"dev/m.rttm": turn(0, 2, "ada"), "audio/m.wav": ""})
    assert rows(file, tmp_path) == rows(file.parent, tmp_path) == [("audio/m.wav", "ada", 0, 2)]


@pytest.mark.parametrize(
    "content",
    [
        '[{"path": "a.wav", "speaker": 7}, {"path": "b.wav", "speaker": "Zo\\u00eb"}]',
        '[\n {"path": "a.wav",\n  "speaker": 7},\n {"path": "b.wav", "speaker": "Zoë"}\n]\n',
        '{\n "u1": {"wav": "a.wav", "spk_id": "7"},\n "u2": {"wav": "b.wav", "spk_id": "Zoë"}\n}',
    ],
)
def test_a_json_document_is_a_manifest_too(tmp_path, content):
    found = rows(write(tmp_path, {"m.json": content}), tmp_path)
    assert [row[:2] for row in found] == [("a.wav", "7"), ("b.wav", "Zoë")]


@pytest.fixture
def call(tmp_path):
    """A folder with m.wav, which is 20 s of stereo."""
    soundfile.write(tmp_path / "m.wav", np.zeros((160_000, 2)), 8000)
    return tmp_path


KALDI_CALL = {"wav.scp": "m m.wav\n", "utt2spk": "a ada\nb ben\n"}


@pytest.mark.parametrize(
    "files",
    [
        {"m.csv": "path,speaker,end,channel\nm.wav,ada,9,0\nm.wav,ben,9,1\n"},
        {"m.csv": "path,speaker,end,channel\nm.wav,ada,9,left\nm.wav,ben,9,B\n"},
        {"m.rttm": turn(0, 9, "ada", channel=1) + turn(0, 9, "ben", channel=2)},
        {"m.rttm": turn(0, 9, "ada", channel=0) + turn(0, 9, "ben", channel=1)},
        {"m.rttm": turn(0, 9, "ada", channel="A") + turn(0, 9, "ben", channel="B")},
        KALDI_CALL | {"segments": "a m 0 9 0\nb m 0 9 1\n"},
    ],
)
def test_every_list_keeps_its_channels(call, files):
    found = [(e.speaker, e.clip.channel, e.clip.end) for e in read_corpus(write(call, files))]
    assert found == [("ada", 0, 9), ("ben", 1, 9)]


def test_rttm_means_the_mix_by_its_usual_channel_and_in_mono_audio(call):
    assert read_corpus(write(call, {"m.rttm": turn(0, 9, "ada")}))[0].clip.channel is None
    soundfile.write(call / "m.wav", np.zeros(160_000), 8000)
    labels = write(call, {"m.rttm": turn(0, 9, "ada") + turn(5, 9, "ben", channel=2)})
    assert [(e.clip.channel, e.clip.end) for e in read_corpus(labels)] == [(None, 5), (None, 14)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m.csv": "wav,spk_id,start,stop\nm.wav,ada,0,48000\n"}, "lasts 20.0 s.*not in samples"),
        ({"m.csv": "path,speaker,start,end\nm.wav,a,0,15\nm.wav,b,15,1900\n"}, "up to 1900 s"),
        ({"m.rttm": turn(0, 3000, "ada")}, "milliseconds"),
        (KALDI_CALL | {"segments": "a m 0 8000\nb m 8000 -1\n"}, "in seconds"),
        ({"m.csv": "path,speaker,channel\nm.wav,ada,1\nm.wav,ben,2\n"}, "count channels from 0"),
    ],
)
def test_a_list_in_other_units_is_refused_whole(call, files, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write(call, files))


@pytest.mark.parametrize("uem", ["m.uem", "uems/all.uem"])
def test_only_the_regions_of_a_uem_file_are_labelled(call, uem):
    labels = write(call, {"m.rttm": turn(0, 12, "ada"), uem: "m 1 2 5\nm 1 8 20\nx 1 0 9\n"})
    assert [row[2:] for row in rows(labels, call)] == [(2, 5), (8, 12)]
    assert read_rttm(call)[0].scored == [(2, 5), (8, 20)]


@pytest.mark.parametrize("uem", ["", "other 1 2 5\n"])
def test_a_uem_file_that_leaves_a_recording_out_is_said(call, caplog, uem):
    (meeting,) = read_rttm(write(call, {"m.rttm": turn(0, 12, "ada"), "m.uem": uem}))
    assert meeting.scored is None and "No UEM line is for 1 of the recordings" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.rttm", turn(0, 2, "=Mary_Ann", "my_call") + turn(2, 3, "unknown", "my_call")),
        ("t.csv", "file,start,end,speaker,score\nmy call.wav,0,2,'=Mary Ann,1\nmy call.wav,2,5,,0"),
        (
            "t.jsonl",
            '{"file": "my call.wav", "start": 0, "end": 2, "speaker": "=Mary Ann", "score": 1}\n'
            '{"file": "my call.wav", "start": 2, "end": 5, "speaker": null, "score": 0}\n',
        ),
    ],
)
def test_our_own_timeline_is_a_corpus_without_its_strangers(tmp_path, caplog, name, content):
    corpus = write(tmp_path, {name: content, "my call.wav": ""})
    assert [(e.speaker, e.clip.end) for e in read_corpus(corpus, known=["=Mary Ann"])] == [
        ("=Mary Ann", 2)
    ]
    assert "Left out" in caplog.text and "(1)" in caplog.text


def test_audio_that_a_list_does_not_label_is_counted(tmp_path, caplog):
    read_corpus(write(tmp_path, {"m.rttm": turn(0, 2, "ada"), "m.wav": "", "n.wav": ""}).parent)
    assert "1 recordings that no RTTM file labels" in caplog.text
    read_corpus(write(tmp_path, KALDI | {"data/test/utt2spk": "u1 ada\n"}))
    assert "1 of 2 utterances" in caplog.text


def test_a_duration_in_nemo_counts_from_the_start_without_an_offset(tmp_path):
    manifest = write(tmp_path, {"m.json": '{"audio_filepath": "a", "duration": 3, "label": 1}'})
    assert rows(manifest, tmp_path) == [("a", "1", 0, 3)]
