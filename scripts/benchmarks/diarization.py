"""Diarization beside senko: accuracy, names, links between files, speed and memory.

Conversations are made of the speakers that nothing was fitted to. --full times an hour beside
senko, and ten hours. SPEAKERID_SENKO_PYTHON names an interpreter that has senko.
"""

import json
import os
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import default_rng

from scripts.benchmarks.harness import DATA, SPEAKERID, Report, compare, in_turns, parser, run
from scripts.environment import ROOT, prepare
from scripts.learning import sources
from scripts.learning.conversations import (
    Conversation,
    People,
    Span,
    choose,
    converse,
    levelled,
    some,
)
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.audio.wav import wav_writer
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.evaluation.corpora.rttm import read_rttm
from speakerid.evaluation.metrics.diarization import diarization_errors
from speakerid.evaluation.metrics.spans import scored_stretches
from speakerid.recognition.single import MainRecording, read_recording
from speakerid.units import RATE, Floats

ENCODER = DATA / "models" / "campplus.onnx"
SENKO = Path(__file__).parent / "peers" / "senko_diarize.py"
SENKO_PACKAGES = ("senko==0.2.2", "torch==2.8.*")  # Its VAD needs torch.jit.load.
SETS = {"voices/adults": "test", "voices/web": "test", "librispeech": "other-chapter"}
SIZES = (2, 3, 5, 8)
COLLAR = 0.25
PAIRS = (("dev00", "dev01"), ("trn06", "trn09"), ("trn07", "trn08"), ("tst00", "tst01"))
ROOMS = {
    True: ("Arroyo_House_Living_Room_Far_A", "College_House_Master_Bedroom"),
    False: ("Hotel_Room_1_XY_Balloon", "Craft_Coffee_Shop_Afar"),
}
"""Two rooms that may be fitted to, and two that may not."""

Row = dict[str, object]


class Bench:
    """A front end, and the half of each set's speakers on which it is measured."""

    def __init__(self, features: str, fitted: bool, rounds: int, folder: Path) -> None:
        self.features, self.fitted, self.rounds, self.folder = features, fitted, rounds, folder

    def recognizer(self, members: People | None = None) -> Recognizer:
        encoder = ENCODER if self.features == "neural" else None
        team = Recognizer(features=self.features, encoder=encoder)
        if members:
            team.enroll_all({name: [(c, RATE) for c in clips] for name, clips in members.items()})
        return team

    @cache  # noqa: B019 (one lives for the whole run)
    def people(self, folder: str, *parts: str) -> People:
        names = sorted(path.name for path in DATA.glob(f"{folder}/enroll/*/"))
        names = names[0 if self.fitted else 1 :: 2]
        found = [sources.clips(f"{folder}/{part}", names) for part in parts]
        return {name: [clip for part in found for clip in part[name]] for name in names}

    def room(self, number: int, samples: Floats) -> Floats:
        """The samples in one of two rooms, with white noise 25 dB down."""
        wet = reverberate(samples, read(DATA / "rooms" / f"{ROOMS[self.fitted][number]}.flac"))
        return add_noise(wet, default_rng(0).standard_normal(len(wet), "f4"), 25)

    def save(self, samples: Floats) -> Path:
        """A WAV file that is named by its contents, so that senko's results can be kept."""
        path = self.folder / f"{zlib.crc32(samples.data):08x}.wav"
        if not path.exists():
            with wav_writer(path) as write:
                write(samples)
        return path


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%"


def senko_python() -> str:
    chosen = os.environ.get("SPEAKERID_SENKO_PYTHON")
    return chosen or str(prepare(*SENKO_PACKAGES, folder=ROOT / ".venv-senko"))


def systems(bench: Bench, paths: Sequence[Path], peer: bool) -> dict[str, list[list[Span]]]:
    """Each system's turns in each file. senko has two modes, and two outputs in each."""
    team = bench.recognizer()
    found = {"ours": [[(t.start, t.end, t.label) for t in team.diarize(path)] for path in paths]}
    for mode in ("fast", "accurate") if peer else ():
        kept = {path: path.with_suffix(f".senko-{mode}.json") for path in paths}
        if missing := [path for path in paths if not kept[path].exists()]:
            for line in run(senko_python(), SENKO, mode, *missing).stdout.splitlines():
                kept[Path(json.loads(line)["file"])].write_text(line)
        for output in ("raw", "merged"):
            found[f"senko {mode}, {output}"] = [
                list(map(tuple, json.loads(kept[path].read_text())[output])) for path in paths
            ]
    return found


