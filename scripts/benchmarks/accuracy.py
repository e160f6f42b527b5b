"""Who is named, rightly and wrongly: closed set, open set, shared channel, noise and digits.

Open-set figures are for the half of the LibriSpeech speakers, the rooms and the noises that no
shipped parameter was fitted to. Try ideas with --half fit.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from scripts.benchmarks.harness import DATA, Report, parser
from scripts.benchmarks.systems import (
    Namer,
    Ours,
    Sherpa,
    for_each_clip,
    librispeech,
    reported_speakers,
    teams_of,
)
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.training import with_all_pairs
from speakerid.units import Floats

SYSTEMS = {"mfcc": partial(Ours, "mfcc"), "neural": partial(Ours, "neural"), "sherpa": Sherpa}
PARTS = ("same-chapter", "other-chapter")
SIZES = (1, 2, 10)

Heard = Mapping[str, Sequence[Any]]
Rows = Iterator[tuple[str, str]]


def share(hits: Sequence[bool]) -> str:
    return f"{np.mean(hits):.1%} of {len(hits)}"


def closed_hits(team: Namer, heard: Heard) -> list[bool]:
    return [found == name for name, voices in heard.items() for found in team(voices, True)]


def open_hits(teams: Mapping[tuple[str, ...], Namer], heard: Heard) -> tuple[list, list]:
    """Whether each member's clip got the right name, and whether each stranger's got any."""
    members, strangers = [], []
    for names, team in teams.items():
        for name, voices in heard.items():
            found = team(voices, False)
            if name in names:
                members += [each == name for each in found]
            else:
                strangers += [each is not None for each in found]
    return members, strangers


def build_teams(system: Ours | Sherpa, enrolled: Heard, size: int) -> dict[tuple[str, ...], Namer]:
    groups = teams_of(size, list(enrolled))
    return {tuple(g): system.team({name: enrolled[name] for name in g}) for g in groups}


def original(system: Ours | Sherpa, half: str) -> Rows:
    """The closed set of all 73, the open set, and noise."""
    everyone, reported = librispeech("enroll"), reported_speakers(half)
    enrolled = for_each_clip(system.recording, everyone, everyone)
    heard = {part: for_each_clip(system.embed, librispeech(part), everyone) for part in PARTS}
    ours = {part: {n: heard[part][n] for n in reported if n in heard[part]} for part in PARTS}
    whole = system.team(enrolled)
    for part in PARTS:
        if half != "fit":
            yield f"Closed set of 73, {part}", share(closed_hits(whole, heard[part]))
        yield (
            f"Closed set of 73, {part}, {half} half's clips",
            share(closed_hits(whole, ours[part])),
        )
    folds = "12" if half == "fit" else "34"
    noises = [system.embed(read(path)) for path in sorted(DATA.glob(f"noise/*-[{folds}]-*.ogg"))]
    named = np.array([name is not None for name in whole(noises, False)])
    for size in SIZES:
        teams = build_teams(system, {name: enrolled[name] for name in reported}, size)
        strangers = []
        for part in PARTS:
            members, found = open_hits(teams, ours[part])
            strangers += found
            yield f"Teams of {size}, members named, {part}", share(members)
        yield f"Teams of {size}, strangers named", share(strangers)
        for team in teams.values():
            named |= [name is not None for name in team(noises, False)]
    yield "Noise clips named by any team", f"{named.sum()} of {len(named)}"
    if isinstance(system, Ours):
        voices = [voice for part in PARTS for group in heard[part].values() for voice in group]
        yield (
            "Verdicts equal to all pairs'",
            all_pairs_agreement(system.recognizer(enrolled), voices),
        )


def all_pairs_agreement(team: Recognizer, voices: Sequence[Any]) -> str:
    """Beside a model with every pair's machine and no shortlist, in the open and the closed set."""
    full = Scorer(with_all_pairs(team.model), len(team.speakers))
    return share(
        [
            all(
                team.judge([voice], closed_set=closed)[0].speaker
                == full.judge([voice], closed)[0].speaker
                for closed in (False, True)
            )
            for voice in voices
        ]
    )


def channels(half: str) -> dict[str, Callable[[Floats], Floats]]:
    """A telephone band, and each room with white noise 25 dB down."""

    def in_room(response: Floats, samples: Floats) -> Floats:
        rng = np.random.default_rng(zlib.crc32(samples.data))
        noise = rng.standard_normal(len(samples), np.float32)
        return add_noise(reverberate(samples, response), noise, 25)

    paths = sorted(DATA.glob("rooms/*.flac"))
    rooms = [p for p in paths if p.name.startswith(("Arroyo", "College")) == (half == "fit")]
    return {"band": band_pass} | {path.stem: partial(in_room, read(path)) for path in rooms}


def shared_channel(system: Ours | Sherpa, half: str) -> Rows:
    """The open set with everyone, enrolment included, heard through one channel."""
    names = reported_speakers(half)
    rates: dict[int, list[list[float]]] = {size: [] for size in SIZES}
    for channel in channels(half).values():

        def through(work: Callable[[Floats], Any], part: str, channel: Any = channel) -> Heard:
            return for_each_clip(lambda clip: work(channel(clip)), librispeech(part), names)

        enrolled, heard = through(system.recording, "enroll"), through(system.embed, PARTS[0])
        for size in SIZES:
            hits = open_hits(build_teams(system, enrolled, size), heard)
            rates[size].append([np.mean(each) for each in hits])
    for size, table in rates.items():
        members, strangers = np.array(table).T
        yield f"Shared channel, teams of {size}, members named, mean", f"{members.mean():.1%}"
        worst = f"{strangers.max():.1%} ({strangers.mean():.1%})"
        yield f"Shared channel, teams of {size}, strangers named, worst (mean)", worst


def digits(system: Ours | Sherpa, half: str) -> Rows:
    """Single spoken digits at 8 kHz, in a closed set of six."""
    names = sorted({path.stem.split("_")[1] for path in DATA.glob("fsdd/*.wav")})

    def takes(work: Callable[[Floats], Any], numbers: str) -> Heard:
        files = {name: sorted(DATA.glob(f"fsdd/*_{name}_[{numbers}].wav")) for name in names}
        return for_each_clip(lambda path: work(read(path)), files, names)

    team = system.team(takes(system.recording, "5-9"))
    yield "Digits, closed set", share(closed_hits(team, takes(system.embed, "0-4")))


def main(argv: Sequence[str] | None = None) -> None:
    protocols = {"original": original, "shared": shared_channel, "digits": digits}
    options = parser(__doc__)
    options.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    options.add_argument("--protocols", nargs="+", choices=protocols, default=list(protocols))
    options.add_argument("--half", choices=["held-out", "fit"], default="held-out")
    args = options.parse_args(argv)
    systems = {name: SYSTEMS[name]() for name in (["mfcc"] if args.quick else args.systems)}
    report = Report("Accuracy", args.json)
    for protocol in args.protocols:
        columns = {name: dict(protocols[protocol](s, args.half)) for name, s in systems.items()}
        for measure in next(iter(columns.values())):
            cells = {name: column.get(measure, "") for name, column in columns.items()}
            report.figures({"Measure": measure, **cells})


if __name__ == "__main__":
    main()
