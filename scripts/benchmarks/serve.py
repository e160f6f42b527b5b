"""The service beside the library, with ten speakers: delay, throughput, streams, memory, kills.

The clients run on the same cores as the service, so their work counts against it.
"""

import asyncio
import json
import random
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import wave
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from websockets.asyncio.client import connect

from scripts.benchmarks.harness import DATA, ROOT, SPEAKERID, Report, in_turns, parser, timed
from speakerid import Recognizer
from speakerid.audio import find_audio, read
from speakerid.units import RATE, STEP

MEASURES = ("delay", "throughput", "streams", "memory", "kills")
SPEECH = DATA / "librispeech"
ENCODER = DATA / "models" / "campplus.onnx"
CLIENTS = 8
REPLY = re.compile(rb"HTTP/1.1 (\d+).*?content-length: (\d+).*?\r\n\r\n", re.DOTALL)
REAL_TIME = 0.5
"""Seconds within which 99% of the decisions must follow their audio."""


class Client:
    """One kept connection. http.client would itself take 4% of the cores that are measured."""

    def __init__(self, host: str) -> None:
        address = urlsplit(f"//{host}")
        self._socket = socket.create_connection((address.hostname, address.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.close = self._socket.close

    def request(self, method: str, path: str, body: bytes = b"") -> dict:
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        reply = b""
        while not (found := REPLY.match(reply)) or len(reply) < found.end() + int(found[2]):
            if not (more := self._socket.recv(65536)):
                raise ConnectionError("The service closed the connection.")
            reply += more
        answer = json.loads(reply[found.end() :])
        if found[1] != b"200":
            raise RuntimeError(answer["message"])
        return answer

    def post(self, path: str, body: bytes) -> dict:
        return self.request("POST", path, body)


@contextmanager
def serving(model: Path) -> Iterator[tuple[psutil.Popen, str]]:
    """The service's process, once it answers, and its host and port."""
    command = [*SPEAKERID, "serve", "--port", "0", "--model", str(model)]
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        try:
            host = urlsplit(run.stdout.readline().decode().split()[-1]).netloc
            with closing(Client(host)) as client:
                client.request("GET", "/health")
            yield run, host
        finally:
            with suppress(psutil.NoSuchProcess):
                run.kill()


def pcm(path: str) -> bytes:
    return (read(path) * 32767).astype("<i2").tobytes()


def two_second_clips(folder: Path, names: list[str]) -> list[Path]:
    sources = [path for name in names for path in find_audio(str(SPEECH / "same-chapter" / name))]
    clips = [folder / f"{number}.wav" for number in range(len(sources))]
    for source, clip in zip(sources, clips, strict=True):
        with wave.open(str(clip), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(pcm(source)[: 4 * RATE])
    return clips


def identify_together(host: str, clips: list[Path], count: int) -> None:
    bodies = [clip.read_bytes() for clip in clips]

    def work(first: int) -> None:
        with closing(Client(host)) as client:
            for body in islice(cycle(bodies), first, count, CLIENTS):
                client.post("/v1/identify", body)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(work, range(CLIENTS)))


def delay(host: str, team: Recognizer, clips: list[Path], rounds: int) -> dict:
    library, service = [], []
    with closing(Client(host)) as client:
        for clip in clips * rounds:
            body, start = clip.read_bytes(), time.perf_counter()
            verdict = team.identify(clip)
            middle = time.perf_counter()
            answer = client.post("/v1/identify", body)
            service.append(1000 * (time.perf_counter() - middle))
            library.append(1000 * (middle - start))
            if answer["speaker"] != verdict.speaker:
                raise RuntimeError(f"The service and the library differ on {clip}.")
    return {
        "Recognizer.identify, ms": statistics.median(library),
        "A request, ms": statistics.median(service),
        "More, ms": statistics.median(np.subtract(service, library)),
    }


def throughput(host: str, team: Recognizer, clips: list[Path], count: int, rounds: int) -> dict:
    batch = list(islice(cycle(clips), count))
    contenders = {
        "library": lambda: timed(lambda: list(team.identify_all(batch))),
        "service": lambda: timed(lambda: identify_together(host, clips, count)),
    }
    seconds = in_turns(contenders, rounds, warm_up=True)
    library, service = (count / statistics.median(seconds[name]) for name in contenders)
    return {
        "identify_all, clips/s": library,
        f"{CLIENTS} clients, clips/s": service,
        "Share": f"{service / library:.0%}",
    }


async def stream(host: str, audio: bytes, start: float) -> list[tuple[float, bool]]:
    """Send audio at its own pace. Each decision's delay, and whether it has a name."""
    steps = len(audio) // (2 * STEP)
    async with connect(f"ws://{host}/v1/listen", proxy=None, ping_interval=None) as live:

        async def talk() -> None:
            for step in range(steps):
                await asyncio.sleep(start + (step + 1) * STEP / RATE - time.perf_counter())
                await live.send(audio[2 * STEP * step : 2 * STEP * (step + 1)])

        talking, found = asyncio.create_task(talk()), []
        for _ in range(steps):
            decision = json.loads(await live.recv())
            found.append(
                (time.perf_counter() - start - decision["time"], bool(decision["speaker"]))
            )
        await talking
    return found


def streams(process: psutil.Popen, host: str, names: list[str], count: int, seconds: int) -> dict:
    """In each stream, two members take turns of 6 s without a pause."""
    turns = [b"".join(map(pcm, find_audio(str(SPEECH / "same-chapter" / n))[:2])) for n in names]
    rng = random.Random(0)
    audio = [b"".join(rng.sample(turns, 2)) * (seconds // 6 + 2) for _ in range(count)]
    offsets = [2 * rng.randrange(6 * RATE) for _ in audio]

    async def together(start: float) -> list:
        return await asyncio.gather(
            *(
                stream(host, one[offset:][: 2 * RATE * seconds], start + rng.random() / 10)
                for one, offset in zip(audio, offsets, strict=True)
            )
        )

    before, began = sum(process.cpu_times()[:2]), time.perf_counter() + 0.5
    delays, named = np.concatenate(asyncio.run(together(began))).T
    return {
        "Streams": count,
        "Delay, median, ms": 1000 * np.median(delays),
        "99th percentile, ms": 1000 * np.quantile(delays, 0.99),
        "Cores": (sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - began),
        "Named": f"{named.mean():.0%}",
        "Real time": "yes" if np.quantile(delays, 0.99) <= REAL_TIME else "no",
    }


def memory(model: Path, clips: list[Path], count: int) -> dict:
    with serving(model) as (process, host):
        identify_together(host, clips, 100)
        early = process.memory_info().rss / 1e6
        identify_together(host, clips, count - 100)
        late = process.memory_info().rss / 1e6
    return {"MB after 100": early, f"After {count:,}": late, "Growth": f"{late / early - 1:.1%}"}


def kills(model: Path, strangers: list[str], count: int) -> dict:
    """Two clients enrol new people. Every other kill comes as soon as a save touches the folder."""
    original, rng = model.read_bytes(), random.Random(0)
    bodies = {n: Path(find_audio(str(SPEECH / "enroll" / n))[0]).read_bytes() for n in strangers}
    confirmed = lost = 0

    def enrol(host: str, names: list[str], done: list[str], first: threading.Event) -> None:
        with closing(Client(host)) as client, suppress(OSError):
            for name in names:
                done.append(client.post(f"/v1/speakers/{name}?force=1", bodies[name])["speaker"])
                first.set()

    for kill in range(count):
        model.write_bytes(original)
        done, first = [], threading.Event()
        with ThreadPoolExecutor(2) as pool, serving(model) as (process, host):
            clients = [pool.submit(enrol, host, strangers[n::2], done, first) for n in (0, 1)]
            first.wait(60)
            time.sleep(rng.uniform(0, 0.5))
            before = model.parent.stat().st_mtime_ns
            while kill % 2 and model.parent.stat().st_mtime_ns == before and not clients[0].done():
                time.sleep(1e-4)
            process.kill()
            for client in clients:
                client.result()
        confirmed += len(done)
        lost += len(set(done) - set(Recognizer.load(model).speakers))
    if not confirmed:
        raise RuntimeError("No enrolment was confirmed, so nothing was measured.")
    return {"Kills": count, "Enrolments confirmed": confirmed, "Missing from the model": lost}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options.add_argument("--streams", nargs="+", type=int, default=[8, 40, 56])
    args = options.parse_args()
    everyone = sorted(folder.name for folder in (SPEECH / "enroll").iterdir() if folder.is_dir())
    names, team = everyone[:10], Recognizer(encoder=ENCODER)
    team.enroll_all({name: SPEECH / "enroll" / name for name in names})
    report = Report(f"The service, with the {team.model.settings.features} front end", args.json)
    rounds = 1 if args.quick else args.rounds
    with tempfile.TemporaryDirectory() as folder:
        clips, model = two_second_clips(Path(folder), names), Path(folder, "team.safetensors")
        team.save(model)
        with serving(model) as (process, host):
            if "delay" in args.only:
                report.figures(delay(host, team, clips, rounds))
            if "throughput" in args.only:
                report.figures(throughput(host, team, clips, 16 if args.quick else 240, rounds))
            for count in ([2] if args.quick else args.streams) if "streams" in args.only else []:
                report.figures(streams(process, host, names, count, 1 if args.quick else 15))
        if "memory" in args.only:
            report.figures(memory(model, clips, 120 if args.quick else 10_000))
        if "kills" in args.only:
            report.figures(kills(model, everyone[10:], 2 if args.quick else 30))


if __name__ == "__main__":
    main()