def scores(truths: Sequence[list[Span]], found: Sequence[list[Span]], **options: bool) -> Row:
    pairs = list(zip(truths, found, strict=True))
    errors = [diarization_errors(truth, turns, None, COLLAR, **options) for truth, turns in pairs]
    speech, missed, confused, alarms = np.sum(errors, axis=0)
    right = sum(len({t[2] for t in truth}) == len({t[2] for t in turns}) for truth, turns in pairs)
    return {
        "Wrong voice": percent(confused, speech),
        "Missed": percent(missed, speech),
        "False alarm": percent(alarms, speech),
        "DER": percent(missed + confused + alarms, speech),
        "Count right": f"{right} of {len(pairs)}",
    }


def talks(bench: Bench, pauses: tuple[float, float], level: bool) -> list[Conversation]:
    rng, made = default_rng(0), []
    for _, (folder, part), size in product(range(bench.rounds), SETS.items(), SIZES):
        people = choose(bench.people(folder, part), size, rng)
        people = {n: list(map(levelled, clips)) for n, clips in people.items()} if level else people
        made.append(converse(people, rng, pauses))
    return made


def conversations(bench: Bench, peer: bool) -> Iterator[Row]:
    """The Conversations protocol."""
    made = talks(bench, (0.1, 0.5), level=False)
    for system, found in systems(bench, [bench.save(one.samples) for one in made], peer).items():
        yield {"System": system} | scores([one.turns for one in made], found)


def conditions(bench: Bench, peer: bool) -> Iterator[Row]:
    """The same without pauses, and with everyone at one level in one room or on one line."""
    for name, pauses, channel in [
        ("No pauses", (0, 0), np.asarray),
        ("Telephone band", (0.1, 0.5), band_pass),
        ("Room, noise 25 dB down", (0.1, 0.5), partial(bench.room, 0)),
    ]:
        made = talks(bench, pauses, level=True)
        found = systems(bench, [bench.save(channel(one.samples)) for one in made], False)["ours"]
        yield {"Condition": name} | scores([one.turns for one in made], found)


def meetings(bench: Bench, peer: bool) -> Iterator[Row]:
    """The AMI excerpts, with and without the time in which people speak at once."""
    excerpts = read_rttm(DATA / "meetings")
    truths, paths = [one.turns for one in excerpts], [bench.save(read(e.path)) for e in excerpts]
    for system, found in systems(bench, paths, peer).items():
        apart = scores(truths, found, skip_overlap=True)["DER"]
        yield {"System": system} | scores(truths, found) | {"DER outside overlaps": apart}


def names(bench: Bench, peer: bool) -> Iterator[Row]:
    """The Meetings protocol: enrol from one excerpt of a pair, and make the other's timeline."""
    totals = defaultdict(Counter)
    for pair in (*PAIRS, *(pair[::-1] for pair in PAIRS)):
        (known,), (heard,) = (read_rttm(DATA / "meetings" / f"{name}.rttm") for name in pair)
        clips = defaultdict(list)
        for entry in known.alone():
            clips[entry.speaker].append(read(entry.clip))
        team = bench.recognizer({n: c for n, c in clips.items() if sum(map(len, c)) >= 3 * RATE})
        turns = team.timeline(heard.path) if team.speakers else []
        named = [(turn.start, turn.end, turn.speaker) for turn in turns if turn.speaker]
        for seconds, truth, found in scored_stretches(heard.turns, named, None, COLLAR, True):
            for name in truth:
                kind = "No name" if not found else "Right name" if name in found else "Wrong name"
                totals["Members" if name in team.speakers else "Strangers"][kind] += seconds
    for group, sums in totals.items():
        shares = {
            k: percent(sums[k], sums.total()) for k in ("Right name", "Wrong name", "No name")
        }
        yield {"Time of": f"{group}, {sums.total():.0f} s", **shares}


def overlaps(truth: Sequence[Span], found: Sequence[Span]) -> Counter[tuple[str, str]]:
    """The seconds of each true speaker under each label."""
    seconds: Counter[tuple[str, str]] = Counter()
    for (start, end, speaker), (first, last, label) in product(truth, found):
        seconds[speaker, label] += max(min(end, last) - max(start, first), 0)
    return +seconds


