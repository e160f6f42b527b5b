import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from speakerid import Clip, Recognizer
from speakerid.audio import read
from speakerid.diarization.clustering import BLOCK, Clusters, Merger, agglomerate, cluster
from speakerid.diarization.resegmentation import best_path
from speakerid.diarization.rules import rule_for
from speakerid.errors import AudioError, InputError
from speakerid.evaluation.metrics.diarization import diarization_errors
from speakerid.features.extraction import Embedding, unit
from speakerid.units import RATE

READERS = ["1272", "1462", "1988", "2035", "2412"]


def confusion(truth, turns):
    errors = diarization_errors(truth, [(t.start, t.end, t.label) for t in turns], None, 0.25)
    assert errors.missed < 0.15 * errors.speech
    return errors.confused / errors.speech


def labels(turns):
    return list(dict.fromkeys(turn.label for turn in turns))


@pytest.mark.parametrize(("count", "pauses"), [(1, (0.1, 0.5)), (5, (0.1, 0.5)), (3, (0, 0))])
def test_the_voices_are_counted_and_told_apart_with_nobody_enrolled(neural, talk, count, pauses):
    samples, truth = talk(READERS[:count], pauses=pauses)
    turns = neural.diarize(samples, RATE)
    assert labels(turns) == [f"Speaker {number + 1}" for number in range(count)]
    assert {turn.speaker for turn in turns} == {None}
    assert confusion(truth, turns) < 0.02


@pytest.mark.parametrize("speakers", [1, 2, 4])
def test_a_given_number_of_speakers_is_kept_to(neural, talk, speakers):
    samples, _ = talk(READERS[:3], clips=3)
    assert len(labels(neural.diarize(samples, RATE, speakers=speakers))) == speakers


def test_a_number_of_speakers_that_cannot_be_is_refused(neural):
    with pytest.raises(InputError, match="whole number"):
        neural.diarize(np.zeros(RATE), RATE, speakers=0)


def test_audio_that_is_played_again_makes_no_new_voice(neural, talk):
    samples, _ = talk(READERS[:2], clips=3)
    assert len(labels(neural.diarize([(np.tile(samples, 6), RATE)]))) == 2


def test_a_label_is_one_person_in_all_files_and_a_bad_file_is_listed(
    neural, talk, write_wav, tmp_path
):
    one, other = talk(READERS[:3], "same-chapter"), talk(READERS[1:4], "enroll", clips=2)
    files = [write_wav(tmp_path / f"{n}.wav", t.samples) for n, t in enumerate((one, other))]
    seen = []
    turns = neural.diarize([*files, tmp_path / "gone.wav"], progress=lambda *at: seen.append(at))
    first, second = ([turn for turn in turns if turn.file == str(file)] for file in files)
    assert (len(labels(turns)), len(set(labels(first)) & set(labels(second)))) == (4, 2)
    assert [file for file, _ in turns.failed] == [str(tmp_path / "gone.wav")]
    seconds = pytest.approx((len(one.samples) + len(other.samples)) / RATE, abs=1)
    assert seen[-1][1:] == (seconds, seconds)
    assert len(labels(neural.diarize(files, speakers=3))) == 3
    with pytest.raises(AudioError):
        neural.diarize(tmp_path / "gone.wav")


@pytest.mark.parametrize("features", ["neural", "mfcc"])
def test_a_guest_between_the_hosts_turns_has_no_name(data, encoder, said, features):
    team = Recognizer(features=features, encoder=encoder if features == "neural" else None)
    team.enroll_all({name: data / "librispeech" / "enroll" / name for name in ("4570", "1993")})
    pairs = list(zip(said("4570"), said("116"), strict=False))[:8]
    turns = team.timeline(np.concatenate([clip for pair in pairs for clip in pair]), RATE)
    times = np.arange(0.05, 48, 0.1)
    named = np.any([(t.start <= times) & (times < t.end) for t in turns if t.speaker], axis=0)
    inside, guest = np.abs(times % 3 - 1.5) < 1.25, times % 6 > 3
    assert named[inside & guest].mean() <= 0.03
    assert named[inside & ~guest].mean() > 0.75


def test_a_number_is_skipped_if_a_member_has_it_as_a_name(demo_model, voices):
    team = Recognizer.load(demo_model)
    team.rename("ben", "speaker 1")
    assert labels(team.diarize(voices / "meeting.wav")) == ["ada", "speaker 1", "Speaker 2"]


