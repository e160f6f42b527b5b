"""Fit the odds that two clusters are one voice: python -m scripts.learning.diarization ENCODER

Clustering is run on made-up conversations while their truth keeps it from going wrong. Every merge
that it proposes is an example for a logistic regression, whose weights the next round uses.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from scripts.learning import sources
from scripts.learning.augment import random_channel
from scripts.learning.conversations import (
    PAUSES,
    Conversation,
    People,
    Span,
    choose,
    converse,
    hasty,
    levelled,
    some,
)
from speakerid.diarization.clustering import Clusters, Merger
from speakerid.diarization.rules import Rule, rule_for
from speakerid.diarization.segmentation import Segments, segment
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.features.frontend import open_front_end
from speakerid.units import STEPS_PER_SECOND, Floats

FIRST_GUESS = np.outer([1, 0, 0, 0, 0, 0], [0, 15, -5, -5])
ROUNDS = 2

Heard = tuple[Segments, list[Span]]


def corpora() -> list[People]:
    """Sets of people who could meet."""

    def both(folder: str, *parts: str) -> People:
        names = sources.fit_speakers(folder)
        found = [sources.clips(f"{folder}/{part}", names) for part in parts]
        return {name: [clip for part in found for clip in part[name]] for name in names}

    return [
        both("librispeech", "other-chapter"),
        both("librispeech", "enroll", "same-chapter", "other-chapter"),
        both("voices/adults", "enroll", "test"),
        both("voices/web", "enroll", "test"),
        sources.train("speechocean"),
        sources.train("commonvoice", least=4),
    ]


def conversations(count: int, rng: Generator) -> Iterator[Conversation]:
    """Even and uneven ones, with and without pauses; half of them share a room or a line."""
    sets, rooms, noises = corpora(), sources.rooms(), sources.noises()
    for number in range(count):
        people = choose(sets[number % len(sets)], rng.choice([1, 2, 2, 3, 3, 4, 5, 8, 8]), rng)
        most = rng.integers(4, 13 if len(people) < 5 else 7)
        uneven, hurried, place = rng.random() < 0.4, rng.random() < 0.25, rng.random()
        for at, (name, clips) in enumerate(people.items()):
            clips = some(clips, rng.integers(1, 4) if at and uneven else most, rng)
            clips = [hasty(clip, rng) for clip in clips] if hurried else clips
            people[name] = list(map(levelled, clips)) if place < 0.5 else clips
        samples, turns = converse(people, rng, (0, 0.1) if hurried else PAUSES)
        if place < 0.2:
            samples = band_pass(samples)
        elif place < 0.4:
            wet = reverberate(samples, rooms[rng.integers(len(rooms))])
            samples = add_noise(wet, rng.standard_normal(len(wet), "f4"), rng.uniform(20, 35))
        elif place < 0.5:
            samples = random_channel(rng, rooms, noises)(samples)
        yield Conversation(samples, turns)


def examples(heard: Heard, rule: Rule) -> Iterator[tuple[Floats, bool, float]]:
    """The terms of each proposed merge, whether it is right, and how much that matters."""
    segments, turns = heard
    _, speakers = np.unique([name for *_, name in turns], return_inverse=True)
    middles = segments.spans.mean(axis=1) / STEPS_PER_SECOND
    chunks = speakers[np.searchsorted([start for start, *_ in turns], middles) - 1]
    shares = np.zeros((len(segments.embeddings), speakers.max() + 1))
    np.add.at(shares, (segments.owners, chunks), 1)
    merger = Merger(Clusters.of(segments.embeddings, rule), rule)
    odds = np.array([merger.odds(one) for one in range(len(shares))])
    while odds.max() > -5:
        one, other = divmod(int(odds.argmax()), len(odds))
        sizes, similarities = merger.terms(one)
        same = shares[one].argmax() == shares[other].argmax()
        weight = merger.clusters.weights[[one, other]].min()
        yield np.outer(sizes[:, other], similarities[:, other]).ravel(), same, min(weight, 6)
        if same or weight < 1:
            merger.merge(one, other)
            shares[one] += shares[other]
            odds[one] = odds[:, one] = merger.odds(one)
            odds[other] = odds[:, other] = -np.inf
        else:
            odds[one, other] = odds[other, one] = -np.inf


def learn(heard: Sequence[Heard], rule: Rule) -> Rule:
    """The rule with fitted weights."""
    seen = []
    for _ in range(ROUNDS):
        seen += [example for one in heard if one[0].embeddings for example in examples(one, rule)]
        terms, same, weights = (np.array(column, float) for column in zip(*seen, strict=True))
        model = LogisticRegression(C=30, fit_intercept=False, solver="newton-cholesky")
        model.fit(terms, same, weights / weights.mean())
        rule = replace(rule, weights=model.coef_.reshape(rule.weights.shape).round(2))
    return rule


def main(argv: Sequence[str] | None = None) -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("encoder", help="CAM++, as an ONNX file")
    options.add_argument("--conversations", type=int, default=420)
    args = options.parse_args(argv)
    front_ends = {
        "neural": open_front_end("neural", {}, args.encoder),
        "mfcc": open_front_end("mfcc", {}, None),
    }
    heard: dict[str, list[Heard]] = {name: [] for name in front_ends}
    for samples, turns in conversations(args.conversations, np.random.default_rng(0)):
        for name, front_end in front_ends.items():
            heard[name].append((segment(front_end, [samples]), turns))
    for name, front_end in front_ends.items():
        rule = learn(heard[name], replace(rule_for(front_end), weights=FIRST_GUESS))
        print(f"{name}, for speakerid/diarization/rules.py: {rule.weights.tolist()}")


if __name__ == "__main__":
    main()
