"""Who is named, rightly and wrongly, on speakers, rooms and noises that nothing was fitted to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks import protocols
from scripts.benchmarks.harness import Report, parser
from scripts.benchmarks.systems import Namer, Ours, Sherpa
from scripts.learning.sets import Clips, SpeakerSet, cached, map_clips
from speakerid.features.extraction import Recording
from speakerid.recognition.scoring import LEAST_SPEECH, Scorer
from speakerid.recognition.training import with_all_pairs
from speakerid.recognition.voice_check import VoiceCheck

SYSTEMS = {"neural": partial(Ours, "neural"), "mfcc": partial(Ours, "mfcc"), "sherpa": Sherpa}
SOLVERS = {
    "LS-SVM": {"svm": "lssvm"},
    "LS-SVM, one against all": {"svm": "lssvm", "coding": "ova"},
    "Smooth SVM": {"svm": "smooth"},
}

Rows = Iterator[tuple[str, str]]


class Bench:
    """One system, and the sets as it embeds them. Each set is embedded once."""

    def __init__(self, name: str, folder: Path | None) -> None:
        self.system, self._name, self._folder = SYSTEMS[name](), name, folder
        self._kept: dict[str, Any] = {}

    def keep(self, key: str, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            path = self._folder and self._folder / f"{self._name} {key.replace('/', '')}.pk"
            self._kept[key] = cached(path, make)
        return self._kept[key]

    def __getitem__(self, name: str) -> SpeakerSet:
        embedded = self.system.recording, self.system.embed
        return self.keep(name, lambda: protocols.SETS[name]().mapped(*embedded))

    def to_enrol(self, name: str) -> Clips:
        """A set's test clips, embedded for enrolment."""
        return self.keep(
            f"{name} to enrol",
            lambda: map_clips(self.system.recording, protocols.SETS[name]().test),
        )

    def teams(self, enroll: Clips, size: int) -> Iterator[tuple[Sequence[str], Namer]]:
        for names in protocols.teams_of(size, sorted(enroll)):
            yield names, self.system.team({name: enroll[name] for name in names})

    def open_set(self, enroll: Clips, test: Clips, size: int) -> tuple[float, float, float]:
        """The shares of members named rightly, of strangers named, and of members named wrongly."""
        right, named, wrong = [], [], []
        for names, team in self.teams(enroll, size):
            for name, clips in test.items():
                found = team(clips, False)
                if name in names:
                    right += [one == name for one in found]
                    wrong += [one not in (None, name) for one in found]
                else:
                    named += [one is not None for one in found]
        return np.mean(right), np.mean(named), np.mean(wrong)


def pair(members: float, strangers: float) -> str:
    return f"{100 * members:.1f} / {100 * strangers:.1f}"


def closed_share(team: Namer, test: Clips) -> float:
    return np.mean([found == name for name, clips in test.items() for found in team(clips, True)])


def voices(bench: Bench) -> Rows:
    """Voices: percent of members named / of strangers named"""
    cells = []
    for name in protocols.VOICES:
        whole = bench[name]
        own = whole.only(protocols.held_out("voices/phrase")) if name == "phrase" else whole
        for size in (1, 4, 10):
            # The ten held-out speakers of the phrase fill a team, so the others are its strangers.
            test = own.test if size < len(own.names) else whole.test
            cells.append(bench.open_set(own.enroll, test, size)[:2])
            yield f"{name}, teams of {size}", pair(*cells[-1])
    members, strangers = np.array(cells).T
    yield "Mean", pair(members.mean(), strangers.mean())
    yield "Worst", pair(members.min(), strangers.max())


def bad_lines(bench: Bench) -> Rows:
    """Bad lines: percent of members named / of strangers named, or members given another's name"""
    worst = 0.0
    for name in protocols.BAD_LINES:
        line = bench[name]
        clean = bench["same chapter"].only(line.names)
        odd = {n: (clean if at % 10 else line).enroll[n] for at, n in enumerate(line.names)}
        cases = {"teams of 1": (line.enroll, 1), "teams of 10": (line.enroll, 10)}
        for case, (enroll, size) in (cases | {"one of 10 enrolled so": (odd, 10)}).items():
            members, *mistakes = bench.open_set(enroll, line.test, size)
            worst = max(worst, *mistakes)
            yield f"{name}, {case}", pair(members, max(mistakes))
    yield "Worst", f"{100 * worst:.1f}"


def closed_sets(bench: Bench) -> Rows:
    """Closed set of each set's speakers: percent right"""
    sets = [bench[name] for name in protocols.VOICES]
    shares = [closed_share(bench.system.team(one.enroll), one.test) for one in sets]
    yield from ((name, f"{100 * s:.1f}") for name, s in zip(protocols.VOICES, shares, strict=True))
    yield "Mean", f"{100 * np.mean(shares):.1f}"
    if isinstance(system := bench.system, Ours):
        rules = {"Nearest centroid": system.nearest_centroid}
        rules |= {name: partial(system.team, **settings) for name, settings in SOLVERS.items()}
        for name, rule in rules.items():
            mean = np.mean([closed_share(rule(one.enroll), one.test) for one in sets])
            yield f"Mean, {name}", f"{100 * mean:.1f}"