@pytest.mark.parametrize("leak", [0, 0.05, 1])
def test_each_channel_has_its_own_turns_and_crosstalk_has_none(neural, said, tmp_path, leak):
    import soundfile

    left, right = (np.concatenate(said(name, "same-chapter")) for name in READERS[:2])
    wait = np.zeros((12 if leak else 6) * RATE)
    left, right = np.append(left / left.std(), wait), np.append(wait, right / right.std())
    both = np.column_stack([left + leak * right, right + leak * left]) / 30
    soundfile.write(tmp_path / "call.wav", both, RATE)
    turns = neural.diarize(tmp_path / "call.wav", by_channel=True)
    assert {(t.label, t.channel) for t in turns} == {("Speaker 1", 0), ("Speaker 2", leak < 1)}
    assert sum(turn.end - turn.start for turn in turns) == pytest.approx(24, abs=2)


def test_a_span_keeps_the_files_times_in_turns_and_clean_stretches(neural, data):
    path = data / "meetings" / "dev00.flac"
    whole = neural.diarize(read(path)[10 * RATE :], RATE)
    span = neural.diarize(Clip(str(path), 10))
    for ours, theirs in ((span, whole), (span.clean, whole.clean)):
        assert [turn.start - 10 for turn in ours] == pytest.approx([t.start for t in theirs])
    assert span.clean


def made_up(count, voices, rule):
    """Segments of 2 s that follow the model of the clustering, and each one's voice."""
    rng = np.random.default_rng(0)
    truth = rng.integers(voices, size=count)
    noise = unit(rng.standard_normal((count, 192), np.float32))
    vectors = unit(unit(rng.standard_normal((voices, 192), np.float32))[truth] + noise)
    return Clusters.of([Embedding(vector, 2.0, vector[:0]) for vector in vectors], rule), truth


def test_clustering_merges_the_likeliest_pair_each_time(neural):
    rule = replace(rule_for(neural.front_end), threshold=3)  # Midway, the order still shows.
    clusters, _ = made_up(40, 6, rule)
    merger = Merger(clusters, rule)
    while True:
        odds = np.array([merger.odds(one) for one in range(40)])
        odds[~merger.left] = -np.inf
        if odds.max() <= rule.threshold:
            break
        merger.merge(*divmod(odds.argmax(), 40))
    found = agglomerate(clusters, rule)
    assert 6 < len(set(found)) < 40
    assert np.array_equal(found[:, None] == found, merger.labels[:, None] == merger.labels)


def test_voices_hold_across_blocks_and_clustering_takes_little_memory(neural):
    rule = rule_for(neural.front_end)
    clusters, truth = made_up(8 * BLOCK, 12, rule)
    tracemalloc.start()
    found = cluster(clusters, rule)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(zip(found, truth, strict=True))) == len(set(found)) == 12
    assert peak < clusters.sums.nbytes


def test_the_best_path_is_the_best_of_all_paths():
    rng = np.random.default_rng(0)
    paths = np.array(list(product(range(3), repeat=7)))
    for _ in range(20):
        gains, prices = rng.normal(size=(7, 3)), rng.uniform(0.1, 2, 7)
        totals = gains[np.arange(7), paths].sum(axis=1) - (np.diff(paths) != 0) @ prices[1:]
        assert list(best_path(gains, prices)) == list(paths[totals.argmax()])


@pytest.mark.parametrize(("shared", "voices"), [(0.0, 5), (0.4, 6)])
def test_two_like_voices_are_one_only_if_the_others_are_far_apart(neural, shared, voices):
    rule, rng = rule_for(neural.front_end), np.random.default_rng(0)
    cosines = np.full((6, 6), shared)
    cosines[0, 1] = cosines[1, 0] = 0.68
    np.fill_diagonal(cosines, 1)
    centres = np.repeat(np.linalg.cholesky(cosines), 8, axis=0)
    noise = unit(rng.standard_normal((48, 186))) * np.sqrt(rule.half_life / 3)
    vectors = unit(np.hstack([centres, noise]).astype(np.float32))
    segments = Clusters.of([Embedding(vector, 3.0, vector[:0]) for vector in vectors], rule)
    assert len(set(cluster(segments, rule))) == voices
