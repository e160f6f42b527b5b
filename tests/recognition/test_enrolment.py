import av
import numpy as np
import pytest
import soxr

from speakerid import Clip, Recognizer
from speakerid.audio import read
from speakerid.errors import AudioError, InputError, ModelError, NoSpeechError
from speakerid.features.extraction import MOST_WINDOWS, embed_clip, embed_recording
from speakerid.features.fingerprint import CONTOUR, Fingerprint, Fingerprinter
from speakerid.recognition.ledger import Ledger
from speakerid.recognition.model import MAX_SPEAKERS
from speakerid.units import RATE


def as_mp3(source, target):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream("mp3", rate=44_100, layout="mono")
        for frame in (*old.decode(audio=0), None):
            new.mux(stream.encode(frame))
    return target


def test_the_first_speaker_is_usable_at_once_and_a_stranger_gets_no_name(voices):
    team = Recognizer(features="mfcc")
    result = team.enroll("ada", voices / "ada.wav")
    assert result.used == 1 and result.speech_seconds > 20 and result.nearest is None
    assert team.identify(voices / "who.wav").speaker == "ada"
    assert team.identify(voices / "stranger.wav").status == "unknown"
    assert team.identify(voices / "test/ben/1.wav").status == "unknown"


def test_paths_folders_lists_and_samples_enrol_alike(voices):
    files = sorted((voices / "corpus/ada").iterdir())
    ways = [
        ([voices / "corpus/ada"], {}),
        ([files], {}),
        ([iter(files)], {}),
        ([tuple(files)], {}),
        ([(read(file), RATE) for file in files], {}),
        ([read(file) for file in files], {"rate": RATE}),
    ]
    vectors = []
    for audio, options in ways:
        team = Recognizer(features="mfcc")
        assert team.enroll("ada", *audio, **options).used == 3
        vectors.append(team.model.speakers[0].embeddings)
    assert all(np.array_equal(vectors[0], other) for other in vectors[1:])


def test_a_corpus_may_list_files_and_folders(voices):
    team = Recognizer(features="mfcc")
    results = team.enroll_all({"ada": voices / "corpus/ada", "ben": [str(voices / "ben.wav")]})
    assert [result.used for result in results] == [3, 1]
    assert [v.speaker for v in team.identify_all(str(voices / "test/ben"))] == ["ben"] * 4


def test_a_span_is_the_same_of_a_file_a_clip_and_samples(voices):
    team, file = Recognizer(features="mfcc"), voices / "ada.wav"
    team.enroll("ada", file, start=7, end=12)
    assert team.enroll("ada", Clip(str(file), end=12), start=7).repeated
    assert team.enroll("ada", read(file), rate=RATE, start=7, end=12).repeated
    assert team.enroll("ada", read(file), rate=RATE, start=20, end=np.inf).used


def test_too_little_speech_given_twice_is_still_too_little(voices):
    with pytest.raises(NoSpeechError, match="at least 1 s"):
        Recognizer(features="mfcc").enroll("ada", *[Clip(str(voices / "ada.wav"), 1, 1.8)] * 2)


def test_samples_without_their_rate_are_refused(voices):
    with pytest.raises(InputError, match="rate"):
        Recognizer(features="mfcc").enroll("ada", read(voices / "ada.wav"))


def test_one_short_recording_a_speaker_trains(voices):
    team = Recognizer(features="mfcc")
    for name in ("ada", "ben"):
        team.enroll(name, voices / f"{name}.wav", start=1, end=3)
    assert team.identify(voices / "test/ben/1.wav", closed_set=True).speaker == "ben"


def test_enrolling_again_adds_to_the_speaker(team, voices):
    before = team.model.speakers[0].speech_seconds
    result = team.enroll("ada", voices / "test/ada")
    assert (result.used, result.nearest) == (4, "ben")
    assert team.model.speakers[0].speech_seconds == pytest.approx(before + result.speech_seconds)


def test_the_same_file_twice_counts_once(team, voices):
    before = team.model
    result = team.enroll("ada", voices / "ada.wav")
    assert (result.used, len(result.repeated)) == (0, 1)
    assert team.model is before


@pytest.mark.parametrize("form", ["file", "samples", "mp3", "8 kHz", "delayed", "span"])
def test_the_same_audio_under_two_names_is_refused_naming_both(team, voices, tmp_path, form):
    file = voices / "ada.wav"
    audio = {
        "file": lambda: file,
        "samples": lambda: (read(file), RATE),
        "mp3": lambda: as_mp3(file, tmp_path / "copy.mp3"),
        "8 kHz": lambda: (soxr.resample(read(file), RATE, 8000), 8000),
        "delayed": lambda: (np.pad(read(file) / 2, (1024, 0)), RATE),
        "span": lambda: Clip(str(file), 5, 15),
    }[form]()
    with pytest.raises(InputError, match=r"'ada'.*'cy'"):
        team.enroll("cy", audio)
    assert team.speakers == ["ada", "ben"]