def rooms(bench: Bench) -> Rows:
    """Other channels than at enrolment, teams of ten: percent of members / of strangers named"""
    first, second = bench["same chapter"], bench["room"]
    yield "Enrolled and tested as recorded", pair(*bench.open_set(first.enroll, first.test, 10)[:2])
    for name in ("telephone band", "room"):
        yield (
            f"Tested through the {name}",
            pair(*bench.open_set(first.enroll, bench[name].test, 10)[:2]),
        )
    # A quarter of the audio is enrolled as recorded, and then the other three through the room.
    quarters = bench["quarters"].enroll
    before = {name: own[:1] for name, own in quarters.items()}
    after = {
        name: own[:1] + bench["quarters in the room"].enroll[name][1:]
        for name, own in quarters.items()
    }
    yield "First room, enrolled alone", pair(*bench.open_set(before, first.test, 10)[:2])
    yield (
        "First room, with three times as much in a second",
        pair(*bench.open_set(after, first.test, 10)[:2]),
    )
    yield "The second room then", pair(*bench.open_set(after, second.test, 10)[:2])


def others(bench: Bench) -> Rows:
    """Noise, single words, digits and a large team"""
    system = bench.system
    noises = bench.keep("noises", lambda: [system.embed(clip) for clip in protocols.noises()])
    for size in (1, 10):
        teams = [
            team for name in protocols.VOICES for _, team in bench.teams(bench[name].enroll, size)
        ]
        named = sum(found is not None for team in teams for found in team(noises, False))
        yield f"Noise clips named, teams of {size}", f"{named} of {len(teams) * len(noises):,}"
    digits = bench["digits"]
    yield (
        "Digits, closed set of six",
        f"{closed_share(system.team(digits.enroll), digits.test):.1%}",
    )
    for size in (1, 3):
        shares = bench.open_set(digits.enroll, digits.test, size)[:2]
        yield f"Digits, teams of {size}: members / strangers named", pair(*shares)
    if isinstance(system, Ours):
        words = [one for clips in bench["words"].test.values() for one in clips]
        silent = np.mean([one.speech_seconds < LEAST_SPEECH for one in words])
        yield "Words with too little speech for a verdict", f"{silent:.1%}"
        sets = [bench[name] for name in ("adults", "children", "words", "web", "other chapters")]
        enroll, test = (
            {n: c for one in sets for n, c in getattr(one, part).items()}
            for part in ("enroll", "test")
        )
        large = system.recognizer(enroll)
        yield (
            f"Closed set of {len(enroll)}",
            f"{closed_share(system.namer(large.scorer), test):.1%}",
        )
        clips = [one for own in test.values() for one in own]
        exact = Scorer(with_all_pairs(large.model), len(enroll))
        verdicts = (system.namer(one)(clips, False) for one in (large.scorer, exact))
        same = np.mean([a == b for a, b in zip(*verdicts, strict=True)])
        yield "Its verdicts equal to those with every pair's machine", f"{same:.1%}"


def enrolment(bench: Bench) -> Rows:
    """The check at enrolment, teams of ten: percent refused of single clips / of all together"""
    if not isinstance(system := bench.system, Ours):
        return

    @cache
    def checks(name: str) -> list[tuple[Sequence[str], VoiceCheck]]:
        enrolled = bench[name]
        return [
            (names, VoiceCheck(system.recognizer(enrolled.only(names).enroll).model))
            for names in protocols.teams_of(10, enrolled.names)
        ]

    def refused(enrolled: str, offered: Mapping[str, Sequence[Recording]], case: str) -> np.ndarray:
        singly, together = [], []
        for names, check in checks(enrolled):
            for at, (voice, clips) in enumerate(offered.items()):
                spoken = [one for one in clips if one.speech_seconds >= LEAST_SPEECH]
                name = {"own": voice, "other": names[at % 10]}.get(case, "new name")
                if spoken and (voice in names) == (case in ("own", "twice")):
                    singly += [bool(check.refusals(name, [one])) for one in spoken]
                    together.append(len(check.refusals(name, spoken)) / len(spoken))
        return np.array([np.mean(singly), np.mean(together)])

    clean = "same chapter"
    groups = {
        "another chapter": [(clean, "other chapters")],
        "another room": [(clean, "room")],
        "another line": [(clean, name) for name in ("telephone band", *protocols.BAD_LINES)],
        "voices/": [(name, name) for name in ("adults", "children", "web")],
    }
    cases = {
        "own": "A member's own audio",
        "other": "A stranger's, under a member's name",
        "twice": "A member's, under a new name",
        "new": "A stranger's, under a new name",
    }
    for case, title in cases.items():
        for group, sets in groups.items():
            shares = [refused(first, bench.to_enrol(name), case) for first, name in sets]
            yield f"{title}: {group}", pair(*np.mean(shares, axis=0))


def main(argv: Sequence[str] | None = None) -> None:
    known = {f.__name__: f for f in (voices, bad_lines, closed_sets, rooms, others, enrolment)}
    options = parser(__doc__)
    options.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    options.add_argument("--protocols", nargs="+", choices=known, default=list(known))
    options.add_argument("--cache", type=Path, help="a folder in which to keep the embeddings")
    args = options.parse_args(argv)
    benches = {name: Bench(name, args.cache) for name in (["mfcc"] if args.quick else args.systems)}
    for protocol in [rooms] if args.quick else map(known.get, args.protocols):
        report = Report(protocol.__doc__, args.json)
        columns = {name: dict(protocol(bench)) for name, bench in benches.items()}
        for measure in next(iter(columns.values())):
            cells = {name: column.get(measure, "") for name, column in columns.items()}
            report.figures({"Measure": measure, **cells})


if __name__ == "__main__":
    main()
