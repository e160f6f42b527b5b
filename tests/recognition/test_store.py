import contextlib
import json
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from speakerid import Recognizer
from speakerid.audio import Clip
from speakerid.errors import ModelError, SpeakerIdError
from speakerid.features.extraction import embed_clip
from speakerid.recognition import layout, store

FUZZ = settings(max_examples=200, deadline=None, derandomize=True, database=None)
JUNK = st.sampled_from([None, -1, 0, 1e308, 2**70, float("nan"), "", "x", [], [[]], {}, True])


def write_parts(path, header, tensors):
    """A file with a right checksum, so that the checks behind that one are reached."""
    header = {key: value for key, value in header.items() if key != "checksum"}
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header["checksum"] = layout._checksum(header, tensors)
    save_file(tensors, path, {"speakerid": json.dumps(header)})


@pytest.fixture(scope="module")
def voice(voices):
    return embed_clip(Recognizer(features="mfcc").front_end, Clip(str(voices / "who.wav")))


@settings(FUZZ, max_examples=8)
@given(choice=st.data())
def test_saving_and_loading_changes_nothing(build, people, probes, tmp_path_factory, choice):
    team = build(choice.draw(st.sets(st.sampled_from(list(people)), min_size=1, max_size=4)))
    first, second = (tmp_path_factory.mktemp("model") / "team" for _ in range(2))
    team.save(first)
    loaded = Recognizer.load(first)
    loaded.save(second)
    assert loaded.scorer.judge(probes[0]) == team.scorer.judge(probes[0])
    assert first.read_bytes() == second.read_bytes()


def test_a_recognizer_survives_pickling(team, voice):
    assert pickle.loads(pickle.dumps(team)).scorer.judge([voice]) == team.scorer.judge([voice])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_owner_can_read_a_model_and_a_link_is_kept(team, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "team")
    team.save(tmp_path / "link")
    assert (tmp_path / "team").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "link").is_symlink()


def test_a_missing_model_says_how_to_make_one(tmp_path):
    with pytest.raises(ModelError, match="speakerid enroll"):
        Recognizer.load(tmp_path / "none")


@pytest.mark.parametrize("damage", ["half", "empty", "flipped", "foreign", "newer"])
def test_an_unreadable_model_is_named_and_never_overwritten(team, demo_model, tmp_path, damage):
    path, whole = tmp_path / "team.safetensors", demo_model.read_bytes()
    header, tensors = layout.pack(team.model)
    {
        "half": lambda: path.write_bytes(whole[: len(whole) // 2]),
        "empty": lambda: path.write_bytes(b""),
        "flipped": lambda: path.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]),
        "foreign": lambda: save_file(tensors, path),
        "newer": lambda: write_parts(path, header | {"version": layout.VERSION + 1}, tensors),
    }[damage]()
    before = path.read_bytes()
    for action in (Recognizer.load, team.save, lambda path: Recognizer.editing(path).__enter__()):
        with pytest.raises(ModelError, match="upgrade" if damage == "newer" else path.name):
            action(path)
    assert path.read_bytes() == before


def test_a_failed_edit_saves_nothing(model):
    before = model.read_bytes()
    with pytest.raises(KeyboardInterrupt), Recognizer.editing(model) as team:
        team.remove("ada")
        raise KeyboardInterrupt
    assert model.read_bytes() == before


def test_saving_inside_an_edit_is_refused_and_does_not_hang(model):
    with Recognizer.editing(model) as team, pytest.raises(ModelError, match="being edited"):
        team.save(model)
    team.save(model)


@pytest.mark.parametrize("name", ["", "x" * 300])
def test_a_path_that_can_hold_no_model_is_refused(team, tmp_path, name):
    for action in (Recognizer.load, team.save, lambda path: Recognizer.editing(path).__enter__()):
        with pytest.raises(ModelError, match="another path"):
            action(tmp_path / name)


def test_an_endlessly_nested_header_is_damage(tmp_path):
    save_file({}, tmp_path / "team", {"speakerid": "[" * 100_000})
    with pytest.raises(ModelError, match="damaged"):
        Recognizer.load(tmp_path / "team")


def test_removing_leaves_nothing_of_the_person_in_the_folder(model):
    (first,) = Recognizer.load(model).recordings("ada")
    model.with_name(f".{model.name}.draft").write_bytes(model.read_bytes())  # As a kill leaves it.
    traces = [
        b'"ada',
        first.embeddings[0].tobytes(),
        first.fingerprint.contour.tobytes(),
        b"ada.wav",
    ]
    assert all(trace in model.read_bytes() for trace in traces)
    with Recognizer.editing(model) as team:
        team.remove("ada")
    left = b"".join(path.read_bytes() for path in model.parent.iterdir())
    assert not any(trace in left for trace in traces)


@FUZZ
@given(choice=st.data())
def test_changed_bytes_are_refused_or_harmless(demo_model, voice, tmp_path_factory, choice):
    content = bytearray(demo_model.read_bytes())
    place = choice.draw(st.integers(0, 2000) | st.integers(0, len(content) - 1))
    content[place] ^= choice.draw(st.integers(1, 255))
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    with contextlib.suppress(ModelError):
        assert Recognizer.load(path).scorer.judge([voice]) == Recognizer.load(
            demo_model
        ).scorer.judge([voice])


@FUZZ
@given(choice=st.data())
def test_a_malformed_model_gives_a_verdict_or_our_error(
    demo_model, voice, tmp_path_factory, choice
):
    header, tensors = layout.pack(store.read(demo_model))
    part = choice.draw(
        st.sampled_from(
            [
                header,
                tensors,
                *(header[key] for key in ("settings", "tuning", "calibration")),
                speaker := header["speakers"][0],
                speaker["recordings"][0],
                speaker["recordings"][0]["clip"],
            ]
        )
    )
    key = choice.draw(st.sampled_from(sorted(part)))
    if part is tensors:
        old = tensors[key]
        forms = [old[:0], old[1:], old[..., :1], old.ravel(), old.astype(float), -old, old + 99]
        tensors[key] = forms[choice.draw(st.integers(0, len(forms) - 1))]
    else:
        part[key] = choice.draw(JUNK)
    path = tmp_path_factory.getbasetemp() / "malformed"
    write_parts(path, header, tensors)
    with contextlib.suppress(SpeakerIdError):
        team = Recognizer.load(path)
        if team.speakers:
            (verdict,) = team.scorer.judge([voice])
            assert 0 <= verdict.score <= 1
            team.rename(team.speakers[0], "zed")