@pytest.mark.parametrize("hiss", [0, 0.003])
@pytest.mark.parametrize("starts", [[1], [1, 3], [0, 1, 2, 3, 4]])
def test_words_said_on_cue_in_clips_of_one_length_are_all_different(data, starts, hiss):
    words = [read(path) for path in sorted(data.glob("fsdd/[0-4]_*_[01].wav"))]
    rng, ledger = np.random.default_rng(0), Ledger([])
    for take in range(len(words)):
        clip = hiss * rng.standard_normal(6 * RATE, np.float32)
        for digit, start in enumerate(starts):
            word = words[(take + 12 * digit) % len(words)]
            clip[start * RATE :][: len(word)] += word
        printer = Fingerprinter(None)
        printer.add(clip)
        assert ledger.owner(printer.finish(), 1) is None
        ledger.add("someone", printer.finish())


@pytest.mark.parametrize("end", [None, 8.5])
def test_tracks_that_differ_only_in_the_middle_are_different(voices, tmp_path, write_wav, end):
    team = Recognizer(features="mfcc")
    for name, until in (("ada", None), ("ben", end)):
        track = np.pad(read(voices / f"{name}.wav")[: 3 * RATE], 3 * RATE)
        assert team.enroll(name, write_wav(tmp_path / f"{name}.wav", track), end=until).used


def test_spans_are_known_anywhere_in_a_long_file():
    def span(start, seconds):
        return Fingerprint(hash((start, seconds)), np.zeros(CONTOUR, np.float16), 7, start, seconds)

    ledger = Ledger([])
    ledger.add("ada", span(50, 200))
    found = [ledger.owner(span(start, 20), 1) for start in (0, 35, 130, 245, 250)]
    assert found == [None, "ada", "ada", "ada", None]


def test_enrolled_audio_is_told_from_new_audio(team, voices):
    def owner(path, *span):
        found = embed_clip(team.front_end, Clip(str(voices / path), *span))
        return Ledger(team.model.speakers).owner(found.fingerprint, 0.25)

    assert [owner("ben.wav"), owner("ben.wav", 3, 6), owner("who.wav")] == ["ben", "ben", None]


@pytest.mark.parametrize("length", [0, 1, 1280, 8000])
def test_too_little_speech_changes_nothing(team, voices, length):
    before = team.model
    with pytest.raises(NoSpeechError):
        team.enroll("cy", read(voices / "stranger.wav")[RATE : RATE + length], rate=RATE)
    assert team.model is before


def test_a_bad_file_is_listed_and_the_rest_are_enrolled(team, voices, tmp_path):
    result = team.enroll("cy", tmp_path / "missing.wav", voices / "test/stranger")
    ((clip, error),) = result.failed
    assert clip.path.endswith("missing.wav") and isinstance(error, AudioError)
    assert result.used == 4


def test_a_name_in_another_case_names_the_existing_speaker(team, voices):
    with pytest.raises(InputError, match="'ada'"):
        team.enroll("Ada", voices / "who.wav")


def test_composed_and_decomposed_accents_are_one_speaker(voices):
    team = Recognizer(features="mfcc")
    team.enroll("Zo\u00eb", voices / "corpus/ada/1.wav")
    team.enroll("Zoe\u0308", voices / "corpus/ada/2.wav")
    assert team.speakers == ["Zo\u00eb"]
    assert team.verify("Zoe\u0308", voices / "who.wav")


def test_too_many_speakers_are_refused_before_any_audio_is_read(team):
    names = {f"s{n}": [Clip("missing.wav")] for n in range(MAX_SPEAKERS)}
    with pytest.raises(InputError, match="at most"):
        team.enroll_all(names)


def test_a_long_recording_keeps_a_bounded_spread_of_windows(team, voices):
    halves = [read(voices / "ada.wav")] * 9 + [read(voices / "ben.wav")] * 9
    vectors = embed_recording(team.front_end, halves).embeddings.astype(np.float32)
    assert MOST_WINDOWS // 2 <= len(vectors) <= MOST_WINDOWS + 1
    assert 0.4 < (vectors @ team.model.centroids.T).argmax(axis=1).mean() < 0.6


def test_renaming_keeps_the_scores(team, voices):
    before = team.identify(voices / "who.wav")
    team.rename("ada", "zed")
    after = team.identify(voices / "who.wav")
    assert (after.speaker, after.score) == ("zed", pytest.approx(before.score, abs=1e-5))
    with pytest.raises(InputError, match="already"):
        team.rename("zed", "ben")


def test_a_removed_speaker_leaves_nothing_behind(team, voices):
    team.remove("ada")
    assert team.identify(voices / "who.wav").status == "unknown"
    assert team.enroll("cy", voices / "ada.wav").used == 1
    team.remove("ben")
    team.remove("cy")
    with pytest.raises(ModelError, match="enroll"):
        team.identify(voices / "who.wav")
