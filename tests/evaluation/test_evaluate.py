"""``evaluate`` and ``calibrate`` on real audio."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from speakerid import Recognizer
from speakerid.audio import find_audio, read
from speakerid.errors import InputError
from speakerid.evaluation import trials
from speakerid.evaluation.calibration import calibrate_team
from speakerid.evaluation.corpora import read_corpus
from speakerid.evaluation.corpora.rttm import read_rttm
from speakerid.evaluation.corpora.trials import Trial, audio_finder
from speakerid.evaluation.embedding import embed_clips
from speakerid.evaluation.folds import evaluate_folds
from speakerid.evaluation.saved import evaluate_model
from speakerid.recognition import enrolment
from speakerid.units import RATE


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def enrolled(entries):
    team = Recognizer()
    names = {entry.speaker for entry in entries}
    team.enroll_all({name: [e.clip for e in entries if e.speaker == name] for name in names})
    return team


@pytest.fixture(scope="module")
def five(data):
    entries = read_corpus(data / "librispeech/enroll")
    first = sorted({entry.speaker for entry in entries})[:5]
    return enrolled([entry for entry in entries if entry.speaker in first])


def test_the_figures_equal_a_count_of_identifys_answers(five, data):
    entries = read_corpus(data / "librispeech/other-chapter")[:80]
    clips = [entry.clip for entry in entries]
    forced, free = five.identify_all(clips, closed_set=True), five.identify_all(clips)
    answers = list(zip((entry.speaker for entry in entries), forced, free, strict=True))
    members = [row for row in answers if row[0] in five.speakers]
    totals = evaluate_model(five, entries).totals()
    assert totals["closed_set_accuracy"] == np.mean([who == v.speaker for who, v, _ in members])
    assert totals["members_named"] == np.mean([who == v.speaker for who, _, v in members])
    strangers = [bool(v) for who, _, v in answers if who not in five.speakers]
    assert totals["strangers_named"] == np.mean(strangers)


def test_bad_silent_and_enrolled_files_are_each_accounted_for(
    cli, model, voices, write_wav, tmp_path
):
    corpus = Path(shutil.copytree(voices / "test", tmp_path / "test"))
    (corpus / "ada/broken.wav").write_text("not audio")
    write_wav(corpus / "ada/silent.wav", np.zeros(RATE))
    shutil.copy(voices / "ben.wav", corpus / "ben/again.wav")
    before = tree(tmp_path)
    done = cli("evaluate", "test", "--json", "--degrade", "length:0.1", code=2)
    totals = json.loads(done.stdout)
    assert (totals["files"], totals["member_clips"], totals["stranger_clips"]) == (15, 9, 4)
    assert totals["skipped"] == {"unreadable": 1, "enrolled": 1}
    assert totals["closed_set_accuracy"] == 8 / 9
    assert [row["closed_set_accuracy"] for row in totals["degraded"]] == [0]
    assert "broken.wav" in done.stderr and "again.wav" in done.stderr
    assert tree(tmp_path) == before


def test_labels_that_match_nobody_get_an_explanation_and_no_accuracy(cli, model, voices):
    done = cli("evaluate", voices / "test/ada", "--pattern", "{speaker}.wav")
    assert "matches an enrolled speaker ('ada', 'ben')" in done.stderr
    assert "accuracy" not in done.stdout


def test_a_plain_run_loads_no_heavy_library(demo_model, voices):
    command = ["-X", "importtime", "-m", "speakerid", "evaluate", voices / "test"]
    done = subprocess.run(
        [sys.executable, *command, "--model", demo_model],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"sklearn", "scipy", "numba", "matplotlib", "librosa", "jinja2", "dask"}


def test_no_output_may_replace_an_input(cli, model, voices, tmp_path):
    (tmp_path / "report.csv").write_text(f"path,speaker\n{voices / 'who.wav'},ada\n")
    (tmp_path / "list").write_text("1 a.wav b.wav\n")
    before = tree(tmp_path)
    assert "destroy" in cli("evaluate", "report.csv", "--report", ".", code=2).stderr
    assert "destroy" in cli("evaluate", "--trials", "list", "--scores", "list", code=2).stderr
    assert tree(tmp_path) == before


def test_timelines_are_scored_against_rttm(demo_model, voices, tmp_path):
    shutil.copy(voices / "meeting.wav", tmp_path)
    said = ["ada/2", "ben/2", "stranger/2", "ada/3"]
    lengths = [len(read(voices / f"test/{name}.wav")) / RATE for name in said]
    rates = []
    for names in (["ada", "ben", "guest", "ada"], ["ben", "ada", "ada", "ben"]):
        turns = zip(np.cumsum([0, *lengths[:-1]]), lengths, names, strict=True)
        lines = ["SPEAKER meeting 1 {} {} <NA> <NA> {} <NA> <NA>\n".format(*turn) for turn in turns]
        (tmp_path / "meeting.rttm").write_text("".join(lines))
        team, meetings = Recognizer.load(demo_model), read_rttm(tmp_path)
        result = evaluate_model(team, read_corpus(tmp_path), meetings=meetings)
        rates.append(result.figures["identification_error_rate"].value)
    assert rates[0] < 0.35 and rates[1] > 0.9


@pytest.mark.filterwarnings("ignore")
def test_without_a_model_the_diarization_error_rate_is_pyannotes_of_diarize(cli, data, tmp_path):
    from pyannote.database.util import load_rttm
    from pyannote.metrics.diarization import DiarizationErrorRate

    (tmp_path / "ami").mkdir()
    for file in data.glob("meetings/dev0*"):
        shutil.copy(file, tmp_path / "ami")
    totals = json.loads(cli("evaluate", "ami", "--json", "--report", "out").stdout)
    metrics = DiarizationErrorRate(collar=0.5, skip_overlap=True), DiarizationErrorRate()
    for audio in find_audio(tmp_path / "ami"):
        (tmp_path / "found").write_text(cli("diarize", audio, "--rttm").stdout)
        sides = [*map(load_rttm, (Path(audio).with_suffix(".rttm"), tmp_path / "found"))]
        for metric in metrics:
            metric(*(side[Path(audio).stem] for side in sides))
    ours = totals["diarization_error_rate"], totals["full_diarization_error_rate"]
    assert ours == pytest.approx(tuple(map(abs, metrics)), abs=1e-6)
    assert totals["files"] == len(totals["by_recording"]) == 2
    assert f"{ours[0]:.1%} of the speech" in (tmp_path / "out/report.html").read_text("utf-8")
    assert not (tmp_path / "models").exists()


def test_audio_outside_a_uem_files_regions_is_not_scored(cli, model, voices, tmp_path):
    shutil.copy(voices / "meeting.wav", tmp_path)
    end = len(read(voices / "test/ada/2.wav")) / RATE
    (tmp_path / "m.rttm").write_text(f"SPEAKER meeting 1 0 {end} <NA> <NA> ada <NA> <NA>")
    whole = json.loads(cli("evaluate", "m.rttm", "--json").stdout)
    (tmp_path / "m.uem").write_text(f"meeting 1 0 {end}")
    part = json.loads(cli("evaluate", "m.rttm", "--json").stdout)
    for rate in ("identification_error_rate", "diarization_error_rate"):
        assert whole[rate] > 1 and part[rate] < 0.05


def test_folds_test_every_clip_once_and_never_on_its_own_chapter(data, monkeypatch):
    entries = read_corpus(data / "librispeech/other-chapter")[:50]
    enrolments = Counter()
    enroll = enrolment.enroll

    def counting(model, corpus, **options):
        enrolments.update({name: len(recordings) for name, recordings in corpus.items()})
        return enroll(model, corpus, **options)

    monkeypatch.setattr(enrolment, "enroll", counting)
    blank = Recognizer()
    result = evaluate_folds(blank, entries, 2)
    members = result.summary.members
    assert Counter(o.entry for o in members) == Counter(entries)
    assert enrolments == Counter(entry.speaker for entry in entries)
    chapters = Counter(speaker for speaker, _ in {(e.speaker, e.group) for e in entries})
    fair = [o for o in members if chapters[o.member] > 1]
    assert len({(o.entry.group, o.fold) for o in fair}) == len({o.entry.group for o in fair}) > 0
    assert result.counts["strangers"] == len(chapters)
    assert result.figures["closed_set_accuracy"].value > 0.6
    assert not blank.speakers


def test_folds_of_one_file_a_speaker_say_that_they_flatter(cli, voices, tmp_path):
    (tmp_path / "m.csv").write_text(f"path,speaker\n{voices}/ada.wav,a\n{voices}/ben.wav,b\n")
    totals = json.loads(cli("evaluate", "m.csv", "--folds", 3, "--json").stdout)
    assert (totals["files"], totals["member_clips"], totals["closed_set_accuracy"]) == (2, 6, 1)
    assert any("flatters: 2 of 2 speakers" in note for note in totals["notes"])
    assert [path.name for path in tmp_path.iterdir()] == ["m.csv"]


def test_a_trial_scores_as_enrolling_the_first_and_verifying_the_second(cli, voices, tmp_path):
    pairs = [("1", "ada/1.wav", "ada/2.wav"), ("0", "ada/1.wav", "ben/1.wav")]
    pairs += [("0", "ada/1.wav", "gone.wav"), ("1", "ben/1.wav", "ben/2.wav")]
    (tmp_path / "list").write_text("\n".join(map(" ".join, pairs)))
    options = ("--trials", "list", "--scores", "out", "--json", "--report", "report")
    totals = json.loads(cli("evaluate", voices / "test", *options, code=2).stdout)
    assert (totals["trials"], totals["scored_trials"], totals["eer"]) == (4, 3, 0)
    lines = [line.split() for line in (tmp_path / "out").read_text().splitlines()]
    assert [line[:2] for line in lines] == [list(pair[1:]) for pair in pairs]
    assert lines.pop(2)[2] == "nan"
    for first, second, score in lines:
        team = Recognizer()
        team.enroll("x", voices / "test" / first)
        assert float(score) == pytest.approx(
            team.verify("x", voices / "test" / second).score, abs=1e-4
        )
    assert "Non-targets accepted" in (tmp_path / "report/report.html").read_text(encoding="utf-8")


def test_trials_decode_each_file_once(voices, monkeypatch):
    from speakerid.audio import decoder

    opened, decode = [], decoder.decode_span
    monkeypatch.setattr(decoder, "decode_span", lambda *span: opened.append(span) or decode(*span))
    names = ["ada/1", "ada/2", "ben/1"]
    listed = [Trial(a, b, a[:3] == b[:3]) for a in names[:2] for b in names if a != b]
    trials.evaluate_trials(Recognizer(), listed, audio_finder(voices / "test"))
    assert len(opened) == 3


def test_a_kaldi_speaker_is_enrolled_without_the_utterance_under_test(voices, tmp_path):
    (tmp_path / "wav.scp").write_text("".join(f"u{n} {voices}/test/ada/{n}.wav\n" for n in "12"))
    (tmp_path / "utt2spk").write_text("u1 ada\nu2 ada\n")
    listed = [Trial("ada", "u2", True), Trial("u1", "u2", True)]
    speaker, other = trials.evaluate_trials(Recognizer(), listed, audio_finder(tmp_path)).trials
    assert speaker.score == other.score


def test_a_trial_of_a_file_against_its_copy_is_scored_but_not_counted(voices):
    listed = [Trial("test/ada/1", "who", True), Trial("test/ada/1", "test/ada/2", True)]
    result = trials.evaluate_trials(Recognizer(), listed, audio_finder(voices))
    assert (result.counts["scored_trials"], result.counts["target_trials"]) == (2, 1)
    assert any("same audio on both sides" in note for note in result.notes)


def test_calibration_meets_its_rate_and_outlasts_an_enrolment(five, data, cli, tmp_path):
    five.save(tmp_path / "m")
    rows = (f"{e.clip.path},{e.speaker}\n" for e in read_corpus(data / "librispeech/same-chapter"))
    (tmp_path / "own.csv").write_text("path,speaker\n" + "".join(list(rows)[:120]))
    done = cli("calibrate", "own.csv", "--strangers", 0.2, "--model", "m", "--json")
    record, team = json.loads(done.stdout), Recognizer.load(tmp_path / "m")
    now = evaluate_model(team, read_corpus(tmp_path / "own.csv")).totals()
    assert 0.17 <= now["strangers_named"] == record["after"]["strangers_named"] <= 0.2
    assert now["members_named"] == record["after"]["members_named"]
    team.enroll("late", data / "librispeech/enroll/84")
    assert team.model.offset == record["shift"] != 0
    cli("calibrate", "--reset", "--model", "m")
    assert Recognizer.load(tmp_path / "m").model.offset == 0


def test_too_few_strangers_are_told_how_many_are_needed(cli, model, voices):
    before = model.read_bytes()
    assert "needs 19 clips" in cli("calibrate", voices / "test", code=2).stderr
    assert model.read_bytes() == before


def test_members_under_other_labels_are_not_calibrated_away(demo_model, voices):
    team = Recognizer.load(demo_model)
    entries = read_corpus(voices / "test/ada", pattern="{speaker}.wav")
    embeddings = list(embed_clips(team.front_end, [entry.clip for entry in entries], map))
    with pytest.raises(InputError, match="no label"):
        calibrate_team(team, entries, embeddings, 0.25)
