import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from speakerid import Recognizer
from speakerid.errors import InputError, MissingExtraError
from speakerid.recognition import training
from speakerid.recognition.enrolment import enroll
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.speaker import ROWS
from speakerid.svm import SOLVERS
from speakerid.tuning import TUNERS


def grown(team, corpus):
    return Recognizer.from_model(enroll(team.model, corpus, force=True)[0])


def closed_names(team, voices):
    return np.array([verdict.speaker for verdict in team.scorer.judge(voices, closed_set=True)])


@pytest.mark.parametrize(
    "settings",
    [{"tuner": name} for name in TUNERS]
    + [{"svm": name} for name in SOLVERS]
    + [{"svm": "lssvm", "coding": name} for name in ("ova", "moc", "ecoc")],
    ids=lambda settings: "-".join(settings.values()),
)
def test_every_method_names_real_speakers_after_saving(build, people, probes, tmp_path, settings):
    if settings.get("svm") == "libsvm":
        pytest.importorskip("libsvm", reason="needs the extra 'libsvm'")
    build(list(people)[:4], **settings).save(tmp_path / "team")
    team = Recognizer.load(tmp_path / "team")
    voices, truth = (part[:16] for part in probes)
    assert (closed_names(team, voices) == truth).mean() > 0.9
    assert all(getattr(team.model.settings, key) == value for key, value in settings.items())


def test_a_missing_solver_is_refused_with_the_first_speaker(build, people, monkeypatch):
    monkeypatch.setitem(sys.modules, "libsvm.svmutil", None)
    with pytest.raises(MissingExtraError, match=r"\[libsvm\]"):
        build(list(people)[:1], svm="libsvm")


def test_margins_are_those_of_libsvm(build, people, probes):
    model = build(list(people)[:3]).model
    vectors = np.array([voice.vector for voice in probes[0]])
    labels = np.tile([2, 0, 1], (len(vectors), 1))
    ours = model.machines.margins(vectors, model.rows, model.tuning.gamma, labels)
    oracle = SVC(C=model.tuning.C, gamma=model.tuning.gamma, decision_function_shape="ovo")
    oracle.fit(np.concatenate(model.rows), np.arange(3).repeat(ROWS))
    outputs = oracle.decision_function(vectors)
    ab, ac, bc = (outputs / (model.tuning.gamma * model.machines.masses)).T
    expected = np.column_stack([np.minimum(-ac, -bc), np.minimum(ab, ac), np.minimum(-ab, bc)])
    np.testing.assert_allclose(ours, expected, atol=0.002)


def test_tuning_repeats_when_the_team_has_doubled_and_old_pairs_are_kept(people):
    team, tuned_at = Recognizer(features="mfcc"), []
    for name in list(people)[:5]:
        before = team.model.machines
        team = grown(team, {name: people[name][0]})
        tuned_at.append(team.model.tuning and team.model.tuning.speakers)
    assert tuned_at == [None, 2, 2, 4, 4]
    old = (team.model.machines.pairs < 4).all(axis=1)
    assert np.array_equal(team.model.machines.coef[old], before.coef)
    assert len(old) == 10


def test_after_training_the_order_of_enrolment_leaves_no_trace(people, tmp_path):
    names = list(people)[:5]
    for file, order in (("a", names), ("b", names[::-1])):
        team = Recognizer(features="mfcc")
        for name in order:
            team = grown(team, {name: people[name][0]})
        team.train()
        team.save(tmp_path / file)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_speaker_with_little_audio_is_not_outvoted(people, probes):
    names = list(people)[:4]
    little = replace(people[names[0]][0][0], embeddings=people[names[0]][0][0].embeddings[:4])
    team = Recognizer(features="mfcc")
    team = grown(team, {name: people[name][0] for name in names} | {names[0]: [little]})
    assert set(closed_names(team, people[names[0]][1])) == {names[0]}


def test_near_neighbours_decide_as_all_pairs_do(build, people, probes, monkeypatch):
    monkeypatch.setattr(training, "NEIGHBOURS", 3)
    team = build(people)
    full = training.with_all_pairs(team.model)
    assert len(team.model.machines.pairs) <= 36 and len(full.machines.pairs) == 66
    expected = [verdict.speaker for verdict in Scorer(full, 12).judge(probes[0], True)]
    assert (closed_names(team, probes[0]) == expected).mean() > 0.95


def test_a_cyclic_tie_names_nobody(build, people, probes):
    model = build(list(people)[:3]).model
    bias = np.float32([1, -1, 1])
    cycle = replace(model.machines, coef=model.machines.coef * 0, bias=bias)
    assert any(Scorer(model).judge(probes[0]))
    assert not any(Scorer(replace(model, machines=cycle)).judge(probes[0]))


def test_zeroed_svms_name_nobody(build, people, probes):
    team = build(people)
    zeroed = replace(
        team.model.machines, coef=0 * team.model.machines.coef, bias=0 * team.model.machines.bias
    )
    assert sum(map(bool, team.scorer.judge(probes[0]))) > 30
    assert not any(Scorer(replace(team.model, machines=zeroed)).judge(probes[0]))


@pytest.mark.parametrize("settings", [{}, {"svm": "lssvm", "coding": "ova"}])
def test_the_svms_alone_say_who(build, people, probes, settings):
    model = build(list(people)[:2], **settings).model
    turned = replace(model.machines, coef=-model.machines.coef, bias=-model.machines.bias)
    voices, truth = (part[:8] for part in probes)
    assert (closed_names(Recognizer.from_model(model), voices) == truth).all()
    swapped = Recognizer.from_model(replace(model, machines=turned))
    assert (closed_names(swapped, voices) != truth).all()


def test_tuning_does_not_end_where_every_coefficient_is_at_its_bound(build, people):
    model = build(list(people)[:6]).model
    assert (np.abs(model.machines.coef) > 0.99 * model.tuning.C).mean() < 0.1


def test_train_takes_new_settings_and_ranges(team):
    team.train(svm="lssvm", coding="ova", tuner="grid", C_range=(8, 16), step=1)
    assert team.model.tuning.C in (8, 16)
    team.train(svm="smo")
    assert (team.model.settings.coding, team.model.settings.tuner) == ("ovo", "grid")


@pytest.mark.parametrize("settings", [{"tuner": "luck"}, {"coding": "moc"}, {"features": "luck"}])
def test_settings_that_cannot_hold_are_refused(team, settings):
    before = team.model
    with pytest.raises(InputError, match=next(iter(settings.values()))):
        team.train(**settings)
    assert team.model is before
