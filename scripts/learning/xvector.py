"""Learn the MFCC front end's network: python -m scripts.learning.xvector FILE

A network learns to tell voices apart, from the background speakers alone. Its training head is
then dropped for a linear discriminant of the pooled statistics, which does better on new speakers.
Run scripts.learning.calibration afterwards, since what that learns depends on these weights.
"""

import argparse

import numpy as np
import torch
from numpy.random import Generator
from safetensors.numpy import save_file
from scipy import linalg

from scripts.learning import sources
from scripts.learning.xvector_examples import WARPS, Examples, make_examples
from scripts.learning.xvector_network import Network, learn

COLUMNS = 512
RIDGE = 0.1
"""Added to the variation within a voice, as a share of its mean over all directions."""
TAKES, FRAMES = 4, 260


@torch.no_grad()
def pooled(rng: Generator, examples: Examples, network: Network) -> np.ndarray:
    """The network's statistics for every speaker under every second warp: (voices, takes, n)."""
    warps = np.arange(0, WARPS, 2)
    batches = [
        network(*examples.draw(rng, np.full_like(warps, speaker), warps, TAKES, FRAMES))
        for speaker in range(len(examples.lengths))
    ]
    return torch.cat(batches).unflatten(0, (-1, TAKES)).double().numpy()


def discriminant(statistics: np.ndarray) -> dict[str, np.ndarray]:
    """The directions that best part the voices, each scaled by its variation within a voice."""
    centre = statistics.mean(axis=(0, 1))
    scale = np.sqrt(statistics.var(axis=(0, 1)) + 1e-5)
    standard = (statistics - centre) / scale
    voices = standard.mean(axis=1)
    within = np.cov((standard - voices[:, None]).reshape(-1, len(centre)).T)
    within += RIDGE * within.diagonal().mean() * np.eye(len(centre))
    directions = linalg.eigh(np.cov(voices.T), within)[1][:, ::-1][:, :COLUMNS]
    weight = np.ascontiguousarray(directions / scale[:, None], np.float16)
    return {"vector.weight": weight, "vector.bias": (-centre @ weight).astype(np.float16)}


def main(argv: list[str] | None = None) -> None:
    """Learn the weights and write them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=24, help="of the background; 160 MB each")
    parser.add_argument("--updates", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("output", type=sources.new_file, help="a new file for the weights")
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)  # The order of sums, and so the result, depends on the threads.
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    rng = np.random.default_rng(arguments.seed)
    examples = make_examples(rng, arguments.copies)
    network = learn(rng, examples, arguments.updates)
    projection = discriminant(pooled(rng, examples, network))
    data = "background/, noise/ folds 1 and 2, six of rooms/"
    made_by = sources.provenance("xvector", data, arguments.seed)
    save_file(network.arrays() | projection, arguments.output, made_by)


if __name__ == "__main__":
    main()