def guests(bench: Bench, peer: bool) -> Iterator[Row]:
    """Two members and two guests in turns of 3 s, from other chapters than were enrolled."""
    enrolment, test = (bench.people("librispeech", part) for part in ("enroll", "other-chapter"))
    rng, totals = default_rng(0), defaultdict(Counter)
    for _ in range(12 * bench.rounds):
        people = {name: some(clips, 5, rng) for name, clips in choose(test, 4, rng).items()}
        members = list(people)[:2]
        team = bench.recognizer({name: enrolment[name] for name in members})
        for kind, pauses in (("0.1 to 0.5 s", (0.1, 0.5)), ("none", (0, 0))):
            samples, truth = converse(people, rng, pauses)
            inner = [(start + COLLAR, end - COLLAR, name) for start, end, name in truth]
            named = [(t.start, t.end, t.speaker) for t in team.timeline(samples, RATE) if t.speaker]
            for scope, spans in (("all", truth), ("inner", inner)):
                for start, end, name in spans:
                    totals[kind][scope, name in members] += end - start
                for (name, label), seconds in overlaps(spans, named).items():
                    totals[kind][scope, name in members, name == label] += seconds
    for kind, sums in totals.items():
        yield {
            "Pauses": kind,
            "Guests' time named": percent(sums["inner", False, False], sums["inner", False]),
            "With the 0.25 s at changes": percent(sums["all", False, False], sums["all", False]),
            "Members' time named rightly": percent(sums["inner", True, True], sums["inner", True]),
            "Wrongly": percent(sums["inner", True, False], sums["inner", True]),
        }


def find(bench: Bench, peer: bool) -> Iterator[Row]:
    """200 conversations of three people, searched for one who is in a tenth of them."""
    rng, counts = default_rng(0), Counter()
    for folder, part in SETS.items():
        test = {name: clips for name, clips in bench.people(folder, part).items() if clips}
        for _ in range(bench.rounds):
            (name,) = choose(test, 1, rng)
            team = bench.recognizer({name: bench.people(folder, "enroll")[name]})
            others = {other: clips for other, clips in test.items() if other != name}
            for number in range(200):
                present = number % 10 == 0
                people = choose(others, 3 - present, rng) | ({name: test[name]} if present else {})
                talk = converse({n: some(clips, 3, rng) for n, clips in people.items()}, rng)
                counts[present, any(t.speaker for t in team.timeline(talk.samples, RATE))] += 1
    yield {
        label: f"{counts[present, True]} of {counts[present, True] + counts[present, False]}"
        for label, present in (("Files found", True), ("False files", False))
    }


def links(bench: Bench, peer: bool) -> Iterator[Row]:
    """30 people across 50 files of three each. No clip is used twice while a person has others."""
    rng, team = default_rng(0), bench.recognizer()
    readers = bench.people("librispeech", "enroll", "same-chapter", "other-chapter")
    callers = {
        name: clips
        for folder in ("voices/adults", "voices/web")
        for name, clips in bench.people(folder, "enroll", "test").items()
    }
    for name, everyone in (("LibriSpeech, all chapters", readers), ("Phones and web", callers)):
        people, used, truths = choose(everyone, 30, rng), Counter(), {}
        for _ in range(50):
            said = {}
            for person, clips in choose(people, 3, rng).items():
                said[person] = [clips[(used[person] + at) % len(clips)] for at in range(3)]
                used[person] += 3
            talk = converse(said, rng)
            truths[str(bench.save(talk.samples))] = talk.turns
        found, seconds = team.diarize(list(truths)), Counter()
        for file, truth in truths.items():
            seconds += overlaps(truth, [(t.start, t.end, t.label) for t in found if t.file == file])
        yield {
            "People": name,
            "Time under one label for each": percent(_matched(seconds), seconds.total()),
            "Labels": len({turn.label for turn in found}),
        }


def _matched(seconds: Counter[tuple[str, str]]) -> float:
    """The seconds that agree under the best one-to-one mapping of people to labels."""
    from scipy.optimize import linear_sum_assignment

    people, labels = (sorted(set(column)) for column in zip(*seconds, strict=True))
    table = np.array([[seconds[person, label] for label in labels] for person in people])
    return float(table[linear_sum_assignment(table, maximize=True)].sum())


def one_or_two(bench: Bench) -> Iterator[tuple[str, Floats]]:
    """Recordings of one person, however much they vary, and of two; each with its kind."""
    rng, join = default_rng(0), np.concatenate
    first, other = (bench.people("librispeech", part) for part in ("enroll", "other-chapter"))
    for name, clips in first.items():
        yield "One: a chapter", join(clips)
        if later := other[name]:
            days = some(clips, 2, rng) + later[:5]
            yield "One: two chapters", join(days)
            yield "One: two chapters, shuffled", converse({name: days}, rng).samples
            one, two = join(days[:2]), join(days[2:])
            yield "One: two chapters, two rooms", join([bench.room(0, one), bench.room(1, two)])
            yield "One: two chapters, one by phone", join([one, band_pass(two)])
    for folder in ("adults", "children", "web", "words"):
        for clips in bench.people(f"voices/{folder}", "enroll", "test").values():
            yield "One: phones and web", join(clips)
    for _, (folder, part) in product(range(6 * bench.rounds), SETS.items()):
        people = choose(bench.people(folder, "enroll", part), 2, rng)
        host, guest = ([levelled(c[: 4 * RATE]) for c in clips[-8:]] for clips in people.values())
        even = converse({"host": host[:4], "guest": guest[:4]}, rng).samples
        yield "Two: even turns", even
        yield "Two: even turns, in one room", bench.room(0, even)
        yield "Two: one after the other", join(host[:4] + guest[:4])
        yield "Two: a fifth is the guest's", converse({"a": host, "b": guest[:2]}, rng).samples


