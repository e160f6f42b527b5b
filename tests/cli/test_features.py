import csv
import os
import shutil

import numpy as np
import pandas
import pytest
from python_speech_features import delta, mfcc
from sklearn.datasets import load_svmlight_file

from speakerid import Recognizer
from speakerid.audio import read


def test_all_frames_are_those_of_python_speech_features(cli, voices, tmp_path):
    cli("features", voices / "who.wav", "--all-frames", "--output", "all.npy")
    ours, theirs = np.load(tmp_path / "all.npy"), mfcc(read(voices / "who.wav"), winfunc=np.hamming)
    assert len(theirs) - len(ours) in (0, 1)  # It pads a last, partial frame.
    np.testing.assert_allclose(ours, theirs[: len(ours)], atol=0.05)


def test_by_default_only_frames_of_speech_are_written_with_their_times(
    cli, voices, tmp_path, write_wav
):
    padded = np.pad(read(voices / "who.wav"), 32_000)
    write_wav(tmp_path / "=a,b.wav", padded)
    for output in ("speech.npy", "speech.csv"):
        cli("features", "=a,b.wav", "--output", output)
    header, *rows = csv.reader((tmp_path / "speech.csv").read_text().splitlines())
    assert header[:3] == ["file", "time", "c0"]
    assert {row[0] for row in rows} == {"./=a,b.wav"}
    times, *columns = np.array([row[1:] for row in rows], float).T
    assert len(times) > 250 and times.min() > 1.8 and times.max() < len(padded) / 16_000 - 1.5
    np.testing.assert_allclose(np.transpose(columns), np.load(tmp_path / "speech.npy"), rtol=1e-5)
    expected = mfcc(read(tmp_path / "=a,b.wav"), winfunc=np.hamming)[
        np.rint(times * 100).astype(int)
    ]
    np.testing.assert_allclose(np.transpose(columns), expected, atol=0.05)


def test_libsvm_rows_are_voice_vectors_with_the_models_labels(cli, model, voices, tmp_path):
    done = cli("features", voices / "test", voices / "ben.wav", "--output", "rows.libsvm")
    rows, labels = load_svmlight_file(tmp_path / "rows.libsvm")
    assert labels.tolist() == [0] * 4 + [1] * 4 + [-1] * 4 + [1]
    assert "Label 1: ben" in done.stdout
    nearest = (rows @ Recognizer.load(model).model.centroids.T).argmax(axis=1)
    assert nearest[:8].tolist() == labels[:8].tolist()


def test_without_a_model_libsvm_rows_are_frames_labelled_by_folder(cli, voices, tmp_path):
    done = cli("features", voices / "test", "--output", "rows.libsvm")
    rows, labels = load_svmlight_file(tmp_path / "rows.libsvm")
    assert rows.shape[1] == 13 and set(labels) == {0, 1, 2}
    assert "Label 2: stranger" in done.stdout


def test_windows_are_many_unit_vectors_for_one_file(cli, model, voices, tmp_path):
    cli("features", voices / "ada.wav", "--kind", "windows", "--output", "rows.npy")
    lengths = np.linalg.norm(np.load(tmp_path / "rows.npy"), axis=1)
    assert len(lengths) == len(Recognizer.load(model).recordings("ada")[0].embeddings) > 1
    assert np.allclose(lengths, 1, atol=0.01)


def test_a_bad_file_costs_only_its_own_rows_and_never_an_earlier_output(cli, voices, tmp_path):
    cli("features", voices / "who.wav", "--output", "one.npy")
    cli("features", "missing.wav", voices / "who.wav", "--output", "two.npy", code=2)
    cli("features", "missing.wav", "--output", "one.npy", code=2)
    assert (tmp_path / "one.npy").read_bytes() == (tmp_path / "two.npy").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.npy", "two.npy"]


def test_an_input_is_never_the_output(cli, voices, tmp_path):
    shutil.copy(voices / "who.wav", tmp_path / "audio.npy")
    cli("features", "audio.npy", "--output", tmp_path / "audio.npy", code=2)
    assert (tmp_path / "audio.npy").read_bytes() == (voices / "who.wav").read_bytes()


def test_deltas_are_those_of_python_speech_features_across_batches(cli, voices, tmp_path):
    cli("features", voices / "ada.wav", "--all-frames", "--deltas", "--output", "all.npy")
    frames, first, second = np.hsplit(np.load(tmp_path / "all.npy"), 3)
    np.testing.assert_allclose(first, delta(frames, 2), atol=1e-4)
    np.testing.assert_allclose(second, delta(first, 2), atol=1e-4)
    cli("features", voices / "ada.wav", "--deltas", "--start", "0:10", "--output", "speech.csv")
    table = pandas.read_csv(tmp_path / "speech.csv")[5:]  # The span's first frames have no past.
    assert table.time.min() >= 10
    np.testing.assert_allclose(
        table.ddc5, second[np.rint(table.time * 100).astype(int), 5], atol=0.01
    )


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_owner_can_read_the_rows(cli, voices, tmp_path):
    (tmp_path / "rows.csv").write_text("earlier rows\n")
    cli("features", voices / "who.wav", "--output", "rows.csv")
    assert (tmp_path / "rows.csv").stat().st_mode & 0o077 == 0
