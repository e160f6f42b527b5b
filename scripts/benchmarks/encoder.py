"""Compiled CAM++ beside ONNX Runtime on one thread: the time of a window, and their agreement."""

from functools import partial

import numpy as np

from scripts.benchmarks import harness
from scripts.benchmarks.commands import ENCODER
from scripts.benchmarks.harness import DATA, Report, compare, in_turns, timed
from speakerid import Clip
from speakerid.features.campplus.compiled import compiled
from speakerid.features.campplus.operations import supported
from speakerid.features.encoders import read_encoder
from speakerid.features.extraction import embed
from speakerid.features.neural import NeuralFrontEnd
from speakerid.features.runtime import OnnxNetwork
from speakerid.parallel import thread_map

CLIPS = ("librispeech/*-chapter/*/*", "voices/*/test/*/*", "fsdd/*.wav")


class Float32FrontEnd(NeuralFrontEnd):
    """The same features, always through ONNX Runtime."""

    def __init__(self, network: OnnxNetwork) -> None:
        self._network = lambda: network
        super().__init__({}, str(ENCODER))


def agreement(ours: NeuralFrontEnd, exact: NeuralFrontEnd, path: str) -> float:
    """The cosine between a clip's two embeddings; not a number if it has no speech."""
    first, second = (embed(front_end, Clip(path)).vector for front_end in (ours, exact))
    return float(first @ second) if len(first) else np.nan


def main(argv: list[str] | None = None) -> None:
    args = harness.parser(__doc__).parse_args(argv)
    report, file = Report("The encoder", args.json), read_encoder(str(ENCODER))
    runtime = OnnxNetwork(file)
    for processor in supported():
        networks = {"ours": compiled(file, processor), "ONNX Runtime": runtime}
        for seconds in (1, 3):
            window = np.random.default_rng(0).normal(size=(1, 100 * seconds - 1, 80)).astype("f")
            runs = {
                name: partial(timed, partial(one.run, window)) for name, one in networks.items()
            }
            times = in_turns(runs, 5 * args.rounds, warm_up=True)
            report.add(compare(f"a window of {seconds} s, {processor}", times))
    check = partial(agreement, NeuralFrontEnd({}, str(ENCODER)), Float32FrontEnd(runtime))
    for pattern in CLIPS:
        paths = sorted(map(str, DATA.glob(pattern)))[: 4 if args.quick else None]
        cosines = np.array(list(thread_map(check, paths)))
        cosines = cosines[~np.isnan(cosines)]
        lowest = f"{cosines.min():.5f}"
        report.figures({"Clips": pattern, "With speech": len(cosines), "Lowest cosine": lowest})


if __name__ == "__main__":
    main()