def several(bench: Bench, peer: bool) -> Iterator[Row]:
    """How often identify says that there are several voices, and what enroll does then."""
    team = bench.recognizer(choose(bench.people("librispeech", "enroll"), 1, default_rng(0)))
    counts = defaultdict(Counter)
    for kind, samples in one_or_two(bench):
        recording = read_recording(team.front_end, False, [samples])
        counts[kind].update(
            {
                "Recordings": 1,
                "identify says several": int(team.identify(samples, RATE).several_voices),
                "enroll keeps the main voice": int(isinstance(recording, MainRecording)),
                "enroll refuses": int(isinstance(recording, Exception)),
            }
        )
    yield from ({"Voices": kind, **count} for kind, count in counts.items())


def long_file(bench: Bench, minutes: float) -> Path:
    """All LibriSpeech's readers in shuffled turns; the clips come again after about 80 minutes."""
    path, rng = bench.folder / f"{minutes:g}-minutes.wav", default_rng(0)
    if not path.exists():
        clips = sorted(DATA.glob("librispeech/*/*/*.flac"))
        left = round(minutes * 60 * RATE)
        with wav_writer(path) as write:
            while left:
                for index in rng.permutation(len(clips)):
                    if left:
                        pause = np.zeros(round(rng.uniform(0.1, 0.5) * RATE), np.float32)
                        write(turn := np.concatenate([read(clips[index]), pause])[:left])
                        left -= len(turn)
    return path


def speed(bench: Bench, report: Report, minutes: float, peer: bool) -> None:
    """Whole commands on one file, and ours on ten times as much."""
    options = ["--features", bench.features, "--rttm"]
    options += ["--encoder", ENCODER] if bench.features == "neural" else []
    path, ours, theirs = long_file(bench, minutes), [], []

    def timing(runs: list, *command: object) -> float:
        runs.append(run(*command))
        return runs[-1].seconds

    run(*SPEAKERID, "diarize", long_file(bench, 0.2), *options)  # Fills the caches.
    contenders = {"ours": lambda: timing(ours, *SPEAKERID, "diarize", path, *options)}
    if peer:
        contenders["senko"] = lambda: timing(theirs, senko_python(), SENKO, "fast", path)
    seconds = in_turns(contenders, bench.rounds)
    if peer:
        inner = min(json.loads(one.stdout)["seconds"] for one in theirs)
        note = f"senko: {inner:.3g} s without its start, {theirs[0].peak_megabytes:.0f} MB"
        report.add(compare(f"diarize, {minutes:g} minutes", seconds, note=note))
    longer = run(*SPEAKERID, "diarize", long_file(bench, 10 * minutes), *options)
    for length, one in ((minutes, min(ours, key=lambda one: one.seconds)), (10 * minutes, longer)):
        voices = len({line.split()[7] for line in one.stdout.splitlines()})
        cost = {"Seconds": one.seconds, "CPU seconds": one.cpu_seconds, "MB": one.peak_megabytes}
        report.figures({"Minutes": length, **cost, "Voices": voices})


PARTS = {
    one.__name__: one
    for one in (conversations, conditions, meetings, names, guests, find, links, several)
}


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--features", choices=("neural", "mfcc"), default="neural")
    options.add_argument("--only", nargs="+", choices=[*PARTS, "speed"], help="these parts")
    options.add_argument("--alone", action="store_true", help="without senko")
    options.add_argument("--fitted", action="store_true", help="on the half for choosing settings")
    options.add_argument("--keep", type=Path, help="a folder that keeps audio and senko's results")
    args = options.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(args.features, args.fitted, 1 if args.quick else args.rounds, folder)
        peer = not (args.alone or args.quick)
        for part in args.only or (["meetings"] if args.quick else [*PARTS, "speed"]):
            report = Report(f"Diarization, {args.features}: {part}", args.json)
            if part == "speed":
                speed(bench, report, 60 if args.full else 5, peer)
            else:
                for row in PARTS[part](bench, peer):
                    report.figures(row)


if __name__ == "__main__":
    main()
