"""What the benchmarks share: timing in turns, ratios with their spread, tables, the peers."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from scripts.environment import ROOT, prepare

DATA = Path(os.environ.get("SPEAKERID_DATA", ROOT.parent / "shared" / "data")).resolve()
THREADS = 2
SPEAKERID = (sys.executable, "-m", "speakerid")
PEERS = ("scikit-learn", "scikit-learn-intelex", "libsvm-official", "sherpa-onnx", "soundfile")


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--rounds", type=int, default=3, help="timed turns for each contender")
    options.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")
    options.add_argument("--full", action="store_true", help="also the rows that take long")
    options.add_argument("--json", type=Path, help="append the rows to this JSON Lines file")
    return options


def peer_python() -> str:
    """The interpreter of the peers' own environment, which is made on first use."""
    if chosen := os.environ.get("SPEAKERID_PEER_PYTHON"):
        return chosen
    return str(prepare(*PEERS, folder=ROOT / ".venv-peers"))


def sherpa_encoder(folder: Path) -> Path:
    """A copy of the encoder without the flag on which sherpa-onnx's runtime pools wrongly."""
    path, flag = folder / "sherpa.onnx", b"count_include_pad\x18"
    if not path.exists():
        content = (DATA / "models" / "campplus.onnx").read_bytes()
        path.write_bytes(content.replace(flag + b"\1", flag + b"\0"))
    return path


@dataclass(frozen=True)
class Run:
    """What one whole process cost, and what it printed."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    stdout: str


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
with open(sys.argv[1], "w") as file:
    json.dump([seconds, used.ru_utime + used.ru_stime, megabytes], file)
sys.exit(code)
"""


def run(
    *command: object,
    env: Mapping[str, str] | None = None,
    stdin: Path | None = None,
    codes: Sequence[int] = (0,),
) -> Run:
    """Run a command from the checkout's root, with Python's usual bytecode cache."""
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    with tempfile.TemporaryDirectory() as folder, Path(stdin or os.devnull).open("rb") as source:
        cost = Path(folder, "cost.json")
        metered = [sys.executable, "-S", "-c", _METER, cost, *map(str, command)]
        done = subprocess.run(
            metered, cwd=ROOT, env=variables, stdin=source, capture_output=True, text=True
        )
        if done.returncode not in codes:
            raise RuntimeError(f"{command[:5]} ended with {done.returncode}:\n{done.stderr}")
        return Run(*json.loads(cost.read_text()), done.stdout)


def timed(work: Callable[[], object]) -> float:
    """The seconds that a call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(
    contenders: Mapping[str, Callable[[], float]], rounds: int, *, warm_up: bool = False
) -> dict[str, list[float]]:
    """Let each contender report its seconds in turn, so that drift hits all of them alike."""
    if warm_up:
        for contender in contenders.values():
            contender()
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            seconds[name].append(contender())
    return seconds


@dataclass(frozen=True)
class Comparison:
    """Our median time beside the fastest peer's. A ratio above 1 means that we are faster."""

    work: str
    ours: float
    peer: str
    theirs: float
    ratio: float
    lowest: float
    highest: float
    note: str = ""
    seconds: Mapping[str, Sequence[float]] = field(default_factory=dict)


def compare(
    work: str, seconds: Mapping[str, Sequence[float]], *, ours: str = "ours", note: str = ""
) -> Comparison:
    """Set ``seconds[ours]`` beside the fastest other entry; the spread is over all pairings."""
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    peer = min((name for name in medians if name != ours), key=medians.__getitem__)
    lowest = min(seconds[peer]) / max(seconds[ours])
    highest = max(seconds[peer]) / min(seconds[ours])
    ratio = medians[peer] / medians[ours]
    return Comparison(
        work, medians[ours], peer, medians[peer], ratio, lowest, highest, note, seconds
    )


class Report:
    """A Markdown table that is printed row by row, and optionally kept as JSON Lines."""

    def __init__(self, title: str, json_path: Path | None = None) -> None:
        self._title, self._json_path = title, json_path
        self._header: list[str] = []
        print(f"\n## {title}", flush=True)

    def add(self, row: Comparison) -> None:
        """Print a comparison."""
        cells = {
            "Work": row.work,
            "Ours": f"{row.ours:.3g} s",
            "Beside": row.peer,
            "Theirs": f"{row.theirs:.3g} s",
            "Ratio (spread)": f"{row.ratio:.2f}x ({row.lowest:.2f} to {row.highest:.2f})",
            "Note": row.note,
        }
        self._write(cells, asdict(row))

    def figures(self, cells: Mapping[str, object]) -> None:
        """Print any other row; a change of keys starts a new table."""
        self._write(cells, cells)

    def _write(self, cells: Mapping[str, object], record: Mapping[str, object]) -> None:
        if list(cells) != self._header:
            self._header = list(cells)
            print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells.values())
        print(f"| {' | '.join(texts)} |", flush=True)
        if self._json_path:
            with self._json_path.open("a") as file:
                print(json.dumps({"benchmark": self._title, **record}, default=float), file=file)
